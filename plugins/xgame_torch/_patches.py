"""Temporary changes to a user's module. Each is undone, after a failure too."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from xgame import XgameError

LOCK = threading.RLock()
"""Held while a module or a global setting of torch is changed, and while a module is run or read.

There is one for the process, since classifiers can share modules and torch's settings.
"""


def on_this_thread(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A hook that leaves alone the calls which the user's other threads make meanwhile."""
    own = threading.get_ident()
    return lambda *given: hook(*given) if threading.get_ident() == own else None


def unwrapped(model: Any) -> Any:
    """The module inside DataParallel, DistributedDataParallel and ``torch.compile``."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    if isinstance(model, nn.Module) and "_orig_mod" in model._modules:
        return unwrapped(model._orig_mod)
    return model


@contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, with no gradients for weights, and in a form that hooks can see into."""
    with LOCK, ExitStack() as stack:
        modules = list(model.modules())
        training = [module for module in modules if module.training]
        weights = (weight for module in modules for weight in module._parameters.values())
        learning = [weight for weight in weights if weight is not None and weight.requires_grad]
        for each in modules:
            if isinstance(each, nn.DataParallel):
                stack.enter_context(_setting(each, "device_ids", []))
        if "torch._dynamo" in sys.modules:  # Compiled code does not notice new hooks.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # cuDNN has no backward pass for an RNN in evaluation mode, and training mode drops out.
        if torch.is_grad_enabled() and any(isinstance(each, nn.RNNBase) for each in modules):
            stack.enter_context(_setting(torch.backends.cudnn, "enabled", False))
        try:
            for module in training:
                module.training = False
            for weight in learning:
                weight.requires_grad_(False)
            yield
        finally:
            for module in training:
                module.training = True
            for weight in learning:
                weight.requires_grad_(True)


@contextmanager
def _setting(holder: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(holder, name)
    setattr(holder, name, value)
    try:
        yield
    finally:
        setattr(holder, name, before)


@contextmanager
def fp32_head(model: nn.Module, classes: int, device: torch.device) -> Iterator[None]:
    """Under a lower precision, keep the logits in fp32: bf16 has under three digits."""

    def again(layer: nn.Module, args: tuple[Tensor, ...], _: Tensor) -> Any:
        with torch.autocast(device.type, enabled=False):
            return layer.forward(args[0].to(next(layer.parameters()).dtype))

    with LOCK, ExitStack() as stack:
        for each in model.modules() if torch.is_autocast_enabled(device.type) else ():
            if isinstance(each, nn.Linear) and each.out_features <= classes:
                stack.enter_context(each.register_forward_hook(on_this_thread(again)))
        yield


@contextmanager
def injecting(
    tables: Sequence[nn.Module], ids: Tensor, real: Tensor, embeddings: Tensor
) -> Iterator[None]:
    """Make the embedding tables answer a look-up of ``ids`` with ``embeddings``.

    The model still gets its ids, so position ids, masks and pooling work as they always do.
    The ids may be looked up as they are, with more after them, shifted by one (in a decoder),
    or with time as the first axis. ``real`` marks the positions that are not padding.
    """
    found = []

    def place(asked: Tensor, output: Tensor, shift: int) -> Tensor | None:
        width = min(ids.shape[1], asked.shape[1] - shift)
        if len(asked) != len(ids) or width < max(1, ids.shape[1] - shift):
            return None
        window, wanted = slice(shift, shift + width), real[:, :width].to(asked.device)
        if not torch.equal(asked[:, window][wanted], ids[:, :width].to(asked)[wanted]):
            return None
        found.append(True)
        middle = torch.where(wanted[..., None], embeddings[:, :width].to(output), output[:, window])
        return torch.cat([output[:, :shift], middle, output[:, window.stop :]], dim=1)

    def hook(table: nn.Module, args: Any, kwargs: dict[str, Any], output: Tensor) -> Any:
        asked = (*args, *kwargs.values())[0]
        if isinstance(table, nn.EmbeddingBag):
            if not torch.equal(asked.flatten(), ids.to(asked).flatten()):
                return None
            found.append(True)
            return _bags(table, embeddings.to(output), *args, **kwargs)
        if asked.ndim != 2:
            return None
        for shift in (0, 1):
            if (placed := place(asked, output, shift)) is not None:
                return placed
        placed = place(asked.T, output.transpose(0, 1), 0)
        return None if placed is None else placed.transpose(0, 1).contiguous()

    with LOCK, ExitStack() as stack:
        for table in tables:
            stack.enter_context(table.register_forward_hook(on_this_thread(hook), with_kwargs=True))
        yield
    if not found:
        raise XgameError(
            "The model never looked its token ids up in the embedding that xgame watches, so "
            "there are no gradients. Name the right layer with embedding=..., or use an "
            "explainer without gradients, such as leave-one-out."
        )


def _bags(
    table: nn.EmbeddingBag,
    embeddings: Tensor,
    input: Tensor,
    offsets: Tensor | None = None,
    per_sample_weights: Tensor | None = None,
) -> Tensor:
    """The table's output if each position had a row of its own, with a last one for padding."""
    places = torch.arange(input.numel(), device=input.device, dtype=input.dtype).view(input.shape)
    if table.padding_idx is not None:
        places = places.masked_fill(input == table.padding_idx, input.numel())
    return nn.functional.embedding_bag(
        places,
        nn.functional.pad(embeddings.flatten(0, 1), (0, 0, 0, 1)),
        offsets,
        mode=table.mode,
        per_sample_weights=per_sample_weights,
        include_last_offset=table.include_last_offset,
        padding_idx=input.numel(),
    )
