"""The keys and values of recent passes, for later ones that start with the same tokens."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import DynamicCache

Ids = NDArray[np.int64]

MOST_BYTES, _MOST_KEPT = 2**29, 128
"""The two passes that were used last are kept whatever their size."""


def common(a: NDArray[Any], b: NDArray[Any]) -> int:
    """How many items two sequences start with alike."""
    length = min(len(a), len(b))
    differ = np.flatnonzero(a[:length] != b[:length])
    return int(differ[0]) if len(differ) else length


@dataclass(eq=False)
class Start:
    ids: Ids
    layers: list[tuple[Tensor, Tensor]]
    """``[1, heads, tokens, width]`` keys and values."""

    def __post_init__(self) -> None:
        self.size = sum(each.nbytes for layer in self.layers for each in layer)

    @classmethod
    def of(cls, ids: Ids, cache: Any, row: int) -> "Start":
        def own(states: Tensor) -> Tensor:
            return states if len(states) == 1 else states[row : row + 1].clone()

        return cls(ids, [(own(each.keys), own(each.values)) for each in cache.layers])


def cache_of(start: Start | None, length: int, rows: int) -> DynamicCache:
    """A cache with the first tokens of a pass, for each of some rows.

    It is made without the model's configuration, so that no layer drops what its window has left.
    """
    cache = DynamicCache()
    for number, layer in enumerate(start.layers if start and length else ()):
        keys, values = (each[:, :, :length].expand(rows, -1, -1, -1) for each in layer)
        cache.update(keys, values, number)
    return cache


class Starts:
    """Use it under the lock of `xgame_torch`."""

    def __init__(self) -> None:
        self._kept: list[Start] = []
        """The one that was used last comes last."""
        self._state: Hashable = None

    def __reduce__(self) -> Any:
        return Starts, ()  # A copy may get other weights.

    def clear(self) -> None:
        self._kept = []

    def valid_for(self, state: Hashable) -> None:
        """Forget all that was computed in another state, such as another precision."""
        if state != self._state:
            self._kept, self._state = [], state

    def longest(self, ids: Ids) -> tuple[int, Start | None]:
        """The most tokens that a kept pass shares. Of equals the longest wins: the original."""
        found = [(common(ids, each.ids), each) for each in self._kept]
        return max(found, key=lambda pair: (pair[0], len(pair[1].ids)), default=(0, None))

    def add(self, start: Start, source: Start | None) -> None:
        """Keep a pass. The one that it started from is kept longer."""
        others = [e for e in self._kept if e is not source and not np.array_equal(e.ids, start.ids)]
        self._kept = [*others, start, *([source] if source else [])][-_MOST_KEPT:]
        while len(self._kept) > 2 and sum(each.size for each in self._kept) > MOST_BYTES:
            del self._kept[0]
