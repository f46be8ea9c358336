"""Classifiers, tasks and laypeople, and what passes between them and the explainers.

These are structural types: a plugin's class needs the methods, not the base class.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray
    from torch import Tensor

    from xgame._base.documents import Document

Record = dict[str, Any]
"""JSON values by name."""

NO_WORDS, RANDOM, WORD_LIST, ALL_WORDS = "no-words", "random", "pmi", "all-words"
"""The names of the baselines."""

CLASSIFICATION = "classification"
"""The task of a Classifier."""

FIDELITY, LDS = "fidelity", "lds"
"""The metrics that the recommendation rests on, where a plugin offers them."""

OF_DATA = {
    "highlights": "human highlights",
    "training-data": "documents to learn from (--data)",
    "gold-labels": "gold labels that match the classifier's",
}
CAPABILITIES = OF_DATA | {
    "scores": "a score for a text with words hidden",
    "log-odds": "decisions with probabilities",
    "classes": "a classifier's decisions",
    "gradients": "gradients at the word embeddings",
    "differentiable": "a forward pass from the word embeddings",
    "attention": "attention weights",
    "attention-maps": "attention between all tokens of one encoder or decoder",
    "attention-gradients": "gradients of the attention between all tokens",
    "attention-knockouts": "gradients of the attention",
    "attention-statistics": "gradients of the attention",
    "attention-values": "the values of its attention",
    "layer-outputs": "the outputs of its layers",
    "layer-gradients": "gradients at the outputs of its layers",
    "layer-attributions": "gradients at the outputs of its layers",
    "erasing": "a way to zero a token and mask it from attention",
    "mask-token": "a mask token",
}
"""What an explainer ``needs`` and a classifier or the data ``offers``. Plugins may add names."""


@dataclass(frozen=True, slots=True)
class NoPrediction:
    """What a classifier returns in place of a row, for a text that it gives no answer to."""

    reason: str
    """Why, as a clause: "the server refused it (status 400)"."""


@runtime_checkable
class Classifier(Protocol):
    """The model whose decisions are explained. `ClassifierAbilities` lists what it may add."""

    @property
    def labels(self) -> Sequence[str]:
        """The names of the classes, in the order of the columns of ``predict``."""

    def predict(self, documents: Sequence[Document]) -> ArrayLike | Sequence[Any]:
        """``[documents, classes]`` probabilities. Each row sums to 1, or is a `NoPrediction`."""


@dataclass(frozen=True, slots=True)
class Tokens:
    """One document as a model reads it, with special tokens and without padding."""

    ids: NDArray[np.int64]
    spans: NDArray[np.int64]
    """``[tokens, 2]`` character offsets in the text; empty for special and query tokens."""
    extras: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """Further inputs with a value per token, such as ``token_type_ids``."""
    seen: tuple[int, int] | None = None
    """If the input was truncated, the character span of the text that is left."""
    erased: NDArray[np.bool_] | None = None
    """Tokens to zero and mask from attention, for a classifier that offers ``erasing``."""

    def take(self, which: Any) -> Tokens:
        """The tokens that a slice or a boolean mask picks."""
        extras = {name: values[which] for name, values in self.extras.items()}
        erased = None if self.erased is None else self.erased[which]
        return Tokens(self.ids[which], self.spans[which], extras, self.seen, erased)

    def cut_to(self, length: int | None) -> Tokens:
        """Drop the text's last tokens until at most this many are left. Other tokens stay."""
        if length is None or len(self.ids) <= length:
            return self
        own = self.spans[:, 1] > self.spans[:, 0]
        gone = own & (own[::-1].cumsum()[::-1] <= len(self.ids) - length)
        end = self.spans[own & ~gone, 1].max(initial=0)
        end = int(self.spans[gone, 0].min(initial=end))  # A word that is cut was not seen.
        return replace(self.take(~gone), seen=(0, end))


