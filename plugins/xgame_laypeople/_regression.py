"""L2 logistic regression, with scikit-learn's objective, on features that are kept in factors.

A message's vector is its word counts times a table of word vectors. Where messages outnumber
words, multiplying by the two in turn is many times faster than by their product, which is all that
scikit-learn could take.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from xgame_laypeople._descent import Floats, Pair, bend, descend

Classes = NDArray[np.intp]

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
"""The values of C to try, from the strongest penalty to the weakest."""

_TRIAL, _FINAL = 0.25, 0.1
"""The largest gradient to stop at, of the summed loss. Of the mean loss, a rare word's gradient
shrinks with every message added, so a fit on many would stop before it had learned such words."""
_FEWEST = 1000
"""Smaller problems are cheap, so they are solved more closely: as if they had this many rows."""
_MEMORY, _WIDEST = 30, 2**16
"""How many steps to remember from one C to the next, and of how many weights at most: 31 MB."""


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
        return Block(self.rows.astype(self.table.dtype) @ self.table)

    def times(self, weights: Floats) -> Any:
        return _product(self.rows, weights if self.table is None else _product(self.table, weights))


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
            part = _product(rows, errors)
            parts.append(part if block.table is None else _product(block.table.T, part))
        return np.concatenate([*parts, errors.sum(axis=0, keepdims=True)])


def _product(matrix: Any, values: Any) -> Any:
    """In the matrix's precision. Word vectors are in single, and mixing would copy them."""
    return matrix @ values.astype(matrix.dtype, copy=False)


def _surprise(logits: Floats, targets: Classes) -> tuple[float, Floats]:
    """The summed log loss, and its gradient at the logits."""
    if logits.shape[1] == 1:
        signs = (1.0 - 2 * targets)[:, None]
        right = expit(-signs * logits)
        return -float(np.log(right + 1e-300).sum()), signs * (1 - right)
    shifted, places = logits.T - logits.max(axis=1), (targets, np.arange(len(targets)))
    chances = np.exp(shifted, order="C")
    totals = chances.sum(axis=0)
    chances /= totals
    chances[places] -= 1
    return float(np.log(totals).sum() - shifted[places].sum()), chances.T


class Problem:
    """Minimising ``log loss + |weights|^2 / 2C``, the intercept aside, for one C after another.

    Only the penalty's curvature differs between them, so what was learned of the loss's is kept.
    """

    def __init__(self, features: Features, targets: Classes) -> None:
        self._features, self._targets = features, targets
        self._pairs: deque[Pair] = deque(maxlen=_MEMORY)
        self._strength = np.inf

    def solve(self, strength: float, start: Floats, tolerance: float) -> Floats:
        features, targets = self._features, self._targets

        def objective(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(start.shape)
            loss, errors = _surprise(features.logits(weights), targets)
            gradient = features.gradient(errors)
            gradient[:-1] += weights[:-1] / strength
            penalty = float(np.vdot(weights[:-1], weights[:-1])) / (2 * strength)
            return (loss + penalty) / len(targets), gradient.ravel() / len(targets)

        added = np.zeros_like(start)
        added[:-1] = (1 / strength - 1 / self._strength) / len(targets)
        bend(self._pairs, added.ravel())
        self._strength = strength
        of_the_mean = tolerance / max(len(targets), _FEWEST)
        pairs = self._pairs if start.size <= _WIDEST else None
        return descend(objective, start.ravel(), of_the_mean, pairs).reshape(start.shape)


def fit(features: Features, targets: Classes, folds: Classes) -> tuple[Floats, float]:
    """The weights, and the C that has the least held-out log loss over the folds."""
    classes = int(targets.max()) + 1
    zeros = np.zeros((features.width + 1, classes if classes > 2 else 1))
    trials = [
        (Problem(features.take(~held), targets[~held]), features.take(held), targets[held])
        for held in (folds == fold for fold in np.unique(folds))
        if len(set(targets[~held].tolist())) > 1
    ]
    best, least, kept = 1.0, np.inf, [zeros] * max(1, len(trials))
    for strength in STRENGTHS if trials else ():
        found, loss = [], 0.0
        for (problem, test, asked), start in zip(trials, kept, strict=True):
            found.append(problem.solve(strength, start, _TRIAL))
            loss += _surprise(test.logits(found[-1]), asked)[0]
        if loss >= least:
            break
        best, least, kept = strength, loss, found
    return Problem(features, targets).solve(best, np.mean(kept, axis=0), _FINAL), best
