"""Weights that are stored in 16 bits, in a model that computes as if they were fp32.

Widening is exact, so such a model gives the numbers of the same checkpoint loaded in fp32, with
and without autocast, in half the memory.
"""

import copy
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves, tree_map_only

from xgame_torch._onednn import linear

HALVES = {torch.bfloat16: "bf16", torch.float16: "fp16"}
_BLOCK = 2**20
"""How many entries of a linear layer are widened at a time on a CPU. Elsewhere, 32 times that."""
_LOOK_UPS = {"embedding", "__getitem__", "index_select"}
_AS_STORED = {
    *("__get__", "__set__", "__delete__", "__len__", "__deepcopy__", "__reduce_ex__", "__dir__"),
    *("size", "dim", "numel", "nelement", "stride", "element_size", "is_floating_point"),
    *("detach", "requires_grad_", "data_ptr", "untyped_storage", "is_contiguous", "get_device"),
    "_has_compatible_shallow_copy_type",
}
_TRANSPOSES = (Tensor.T, Tensor.mT, Tensor.H, Tensor.mH)
M = TypeVar("M", bound=nn.Module)
_SCRATCH = threading.local()


def _wide(block: Tensor) -> Tensor:
    """In fp32, until the next call. A new CPU tensor for each would fragment the heap."""
    if not block.is_cpu or block.numel() > _BLOCK or torch.is_grad_enabled():
        return block.float()
    if block.stride(0) < block.stride(1):
        return _wide(block.T).T
    if len(getattr(_SCRATCH, "space", ())) < _BLOCK:
        with torch.inference_mode(False):
            _SCRATCH.space = torch.empty(_BLOCK, dtype=torch.float32, device="cpu")
    space: Tensor = _SCRATCH.space
    return space[: block.numel()].view(block.shape).copy_(block)


class _Linear(torch.autograd.Function):
    """A linear layer in fp32 that keeps no widened weight, for the backward pass either."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        rows = max(1, _BLOCK * (1 if weight.is_cpu else 32) // weight.shape[1])
        context.blocks, context.rows = weight.split(rows), rows
        output = inputs.new_empty(*inputs.shape[:-1], len(weight))
        for part, block in zip(output.split(rows, -1), context.blocks, strict=True):
            part.copy_(linear(inputs, _wide(block)))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        parts = zip(gradient.split(context.rows, -1), context.blocks, strict=True)
        return sum(part @ _wide(block) for part, block in parts), None


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if torch.is_autocast_enabled(inputs.device.type):
        return functional.linear(inputs, weight, bias)
    output: Tensor = _Linear.apply(inputs.float(), weight)  # type: ignore[no-untyped-call]
    return output if bias is None else output + bias


class NarrowWeight(nn.Parameter):
    """Calls itself fp32, and is widened wherever it is used. ``detach()`` shows what is stored."""

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        attribute = getattr(func, "__self__", None)
        with torch._C.DisableTorchFunctionSubclass():
            if attribute is Tensor.dtype:
                return torch.float32
            if name in _AS_STORED and attribute not in _TRANSPOSES:
                return func(*args, **kwargs)
            if name in _LOOK_UPS and not kwargs.get("max_norm"):
                return func(*args, **kwargs).float()
            if func is functional.linear and len(args) > 1 and isinstance(args[1], cls):
                return _linear(args[0], args[1].detach(), (*args, kwargs.get("bias"))[2])
            if func is torch.addmm and not kwargs and isinstance(args[2], cls):  # As in GPT-2.
                return _linear(args[1], args[2].detach().T, args[0])
            written = tree_leaves((args, kwargs))[0]
            in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
            if in_place and isinstance(written, cls):  # The new values may need all 32 bits.
                written.data = written.data.float()
                return func(*args, **kwargs)
            args, kwargs = tree_map_only(cls, Tensor.float, (args, kwargs))
            return func(*args, **kwargs)


def own_precision(model: nn.Module) -> str | None:
    """Either "bf16" or "fp16", for a module that computes in that whatever it is asked."""
    return next((HALVES[each.dtype] for each in model.parameters() if each.dtype in HALVES), None)


def _stand_in(weight: Tensor) -> Tensor:
    if type(weight) is nn.Parameter and weight.dtype in HALVES:
        if weight.ndim > 1:
            return NarrowWeight(weight.detach(), requires_grad=False)
        return nn.Parameter(weight.detach().float(), requires_grad=False)
    return weight.float() if type(weight) is Tensor and weight.dtype in HALVES else weight


def widened(model: M, in_place: bool = False) -> M:
    """A model that computes in fp32, and shares the 16-bit matrices of this one."""
    tensors = [*model.parameters(), *model.buffers()]
    stand_ins: dict[int, Any] = {id(each): _stand_in(each) for each in tensors}
    if not in_place:
        return copy.deepcopy(model, stand_ins)
    for module in model.modules():
        for table in (module._parameters, module._buffers):
            table.update({name: stand_ins.get(id(each), each) for name, each in table.items()})
    return model
