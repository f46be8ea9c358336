"""L2 logistic regression, with scikit-learn's objective, on features that are kept in factors.

A message's vector is its word counts times a table of word vectors. Multiplying by the two in
turn is many times faster than by their product, which is all that scikit-learn could take.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Floats = NDArray[np.float64]
Classes = NDArray[np.intp]

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
"""The values of C to try, from the strongest penalty to the weakest."""


@dataclass(frozen=True)
class Block:
    """Some columns of the features: ``rows``, or ``rows @ table``. ``rows`` may be sparse."""

    rows: Any
    table: Any = None

    @property
    def width(self) -> int:
        return int((self.rows if self.table is None else self.table).shape[1])


class Features:
    """Blocks side by side. Weights are ``[width + 1, outputs]``, with the intercept last."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._transposed = [block.rows.T for block in blocks]
        self._ends = np.cumsum([block.width for block in blocks])
        self.width = int(self._ends[-1])

    def take(self, which: NDArray[np.bool_]) -> "Features":
        return Features([Block(block.rows[which], block.table) for block in self._blocks])

    def logits(self, weights: Floats) -> Floats:
        """``[classes, messages]``. With two classes there is one output, and the first is 0."""
        total = weights[-1]
        for block, part in zip(self._blocks, np.split(weights, self._ends), strict=False):
            total = total + block.rows @ (
                part if block.table is None else block.table @ _single(part)
            )
        return np.vstack([np.zeros((int(weights.shape[1] == 1), len(total))), total.T])

    def gradient(self, errors: Floats) -> Floats:
        """At the weights, from the ``[messages, outputs]`` gradient at the logits."""
        parts = [
            rows @ errors if block.table is None else block.table.T @ _single(rows @ errors)
            for block, rows in zip(self._blocks, self._transposed, strict=True)
        ]
        return np.vstack([*parts, errors.sum(axis=0)])


def _single(values: Any) -> Any:
    """The tables are in single precision, and mixing would copy them at every step."""
    return values.astype(np.float32)


def _surprise(logits: Floats, targets: Classes) -> tuple[float, Floats]:
    """The summed log loss, and its gradient at the logits."""
    shifted, right = logits - logits.max(axis=0), (targets, np.arange(len(targets)))
    chances = np.exp(shifted)
    totals = chances.sum(axis=0)
    chances /= totals
    chances[right] -= 1
    return float(np.log(totals).sum() - shifted[right].sum()), chances


def solve(
    features: Features, targets: Classes, strength: float, start: Floats, tolerance: float
) -> Floats:
    """The weights that minimise ``log loss + |weights|^2 / 2C``, the intercept aside."""

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        loss, errors = _surprise(features.logits(weights), targets)
        gradient = features.gradient(errors[-start.shape[1] :].T)
        gradient[:-1] += weights[:-1] / strength
        penalty = float(np.vdot(weights[:-1], weights[:-1])) / (2 * strength)
        return (loss + penalty) / len(targets), gradient.ravel() / len(targets)

    options = {"gtol": tolerance, "ftol": 1e-14, "maxiter": 1000}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x).reshape(start.shape)


def fit(features: Features, targets: Classes, folds: Classes) -> tuple[Floats, float]:
    """The weights, and the C that has the least held-out log loss over the folds."""
    classes = int(targets.max()) + 1
    zeros = np.zeros((features.width + 1, classes if classes > 2 else 1))
    trials = [
        (features.take(~held), targets[~held], features.take(held), targets[held])
        for held in (folds == fold for fold in np.unique(folds))
        if len(set(targets[~held].tolist())) > 1
    ]
    best, least, kept = 1.0, np.inf, [zeros] * max(1, len(trials))
    for strength in STRENGTHS if trials else ():
        found, loss = [], 0.0
        for (train, taught, test, asked), start in zip(trials, kept, strict=True):
            found.append(solve(train, taught, strength, start, 1e-3))
            loss += _surprise(test.logits(found[-1]), asked)[0]
        if loss >= least:
            break
        best, least, kept = strength, loss, found
    return solve(features, targets, best, np.mean(kept, axis=0), 1e-4), best