@runtime_checkable
class TokenClassifier(Classifier, Protocol):
    """A classifier that can be looked into. ``xgame_torch.TorchClassifier`` implements it."""

    @property
    def offers(self) -> Collection[str]:
        """Its capabilities."""

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        """Each document's tokens, truncated to the model's limit."""

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        """``[documents, tokens, width]`` word embeddings, padded on the right."""

    def forward(
        self,
        tokens: Sequence[Tokens],
        embeddings: Tensor | None = None,
        observe: Callable[[Tensor, Tensor], None] | None = None,
    ) -> Tensor:
        """``[documents, classes]`` logits, from ``embeddings`` where they are given.

        ``observe(weights, reader)`` is called for each attention layer in turn. ``weights`` is
        ``[documents, heads, rows, tokens]``; ``reader`` is ``[documents, rows]``, sums to 1, and
        marks the rows that the classification head reads.
        """


@dataclass(frozen=True, slots=True)
class Decision:
    """One thing to explain, such as an entity's tag or a translator's next token."""

    answer: str | None = None
    """What a layperson must guess; None where there is nothing to guess, as for a number."""
    context: tuple[str, ...] = ()
    """What the layperson may see beside the message and the query, such as the earlier output."""
    target: Any = None
    """JSON values from which the task knows which decision to score."""
    text: str | None = None
    """What it is about, to show: an entity, an answer, or a sentence of a generated text."""
    span: tuple[int, int] | None = None
    """Where that stands in the document. Its words are never hidden or picked. A `Task` gets it
    moved to its place in each copy; a `TokenTask` finds it by the spans of the tokens."""
    hides_span: bool = False
    """Its words may be hidden after all. Their tokens are then masked, and never deleted."""
    offset: int | None = None
    """Where the text starts in the model's output, if it is not in the document."""


@runtime_checkable
class Task(Protocol):
    """A model that does more than classify. `TaskAbilities` lists what it may add."""

    def decisions(self, documents: Sequence[Document]) -> Sequence[Sequence[Decision]]:
        """What the model decides for each document: any number of decisions."""

    def score(self, documents: Sequence[Document], decisions: Sequence[Decision]) -> ArrayLike:
        """The number f that is explained, for each pair: the log-odds of the decision, or a
        regressor's output. A document may be a copy with words hidden."""


@runtime_checkable
class TokenTask(Protocol):
    """A task that can be looked into. It is to `Task` as `TokenClassifier` is to `Classifier`."""

    def decisions(self, documents: Sequence[Document]) -> Sequence[Sequence[Decision]]:
        """What the model decides for each document."""

    def tokenize(self, documents: Sequence[Document]) -> list[Tokens]:
        """Each document's tokens, truncated to the model's limit."""

    def embed(self, tokens: Sequence[Tokens]) -> Tensor:
        """``[rows, tokens, width]`` word embeddings, padded on the right."""

    def forward(
        self,
        tokens: Sequence[Tokens],
        decisions: Sequence[Decision],
        embeddings: Tensor | None = None,
        observe: Callable[[Tensor, Tensor], None] | None = None,
    ) -> Tensor:
        """``[rows]``: the number f of each decision. The rest is as for a classifier."""


@dataclass(frozen=True, slots=True)
class Selection:
    """An explainer's own choice of words, in place of the core's top k."""

    positions: Sequence[int]
    """Indexes into the document's words."""
    scores: ArrayLike | None = None
    """A score per word, for display. By default, 1 for the chosen words and 0 for the rest."""


@dataclass(frozen=True, slots=True)
class Message:
    """All that a layperson learns about one decision."""

    words: tuple[str, ...]
    """The picked words, lower-cased and sorted. A word picked twice stands twice."""
    query: str | None = None
    context: tuple[str, ...] = ()
    """That of the `Decision`. It also ends the query, for laypeople that read only that."""
    units: tuple[str, ...] = ()
    """Where phrases, sentences or paragraphs are picked: each whole, lower-cased and sorted."""


@runtime_checkable
class Layperson(Protocol):
    """Guesses the model's answer from a message. `LaypersonAbilities` lists what it may add."""

    def fit(self, messages: Sequence[Message], predictions: Sequence[str]) -> Layperson:
        """Learn from these alone, and return the fitted layperson.

        It may also take the keywords ``seed``, ``labels`` (all of the classifier's) and ``groups``
        (a number per message; one group must stay together in any split that it makes).
        """

    def predict(self, messages: Sequence[Message]) -> Sequence[str]:
        """A label for each message."""
