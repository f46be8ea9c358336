"""The padding that a tokenising function adds: finding it, and adding more once words are hidden.

How to pad travels in a document's ``extras``, as constant values, so that it outlasts the deletion
of tokens and reaches workers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgame import Tokens, split_words
from xgame_torch._offsets import Encode, shared

REAL = "padding.real"
"""1 for a token, and 0 for padding."""
_LENGTH, _PLACE, _ID, _FILL = "padding.length", "padding.place", "padding.id", "padding.fill."


@dataclass(frozen=True)
class Padding:
    """One run of one id, which shrinks as the text grows."""

    id: int
    length: int
    """Of the empty text, with its padding."""
    place: int
    """On the left, the number of tokens before it; on the right, -1 less the number after it."""

    @classmethod
    def find(cls, encode: Encode, text: str) -> "Padding | None":
        """By comparing the empty text with the first word of this one that has tokens."""
        empty = encode("")
        runs, start = [], 0
        for each, run in groupby(empty):
            end = start + len(list(run))
            runs += [(each, start, end)] * (end - start > 1)
            start = end
        if not runs:
            return None
        short = next((ids for ids in map(encode, split_words(text)) if ids != empty), empty)
        first = shared(short, empty)
        for each, start, end in runs:
            if end > first and short.count(each) < empty.count(each):
                return cls(each, len(empty), start if first > start else end - len(empty) - 1)
        return None

    def marks(self, ids: list[int]) -> NDArray[np.bool_]:
        """True for the padding in these ids. It fills up to the length, or to a multiple of it."""
        marked = np.zeros(len(ids), dtype=bool)
        if len(ids) % self.length == 0:
            step = 1 if self.place >= 0 else -1
            run = np.array(ids)[self.place :: step] == self.id
            marked[self.place :: step] = np.logical_and.accumulate(run)
        return marked

    def strip(self, ids: list[int]) -> list[int]:
        return [each for each, pads in zip(ids, self.marks(ids), strict=True) if not pads]

    def noted_in(self, tokens: Tokens, empty: Mapping[str, Any], limit: int | None) -> Tokens:
        """The tokens, with what `refill` needs. ``empty`` holds the extras of the empty text."""
        marked = self.marks(tokens.ids.tolist())
        length = len(marked) if marked.any() else self.length
        notes = {_LENGTH: min(length, limit or length), _PLACE: self.place, _ID: self.id}
        notes |= {_FILL + name: values[self.place] for name, values in empty.items()}
        extras = {name: np.full(len(marked), value, np.int64) for name, value in notes.items()}
        extras[REAL] = (~marked).astype(np.int64)
        tokens = replace(tokens, extras={**tokens.extras, **extras})
        if limit is not None:  # Padding goes before any of the text does.
            tokens = tokens.take(~marked | (marked.cumsum() > len(marked) - limit))
        return tokens


def missing(tokens: Tokens) -> int:
    """How many tokens short of the function's own length these are."""
    return max(0, int(np.max(tokens.extras.get(_LENGTH, 0), initial=0)) - len(tokens.ids))


def refill(tokens: Tokens, count: int, blank_id: int) -> tuple[Tokens, int]:
    """The tokens with this much more padding, and the index at which it went in."""
    notes = {name: int(values[0]) for name, values in tokens.extras.items() if len(values)}
    place = notes.get(_PLACE, -1)
    at = min(max(0, place if place >= 0 else len(tokens.ids) + 1 + place), len(tokens.ids))

    def longer(values: Any, fill: int) -> Any:
        return np.insert(values, [at] * count, fill, axis=0)

    extras = {REAL: np.ones_like(tokens.ids), **tokens.extras}
    for name, values in extras.items():
        constant = name != REAL and name.startswith("padding.")
        extras[name] = longer(values, notes.get(name if constant else _FILL + name, 0))
    erased = None if tokens.erased is None else longer(tokens.erased, False)
    ids = longer(tokens.ids, notes.get(_ID, blank_id))
    return Tokens(ids, longer(tokens.spans, 0), extras, tokens.seen, erased), at
