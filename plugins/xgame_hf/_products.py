"""A transformer's fp32 matrix products, on the faster of the two libraries that torch ships.

torch sends them to Intel's MKL, which on AMD's processors with AVX-512 has half of oneDNN's speed.
The choice follows from the processor, and not from a timing, so that a run rounds alike each time.
"""

import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_LEAST_WEIGHTS = 2**16
"""A smaller layer gains less than the detour costs."""


def quick_products(device: torch.device) -> AbstractContextManager[Any]:
    """Run forward passes inside this. Where nothing would be gained, it does nothing."""
    plain = device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    return _OneDnn() if plain and torch.backends.mkldnn.enabled and _pays() else nullcontext()


@cache
def _pays() -> bool:
    maker = platform.processor()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        maker = lines.read(200)
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    if not ("AuthenticAMD" in maker and wide and torch.backends.mkl.is_available()):
        return False
    _bound_memory()
    return _works()


def _bound_memory() -> None:
    """By default the code for 1,024 shapes is kept, and texts of many lengths fill 2 GB with it.

    The limits are read once, at the first product.
    """
    for limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "64")


def _works() -> bool:
    """torch does not promise to keep the operator as it is, so it is tried before it is trusted."""
    numbers = torch.arange(12, dtype=torch.float32, device="cpu")
    rows, weight, bias = numbers.view(4, 3), numbers.view(3, 4).T, numbers[:4]
    try:
        return torch.equal(_product(rows, weight, bias), nn.functional.linear(rows, weight, bias))
    except (AttributeError, RuntimeError):
        return False


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    found: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return found


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """It is reshaped out here: a view made inside `_Linear` could not be changed in place."""
    flat = rows.reshape(-1, rows.shape[-1])
    found: Tensor = _Linear.apply(flat, weight, bias)  # type: ignore[no-untyped-call]
    return found.view(*rows.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    """A frozen linear layer. Its derivatives are linear layers too, so they go to any order."""

    forward = staticmethod(_product)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.weight = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return _linear(gradients[0], ctx.weight.T), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return _linear(tangents[0], ctx.weight)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        return _linear(args[0].movedim(in_dims[0], 0), *args[1:]), 0


def _suits(rows: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether it is a large, plain and frozen fp32 layer."""
    own = (weight,) if bias is None else (weight, bias)
    return (
        not torch.compiler.is_compiling()
        and not torch.is_autocast_enabled("cpu")
        and type(rows) is Tensor
        and all(type(each) is nn.Parameter for each in own)
        and weight.ndim == 2
        and weight.numel() >= _LEAST_WEIGHTS
        and (bias is None or bias.ndim == 1)
        and not (torch.is_grad_enabled() and any(each.requires_grad for each in own))
        and all(
            each.is_cpu and each.dtype == torch.float32 and each.layout == torch.strided
            for each in (rows, *own)
        )
        and rows.numel() > 0
    )


class _OneDnn(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _suits(*args):
            return _linear(*args)
        if func is torch.addmm and not kwargs and _suits(args[1], args[2], args[0]):
            return _linear(args[1], args[2].T, args[0])  # GPT-2's layers are transposed.
        return func(*args, **(kwargs or {}))
