"""A document made ready for one model: its words, its units, its tokens, and hiding units."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xgame._base.documents import Document
from xgame._base.errors import UsageError
from xgame._base.feedback import remark
from xgame._base.protocols import Decision, Tokens
from xgame._base.units import WORD, unit_numbers, unit_spans
from xgame._base.words import Spans, align, span_without, text_without, word_spans

Mask = NDArray[np.bool_]

_LONG_TEXT = 100


@dataclass(frozen=True, slots=True)
class Input:
    """What goes to the model for one document, perhaps with some units hidden."""

    document: Document
    """The original, less its gold label."""
    spans: Spans
    """The units that the model sees. Truncated words are not among them."""
    word_spans: Spans
    """The words that the model sees."""
    members: NDArray[np.intp] | None = None
    """Each word's unit, or -1 if it is never hidden or picked. None if each is a unit."""
    unit: str = WORD
    """The kind of unit: "word", "phrase", "sentence" or "paragraph"."""
    tokens: Tokens | None = None
    """The model's tokens. None for a black box."""
    hidden: Mask | None = None
    """For a black box, the units to leave out."""
    decided_class: int | None = None
    """The class to explain, where the model or the user says so. Otherwise it is the likeliest."""
    decision: Decision | None = None
    """For a task: the decision that this input is scored for."""
    position: int = 0
    """The place of that decision among its document's."""
    shortened: str | None = None
    """The text less the ``hidden`` units."""

    @classmethod
    def of(cls, document: Document, tokens: Tokens | None, unit: str = WORD) -> "Input":
        """Split a document into words and units, leaving out the words that were truncated."""
        words, seen = word_spans(document.text), slice(None)
        if tokens is not None and tokens.seen is not None:
            first = np.searchsorted(words[:, 0], tokens.seen[0])
            seen = slice(first, np.searchsorted(words[:, 1], tokens.seen[1], side="right"))
        if unit == WORD:
            return cls(document, words := words[seen].copy(), words, tokens=tokens)
        members, words = unit_numbers(document, words, unit)[seen], words[seen].copy()
        members[members >= 0] -= members[members >= 0][:1]
        return cls(document, unit_spans(words, members), words, members, unit, tokens)

    def for_each(self, decisions: Sequence[Decision]) -> list["Input"]:
        """An input for each of the document's decisions."""
        return [
            replace(self, members=self._keeping(each), decided_class=1, decision=each, position=at)
            for at, each in enumerate(decisions)
        ]

    def _keeping(self, decision: Decision) -> NDArray[np.intp] | None:
        if decision.span is None or decision.hides_span:
            return self.members
        return np.where(_touching(self.word_spans, decision.span), -1, self.unit_of_words)

    def by_word(self) -> "Input":
        """The same, with each word as a unit."""
        members = np.where(self.unit_of_words < 0, -1, np.arange(len(self.word_spans)))
        return replace(self, spans=self.word_spans, members=members)

    @property
    def unit_of_words(self) -> NDArray[np.intp]:
        """The index of each word's unit, or -1 if the word is never hidden or picked."""
        return np.arange(len(self.spans)) if self.members is None else self.members

    @property
    def sizes(self) -> NDArray[np.intp]:
        """For each unit, how many of its words can be hidden."""
        return np.bincount(self.unit_of_words + 1, minlength=len(self.spans) + 1)[1:]

    @property
    def words(self) -> list[str]:
        """The texts of its units."""
        return [self.document.text[start:end] for start, end in self.spans.tolist()]

    @property
    def length(self) -> int:
        """Its cost in a batch: tokens, or words for a black box."""
        return max(1, len(self.word_spans if self.tokens is None else self.tokens.ids))

    @property
    def truncated(self) -> bool:
        """Whether the text was cut to the model's length limit."""
        return self.tokens is not None and self.tokens.seen is not None

    def alignment(self) -> sparse.csr_array:
        """``[tokens, units]`` shares."""
        if self.tokens is None:
            raise UsageError("A black box has no tokens. Choose an explainer that works on words.")
        shares = align(self.tokens.spans, self.word_spans)
        if self.members is None:
            return shares
        own = np.flatnonzero(self.members >= 0)
        cells, shape = (own, self.members[own]), (len(self.members), len(self.spans))
        return shares @ sparse.csr_array((np.ones(len(own)), cells), shape=shape)

    def _words_of(self, units: Mask) -> Mask:
        return units if self.members is None else np.append(units, False)[self.members]

    def as_read(self) -> Document:
        """The document as a black box reads it."""
        return Document(self._text, self.document.query, target=self.document.target)

    @property
    def _text(self) -> str:
        return self.document.text if self.shortened is None else self.shortened

    def decision_as_read(self) -> Decision | None:
        """The decision, with its span where it stands in `as_read`."""
        if self.decision is None or self.decision.span is None or self.hidden is None:
            return self.decision
        copy = self.document.text, self.word_spans, self._words_of(self.hidden)
        return replace(self.decision, span=span_without(*copy, self.decision.span))

    def key(self) -> Hashable:
        """Equal for inputs that the model cannot tell apart, and short for any length."""
        decision = self.decision_as_read()
        span = decision and decision.span
        if self.tokens is None:
            text = sha256(self._text.encode(errors="surrogatepass")).digest()
            return id(self.decision), span, text, self.document.query, self.document.target
        erased = () if self.tokens.erased is None else np.flatnonzero(self.tokens.erased).tolist()
        extras = [values.tobytes() for values in self.tokens.extras.values()]
        extras += [_touching(self.tokens.spans, span).tobytes()] if span else []
        hashes = (sha256(part).digest() for part in (self.tokens.ids.tobytes(), *extras))
        return (id(self.decision), *hashes, *erased)

    def hiding(self, masks: Mask, how: str, mask_id: int | None) -> list["Input"]:
        """A copy for each row of ``[copies, units]``, with the units that it marks hidden.

        This acts on token ids, so the other tokens stay as they were. A token that spans
        several words goes with any of them. The tokens of a decision's span stay, or are masked.
        """
        if self.tokens is None:
            without = partial(text_without, self.document.text, self.word_spans)
            return [
                replace(self, hidden=mask, shortened=without(self._words_of(mask)))
                for mask in masks | (False if self.hidden is None else self.hidden)
            ]
        gone = (self.alignment() @ masks.T.astype(float)).T > 0
        copies = [self.tokens] * len(gone)
        if self.decision and self.decision.span:
            own = _touching(self.tokens.spans, self.decision.span)
            if self.decision.hides_span:
                copies = [_hide(self.tokens, row & own, "mask", mask_id) for row in gone]
            gone &= ~own
        pairs = zip(copies, gone, strict=True)
        return [replace(self, tokens=_hide(tokens, row, how, mask_id)) for tokens, row in pairs]


def _touching(spans: Spans, span: tuple[int, int]) -> Mask:
    return (spans[:, 0] < span[1]) & (span[0] < spans[:, 1])


def suggest_sentences(inputs: Sequence[Input]) -> None:
    """Single words of long texts are hard to read, and costly to hide one by one."""
    lengths = [len(each.spans) for each in inputs if each.unit == WORD]
    if lengths and (typical := int(np.median(lengths))) > _LONG_TEXT:
        remark(
            f"A typical text here has {typical:,} words. --unit sentence gives messages that are "
            "easier to read, and makes the explainers that hide things faster."
        )


def tokens_of(inputs: Sequence[Input]) -> list[Tokens]:
    """The tokens of inputs that were prepared for a white box."""
    return [each.tokens for each in inputs if each.tokens is not None]


def log_odds(logits: NDArray[np.float64], classes: Any) -> NDArray[np.float64]:
    """``log(p / (1 - p))`` of one class for each row, computed without saturating."""
    chosen = np.arange(logits.shape[1]) == np.reshape(classes, (-1, 1))
    with np.errstate(invalid="ignore"):  # A row without a prediction is NaN.
        others = np.logaddexp.reduce(np.where(chosen, -np.inf, logits), axis=1)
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
