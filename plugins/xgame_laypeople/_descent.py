"""L-BFGS for a smooth convex function.

A run solves hundreds of small problems. On those, scipy's L-BFGS-B spends nearly as long on its own
bookkeeping as on the function, and cannot take up what it learned on the problem before. This has
its first step and its rule for stopping.
"""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import daxpy, ddot

Floats = NDArray[np.float64]
Pair = tuple[Floats, Floats, float]
"""A step, the change in the gradient over it, and their product."""

_MEMORY, _MOST_STEPS, _MOST_TRIES = 10, 1000, 20
_ENOUGH = 1e-3
"""A step must gain this share of what the slope promises."""


def descend(
    function: Callable[[Floats], tuple[float, Floats]],
    point: Floats,
    tolerance: float,
    pairs: deque[Pair] | None = None,
) -> Floats:
    """A point where no entry of the gradient is over the tolerance, or rounding stops all gain.

    ``function`` gives the value and the gradient. ``pairs`` holds what is known of its curvature,
    and is added to.
    """
    value, gradient = function(point)
    pairs = deque(maxlen=_MEMORY) if pairs is None else pairs
    for _ in range(_MOST_STEPS):
        if np.abs(gradient).max() <= tolerance:
            break
        step = _direction(gradient, pairs)
        for _ in range(_MOST_TRIES):
            slope, reached = ddot(gradient, step), point + step
            lower, later = function(reached)
            if lower < value + _ENOUGH * slope:
                break
            # Go to the bottom of the parabola with this slope and these two values.
            excess = lower - value - slope
            step *= max(0.01, -slope / (2 * excess)) if excess > 0 else 0.5
        else:
            break
        _remember(pairs, step, later - gradient)
        point, value, gradient = reached, lower, later
    return point


def bend(pairs: deque[Pair], diagonal: Floats) -> None:
    """Makes the pairs those of the function with this diagonal added to its Hessian."""
    bent = [(step, change + diagonal * step) for step, change, _ in pairs]
    pairs.clear()
    for step, change in bent:
        _remember(pairs, step, change)


def _remember(pairs: deque[Pair], step: Floats, change: Floats) -> None:
    if (curvature := ddot(step, change)) > 0:
        pairs.append((step, change, curvature))


def _direction(gradient: Floats, pairs: deque[Pair]) -> Floats:
    """Newton's step, with the curvature that the pairs show. The first has length 1."""
    if not pairs:
        return gradient / -np.linalg.norm(gradient)
    direction, shares = -gradient, []
    for step, change, curvature in reversed(pairs):
        shares.append(ddot(step, direction) / curvature)
        direction = daxpy(change, direction, a=-shares[-1])
    _, change, curvature = pairs[-1]
    direction *= curvature / ddot(change, change)
    for step, change, curvature in pairs:
        direction = daxpy(step, direction, a=shares.pop() - ddot(change, direction) / curvature)
    return direction
