"""Telling early how long the work will take."""

from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

from xgame.feedback import remark

PILOT, LONG = 3.0, 30.0
"""The seconds of work to judge by, and from which a run is long."""
_GOLDEN = 0.6180339887


def pilot_first(plan: Sequence[list[int]], lengths: Sequence[int]) -> list[list[int]]:
    """Shards, from longest to shortest, in an order in which any first few are typical.

    The very first has the length of the document in which an average token stands.
    """
    if not plan:
        return []
    typical = np.average(lengths, weights=lengths)
    first = int(np.argmin([abs(lengths[shard[0]] - typical) for shard in plan]))
    order: list[list[int]] = []
    left, place = list(plan), first / len(plan)
    while left:
        order.append(left.pop(first if not order else int(place * len(left))))
        place = (place + _GOLDEN) % 1
    return order


def in_words(seconds: float) -> str:
    unit, size = (
        ("hours", 3600)
        if seconds >= 7200
        else ("minutes", 60)
        if seconds >= 100
        else ("seconds", 1)
    )
    return f"{seconds / size:,.0f} {unit}"


class Forecast:
    """Says once, after a pilot, how long the rest will take, if that is long."""

    def __init__(self, total: int, documents: int, then: Callable[[], object] | None) -> None:
        self._total, self._documents, self._then = total, documents, then
        self._started, self._done = perf_counter(), 0

    def advance(self, amount: int, starting: bool = False) -> None:
        """Work whose time includes ``starting`` workers is not judged by."""
        if starting:
            self._started, self._total = perf_counter(), self._total - amount
            return
        self._done += amount
        spent = perf_counter() - self._started
        left = spent * (self._total / self._done - 1)
        if self._then is not None and spent >= PILOT and left >= LONG:
            remark(
                f"Explaining {self._documents:,} documents will take about {in_words(left)} more. "
                "For less, use --limit."
            )
            then, self._then = self._then, None
            then()
