"""What a classifier, task, explainer, layperson or metric may have beyond its protocol.

Give your class an attribute or a method with the name of a field. xgame reads them into these
records, and takes the default for any that is missing.
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from xgame._base.documents import Document
from xgame._base.protocols import Decision, Tokens


@dataclass(frozen=True)
class _Abilities:
    @classmethod
    def of(cls, owner: object) -> Self:
        """The record of an object."""
        found = {each.name: getattr(owner, each.name, None) for each in fields(cls)}
        return cls(**{name: value for name, value in found.items() if value is not None})


@dataclass(frozen=True)
class ModelAbilities(_Abilities):
    """Those of both a classifier and a task."""

    name: str | None = None
    """The model's, to show."""
    details: Any = None
    """JSON values to record with a run."""
    dataset: Any = None
    """The data to use when none is given."""
    dataset_options: Mapping[str, Any] | None = None
    """How to read that data."""
    fingerprint: Callable[[], str | None] | None = None
    """Gives a text that changes whenever its answers could. Without one, nothing is cached."""
    offers: Collection[str] = ()
    """Its capabilities, for the ``needs`` of explainers."""
    device: Any = None
    """The torch device that it runs on."""
    pad_id: int | None = None
    mask_id: int | None = None
    """The token for ``hide=mask``."""
    batch_key: Callable[[Tokens], Hashable] | None = None
    """Inputs with different keys never share a forward pass."""
    copies: int = 1
    """How many times ``forward`` runs the model for each input."""
    twin: Callable[[int], Any] | None = None
    """For the audit: from a seed, a copy whose weights have forgotten their training."""
    weights_fingerprint: Callable[[], str | None] | None = None
    """Gives a hash of its weights alone, the same on any machine and with any library version."""
    depth: int = 0
    """The number of its layers, for the hidden states and attention values."""
    tapping: Callable[[Any], AbstractContextManager[Any]] | None = None
    """From a ``xgame_torch.Tap``: a context in which ``forward`` shows it each layer."""
    most_tokens: Callable[[Collection[str]], int | None] | None = None
    """From the needs of an explainer: the longest input for which they fit in memory."""
    with_query_first: Callable[[], Any] | None = None
    """For a model that reads a pair as one sequence: one that puts the query first."""
    own_precision: str | None = field(default=None, kw_only=True)
    """Either "bf16" or "fp16", if it computes in that and cannot be run in fp32."""
    cheap_rows: bool = field(default=False, kw_only=True)
    """A call costs far more than a row of it, so the default batch limits grow 32 times."""


@dataclass(frozen=True)
class ClassifierAbilities(ModelAbilities):
    """Those of a classifier."""

    decide: Callable[[Sequence[Document]], Sequence[int]] | None = None
    """The index of each predicted class, where that need not be the likeliest."""
    reference: Callable[[Sequence[Document]], Sequence[ArrayLike | None]] | None = None
    """For a wrapper: the probabilities that the wrapped object gives by itself, or None for a
    row. xgame refuses a wrapper that disagrees."""


@dataclass(frozen=True)
class TaskAbilities(ModelAbilities):
    """Those of a task."""

    kind: str = "other"
    """The run's "task", such as "translation"."""
    model_noun: str = "model"
    decision_noun: str = "decision"
    """What the verdict calls the model and one of its decisions."""
    count_key: str = "decisions"
    """A further key under which each result gives its number of decisions."""
    legend: Sequence[str] | None = None
    """Lines that say how to read the table."""
    layperson: Any = None
    """The layperson to use when none is given."""
    has_answers: bool = True
    """Whether a layperson has something to guess. If not, a run has no CSR."""
    why_no_csr: str = "it gives a layperson nothing to guess"
    explains_query: bool = False
    """It is given each document with its text and query swapped."""
    has_scores: bool = True
    """Whether it can score a text with words hidden. If not, a run has no fidelity."""
    default_explainers: Sequence[str] | None = None
    all_explainers: Sequence[str] | None = None
    """The names to run when none is given, and for "all", if not the usual ones."""
    shares_pass: bool = False
    """Without gradients, it runs the model once for the decisions of one text. They then count as
    one row against the batch limit."""
    agrees: Callable[[str, str], float] | None = None
    """How far a guess agrees with an answer, from 0 to 1. By default they must be equal."""
    describe: Callable[[Sequence[Decision]], Mapping[str, Any]] | None = None
    """JSON values to store with a document, from its decisions."""


@dataclass(frozen=True)
class ExplainerAbilities(_Abilities):
    """Those of an explainer."""

    needs: Collection[str] = ()
    """The capabilities that it uses. They decide what the shared pass records."""
    reads_layers: Sequence[int] | None = None
    """Those whose hidden states, gradients or attention values it needs. By default, all."""
    fit: Callable[..., Any] | None = None
    """Given a Batch of the training documents alone, returns a fresh, fitted explainer."""
    learns_from: int | None = None
    """Its ``fit`` reads no more than this many of the first decisions."""
    by_unit: bool = False
    """It scores whole units, as any that hides things does. Otherwise it scores words, and a
    unit gets their sum."""
    reliable_signs: bool = False
    """Its signs usually tell for from against, so `explain` shows it first."""
    depends_on_k: bool | Literal["largest"] = False
    """It reads ``batch.k``, and is run once for each k. With "largest" it runs for the largest k
    alone, and its top scores serve the smaller ones."""
    argues: bool = False
    """It keeps only what speaks for the prediction, so it is ranked separately on CSR."""
    unwatched: bool = False
    """It calls the model in a way of its own, so the checks that watch or swap it cannot run."""
    fingerprint: Callable[[], str | None] | None = None
    """Gives a text that changes whenever its scores could. Without one, only a plugin's explainer
    has its results cached beyond one run."""
    explains_gold: bool = False
    """Its words stand for the gold label, and not for the prediction."""


@dataclass(frozen=True)
class LaypersonAbilities(_Abilities):
    """Those of a layperson."""

    untrained: bool = False
    """It meets no explainer and no prediction. It is fitted once, on random words and an empty
    list of predictions, to measure its own bias."""
    ordered: bool = False
    """It gets the words by rank. Only a task can allow that: classification never does."""
    fingerprint: Callable[[], str | None] | None = None
    """Gives a text that changes with its settings. With one, its guesses are cached."""


@dataclass(frozen=True)
class MetricAbilities(_Abilities):
    """Those of a metric."""

    trains_layperson: bool = False
    """Its values depend on a layperson's training, so its intervals are widened like CSR's."""
    needs: Collection[str] = ()
    """Capabilities of the model or the data, as for an explainer."""
    continuous: bool = False
    """Its values are not hits and misses, even where all happen to be 0 or 1."""
    most: float = math.inf
    """The largest value that is possible. A run's intervals do not go above it."""
    curve: Callable[..., Mapping[float, ArrayLike]] | None = None
    """Given a Trial: its numbers for the top words, by their share of each document."""
    rounds: Sequence[int] = ()
    """For a costly metric on which higher is better: how many documents to score, round by
    round, until a t test rules out that a rival is over 3 points ahead of the leader."""
    copies_at: Callable[[int], int] | None = None
    """For forecasts: from a message's length, how many rows the model gets for a document."""
    afresh: Callable[..., ArrayLike] | None = None
    """Given a Trial: its numbers on new samples, which the explainer cannot have fitted. They are
    asked for when an explainer from outside xgame leads a round."""
