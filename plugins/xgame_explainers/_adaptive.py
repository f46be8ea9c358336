"""Integrates gradients along a straight path, with points only where they are needed.

Each point also gives the output f. So on each segment of the path, the trapezoid rule can be
checked against the true change of f, and the segments with the largest errors are halved.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]

FIRST_STEPS = 7
_PER_ROUND = 2
_AT_ONCE = 64


class _Path:
    """One document's points: by place on the path, f and each token's part of its slope."""

    def __init__(self) -> None:
        self.points: dict[float, tuple[float, Floats]] = {}

    def _segments(self) -> tuple[Floats, Floats, Floats]:
        """The places; each segment's ``[tokens]`` integral; and its true change of f."""
        places = np.array(sorted(self.points))
        values, slopes = map(np.array, zip(*map(self.points.__getitem__, places), strict=True))
        return places, np.diff(places)[:, None] * (slopes[1:] + slopes[:-1]) / 2, np.diff(values)

    def next_points(self, tolerance: float, most: int) -> list[float]:
        """The next points to evaluate: none once it has converged."""
        places, parts, changes = self._segments()
        errors = parts.sum(axis=1) - changes
        # Errors of opposite signs cancel in the sum, but seldom in each token's score.
        error = max(abs(errors.sum()), float(np.linalg.norm(errors)))
        if error <= tolerance * max(1.0, abs(changes.sum())):
            return []
        worst = np.argsort(-np.abs(errors))[: min(_PER_ROUND, most - len(places))]
        return list(((places[worst] + places[worst + 1]) / 2).tolist())

    def result(self) -> tuple[Floats, float, int]:
        places, parts, changes = self._segments()
        return parts.sum(axis=0), float(changes.sum()), len(places)


def integrate(f: Any, start: Tensor, tolerance: float, most: int) -> tuple[Floats, Floats, Floats]:
    """For a `Batch.differentiable`: ``[documents, tokens]`` scores, f's changes, and the steps."""
    direction, paths = f.embeddings - start, [_Path() for _ in start]
    pending = [
        (row, x) for row in range(len(paths)) for x in np.linspace(0, 1, FIRST_STEPS).tolist()
    ]
    while pending:
        for first in range(0, len(pending), _AT_ONCE):
            rows, places = map(list, zip(*pending[first : first + _AT_ONCE], strict=True))
            with torch.enable_grad():
                points = start[rows] + direction.new_tensor(places)[:, None, None] * direction[rows]
                values = f(points.requires_grad_(), f.rows[rows])
                (gradients,) = torch.autograd.grad(values.sum(), points)
            slopes = np.array((gradients * direction[rows]).sum(dim=2).tolist())
            for row, place, value, slope in zip(rows, places, values.tolist(), slopes, strict=True):
                paths[row].points[place] = value, slope
        active = sorted({row for row, _ in pending})
        pending = [
            (row, place) for row in active for place in paths[row].next_points(tolerance, most)
        ]
    scores, changes, steps = map(np.array, zip(*(path.result() for path in paths), strict=True))
    return scores, changes, steps
