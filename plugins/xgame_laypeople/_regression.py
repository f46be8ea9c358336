"""L2 logistic regression with scikit-learn's objective, minimised by scipy.

A message's vector is its word counts times a table of word vectors. scikit-learn could take only
their product, beside the counts in one sparse matrix. Multiplying by the factors in turn is several
times as fast (benchmarks/laypeople.py), so the loss and its derivatives are written out here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize
from scipy.special import expit, log_expit

Classes = NDArray[np.intp]
Floats = NDArray[np.float32]
"""The word vectors' precision. With many classes, the time goes to moving weights in memory."""

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
"""The values of C to try, from the strongest penalty to the weakest."""
_FIRST = 3
"""The search goes up from this one while the held-out loss falls, or else down."""

_TRIAL, _FINAL = 0.25, 0.1
"""The largest gradient to stop at, of the summed loss. Of the mean loss, a rare word's gradient
shrinks with every message added, so a fit on many would stop before it had learned such words."""
_FEWEST = 1000
"""Smaller problems are cheap, so they are solved more closely: as if they had this many rows."""
_MANY_CLASSES, _ROUGH = 10, 10
"""Time grows with the classes. From this many, in a problem that is not small, C is chosen on one
held-out fold, from fits that stop at a gradient this many times as large."""


@dataclass(frozen=True)
class Block:
    """Some columns of the features: ``rows``, or ``rows @ table``. ``rows`` may be sparse."""

    rows: Any
    table: Any = None

    @property
    def width(self) -> int:
        return int((self.rows if self.table is None else self.table).shape[1])

    def smallest(self) -> "Block":
        """The same columns, multiplied out if that is smaller."""
        if self.table is None or self.rows.shape[0] > len(self.table):
            return self
        return Block(self.rows @ self.table)

    def times(self, weights: Floats) -> Any:
        return self.rows @ (weights if self.table is None else self.table @ weights)


class Features:
    """Blocks side by side. Weights are ``[width + 1, outputs]``, with the intercept last."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = [block.smallest() for block in blocks]
        self._transposed = [block.rows.T for block in self._blocks]
        self._ends = np.cumsum([block.width for block in blocks])
        self.width = int(self._ends[-1])

    def take(self, which: NDArray[np.bool_]) -> "Features":
        return Features([Block(block.rows[which], block.table) for block in self._blocks])

    def logits(self, weights: Floats) -> Floats:
        """``[messages, outputs]``. With two classes there is one output: the second's log-odds."""
        total = weights[-1]
        for block, end in zip(self._blocks, self._ends, strict=True):
            total = total + block.times(weights[end - block.width : end])
        return np.asarray(total)

    def gradient(self, errors: Floats) -> Floats:
        """At the weights, from the ``[messages, outputs]`` gradient at the logits."""
        parts = []
        for block, rows in zip(self._blocks, self._transposed, strict=True):
            part = rows @ errors
            parts.append(part if block.table is None else block.table.T @ part)
        return np.concatenate([*parts, errors.sum(axis=0, keepdims=True)])


def _log_loss(logits: Floats, targets: Classes) -> tuple[float, Floats]:
    """The summed log loss, and the outputs' probabilities."""
    if logits.shape[1] == 1:
        return -float(log_expit((2 * targets - 1) * logits[:, 0]).sum()), expit(logits)
    shifted = np.subtract(logits.T, logits.max(axis=1), order="C")
    powers = np.exp(shifted)
    totals = powers.sum(axis=0)
    losses = np.log(totals) - shifted[targets, np.arange(len(targets))]
    return float(losses.sum(dtype=float)), np.ascontiguousarray((powers / totals).T)


class Objective:
    """``log loss + |weights|^2 / 2C``, the intercept aside, as a function of the flat weights."""

    def __init__(self, features: Features, targets: Classes, outputs: int, strength: float) -> None:
        self._features, self._targets, self._strength = features, targets, strength
        self._outputs = outputs
        self._wanted = targets[:, None] == (np.arange(outputs) if outputs > 1 else 1)
        self._point = np.empty(0, np.float32)

    def value_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        self._move_to(point)
        return self._value, self._gradient

    def hessian_times(self, point: Floats, direction: Floats) -> Floats:
        self._move_to(point)
        step = direction.reshape(-1, self._outputs)
        change = self._probabilities * self._features.logits(step)
        change -= self._probabilities * np.einsum("ij->i", change)[:, None]
        return self._at_weights(change, step)

    def _move_to(self, point: Floats) -> None:
        """scipy asks about one point many times in a row."""
        if np.array_equal(point, self._point):
            return
        self._point, weights = point.copy(), point.reshape(-1, self._outputs)
        loss, self._probabilities = _log_loss(self._features.logits(weights), self._targets)
        self._value = loss + np.square(weights[:-1], dtype=float).sum() / (2 * self._strength)
        self._gradient = self._at_weights(self._probabilities - self._wanted, weights)

    def _at_weights(self, at_logits: Floats, weights: Floats) -> Floats:
        found = self._features.gradient(at_logits)
        found[:-1] += weights[:-1] / self._strength
        return found.ravel()


def _solve(
    features: Features, targets: Classes, strength: float, start: Floats, tolerance: float
) -> Floats:
    """By Newton's method. L-BFGS-B keeps 20 copies of the weights: slow for many classes."""
    objective = Objective(features, targets, start.shape[1], strength)

    def stop_if_flat(intermediate_result: OptimizeResult) -> None:
        _, gradient = objective.value_and_gradient(intermediate_result.x)
        if np.abs(gradient).max() <= tolerance * min(1, len(targets) / _FEWEST):
            raise StopIteration

    found = minimize(
        objective.value_and_gradient,
        start.ravel(),
        method="trust-ncg",
        jac=True,
        hessp=objective.hessian_times,
        callback=stop_if_flat,
        options={"initial_trust_radius": 10.0, "maxiter": 200},
    )
    return np.asarray(found.x, np.float32).reshape(start.shape)


def fit(features: Features, targets: Classes, folds: Classes) -> tuple[Floats, float]:
    """The weights, and the C that has the least held-out log loss over the folds."""
    classes = int(targets.max()) + 1
    zeros = np.zeros((features.width + 1, classes if classes > 2 else 1), np.float32)
    costly = classes >= _MANY_CLASSES and len(targets) >= _FEWEST
    parts = (folds == fold for fold in np.unique(folds))
    usable = [held for held in parts if len(set(targets[~held].tolist())) > 1]
    trials = [
        (features.take(~held), targets[~held], features.take(held), targets[held])
        for held in (usable[:1] if costly else usable)
    ]
    tolerance = _TRIAL * (_ROUGH if costly else 1)
    best, least, kept = 1.0, np.inf, [zeros] * max(1, len(trials))
    for path in (STRENGTHS[_FIRST:], STRENGTHS[_FIRST - 1 :: -1]) if trials else ():
        for strength in path:
            found, loss = [], 0.0
            for (train, taught, test, asked), start in zip(trials, kept, strict=True):
                found.append(_solve(train, taught, strength, start, tolerance))
                loss += _log_loss(test.logits(found[-1]), asked)[0]
            if loss >= least:
                break
            best, least, kept = strength, loss, found
        if best > STRENGTHS[_FIRST]:
            break
    return _solve(features, targets, best, np.mean(kept, axis=0), _FINAL), best
