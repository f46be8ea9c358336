"""Runs the torch models that can be looked into, for the core."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
import torch

from xgame import Tokens, XgameError
from xgame.toolkit import BatchedModel, Input, Trace
from xgame_torch._autocast import CachedAutocast, casting
from xgame_torch._devices import free_bytes
from xgame_torch._testing import TinyClassifier, state_of
from xgame_torch._tf32 import without_tf32
from xgame_torch._tracing import Differentiable, trace

_KEPT = 160
"""About how many bytes a backward pass keeps, for each token, layer and unit of width."""
_USUAL_DEPTH = 12


class TorchBackend:
    """It implements ``xgame.toolkit.Backend``."""

    tiny_classifier = staticmethod(TinyClassifier)
    state_of = staticmethod(state_of)

    def __init__(self) -> None:
        self._cached_autocast = CachedAutocast()

    @contextmanager
    def _casting(self, model: BatchedModel) -> Iterator[None]:
        cached = model.precision != "fp32" and model.device == "cpu"
        with (
            casting(model.precision, model.device),
            self._cached_autocast if cached else nullcontext(),
        ):
            yield

    def trace(
        self, model: BatchedModel, inputs: Sequence[Input], needs: Collection[str], classes: Any
    ) -> Trace:
        return trace(model, partial(self._casting, model), inputs, needs, classes)

    def differentiable(
        self, model: BatchedModel, inputs: Sequence[Input], classes: Any
    ) -> Differentiable:
        return Differentiable(model, partial(self._casting, model), inputs, classes)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        # In a caller's inference mode, Captum could not work.
        with torch.inference_mode(False), without_tf32():
            yield

    def room_for_tokens(self, model: BatchedModel) -> int:
        try:
            with torch.no_grad():
                one = model.source.embed([Tokens(np.zeros(1, np.int64), np.array([[0, 1]]))])
        except Exception:  # Without embeddings, nothing tells how wide it is.
            return 0
        each = _KEPT * int(one.shape[-1]) * (model.abilities.depth or _USUAL_DEPTH)
        return free_bytes(one.device) // 2 // each

    def free_memory(self, device: str) -> None:
        if device != "cpu":
            torch.get_device_module(device).empty_cache()

    def speed_ups(self, run: Callable[[str], object], device: str) -> dict[str, float]:
        def seconds(precision: str, limit: float) -> float:
            times: list[float] = []
            while len(times) < 3 and min(times, default=0) < limit:
                started = perf_counter()
                run(precision)
                times.append(perf_counter() - started)
            return min(times)

        plain, found = seconds("fp32", inf), {}
        for precision in ("bf16",) if device == "cpu" else ("bf16", "fp16"):
            with suppress(XgameError):  # This model or device cannot run in it.
                found[precision] = plain / seconds(precision, 3 * plain + 0.2)
        return found
