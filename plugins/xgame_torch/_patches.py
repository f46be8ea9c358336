"""Temporary changes to a user's module. Each is undone, after a failure too."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from xgame import XgameError
from xgame_torch._devices import check_later, to_device
from xgame_torch._tf32 import without_tf32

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
    with LOCK, without_tf32(), ExitStack() as stack:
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
        with torch.autocast(args[0].device.type, enabled=False):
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
    # Whether each look-up was of these ids. That stays on the device, so that nothing waits.
    found: list[Tensor] = []

    def place(asked: Tensor, output: Tensor, shift: int, matches: list[Tensor]) -> Tensor:
        width = min(ids.shape[1], asked.shape[1] - shift)
        if len(asked) != len(ids) or width < max(1, ids.shape[1] - shift):
            return output
        window = slice(shift, shift + width)
        given, own, wanted, new = (
            to_device(each, output.device)
            for each in (asked[:, window], ids[:, :width], real[:, :width], embeddings[:, :width])
        )
        match = ((given == own) | ~wanted).all()
        for earlier in matches:
            match = match & ~earlier
        matches.append(match)
        middle = torch.where((wanted & match)[..., None], new.to(output), output[:, window])
        return torch.cat([output[:, :shift], middle, output[:, window.stop :]], dim=1)

    def hook(table: nn.Module, args: Any, kwargs: dict[str, Any], output: Tensor) -> Any:
        asked = (*args, *kwargs.values())[0]
        if isinstance(table, nn.EmbeddingBag):
            if asked.numel() != ids.numel():
                return None
            found.append(match := (asked.flatten() == ids.to(asked).flatten()).all())
            return torch.where(match, _bags(table, embeddings.to(output), *args, **kwargs), output)
        if asked.ndim != 2:
            return None
        matches: list[Tensor] = []
        for shift in (0, 1):
            output = place(asked, output, shift, matches)
        output = place(asked.T, output.transpose(0, 1), 0, matches).transpose(0, 1)
        found.extend(matches)
        return output.contiguous()

    def check(matches: Any) -> None:
        if not matches.any():
            raise XgameError(
                "The model never looked its token ids up in the embedding that xgame watches, so "
                "there are no gradients. Name the right layer with embedding=..., or use an "
                "explainer without gradients, such as leave-one-out."
            )

    with LOCK, ExitStack() as stack:
        for table in tables:
            stack.enter_context(table.register_forward_hook(on_this_thread(hook), with_kwargs=True))
        yield
    flags = [to_device(each, ids.device) for each in found]
    check_later(torch.stack(flags) if flags else torch.zeros(0), check)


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
