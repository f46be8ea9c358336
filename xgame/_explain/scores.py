"""From an explainer's output to the message that a layperson reads."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xgame._base.errors import XgameError, excerpt
from xgame._base.protocols import Message, Selection
from xgame._base.units import WORD, K, count_of
from xgame._model.inputs import Input
from xgame._model.model import Floats


@dataclass(frozen=True, slots=True)
class WordScores:
    """An explainer's output for one document, after checking."""

    scores: Floats
    selection: tuple[int, ...] | None = None
    of_words: Floats | None = None
    """Where a unit's score is the sum of its words': those. They are not cached."""

    def ranked(self, k: K | None, signed: bool = False) -> list[int]:
        """The positions to send, strongest first: the explainer's own selection, or the top k.

        The top k go by magnitude, or with ``signed`` by value among the positive scores.
        Zeros are dropped, and the earlier word wins a tie.
        """
        weights = self.scores if signed else np.abs(self.scores)
        if self.selection is not None:
            return sorted(self.selection, key=lambda place: -weights[place])
        top = (-weights).argsort(kind="stable")[: None if k is None else count_of(k, len(weights))]
        return list(top[weights[top] > 0].tolist())


WORDLESS = WordScores(np.zeros(0))
"""The result for a document without words, of which no explainer is asked."""


def by_unit(source: Input, found: WordScores, of_words: bool) -> WordScores:
    """The scores of the units, from those of words or of units. What is never hidden gets 0."""
    if source.members is None:
        return found
    members, sizes, chosen = source.members, source.sizes, found.selection
    if not of_words:
        chosen = chosen and tuple(i for i in chosen if sizes[i])
        return WordScores(np.where(sizes > 0, found.scores, 0), chosen)
    chosen = chosen and tuple(sorted({*members[list(chosen)].tolist()} - {-1}))
    totals = np.bincount(members + 1, found.scores, len(sizes) + 1)[1:].astype(float)
    return WordScores(totals, chosen, np.where(members < 0, 0, found.scores))


def compose(
    source: Input, positions: Sequence[int], ordered: bool = False, most_words: int | None = None
) -> Message:
    """The message for the picked units: no score, position or letter case is left, nor order.

    With ``most_words``, it ends after so many words.
    """
    text, spans, units = source.document.text, source.spans.take(positions, axis=0).tolist(), []
    if source.unit != WORD:
        spans = []
        for position in positions:
            room = None if most_words is None else most_words - len(spans)
            if own := source.word_spans[source.members == position][:room].tolist():
                spans += own
                units.append(_joined(text, own).lower())
    words = [sys.intern(text[start:end].lower()) for start, end in spans]
    context = source.decision.context if source.decision else ()
    query = source.document.query
    query = " ".join(filter(None, (query, *context))) if context else query
    order = tuple if ordered else lambda items: tuple(sorted(items))
    return Message(order(words), query, context, order(units))


def _joined(text: str, words: list[list[int]]) -> str:
    """The words, with a space wherever the text has anything between them."""
    ends = [words[0][0], *(end for _, end in words)]
    return "".join(" " * (a > end) + text[a:b] for (a, b), end in zip(words, ends, strict=False))


def checked(
    name: str, outputs: Any, inputs: Sequence[Input], per_word: bool = True
) -> list[WordScores | None]:
    """An explainer's outputs for a batch, or an error that names it and the document."""
    if not hasattr(outputs, "__len__") or len(outputs) != len(inputs):
        got = len(outputs) if hasattr(outputs, "__len__") else "no list of"
        raise XgameError(
            f"The explainer {name} returned {got} results for {len(inputs)} documents, the first "
            f"being {excerpt(inputs[0].document.text)!r}. It must return one for each."
        )
    results = []
    for output, source in zip(outputs, inputs, strict=True):
        try:
            count = len(source.spans if per_word else output)
            results.append(None if output is None else _scored(output, count))
        except (TypeError, ValueError) as error:
            raise XgameError(
                f"The explainer {name} gave a bad result for {excerpt(source.document.text)!r}: "
                f"{error}. It must return one finite score per word."
            ) from error
    return results


def _scored(output: Any, count: int) -> WordScores:
    selection = None
    if isinstance(output, Selection):
        positions = np.asarray(output.positions)
        if positions.size and (
            positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= count
        ):
            raise ValueError(f"its selection must hold word indexes from 0 to {count - 1}")
        selection = tuple(sorted(set(positions.tolist())))
        output = np.isin(np.arange(count), selection) if output.scores is None else output.scores
    scores = np.array(output.tolist() if hasattr(output, "detach") else output, dtype=float)
    if scores.shape != (count,):
        got = f"{len(scores)} scores" if scores.ndim == 1 else f"an array of shape {scores.shape}"
        raise ValueError(f"{got} for {count} words")
    if not np.isfinite(scores).all():
        raise ValueError("a score is NaN or infinite")
    return WordScores(scores, selection)
