"""Distances between distributions on the last axis."""

from torch import Tensor

__all__ = ["entropy", "jsd", "kl", "tvd"]

_TINY = 1e-30


def tvd(p: Tensor, q: Tensor) -> Tensor:
    """The total variation distance: from 0 to 1."""
    return (p - q).abs().sum(-1) / 2


def entropy(p: Tensor) -> Tensor:
    """The entropy in nats."""
    return -(p * (p + _TINY).log()).sum(-1)


def jsd(a: Tensor, b: Tensor) -> Tensor:
    """The Jensen-Shannon divergence in nats: from 0 to ln 2."""
    return entropy((a + b) / 2) - (entropy(a) + entropy(b)) / 2


def kl(a: Tensor, b: Tensor) -> Tensor:
    """``KL(a || b)``, with both floored at 1e-10 inside the logarithms."""
    return (a * (a.clamp(min=1e-10).log() - b.clamp(min=1e-10).log())).sum(-1)
