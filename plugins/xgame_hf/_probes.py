"""Trials on a model. One that fails says why, and lack of memory is never taken for an answer."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

from xgame import Document, Tokens
from xgame.toolkit import out_of_memory
from xgame_torch import LOCK, frozen, on_this_thread

PROBES = [Document("a good film"), Document("the film is not a good one at all , it is bad")]


def fault(trial: Callable[[], object]) -> str | None:
    """Why the trial fails, or None. It fails by raising an error or by returning False."""
    for last in (False, True):  # An error that does not recur says nothing about the model.
        try:
            return "it gives other logits" if trial() is False else None
        except Exception as error:
            if out_of_memory(error):
                raise
            if last:
                return f"{type(error).__name__}: {' '.join(str(error).split())[:200].rstrip('.')}"
    return None


def same(found: Tensor, expected: Tensor) -> bool:
    """Whether two sets of logits differ by no more than rounding."""
    tolerance = max(2e-5, 4 * torch.finfo(expected.dtype).eps) * max(1, float(expected.abs().max()))
    return bool((found - expected).abs().max() <= tolerance)


def gives(expected: Tensor, attempt: Callable[[], Tensor]) -> bool:
    """Whether ``attempt()`` runs, and returns the expected logits up to rounding."""
    return fault(lambda: same(attempt(), expected)) is None


def least_length(classifier: Any, tokens: Tokens) -> int:
    """The fewest tokens that the model takes, or 0 if it takes a text without any."""
    fewest = len(tokens.cut_to(0).ids)
    for length in range(fewest, len(tokens.ids)):
        if fault(lambda: classifier.forward([tokens.cut_to(length)])) is None:  # noqa: B023
            return length if length > fewest else 0
    return len(tokens.ids)


def why_no_gradients(classifier: Any, tokens: Tokens) -> str | None:
    """None if gradients reach the word embeddings."""
    kinds = {type(module).__module__ for module in classifier.core.modules()}
    # A gradient could still arrive by the residual connections alone, and would be wrong.
    if any(kind.startswith("torch.ao.nn.") and "quantized" in kind for kind in kinds):
        return "it has quantised layers"

    tried: dict[type, tuple[Any, Tensor]] = {}

    def note(layer: Any, inputs: tuple[Any, ...]) -> None:
        if len(inputs) == 1:
            tried.setdefault(type(layer), (layer, inputs[0].detach()))

    @torch.enable_grad()
    def differentiate() -> None:
        embeddings = classifier.embed([tokens]).detach().requires_grad_()
        torch.autograd.grad(classifier.forward([tokens], embeddings).sum(), embeddings)

    with LOCK, warnings.catch_warnings(action="ignore"):
        with ExitStack() as stack:
            for each in classifier.core.modules():
                if type(each) is not torch.nn.Linear and "Linear" in type(each).__name__:
                    stack.enter_context(each.register_forward_pre_hook(on_this_thread(note)))
            why = fault(differentiate)
        for kind, given in tried.items():
            if not why and fault(partial(_has_true_gradient, *given)):
                return f"its {kind.__name__} layers give none, or wrong ones"
    return why


@torch.enable_grad()
def _has_true_gradient(layer: Any, inputs: Tensor) -> bool:
    """For a linear layer of another library. Its gradient times its input must give its output."""
    with frozen(layer):
        inputs = inputs.clone().requires_grad_()
        change = (layer(inputs) - layer(torch.zeros_like(inputs)).detach()).float()
        (gradient,) = torch.autograd.grad(change, inputs, change.detach())
    found, expected = (gradient.float() * inputs).sum().item(), change.square().sum().item()
    return bool(abs(found - expected) <= 0.1 * expected)
