"""Metrics of a message that also have a curve over the top shares of the words."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from xgame import Trial

SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)
"""Of a document's words, as in ERASER."""


def word_sets(trial: Trial, place: int) -> NDArray[np.bool_]:
    """``[sets, words]``: the message, then each top share. A selection has no order, and no shares.

    No word with a score of 0 is in one.
    """
    weights = trial.weights[place]
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    percents = () if trial.k is None else [round(100 * share) for share in SHARES]
    tops = [(100 * ranks < percent * len(weights)) & (weights > 0) for percent in percents]
    return np.array([np.isin(np.arange(len(weights)), trial.picks[place]), *tops])


class WithCurve(ABC):
    @abstractmethod
    def _fill(self, table: NDArray[np.float64], trial: Trial) -> None:
        """Set the rows of ``[decisions, sets]`` that it applies to."""

    def _table(self, trial: Trial) -> NDArray[np.float64]:
        table = np.full((len(trial.spans), 1 if trial.k is None else 1 + len(SHARES)), np.nan)
        self._fill(table, trial)
        return table

    def measure(self, trial: Trial) -> NDArray[np.float64]:
        return self._table(trial)[:, 0]

    def curve(self, trial: Trial) -> dict[float, NDArray[np.float64]]:
        return dict(zip(SHARES, self._table(trial).T[1:], strict=False))
