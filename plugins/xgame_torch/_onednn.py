"""Large fp32 linear layers on AMD processors, where oneDNN is faster than torch's default, MKL.

The results differ by rounding alone. ``torch.backends.mkldnn.enabled = False`` turns it off.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual

from xgame_torch._patches import LOCK

_LEAST_WEIGHTS, _LEAST_ROWS = 2**16, 8
"""Below these, a call of oneDNN costs more than it saves."""


@cache
def mkl_on_amd() -> bool:
    found: Any = getattr(torch.cpu, "get_capabilities", dict)()  # Not in old torch.
    return "AMD" in found.get("cpu_name", "") and all(
        library.is_available() for library in (torch.backends.mkl, torch.backends.mkldnn)
    )


def _suits(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    parameters = (weight,) if bias is None else (weight, bias)
    return (
        mkl_on_amd()
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
        and not (torch.is_grad_enabled() and any(each.requires_grad for each in parameters))
        and all(
            type(each) in (Tensor, nn.Parameter)
            and (each.is_cpu and each.dtype == torch.float32)
            and (each.layout == torch.strided and not each.is_nested)
            for each in (inputs, *parameters)
        )
        and all(each.is_contiguous() and unpack_dual(each).tangent is None for each in parameters)
        and (bias is None or bias.shape == weight.shape[:1])
        and inputs.shape[-1] == weight.shape[1]
        and inputs.shape[:-1].numel() >= _LEAST_ROWS
        and weight.numel() >= _LEAST_WEIGHTS
    )


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As ``torch.nn.functional.linear``."""
    if not _suits(input, weight, bias):
        return nn.functional.linear(input, weight, bias)
    count = input.shape[:-1].numel()
    rows = input.reshape(count, -1)
    rows = torch.cat([rows, rows.new_zeros(_rounded_up(count) - count, rows.shape[1])])
    return _product(rows, weight, bias)[:count].view(*input.shape[:-1], -1)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    output: Tensor = _FrozenLinear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return output


class _FrozenLinear(torch.autograd.Function):
    """Differentiable in its input. Its derivatives are linear layers too, so to any order."""

    @staticmethod
    def forward(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.weight = inputs[1].detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return _product(gradients[0].contiguous(), ctx.weight.T), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return nn.functional.linear(tangents[0], ctx.weight)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        return torch.vmap(nn.functional.linear, in_dims)(*args), 0


def _rounded_up(count: int) -> int:
    """oneDNN keeps about a megabyte of code for each shape, so it gets only a few shapes."""
    power_of_two = 2 ** count.bit_length()
    step = min(max(_LEAST_ROWS, power_of_two // 16), 128)
    return -(-count // step) * step


def _forward(layer: nn.Linear, input: Tensor) -> Tensor:
    return linear(input, layer.weight, layer.bias)


@contextmanager
def onednn_layers(model: nn.Module) -> Iterator[None]:
    """The model's plain linear layers call `linear`. One that a library has wrapped is left."""
    with LOCK, ExitStack() as stack:
        for each in model.modules() if mkl_on_amd() else ():
            if type(each) is not nn.Linear or "forward" in vars(each):
                continue
            if each.in_features * each.out_features >= _LEAST_WEIGHTS:
                vars(each)["forward"] = partial(_forward, each)
                stack.callback(vars(each).pop, "forward")
        yield
