"""A hash of all that a module's behaviour depends on, as far as that can be read."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from inspect import isroutine
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgame_torch._narrow import NarrowWeight
from xgame_torch._patches import LOCK, unwrapped

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_LIBRARIES = ("torch", "transformers", "peft", "builtins", "xgame_hf", "xgame_torch")
_IGNORED = {
    *vars(nn.Module()),
    *("_compiled_call_impl", "_is_hf_initialized", "_output_capturing_hooks_installed"),
    *("_name_or_path", "name_or_path", "base_model_name_or_path", "warnings_issued"),
    *("transformers_version", "peft_version", "id2label", "label2id", "forward"),
    *("_hf_hook", "_old_forward", "hf_device_map"),
}
"""torch's own attributes, and those that tell only where a model came from or how it was used."""
_DEEPEST = 10


def fingerprint_of(model: nn.Module, settings: Any) -> str | None:
    """A hash of a module's weights, buffers and plain attributes, and of some JSON values.

    None if the module can behave differently under the same hash.
    """
    total = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    with LOCK:
        for part in _of_model(unwrapped(model)):
            if part is None:
                return None
            total.update(f"{part}\0".encode() if isinstance(part, str) else part)
    return total.hexdigest()[:16]


def weights_fingerprint_of(model: nn.Module) -> str | None:
    """A hash of the parameters' values, whatever their names, order and precision."""
    with LOCK:
        parts = (_bytes(weight.detach().to(torch.bfloat16)) for weight in model.parameters())
        hashes = [part and hashlib.sha256(part).hexdigest() for part in parts]
    if not hashes or None in hashes:
        return None
    return hashlib.sha256("".join(sorted(set(map(str, hashes)))).encode()).hexdigest()[:16]


def _of_model(model: nn.Module) -> Iterator[str | memoryview | None]:
    """What to hash. None stands for something that cannot be read."""
    if any(getattr(nn.modules.module, f"_global_{kind}", None) for kind in _HOOKS):
        yield None
    yield from _of_value(model.state_dict())
    for name, module in model.named_modules():
        if unwrapped(module) is not module:
            continue
        if _is_patched(module):
            yield None
        yield f"{name}: {type(module).__qualname__}"
        unsaved = module._non_persistent_buffers_set
        yield from _of_value({key: module._buffers.get(key) for key in unsaved})
        yield from _of_value({k: v for k, v in vars(module).items() if k not in _IGNORED})


def _is_patched(module: nn.Module) -> bool:
    """Whether other code than that of its class runs with it."""
    # This hook of accelerate only moves tensors between devices.
    moves = type(getattr(module, "_hf_hook", None)).__name__ == "AlignDevicesHook"
    forward = vars(module).get("_old_forward" if moves else "forward")
    if forward is not None and getattr(forward, "__func__", None) is not type(module).forward:
        return True
    hooks = (hook for kind in _HOOKS for hook in getattr(module, f"_{kind}").values())
    # These record outputs, or compute a weight from parameters that are hashed.
    harmless = ("transformers.", "torch.nn.utils.")
    return any(not str(getattr(hook, "__module__", "")).startswith(harmless) for hook in hooks)


def _of_value(value: Any, depth: int = 0) -> Iterator[str | memoryview | None]:
    if depth > _DEEPEST:
        yield None
    elif isinstance(value, Tensor):
        yield f"{value.dtype} {tuple(value.shape)}"
        yield _bytes(value)
    elif isinstance(value, np.ndarray | np.generic):
        yield from _of_value(value.tolist(), depth)
    elif value is None or isinstance(value, int | float | str | bytes | Enum | torch.dtype):
        yield repr(value)
    elif isinstance(value, Mapping):
        yield from _of_value([(str(k), value[k]) for k in sorted(value, key=str)], depth - 1)
    elif isinstance(value, list | tuple | set | frozenset):
        yield f"{len(value)} items"
        for each in value if isinstance(value, list | tuple) else sorted(value, key=str):
            yield from _of_value(each, depth + 1)
    elif isinstance(value, partial):
        yield from _of_value([value.func, value.args, value.keywords], depth)
    elif isroutine(value):
        origin = str(getattr(value, "__module__", None) or "builtins").partition(".")[0]
        yield value.__name__ if origin in _LIBRARIES else None
    elif dataclasses.is_dataclass(value):
        names = {field.name for field in dataclasses.fields(value)} - _IGNORED
        yield from _of_value({name: getattr(value, name, None) for name in names}, depth)
    else:
        yield type(value).__qualname__


def _bytes(tensor: Tensor) -> memoryview | None:
    """None for a weight that is not in memory, or is held in some library's own format."""
    if tensor.is_meta or type(tensor) not in (Tensor, nn.Parameter, NarrowWeight):
        return None
    plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return plain.cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
