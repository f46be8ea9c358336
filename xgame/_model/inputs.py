"""A document made ready for one classifier: its words, its tokens, and hiding words."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp

from xgame._base.documents import Document
from xgame._base.errors import UsageError
from xgame._base.protocols import Decision, Tokens
from xgame._base.words import Spans, align, text_without, word_spans

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Input:
    """What goes to the model for one document, perhaps with some words hidden."""

    document: Document
    """The original, less its gold label."""
    spans: Spans
    """The words that the model sees. Truncated words are not among them."""
    first: int = 0
    """How many words were truncated at the start."""
    tokens: Tokens | None = None
    hidden: Mask | None = None
    """For a black box, the words to leave out."""
    decided_class: int | None = None
    """The predicted class, where the model says so itself. Otherwise it is the likeliest."""
    decision: Decision | None = None
    """For a task: the decision that this input is scored for."""
    position: int = 0
    """The place of that decision among its document's."""

    @classmethod
    def of(cls, document: Document, tokens: Tokens | None) -> "Input":
        spans = word_spans(document.text)
        if tokens is None or tokens.seen is None:
            return cls(document, spans, tokens=tokens)
        first = int(np.searchsorted(spans[:, 0], tokens.seen[0]))
        past = int(np.searchsorted(spans[:, 1], tokens.seen[1], side="right"))
        return cls(document, spans[first:past].copy(), first, tokens)

    def for_each(self, decisions: Sequence[Decision]) -> list["Input"]:
        """An input for each of the document's decisions."""
        return [
            replace(self, decided_class=1, decision=decision, position=position)
            for position, decision in enumerate(decisions)
        ]

    @property
    def words(self) -> list[str]:
        return [self.document.text[start:end] for start, end in self.spans.tolist()]

    @property
    def length(self) -> int:
        """Its cost in a batch: tokens, or words for a black box."""
        return max(1, len(self.spans if self.tokens is None else self.tokens.ids))

    @property
    def truncated(self) -> bool:
        return self.tokens is not None and self.tokens.seen is not None

    def alignment(self) -> sparse.csr_array:
        """``[tokens, words]`` shares."""
        if self.tokens is None:
            raise UsageError("A black box has no tokens. Choose an explainer that works on words.")
        return align(self.tokens.spans, self.spans)

    def as_read(self) -> Document:
        """The document as a black box reads it."""
        text = self.document.text
        if self.hidden is not None:
            text = text_without(text, self.spans, self.hidden)
        return Document(text, self.document.query)

    def key(self) -> Hashable:
        """Equal for inputs that the model cannot tell apart."""
        if self.tokens is None:
            return id(self.decision), self.as_read()
        erased = () if self.tokens.erased is None else np.flatnonzero(self.tokens.erased).tolist()
        extras = (values.tobytes() for values in self.tokens.extras.values())
        return (id(self.decision), self.tokens.ids.tobytes(), *extras, *erased)

    def hiding(self, masks: Mask, how: str, mask_id: int | None) -> list["Input"]:
        """A copy for each row of ``[copies, words]``, with the words that it marks hidden.

        This acts on token ids, so the other tokens stay as they were. A token that spans
        several words goes with any of them.
        """
        if self.tokens is None:
            before = False if self.hidden is None else self.hidden
            return [replace(self, hidden=mask | before) for mask in masks]
        gone = (self.alignment() @ masks.T.astype(float)).T > 0
        copies = (_hide(self.tokens, row, how, mask_id) for row in gone)
        return [replace(self, tokens=each) for each in copies]


def tokens_of(inputs: Sequence[Input]) -> list[Tokens]:
    """The tokens of inputs that were prepared for a white box."""
    return [each.tokens for each in inputs if each.tokens is not None]


def log_odds(logits: NDArray[np.float64], classes: Any) -> NDArray[np.float64]:
    """``log(p / (1 - p))`` of one class for each row, computed without saturating."""
    chosen = np.arange(logits.shape[1]) == np.reshape(classes, (-1, 1))
    others = logsumexp(np.where(chosen, -np.inf, logits), axis=1)
    return np.asarray(np.where(chosen, logits, 0).sum(axis=1) - others)


def decisions_of(
    inputs: Sequence[Input], logits: NDArray[np.float64], labels: Sequence[str]
) -> list[Decision]:
    """Each input's decision. A classifier's has the predicted label as its answer."""
    classes = [*map(Decision, labels), Decision()]
    pairs = zip(inputs, predicted(inputs, logits).tolist(), strict=True)
    return [each.decision or classes[index] for each, index in pairs]


def predicted(inputs: Sequence[Input], logits: NDArray[np.float64]) -> NDArray[np.intp]:
    """The index of each input's predicted class, or -1 where the classifier gave no answer."""
    own = [-1 if each.decided_class is None else each.decided_class for each in inputs]
    classes = np.where(np.less(own, 0), logits.argmax(axis=1), own).astype(np.intp)
    return np.where(np.isnan(logits).any(axis=1), -1, classes)


def _hide(tokens: Tokens, gone: Mask, how: str, mask_id: int | None) -> Tokens:
    if how == "mask":
        assert mask_id is not None
        return replace(tokens, ids=np.where(gone, mask_id, tokens.ids))
    if how == "erase":
        return replace(tokens, erased=gone if tokens.erased is None else gone | tokens.erased)
    return tokens.take(~gone)
