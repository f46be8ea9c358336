"""Finds a model's layers by watching it run, and shows their outputs to a Tap."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from xgame_torch import on_this_thread


@dataclass(frozen=True)
class Layers:
    """The layers of a model, or of an encoder-decoder's encoder."""

    modules: list[nn.Module]
    """The distinct layer modules, in order."""
    depth: int
    """How often they are called. Some families call one module for every layer."""
    time_first: bool
    """Whether their output is ``[tokens, rows, width]``, with the batch second."""

    @contextmanager
    def editing(self, edit: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """Each layer's ``[rows, tokens, width]`` output goes through ``edit``."""

        def hook(_: nn.Module, __: Any, output: Any) -> Any:
            states = _states(output)
            new = edit(states.transpose(0, 1)).transpose(0, 1) if self.time_first else edit(states)
            return new if output is states else (new, *output[1:])

        with ExitStack() as stack:
            for module in self.modules:
                stack.enter_context(module.register_forward_hook(on_this_thread(hook)))
            yield


def _states(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) and output else output


def find_layers(model: Any, run: Callable[[], object], length: int) -> Layers | None:
    """The first list of modules that gives a state per token, once for each layer.

    ``run`` runs the model on one input of this length.
    """
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    owner = model.get_encoder() if model.config.is_encoder_decoder else model
    lists = [each for each in owner.modules() if isinstance(each, nn.ModuleList)]
    shapes: list[list[tuple[int, ...]]] = [[] for _ in lists]

    def note(found: list[tuple[int, ...]], _: nn.Module, __: Any, output: Any) -> None:
        found.append(tuple(getattr(_states(output), "shape", ()))[:-1])

    with torch.no_grad(), ExitStack() as stack:
        for modules, found in zip(lists, shapes, strict=True):
            for module in set(modules):
                stack.enter_context(module.register_forward_hook(partial(note, found)))
        run()
    for modules, found in zip(lists, shapes, strict=True):
        if (
            0 < len(found) == depth
            and (shape := found[0])
            and set(found) == {shape}
            and _fits(shape, length)
        ):
            return Layers(list(dict.fromkeys(modules)), len(found), shape[0] > 1)
    return None


def _fits(shape: tuple[int, ...], length: int) -> bool:
    """One row, with a state for each token, and perhaps for more that follow them."""
    return len(shape) == 2 and min(shape) == 1 and max(shape) >= length
