"""The Explainer protocol, and the view of the model that an explainer gets."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import softmax

from xgame._base.documents import Document, content_hash
from xgame._base.errors import UsageError
from xgame._base.feedback import notice
from xgame._base.protocols import CAPABILITIES, Classifier, Decision, Selection, Tokens
from xgame._base.units import WORD
from xgame._model.copies import score_copies
from xgame._model.inputs import Input, Mask, decisions_of, log_odds, predicted, tokens_of
from xgame._model.model import Floats
from xgame._model.shared_pass import SharedPass, record_name

Arrays = list[NDArray[np.float32]]

HIDING = {"delete": None, "mask": "mask-token", "erase": "erasing"}
"""The ways to hide a word, and the capability that each needs."""


@dataclass(frozen=True)
class CallContext:
    """The settings of one call of an explainer, and what it reports back."""

    seed: int = 0
    k: int | None = None
    hide: str = "delete"
    draw: int = 0
    measures: dict[str, list[float]] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    """What it asked for: "classifier" (more than the predicted class), and "randomness"."""
    layers: Sequence[int] | None = None
    by_word: bool = False
    """It is shown words in place of longer units, until it hides any."""
    compute: Callable[[Any, Sequence[Input], Floats], list[Floats]] | None = None


class Hides(BaseException):
    """An explainer that was shown words hides some, and so must be shown whole units."""


class Batch:
    """Some documents, and a lazy, memoised view of the classifier on them.

    Lists have an item per decision, and a classifier makes one per document. An explainer never
    meets padding, a word that the model truncated, or a document without words. With a longer
    unit, the "words" of an explainer that hides things are whole units.
    """

    def __init__(self, shared: SharedPass, call: CallContext) -> None:
        self._pass, self._call = shared, call
        self._model, self._inputs = shared.model, shared.inputs
        self._scored: dict[Hashable, Floats] = {}

    def __len__(self) -> int:
        return len(self._inputs)

    @property
    def classifier(self) -> Classifier:
        """The classifier itself, for capabilities that plugins define between them; or the task."""
        self._call.used.add("classifier")
        source: Classifier = self._model.source
        return source

    @property
    def labels(self) -> list[str]:
        """The names of the classes."""
        return list(self._model.labels)

    @property
    def k(self) -> int | None:
        """The length of the message, for an explainer with ``depends_on_k``."""
        return self._call.k

    @property
    def unit(self) -> str:
        """What messages are made of: "word", "phrase", "sentence" or "paragraph"."""
        return self._inputs[0].unit if self._inputs else WORD

    @property
    def documents(self) -> list[Document]:
        """The documents, without their gold labels."""
        return [each.document for each in self._inputs]

    @cached_property
    def words(self) -> list[list[str]]:
        """The words to score, as they stand in the text."""
        return [each.words for each in self._inputs]

    @property
    def spans(self) -> list[NDArray[np.int64]]:
        """``[words, 2]`` character offsets."""
        return [each.spans.copy() for each in self._inputs]

    @property
    def tokens(self) -> list[Tokens]:
        """The documents as a TokenClassifier reads them, to call `classifier` with."""
        return tokens_of(self._inputs)

    @property
    def predictions(self) -> NDArray[np.intp]:
        """The index of each document's predicted class.

        After `without` it is -1 for a copy that the classifier gave no answer to.
        """
        return predicted(self._inputs, self._pass.logits)

    @property
    def decisions(self) -> list[Decision]:
        """What is explained. For a classifier, each ``answer`` is the predicted label."""
        return decisions_of(self._inputs, self._pass.logits, self._model.labels)

    @property
    def positions(self) -> list[int]:
        """The place of each decision among those of its document, from 0."""
        return [each.position for each in self._inputs]

    @property
    def probabilities(self) -> Floats:
        """``[documents, classes]``."""
        self._call.used.add("classifier")
        return np.asarray(softmax(self._own_logits, axis=1))

    @property
    def log_odds(self) -> Floats:
        """The log-odds of each document's predicted class: the output that is explained."""
        self._call.used.add("classifier")
        return log_odds(self._own_logits, self.predictions.clip(0))

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        """A random generator per document, seeded by the run's seed and its content."""
        self._call.used.add("randomness")
        return [
            np.random.default_rng([content_hash(document, self._call.seed), self._call.draw])
            for document in self.documents
        ]

    def offers(self, capability: str) -> bool:
        """Whether the classifier has a capability."""
        return capability in self._model.offers

    def embeddings(self) -> Arrays:
        """``[tokens, width]`` word embeddings. Needs "gradients"."""
        return self._recorded("gradients", "embeddings")

    def gradients(self) -> Arrays:
        """``[tokens, width]`` gradients of the log-odds at the embeddings. Needs "gradients"."""
        return self._recorded("gradients")

    def attention(self) -> Arrays:
        """``[layers, heads, tokens]`` weights from the classification token, such as [CLS].

        Needs "attention".
        """
        return self._recorded("attention")

    def attention_maps(self) -> Arrays:
        """``[layers, tokens, tokens]`` attention, as the mean of heads. Needs "attention-maps"."""
        return self._recorded("attention-maps")

    def attention_gradients(self) -> Arrays:
        """``[layers, tokens, tokens]``: the mean over heads of ``max(0, attention * gradient)``.

        Needs "attention-gradients".
        """
        return self._recorded("attention-gradients")

    def attention_knockouts(self) -> Arrays:
        """``[layers, heads, tokens]``: the gradient at a token's attention logits, summed.

        Needs "attention-knockouts".
        """
        return self._recorded("attention-knockouts")

    def attention_statistics(self) -> Arrays:
        """``[layers, 7, heads, tokens]`` sums over the queries, as docs/plugins.md lists them.

        Needs "attention-statistics".
        """
        return self._recorded("attention-statistics")

    def attention_values(self) -> Arrays:
        """``[layers, heads, tokens, width]`` values of its ``reads_layers``.

        Needs "attention-values"."""
        return self._recorded("attention-values")

    def hidden_states(self) -> Arrays:
        """``[layers, tokens, width]`` outputs of its ``reads_layers``. Needs "layer-outputs"."""
        return self._recorded("layer-outputs")

    def hidden_gradients(self) -> Arrays:
        """The gradients of the log-odds at those outputs. Needs "layer-gradients"."""
        return self._recorded("layer-gradients")

    def layer_attributions(self) -> Arrays:
        """``[layers, tokens]``: each layer's output times its gradient.

        Needs "layer-attributions"."""
        return self._recorded("layer-attributions")

    def layer_statistics(self) -> Arrays:
        """``[layers, 2, tokens]``: the gradient's length, and the output times the sum of all
        tokens' gradients. Needs "layer-attributions"."""
        return self._recorded("layer-attributions", "layer-statistics")

    def readers(self) -> Arrays:
        """``[tokens]`` weights that mark the classification head's input, such as ``[CLS]``.

        Needs "attention-maps".
        """
        return self._recorded("attention-maps", "readers")

    def differentiable(self) -> Any:
        """The log-odds as a function of the embeddings: a ``xgame_torch.Differentiable``.

        Needs "differentiable".
        """
        self._need("differentiable")
        return self._model.backend.differentiable(self._model, self._inputs, self.predictions)

    @property
    def alignments(self) -> list[sparse.csr_array]:
        """``[tokens, words]``: the share of each token that belongs to each word."""
        return [each.alignment() for each in self._inputs]

    def to_words(self, token_scores: Sequence[ArrayLike]) -> list[Floats]:
        """Sum ``[tokens]`` scores, padded or not, into word scores."""
        return [
            np.asarray(scores, dtype=float)[: shares.shape[0]] @ shares
            for scores, shares in zip(token_scores, self.alignments, strict=True)
        ]

    def logits_without(self, masks: Sequence[ArrayLike]) -> list[Floats]:
        """``[copies, classes]`` logits for ``[copies, words]`` masks, where True hides a word.

        The copies of all documents are pooled, and none is scored twice.
        """
        if not self._scored:
            keys = (each.key() for each in self._inputs)
            self._scored.update(zip(keys, self._own_logits, strict=True))
        how, pairs = self._call.hide, zip(self._inputs, masks, strict=True)
        rows = [self._checked(each, mask, how) for each, mask in pairs]
        return score_copies(self._model, self._inputs, rows, how, self._logits, self._scored)

    def log_odds_without(self, masks: Sequence[ArrayLike]) -> list[Floats]:
        """Like `logits_without`, as ``[copies]`` log-odds of the original prediction."""
        pairs = zip(self.logits_without(masks), self.predictions.clip(0), strict=True)
        return [log_odds(logits, index) for logits, index in pairs]

    def without(
        self, masks: Sequence[ArrayLike], how: str | None = None, needs: Sequence[str] = ()
    ) -> Batch:
        """The same documents with the words of ``[words]`` masks hidden, predicted afresh.

        The lists of words stay whole. ``needs`` are recorded in the same pass as the prediction.
        """
        needs = [record_name(need, self._call.layers) for need in needs]
        how, mask_id = how or self._call.hide, self._model.abilities.mask_id
        inputs = [
            each.hiding(self._checked(each, np.asarray(mask)[None], how), how, mask_id)[0]
            for each, mask in zip(self._inputs, masks, strict=True)
        ]
        return Batch(SharedPass(self._model, self._model.decided(inputs), needs), self._call)

    def select(self, indexes: Sequence[int]) -> Batch:
        """A batch of some of these documents."""
        return Batch(self._pass.select(indexes), self._call)

    def plan(self) -> list[list[int]]:
        """The documents' indexes in groups within the batch limit, to call the classifier with.

        Only the batch that ``fit`` gets can exceed the limit.
        """
        return self._model.plan(self._inputs)

    def compute(self, computation: Explainer) -> list[Floats]:
        """In ``fit``: what ``computation.explain(batch)`` gives for each decision, as in a Trial.

        It runs on the workers and from the cache, and once for all folds.
        """
        if self._call.compute is None:
            raise UsageError("Batch.compute serves an explainer's fit alone.")
        self._before_hiding()
        return self._call.compute(computation, self._inputs, self._pass.logits)

    def report(self, name: str, values: ArrayLike) -> None:
        """Record a figure per document, such as an approximation's error, with the results."""
        self._call.measures.setdefault(name, []).extend(np.ravel(values).tolist())

    def _logits(self, inputs: list[Input]) -> Floats:
        return self._tied(inputs, self._model.logits_with_retry(inputs))

    @property
    def _own_logits(self) -> Floats:
        return self._tied(self._inputs, self._pass.logits)

    def _tied(self, inputs: Sequence[Input], logits: Floats) -> Floats:
        """The logits, with all classes equally likely for a copy that got no answer."""
        for row in np.flatnonzero(np.isnan(logits[:, 0])).tolist()[:1]:
            notice(
                f"{self._model.name} gave no prediction for some copies with words hidden, since "
                f"{self._model.refusals[inputs[row].as_read()]}. They count as a tie."
            )
        return np.where(np.isnan(logits), -np.log(logits.shape[1]), logits)

    def _before_hiding(self) -> None:
        if self._call.by_word:
            raise Hides
        self._call.used.add("classifier")

    def _checked(self, each: Input, masks: ArrayLike, how: str) -> Mask:
        self._before_hiding()
        if capability := HIDING[how]:
            self._need(capability)
        rows = np.asarray(masks, dtype=bool)
        if rows.ndim != 2 or rows.shape[1] != len(each.spans):
            raise ValueError(f"masks of shape {rows.shape} do not fit {len(each.spans)} words")
        return rows

    def _recorded(self, need: str, part: str | None = None) -> Arrays:
        self._need(need)
        return list(self._pass.get(record_name(need, self._call.layers), part))

    def _need(self, capability: str) -> None:
        self._call.used.add("classifier")
        if not self.offers(capability):
            raise UsageError(
                f"An explainer asked for {CAPABILITIES[capability]}, which {self._model.name} "
                f"does not offer. Choose another explainer; this one should list {capability!r} "
                "in its needs."
            )


@runtime_checkable
class Explainer(Protocol):
    """Scores the words of documents. `ExplainerAbilities` lists what it may add."""

    def explain(self, batch: Batch) -> Sequence[ArrayLike | Selection | None]:
        """For each decision: a score per word (positive supports it), a `Selection`, or None if
        the explainer does not apply to that one."""
