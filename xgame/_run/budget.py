"""Fitting a run into a given time, by evaluating ever larger samples."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar

from xgame._base.errors import TooFew, UsageError
from xgame._base.feedback import collecting_notices, notice, remark
from xgame._base.limits import check_limit

if TYPE_CHECKING:  # The flags import this file, and --help needs no numpy.
    from xgame._cache.run_cache import RunCache
    from xgame._results.evaluation import Evaluation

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
        seconds = float(found[1]) * _UNITS[found[2]]
        check_limit("budget", seconds, "--budget, in seconds,")
        return cls(seconds)

    @property
    def left(self) -> float:
        return self.seconds - (perf_counter() - self.started)


def within(
    budget: Budget, cache: "RunCache", most: int, evaluate: Callable[[int], tuple[T, "Evaluation"]]
) -> T:
    """The result for the largest sample that fits. A run that is repeated keeps its sample.

    ``evaluate(size)`` takes up to ``most`` documents per split, and gives a result with its
    times.
    """
    key = "budget", cache.run

    def attempt(
        size: int, last: bool
    ) -> tuple[tuple[T, list[str], int] | None, float, tuple[float, int]]:
        if last:
            cache.put(key, size)
        else:
            remark(f"Timing a pilot on {size:,} documents.")
        with collecting_notices(quiet=True) as said:
            try:
                result, timed = evaluate(size)
            except TooFew:
                if size == most:
                    raise
                return None, 0.0, (0.0, 0)
        return (result, said, size), timed.seconds, timed.bounded

    chosen = cache.get(key)
    found = attempt(chosen, True)[0] if chosen else None
    result, said, size = found or _spend(budget, most, attempt)
    cache.put(key, size)
    for text in said:
        notice(text)
    if size < most:
        notice(
            f"The budget allowed a sample of {size:,} documents per split, as --limit {size} would."
        )
    if budget.left < -0.2 * budget.seconds:
        remark(f"The run took {-budget.left:,.0f} seconds more than its budget.")
    return result


def _spend(
    budget: Budget,
    most: int,
    attempt: Callable[[int, bool], tuple[T | None, float, tuple[float, int]]],
) -> T:
    """The result for the largest number of documents per split that the time allows.

    ``attempt(size, last)`` gives a result, or None if the sample is too small to give one, and the
    times of its `Evaluation`. A sample holds the smaller ones, so their work is never redone.
    """
    size, done, last = min(FIRST, most), 0, False
    rests: list[tuple[int, float]] = []
    while True:
        started = perf_counter()
        result, working, (bounded, growing) = attempt(size, last or size == most)
        each = working / (size - done)
        if result is None:
            size, done = min(most, 2 * size), size
            continue
        rests.append((size, perf_counter() - started - working - bounded))
        (before, earlier), (_, rest) = [(0, 0.0), *rests][-2:]
        # The first rounds also pay for starting up, which flattens the slope between them.
        slope = max((rest - earlier) / (size - before), rest / size / 4)
        saving = min(2.0, budget.seconds / 20)
        left, extra = budget.left - saving - rest, bounded / (size - done)
        more = int(max(left / (each + slope + extra), (left - extra * growing) / (each + slope)))
        if last or size == most or more < size / 10:
            return result
        last = len(rests) > 1 and size + more <= 2 * _GROWTH * size
        step = more if last else min((_GROWTH - 1) * size, max(1, more // 3))
        size, done = min(most, size + step), size
