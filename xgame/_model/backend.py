"""The plugin that runs a model which can be looked into. The core has no code for tensors."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from xgame._base.errors import XgameError
from xgame._model.inputs import Input
from xgame._plugins.registry import registry


@dataclass(frozen=True)
class Trace:
    """What one pass gave."""

    logits: NDArray[np.float64]
    """The model's ``[inputs, classes]`` logits."""
    records: dict[str, list[NDArray[np.float32]]]
    """For each name, an array per input, without padding."""
    backward_seconds: float = 0.0
    """The time spent on the backward pass and its records. 0 if there was none."""


class Backend(Protocol):
    """Made once for each model, which its methods take as ``model``: a `BatchedModel`."""

    def trace(
        self,
        model: Any,
        inputs: Sequence[Input],
        needs: Collection[str],
        classes: NDArray[np.intp] | None,
    ) -> Trace:
        """Run one batch, and record what is needed. Gradients are of the predicted classes."""

    def differentiable(self, model: Any, inputs: Sequence[Input], classes: NDArray[np.intp]) -> Any:
        """What `Batch.differentiable` returns."""

    def explaining(self) -> AbstractContextManager[Any]:
        """The context that explainers run in."""

    def room_for_tokens(self, model: Any) -> int:
        """For a model on an accelerator: about how many tokens a backward pass has memory for."""

    def free_memory(self, device: str) -> None:
        """Called when memory has run out."""

    def speed_ups(self, run: Callable[[str], object], device: str) -> dict[str, float]:
        """How much faster than in fp32 ``run(precision)`` is in each lower precision."""

    def tiny_classifier(self) -> Any:
        """For the contract checks: a small classifier with every capability."""

    def state_of(self, classifier: Any) -> object:
        """For the contract checks: all that must be the same after a call as before it."""


def load_backend() -> Backend:
    """A new instance of the first backend that a plugin offers."""
    for found in registry().entries("backends"):
        backend: Backend = found.load()()
        return backend
    raise XgameError("No plugin can run torch models. Reinstall explanation-game.")
