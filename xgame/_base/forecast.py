"""Telling early how long some work will take."""

from time import perf_counter

PILOT, LONG = 3.0, 30.0
"""The seconds of work to judge by, and from which work is long."""


def in_words(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.0f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 100 else f"{seconds:.0f} seconds"


class Forecast:
    """Of work of this size, which starts now."""

    def __init__(self, size: float) -> None:
        self.left, self._done, self._started, self._given = size, 0.0, perf_counter(), False

    def after(self, size: float) -> str | None:
        """Count this much as done. The first time that the rest proves long, give its time."""
        self.left, self._done = self.left - size, self._done + size
        spent = perf_counter() - self._started
        if self._given or spent < PILOT or spent * self.left < LONG * self._done or not self._done:
            return None
        self._given = True
        return in_words(spent * self.left / self._done)
