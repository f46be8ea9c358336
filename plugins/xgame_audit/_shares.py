"""The sets of words along a metric's curve."""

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
