"""Keeps what explainers need of one pass, reducing each layer's tensors as they go by."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_ATTENTION = {"attention", "attention-maps", "attention-gradients", "attention-knockouts"}
_STATES = {"hidden-states", "hidden-gradients", "layer-attributions"}
_TOKEN_AXES = {
    "attention-maps": (0, 1),
    "attention-gradients": (0, 1),
    "hidden-states": (0,),
    "hidden-gradients": (0,),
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


def to_numpy(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().float().cpu().numpy()


class Recorder:
    """A need is the name of a record, and for some layers only such as "hidden-states:2,-1"."""

    def __init__(self, needs: Collection[str], depth: int) -> None:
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
            read = partial(torch.einsum, "bq,bhqt->bht", reader.to(plain), plain)
            self._keep("attention", layer, read)
        self._keep("attention-maps", layer, lambda: plain.mean(1))
        if self._kinds & {"attention-gradients", "attention-knockouts"}:
            weights.register_hook(partial(self._attention_gradient, layer, plain))

    def _attention_gradient(self, layer: int, weights: Tensor, gradient: Tensor) -> None:
        products = gradient * weights
        self._keep("attention-gradients", layer, lambda: products.clamp(min=0).mean(1))
        if "attention-knockouts" in self._kinds:
            totals = products.sum(2)
            displaced = (products.sum(3)[:, :, None] @ weights)[:, :, 0]
            self._kept["attention-products"][layer] = totals
            self._kept["attention-knockouts"][layer] = totals - displaced

    def _states(self, states: Tensor) -> Tensor:
        layer, plain = self._next("states"), states.detach()
        self._keep("hidden-states", layer, plain.clone)
        if self._wants("hidden-gradients", layer) or "layer-attributions" in self._kinds:
            states = states.view_as(states)
            states.register_hook(partial(self._state_gradient, layer, plain))
        return states

    def _state_gradient(self, layer: int, states: Tensor, gradient: Tensor) -> None:
        gradient = gradient.float()
        self._keep("hidden-gradients", layer, gradient.clone)
        if "layer-attributions" in self._kinds:
            self._kept["layer-attributions"][layer] = torch.linalg.vecdot(states.float(), gradient)
            self._kept["layer-gradient-norms"][layer] = gradient.norm(dim=2)

    def _values(self, values: Tensor) -> None:
        self._keep("attention-values", self._next("values"), values.detach)

    def missing(self) -> list[str]:
        return sorted(kind for kind in self._kinds if not self._kept[kind])

    def records(self, lengths: Sequence[int]) -> dict[str, list[NDArray[np.float32]]]:
        """For each need, and each part that is made along with one: a row's ``[layers, ...]``."""
        records = {}
        parts = dict.fromkeys(self._kept.keys() - self._kinds)
        for name, layers in (self._layers | parts).items():
            kept, axes = self._kept[_kind(name)], _TOKEN_AXES.get(_kind(name))
            whole = to_numpy(torch.stack([kept[n] for n in layers or sorted(kept)], dim=1))
            cut = [axis in (axes or [whole.ndim - 3]) for axis in range(-1, whole.ndim - 2)]
            records[name] = [
                row[tuple(slice(n if each else None) for each in cut)].copy()
                for row, n in zip(whole, lengths, strict=True)
            ]
        if self.reader is not None:
            rows = zip(to_numpy(self.reader), lengths, strict=True)
            records["readers"] = [row[:n] for row, n in rows]
        return records


def _kind(need: str) -> str:
    return need.partition(":")[0]
