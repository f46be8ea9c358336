"""Comprehensiveness and sufficiency, as in ERASER (DeYoung et al. 2020), and decision flips."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from xgame import Trial, UsageError
from xgame.toolkit import limited
from xgame_audit._shares import WithCurve, word_sets

Floats = NDArray[np.float64]

DOCUMENTS, OF_A_TASK = 100, 20
"""How many documents are measured. A task has many decisions for each."""
_AT_ONCE = 20
"""The copies of more long documents would fill memory."""


def _first(trial: Trial, count: int | None) -> list[int]:
    """The places of the first documents that have words."""
    count = count or (DOCUMENTS if trial.task == "classification" else OF_A_TASK)
    worded = [place for place, spans in enumerate(trial.spans) if len(spans)]
    first = set(list(dict.fromkeys(id(trial.documents[place]) for place in worded))[:count])
    return [place for place in worded if id(trial.documents[place]) in first]


def _falls(trial: Trial, places: list[int]) -> Floats:
    """``[places, 2, sets]``: the fall of p(decision) without each set, and with it alone."""

    def compute() -> Floats:
        falls = []
        for start in range(0, len(places), _AT_ONCE):
            batch = trial.batch(some := places[start : start + _AT_ONCE])
            masks = [word_sets(trial, place) for place in some]
            copies = batch.logits_without([np.concatenate([each, ~each]) for each in masks])
            for logits, whole, index in zip(
                copies, batch.probabilities, batch.predictions, strict=True
            ):
                falls.append(whole[index] - softmax(logits, axis=1)[:, index].reshape(2, -1))
        return np.array(falls)

    return trial.shared(("falls", trial, len(places)), compute)


def measure(trial: Trial) -> dict[str, Any] | None:
    """The means, for the audit. AOPC is the mean of each over the top shares of the words."""
    if not (places := _first(trial, None)) or not trial.batch([]).offers("log-odds"):
        return None
    without, alone = _falls(trial, places).mean(axis=0)
    return {
        "comprehensiveness": without[0],
        "sufficiency": alone[0],
        "comprehensiveness_aopc": None if trial.k is None else without[1:].mean(),
        "sufficiency_aopc": None if trial.k is None else alone[1:].mean(),
        "documents": len({id(trial.documents[place]) for place in places}),
    }


@limited
@dataclass
class _ByHiding(WithCurve):
    documents: int | None = None
    """How many to measure: by default 100, or 20 for a task."""

    needs = ("log-odds",)
    continuous = True

    def __post_init__(self) -> None:
        if self.documents is not None and self.documents < 10:
            raise UsageError(f"A metric needs 10 or more documents, and not {self.documents}.")

    @abstractmethod
    def _values(self, trial: Trial, places: list[int]) -> Floats:
        """``[places, sets]``."""

    def _fill(self, table: Floats, trial: Trial) -> None:
        if places := _first(trial, self.documents):
            table[places] = trial.shared(
                (type(self), trial, len(places)), lambda: self._values(trial, places)
            )


class Comprehensiveness(_ByHiding):
    """The fall of p(decision) without the message's words. Higher is better."""

    def _values(self, trial: Trial, places: list[int]) -> Floats:
        return _falls(trial, places)[:, 0]


class Sufficiency(_ByHiding):
    """The fall of p(decision) with the message's words alone. Lower is better."""

    def _values(self, trial: Trial, places: list[int]) -> Floats:
        return _falls(trial, places)[:, 1]


class Flips(_ByHiding):
    """Whether the classifier decides otherwise without the message's words."""

    needs = ("classes",)
    continuous = False

    def _values(self, trial: Trial, places: list[int]) -> Floats:
        batch, sets = trial.batch(places), [word_sets(trial, place) for place in places]
        after = np.array([batch.without(masks).predictions for masks in zip(*sets, strict=True)]).T
        return np.where(after < 0, np.nan, after != batch.predictions[:, None])
