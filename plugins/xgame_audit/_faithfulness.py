"""Comprehensiveness and sufficiency, as in ERASER (DeYoung et al. 2020)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from xgame import Trial

DOCUMENTS = 100
PERCENTS = (1, 5, 10, 20, 50)


def measure(trial: Trial) -> dict[str, Any] | None:
    """The fall of p(prediction) without the picked words, and with them alone.

    AOPC is the mean of each over the top 1, 5, 10, 20 and 50% of the words. A selection has no
    order, and so no AOPC.
    """
    places = [place for place, spans in enumerate(trial.spans) if len(spans)][:DOCUMENTS]
    if not places:
        return None
    batch, falls = trial.batch(places), []
    for start in range(0, len(places), 20):  # The copies of long documents fill memory.
        some = batch.select(range(start, min(start + 20, len(places))))
        masks = [_picked(trial, place) for place in places[start : start + 20]]
        copies = some.logits_without([np.concatenate([each, ~each]) for each in masks])
        for logits, whole, predicted in zip(
            copies, some.probabilities, some.predictions, strict=True
        ):
            falls.append(whole[predicted] - softmax(logits, axis=1)[:, predicted].reshape(2, -1))
    without, alone = np.mean(falls, axis=0)
    return {
        "comprehensiveness": without[0],
        "sufficiency": alone[0],
        "comprehensiveness_aopc": None if trial.k is None else without[1:].mean(),
        "sufficiency_aopc": None if trial.k is None else alone[1:].mean(),
        "documents": len(places),
    }


def _picked(trial: Trial, place: int) -> NDArray[np.bool_]:
    """``[sets, words]``: the message, then each top share. No word with a score of 0 is in one."""
    weights = trial.weights[place]
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    percents = () if trial.k is None else PERCENTS
    tops = [(100 * ranks < percent * len(weights)) & (weights > 0) for percent in percents]
    return np.array([np.isin(np.arange(len(weights)), trial.picks[place]), *tops])
