"""Distances between distributions on the last axis, and rank correlation."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from torch import Tensor

_TINY = 1e-30


def tvd(p: Tensor, q: Tensor) -> Tensor:
    return (p - q).abs().sum(-1) / 2


def entropy(p: Tensor) -> Tensor:
    return -(p * (p + _TINY).log()).sum(-1)


def jsd(a: Tensor, b: Tensor) -> Tensor:
    """The Jensen-Shannon divergence in nats: from 0 to ln 2."""
    return entropy((a + b) / 2) - (entropy(a) + entropy(b)) / 2


def kl(a: Tensor, b: Tensor) -> Tensor:
    """``KL(a || b)``, with both floored at 1e-10 inside the logarithms."""
    return (a * (a.clamp(min=1e-10).log() - b.clamp(min=1e-10).log())).sum(-1)


def tau(a: ArrayLike, b: ArrayLike) -> list[float] | None:
    """Kendall's tau-b and its p-value; None where either side is constant."""
    if np.ptp(np.asarray(a)) == 0 or np.ptp(np.asarray(b)) == 0:
        return None
    found = stats.kendalltau(a, b)
    return [float(found.statistic), float(found.pvalue)]
