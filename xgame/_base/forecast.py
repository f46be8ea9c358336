"""Telling early how long some work will take."""

from time import perf_counter

PILOT, LONG = 3.0, 30.0
"""The seconds of work to judge by, and from which work is long."""


def in_words(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.0f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 100 else f"{seconds:.0f} seconds"


class Forecast:
    """Of work of this size, which starts now. With ``warming_up``, its first part is not timed."""

    def __init__(self, size: float, warming_up: bool = False) -> None:
        self._left, self._done, self._started = size, 0.0, perf_counter()
        self._warming_up, self._given = warming_up, False

    def after(self, size: float) -> str | None:
        """Count this much as done. The first time that the rest proves long, give its time."""
        self._left -= size
        if self._warming_up:
            self._warming_up, self._started = False, perf_counter()
            return None
        self._done += size
        spent = perf_counter() - self._started
        rest = spent * self._left / self._done if self._done else 0
        if self._given or spent < PILOT or rest < LONG:
            return None
        self._given = True
        return in_words(rest)
