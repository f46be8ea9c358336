"""Forward passes in a lower precision. The weights stay as they are."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

_RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)


def casting(precision: str, device: str) -> AbstractContextManager[Any]:
    """Forward passes inside this run in that precision, on that kind of device."""
    if precision == "fp32":
        return nullcontext()
    return torch.autocast(device, {"bf16": torch.bfloat16, "fp16": torch.half}[precision])


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value


class CachedAutocast(TorchFunctionMode):
    """Spares a CPU two costs and one failure of autocast. Enter it inside that.

    It serves one run, in which the weights do not change.
    """

    def __init__(self) -> None:
        super().__init__()
        self._copies: dict[tuple[int, torch.dtype], tuple[Tensor, Tensor]] = {}

    def _lowered(self, weight: Tensor) -> Tensor:
        key = id(weight), torch.get_autocast_dtype("cpu")
        if key not in self._copies:
            with torch.inference_mode(False):
                # The weight is kept too, so that no other can take its id.
                self._copies[key] = weight, weight.detach().to(key[1])
        return self._copies[key][1]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is nn.functional.linear and torch.is_autocast_enabled("cpu"):
            # Autocast would round every weight again for each batch.
            if len(args) > 1 and type(args[1]) is nn.Parameter and args[1].dtype == torch.float32:
                args = args[0], self._lowered(args[1]), *args[2:]
        elif func in _RECURRENT or (
            func is nn.functional.scaled_dot_product_attention and torch.is_grad_enabled()
        ):
            # On many processors oneDNN has no recurrent layer in 16 bits, and attention's backward
            # pass is several times slower in bf16 than in fp32.
            with torch.autocast("cpu", enabled=False):
                return func(*tree_map(_widened, args), **tree_map(_widened, kwargs))
        return func(*args, **kwargs)
