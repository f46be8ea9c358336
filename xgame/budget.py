"""Fitting a run into a given time, by playing it on ever larger samples."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

from xgame.errors import UsageError

T = TypeVar("T")

FIRST = 20
"""The documents per split of the first pilot."""
_GROWTH = 4
_UNITS = {"s": 1, "": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float = field(default_factory=perf_counter)

    @classmethod
    def of(cls, given: "Budget | str | float") -> "Budget":
        """From seconds, or a text such as 90s, 5m or 1.5h. The time counts from now."""
        if isinstance(given, Budget):
            return given
        found = re.fullmatch(r"(\d*\.?\d+) ?([smh]?)", str(given).strip().lower())
        if found is None or not float(found[1]):
            raise UsageError(f"--budget takes a time such as 90s, 5m or 1.5h, not {given!r}.")
        return cls(float(found[1]) * _UNITS[found[2]])

    @property
    def left(self) -> float:
        return self.seconds - (perf_counter() - self.started)


def spend(budget: Budget, most: int, play: Callable[[int, bool], tuple[T | None, float]]) -> T:
    """The result for the largest number of documents per split that the time allows.

    ``play(size, last)`` gives a result, or None if the sample is too small to give one, and the
    seconds of the model's work. A sample holds the smaller ones, so that work is never redone.
    """
    size, done, last = min(FIRST, most), 0, False
    rests: list[tuple[int, float]] = []
    while True:
        started = perf_counter()
        result, working = play(size, last or size == most)
        each = working / (size - done)
        if result is None:
            size, done = min(most, 2 * size), size
            continue
        rests.append((size, perf_counter() - started - working))
        (before, earlier), (_, rest) = [(0, 0.0), *rests][-2:]
        # The first rounds also pay for starting up, which flattens the slope between them.
        slope = max((rest - earlier) / (size - before), rest / size / 4)
        saving = min(2.0, budget.seconds / 20)
        more = int((budget.left - saving - rest) / (each + slope))
        if last or size == most or more < size / 10:
            return result
        last = len(rests) > 1 and size + more <= 2 * _GROWTH * size
        step = more if last else min((_GROWTH - 1) * size, max(1, more // 3))
        size, done = min(most, size + step), size
