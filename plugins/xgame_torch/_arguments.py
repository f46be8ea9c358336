"""From what a tokenising function returns to the arguments of a module's ``forward``."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xgame import UsageError
from xgame_torch._padding import REAL

_MASKS = ("attention_mask", "attention_masks", "input_mask", "mask", "masks")
_PADDING_MASKS = ("src_key_padding_mask", "key_padding_mask")
_LENGTHS = ("lengths", "length", "lens", "seq_lens", "seq_lengths", "text_lengths")
_NOT_INPUTS = ("offset_mapping", "special_tokens_mask", "overflow_to_sample_mapping")


@dataclass(frozen=True)
class Encoding:
    """One answer of a tokenising function."""

    ids: list[int]
    extras: dict[str, NDArray[np.int64]]
    """The other inputs with a value per token. A name ends in ``:dtype`` unless that is int64."""
    offsets: Any = None
    """Character offsets that the user vouches for."""
    offset_mapping: Any = None
    """A library's offsets. They may count from a query, or in a text that was cleaned first."""


class Forward:
    """The parameters of one module's ``forward``."""

    def __init__(self, model: nn.Module) -> None:
        self._name = type(model).__name__
        try:
            every = list(inspect.signature(model.forward).parameters.values())
        except (TypeError, ValueError):  # A traced module has no signature.
            every = [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
        named = [p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
        self._first = every[0].name if every else ""
        self._by_name = any(p.name == "input_ids" for p in named[1:]) or not any(
            p.kind <= p.VAR_POSITIONAL for p in every
        )
        if self._by_name:
            self._first = "input_ids"
        self._others = [p.name for p in named if p.name != self._first]
        self._required = [p.name for p in named if p.name != self._first and p.default is p.empty]
        self._lengths: set[str] = set()
        """The names under which the tokenising function has returned a length."""
        bags = [each for each in model.modules() if isinstance(each, nn.EmbeddingBag)]
        self._last_offset = bags[0].include_last_offset if bags else None

    def read(self, result: Any) -> Encoding:
        """Ids alone, a mapping, a tuple in the order of the parameters, or ``(ids, offsets)``."""
        if hasattr(result, "type_ids"):  # An Encoding of the tokenizers library.
            result = {
                "input_ids": result.ids,
                "attention_mask": result.attention_mask,
                "token_type_ids": result.type_ids,
                "offset_mapping": result.offsets,
            }
        elif isinstance(result, tuple) and len(result) > 1 and _array(result[0]).ndim:
            ids, second = _array(result[0]), _array(result[1])
            if len(result) == 2 and second.ndim and second.size == 2 * ids.size:
                return Encoding(ids.ravel().tolist(), {}, offsets=second.reshape(-1, 2))
            names = [self._first, *self._others]
            if len(result) > len(names):
                raise UsageError(
                    f"The tokenising function returns {len(result)} values, and {self._name}."
                    f"forward takes {len(names)}. Return ids, or a dict of forward's arguments."
                )
            result = dict(zip(names, result, strict=False))
        if not isinstance(result, Mapping):
            result = {"input_ids": result}
        key = next((key for key in ("input_ids", self._first, "ids") if key in result), "")
        if not key or (ids := _array(result[key])).dtype.kind not in "iuf":
            raise UsageError(
                f"The tokenising function of {self._name} returns no token ids. Return a list of "
                "whole numbers, or a dict that has them under 'input_ids'."
            )
        self._lengths |= set(_LENGTHS) & set(result)
        wanted = (name for name in result if name != key and self._wants(name))
        extras = dict(self._extra(name, result[name], ids.size) for name in wanted)
        return Encoding(ids.ravel().tolist(), extras, offset_mapping=result.get("offset_mapping"))

    def _wants(self, name: str) -> bool:
        if name in _LENGTHS or (name == "offsets" and self._last_offset is not None):
            return False  # These change when words are hidden, so they are worked out afresh.
        taken = self._takes_any and name not in _NOT_INPUTS
        return taken or name in self._others or name in _MASKS

    def _extra(self, name: str, given: Any, count: int) -> tuple[str, NDArray[np.int64]]:
        values = _array(given).ravel()
        if len(values) != count or values.dtype.kind not in "biuf" or (values % 1).any():
            raise UsageError(
                f"The tokenising function returns {name!r}, which is not a whole number per "
                "token, so xgame cannot hide words in it. Compute it inside forward, or wrap "
                f"{self._name} in a function from texts to probabilities."
            )
        kind = str(getattr(given, "dtype", values.dtype if count else "int64")).split(".")[-1]
        values = values.astype(np.int64)
        if name == "position_ids":  # As a shift, so that deletion leaves no gaps.
            values -= np.arange(count)
        return name if kind == "int64" else f"{name}:{kind}", values

    def call(self, model: nn.Module, ids: Tensor, extras: Mapping[str, Tensor]) -> Any:
        """The module's output for ``[documents, tokens]`` inputs."""
        given = {}
        for key, values in extras.items():
            name, _, kind = key.partition(":")
            if not name.startswith("padding."):
                given[name] = values.to(getattr(torch, kind or "int64"))
        if "position_ids" in given:
            given["position_ids"] = given["position_ids"] + torch.arange(ids.shape[1]).to(ids)
        own = next((given[name] for name in _MASKS if name in given), None)
        mask = extras.get(REAL, torch.ones_like(ids)) if own is None else own
        known = dict.fromkeys(_MASKS, mask) | dict.fromkeys(_PADDING_MASKS, mask == 0)
        known |= dict.fromkeys(_LENGTHS, (mask != 0).sum(1).clamp(min=1).cpu())
        known["token_type_ids"] = torch.zeros_like(ids)
        wanted = {*self._required, *self._lengths, "attention_mask", "lengths"}
        if own is not None:
            wanted |= {*_MASKS, *_PADDING_MASKS, *_LENGTHS}
        taken = [*self._others, *(self._lengths if self._takes_any else ())]
        arguments = {name: known[name] for name in taken if name in wanted & known.keys()}
        arguments |= {k: v for k, v in given.items() if self._takes_any or k in self._others}
        if "offsets" in self._required and self._last_offset is not None:
            bags = torch.arange(len(ids) + self._last_offset, device=ids.device)
            ids, arguments["offsets"] = ids.flatten(), bags * ids.shape[1]
        for name in self._required:
            if name not in arguments:
                raise UsageError(
                    f"{self._name}.forward needs {name!r}. Have the tokenising function return a "
                    f"dict with 'input_ids' and {name!r}, or give that argument a default."
                )
        return model(input_ids=ids, **arguments) if self._by_name else model(ids, **arguments)


def _array(value: Any) -> NDArray[Any]:
    return np.asarray(value.tolist() if hasattr(value, "tolist") else value)
