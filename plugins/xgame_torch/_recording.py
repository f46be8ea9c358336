"""Keeps what explainers need of one pass, reducing each layer's tensors as they go by."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xgame import Tokens
from xgame_torch._devices import to_device, to_host

_ATTENTION_BACKWARD = {"attention-gradients", "attention-knockouts", "attention-statistics"}
_ATTENTION = {"attention", "attention-maps"} | _ATTENTION_BACKWARD
_STATES = {"layer-outputs", "layer-gradients", "layer-attributions"}
_TOKEN_AXES = {
    "attention-maps": (0, 1),
    "attention-gradients": (0, 1),
    "layer-outputs": (0,),
    "layer-gradients": (0,),
    "attention-values": (1,),
}
"""In one layer of one row. For the other records it is the last axis."""


@dataclass(frozen=True)
class Tap:
    """What ``with model.tapping(tap)`` calls for each layer in turn, inside ``forward``."""

    states: Callable[[Tensor], Tensor] | None = None
    """Gets the layer's ``[rows, tokens, width]`` output, and returns what is to stand for it."""
    values: Callable[[Tensor], None] | None = None
    """Gets the ``[rows, heads, tokens, width]`` values of its attention."""


class Recorder:
    """A need is the name of a record, and for some layers only such as "layer-outputs:2,-1"."""

    def __init__(self, needs: Collection[str], depth: int, tokens: Sequence[Tokens]) -> None:
        self._tokens = tokens
        self._layers: dict[str, list[int] | None] = {}
        for need in set(needs) - {"gradients"}:
            listed = need.partition(":")[2]
            self._layers[need] = [int(n) % depth for n in listed.split(",")] if listed else None
        self._kinds = {_kind(need) for need in self._layers}
        self._kept: defaultdict[str, dict[int, Tensor]] = defaultdict(dict)
        self._calls: defaultdict[str, int] = defaultdict(int)
        self.reader: Tensor | None = None

    @property
    def observer(self) -> Callable[[Tensor, Tensor], None] | None:
        return self._observe if self._kinds & _ATTENTION else None

    @property
    def tap(self) -> Tap | None:
        states = self._states if self._kinds & _STATES else None
        values = self._values if "attention-values" in self._kinds else None
        return Tap(states, values) if states or values else None

    def _next(self, stream: str) -> int:
        self._calls[stream] += 1
        return self._calls[stream] - 1

    def _wants(self, kind: str, layer: int) -> bool:
        own = (layers for need, layers in self._layers.items() if _kind(need) == kind)
        return any(layers is None or layer in layers for layers in own)

    def _keep(self, kind: str, layer: int, make: Callable[[], Tensor]) -> None:
        if self._wants(kind, layer):
            self._kept[kind][layer] = make()

    def _observe(self, weights: Tensor, reader: Tensor) -> None:
        layer, plain, self.reader = self._next("attention"), weights.detach().float(), reader
        with torch.autocast(plain.device.type, enabled=False):
            near = to_device(reader, plain.device).float()
            read = partial(torch.einsum, "bq,bhqt->bht", near, plain)
            self._keep("attention", layer, read)
        self._keep("attention-maps", layer, lambda: plain.mean(1))
        if self._kinds & _ATTENTION_BACKWARD:
            weights.register_hook(partial(self._attention_gradient, layer, plain))

    def _attention_gradient(self, layer: int, weights: Tensor, gradient: Tensor) -> None:
        products = gradient * weights
        self._keep("attention-gradients", layer, lambda: products.clamp(min=0).mean(1))
        if self._kinds & {"attention-knockouts", "attention-statistics"}:
            centred = gradient - products.sum(3, keepdim=True)
            self._keep("attention-knockouts", layer, lambda: (weights * centred).sum(2))
            self._keep("attention-statistics", layer, lambda: self._statistics(weights, centred))

    def _statistics(self, weights: Tensor, centred: Tensor) -> Tensor:
        """From the attention, and its gradient less each query's weighted mean."""
        knockout, (rows, _, queries, keys) = weights * centred, weights.shape
        # Without a key, the others' weights grow by this factor.
        exact, fixed = knockout / (1 - weights).clamp(min=0.05), weights.new_ones(rows, queries)
        if queries == keys:
            exact.diagonal(dim1=2, dim2=3).zero_()
            masks = [np.pad(e.spans[:, 1] <= e.spans[:, 0], (0, keys))[:keys] for e in self._tokens]
            fixed = to_device(masks, weights.device).to(weights)
        paid = weights * fixed[:, None, :, None]
        parts = knockout, exact, exact * fixed[:, None, :, None], exact * weights, centred, paid
        return torch.stack([*(each.sum(2) for each in parts), paid.amax(2)], dim=1)

    def _states(self, states: Tensor) -> Tensor:
        layer, plain = self._next("states"), states.detach()
        self._keep("layer-outputs", layer, plain.clone)
        if self._wants("layer-gradients", layer) or "layer-attributions" in self._kinds:
            states = states.view_as(states)
            states.register_hook(partial(self._state_gradient, layer, plain))
        return states

    def _state_gradient(self, layer: int, states: Tensor, gradient: Tensor) -> None:
        gradient = gradient.float()
        self._keep("layer-gradients", layer, gradient.clone)
        if "layer-attributions" in self._kinds:
            self._kept["layer-attributions"][layer] = torch.linalg.vecdot(states.float(), gradient)
            pooled = torch.linalg.vecdot(states.float(), gradient.sum(1, keepdim=True))
            self._kept["layer-statistics"][layer] = torch.stack([gradient.norm(dim=2), pooled], 1)

    def _values(self, values: Tensor) -> None:
        self._keep("attention-values", self._next("values"), values.detach)

    def missing(self) -> list[str]:
        return sorted(kind for kind in self._kinds if not self._kept[kind])

    def records(self, **more: Tensor) -> dict[str, list[NDArray[np.float32]]]:
        """For each need, and each part that is made along with one: a row's ``[layers, ...]``.

        ``more`` are ``[rows, tokens, ...]`` tensors, which leave the device in the same copy.
        """
        more |= {} if self.reader is None else {"readers": self.reader}
        tensors, lengths = dict(more), [len(each.ids) for each in self._tokens]
        for name, layers in (self._layers | dict.fromkeys(self._kept.keys() - self._kinds)).items():
            kept = self._kept[_kind(name)]
            own = [kept[n] for n in layers or sorted(kept)]
            tensors[name] = torch.stack([to_device(each, own[0].device) for each in own], dim=1)
        records, arrays = {}, to_host([each.float() for each in tensors.values()])
        for name, whole in zip(tensors, arrays, strict=True):
            axes = (-1,) if name in more else _TOKEN_AXES.get(_kind(name), (whole.ndim - 3,))
            cut = [axis in axes for axis in range(-1, whole.ndim - 2)]
            records[name] = [
                row[tuple(slice(n if each else None) for each in cut)].copy()
                for row, n in zip(whole, lengths, strict=True)
            ]
        return records


def _kind(need: str) -> str:
    return need.partition(":")[0]
