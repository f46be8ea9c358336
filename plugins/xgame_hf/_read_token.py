"""Finds the token that a model's head reads."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from xgame_hf._probes import same
from xgame_torch import LOCK


def find_read_token(base: nn.Module, run: Callable[[], Tensor]) -> str:
    """The only final state that the logits depend on, "first" or "last"; or else "all".

    ``base`` is the model less its head, and ``run`` gives the logits of one document.
    """
    outputs: list[tuple[nn.Module, Any]] = []
    with LOCK, torch.no_grad():
        with ExitStack() as stack:
            for module in base.modules():
                hook = module.register_forward_hook(lambda m, _, y: outputs.append((m, _first(y))))
                stack.enter_context(hook)
            expected = run()
        final = next((states for module, states in outputs if module is base), None)
        if not isinstance(final, Tensor) or final.ndim != 3:
            return "all"
        # A pooler inside the base reads the states too, so they are changed where they are made.
        maker = next(module for module, states in outputs if states is final)
        calls = [states is final for module, states in outputs if module is maker]
        for name, others in (("first", slice(1, None)), ("last", slice(-1))):
            with maker.register_forward_hook(_disturbing(others, calls)):
                if same(run(), expected):
                    return name
    return "all"


def _first(output: Any) -> Any:
    if isinstance(output, dict):
        output = tuple(output.values())
    return output[0] if isinstance(output, tuple) and output else output


def _disturbing(places: slice, calls: list[bool]) -> Callable[..., None]:
    """A hook that reorders the features at these places, which keeps a quantiser's range."""
    wanted = iter(calls)

    def hook(_: nn.Module, __: Any, output: Any) -> None:
        if next(wanted):
            states = _first(output)
            states[:, places] = states[:, places].flip(-1)

    return hook
