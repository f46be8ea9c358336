"""A model's list of layers, and running only the end of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from xgame_torch import LOCK


def find_stack(model: nn.Module, attentions: Sequence[nn.Module]) -> nn.ModuleList | None:
    """The list that has a layer for each of these attention modules, in order."""
    for each in model.modules():
        if isinstance(each, nn.ModuleList) and len(each) == len(attentions):
            pairs = zip(each, attentions, strict=True)
            if all(inner in layer.modules() for layer, inner in pairs):
                return each
    return None


@contextmanager
def watching_input(layer: nn.Module) -> Iterator[list[Tensor]]:
    """Yield a list that gets the states which enter the layer."""
    states: list[Tensor] = []

    def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        states.append((*args, *kwargs.values())[0])

    with LOCK, layer.register_forward_pre_hook(hook, with_kwargs=True):
        yield states


@contextmanager
def starting_at(stack: nn.ModuleList, number: int, states: Tensor) -> Iterator[None]:
    """Skip the layers before this one, and give it these states."""

    def hook(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return (
            ((states, *args[1:]), kwargs) if args else ((), kwargs | {next(iter(kwargs)): states})
        )

    with LOCK, stack[number].register_forward_pre_hook(hook, with_kwargs=True):
        layers = stack._modules
        try:
            stack._modules = {str(n): layer for n, layer in enumerate([*stack][number:])}
            yield
        finally:
            stack._modules = layers
