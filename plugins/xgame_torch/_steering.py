"""Running a classifier with attention that is given to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from torch import Tensor

from xgame_torch._patches import LOCK


@dataclass(frozen=True)
class Steering:
    """What ``classifier.steering(tokens, layer, heads)`` returns, unless it cannot.

    It is one layer's attention from the classification token, such as ``[CLS]``.
    """

    weights: Tensor
    """``[documents, heads, tokens]``: the model's own, padded on the right with zeros."""
    replay: Callable[[Tensor], Tensor]
    """From ``[documents, copies, heads, tokens]`` weights to ``[documents, copies, classes]``
    logits, on cached states. It is differentiable in the weights."""
    rerun: Callable[[Tensor, Tensor | None], Tensor]
    """From ``[documents, heads, tokens]`` weights, and any embeddings, to the logits of the whole
    model. No gradient flows through the attention that is replaced."""
    cheap: bool = False
    """Whether a replay costs next to nothing."""

    def __post_init__(self) -> None:
        for name in ("replay", "rerun"):
            object.__setattr__(self, name, _locked(getattr(self, name)))


def _locked(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(function)
    def locked(*args: Any) -> Tensor:
        with LOCK:
            return function(*args)

    return locked
