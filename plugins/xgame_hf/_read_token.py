"""The token that the head reads. After the last attention, no other needs computing."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from xgame import Tokens


def trace_head(classifier: Any, tokens: Tokens) -> tuple[str, list[nn.Module], list[nn.Module]]:
    """Which final states the head reads, and the linear layers that matter only there.

    Both show in where the output has a gradient. The first is "first", "last" or "all". Query
    layers are listed apart: they are needed for all tokens where the attention is looked at.
    """
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    finals: list[Tensor] = []
    base = classifier.core.base_model
    with torch.enable_grad(), ExitStack() as stack:
        stack.enter_context(base.register_forward_hook(lambda _, __, out: finals.append(out[0])))
        for layer in base.modules():
            if isinstance(layer, nn.Linear | Conv1D):
                hook = layer.register_forward_hook(lambda m, x, y: calls.append((m, x[0], y)))
                stack.enter_context(hook)
        logits = classifier.forward([tokens], classifier.embed([tokens]).detach().requires_grad_())
    if not finals:
        return "all", [], []
    calls = [(m, x, y) for m, x, y in calls if y.ndim == 3 and len(y) == 1 and y.requires_grad]
    watched = [*finals, *(output for _, _, output in calls)]
    gradients = torch.autograd.grad(logits.sum() + logits[0, -1], watched, allow_unused=True)
    places = [_places(each) for each in gradients]
    if all(each == {"first"} for each in places[: len(finals)]):
        reads = "first"
    elif all(each == {"last"} for each in places[: len(finals)]):
        reads = "last"
    else:
        return "all", [], []
    wide = [call for call, own in zip(calls, places[len(finals) :], strict=True) if own != {reads}]
    narrow = {layer: x for layer, x, _ in calls if not any(layer is w for w, _, _ in wide)}
    queries = [layer for layer, x in narrow.items() if any(x is y for _, y, _ in wide)]
    return reads, [layer for layer in narrow if layer not in queries], queries


def _places(gradient: Tensor | None) -> set[str]:
    if gradient is None:
        return set()
    names = {gradient.shape[1] - 1: "last", 0: "first"}
    return {names.get(at, "other") for at in gradient[0].abs().sum(-1).nonzero().flatten().tolist()}


@contextmanager
def read_token_only(layers: Sequence[nn.Module], places: Tensor) -> Iterator[None]:
    """Make these layers compute one token of each row, and give its result to all the others."""
    rows, widths = torch.arange(len(places), device=places.device), []

    def narrow(_: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        widths.append(args[0].shape[1])
        return args[0][rows.to(args[0].device), places.to(args[0].device)][:, None], *args[1:]

    def widen(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        return output.repeat(1, widths.pop(), 1)

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_pre_hook(narrow))
            stack.enter_context(layer.register_forward_hook(widen))
        yield
