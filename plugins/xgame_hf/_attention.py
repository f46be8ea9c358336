"""Reads attention weights layer by layer. The layers are found by what they return."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from xgame_hf._state import quietly, restoring
from xgame_torch import on_this_thread

Call = Callable[..., Any]
"""Runs the model on some rows, with further keyword arguments."""
STEERED = "xgame_steered"
"""The name of our own implementation of attention."""


@contextmanager
def implementation(model: Any, name: str) -> Iterator[None]:
    """Another implementation of attention, for a while."""
    configs = _configs(getattr(each, "config", None) for each in model.modules())
    # Not back through the setter, which in some versions declines.
    with restoring(map(vars, configs)):
        if name == "eager":
            with quietly():
                model.set_attn_implementation(name)
        else:
            for config in configs:
                config._attn_implementation = name
        yield


def _configs(values: Iterable[Any]) -> list[Any]:
    """The configurations among these values, and those inside them."""
    found = {id(each): each for each in values if isinstance(each, PreTrainedConfig)}.values()
    return [config for each in found for config in (each, *_configs(list(vars(each).values())))]


def eager(model: Any) -> AbstractContextManager[None]:
    """An implementation that returns its weights."""
    returns_them = model.config._attn_implementation in ("eager", STEERED)
    return nullcontext() if returns_them else implementation(model, "eager")


@dataclass(frozen=True)
class AttentionHooks:
    """Where a model's attention comes out: its self-attention, or its decoder's cross-attention."""

    model: Any
    sources: dict[nn.Module, int]
    """Modules, and the place of the weights in their output. Empty: ask for all layers at once."""
    on_request: bool
    """Whether the weights come out only with ``output_attentions``."""

    @property
    def offers(self) -> list[str]:
        if self.model.config.is_encoder_decoder:
            return ["attention", "erasing"]
        backward = ["attention-gradients", "attention-knockouts"] if self.sources else []
        return ["attention", "erasing", "attention-maps", *backward]

    def run(self, call: Call, observe: Callable[[Tensor], None]) -> Any:
        """The model's output. Each layer's weights go to ``observe``, and are not kept."""

        def hook(place: int, _: nn.Module, __: Any, output: tuple[Any, ...]) -> Any:
            observe(output[place])
            return (*output[:place], output[place].new_empty(0), *output[place + 1 :])

        with eager(self.model), ExitStack() as stack:
            for module, place in self.sources.items():
                stack.enter_context(
                    module.register_forward_hook(on_this_thread(partial(hook, place)))
                )
            output = call(output_attentions=True) if self.on_request else call()
        for weights in () if self.sources else output.attentions:
            observe(weights)
        return output


def find_attention_hooks(model: Any, call: Call, length: int) -> AttentionHooks | None:
    """Watch the model run on one input of this length. None if it shows no such attention."""
    for on_request in (False, True):
        sources, output = _attention_sources(
            model, partial(call, output_attentions=on_request), length
        )
        if sources:
            return AttentionHooks(model, sources, on_request)
    layers = getattr(output, "attentions", None)
    if layers and all(_are_weights(layer, length) for layer in layers):
        return AttentionHooks(model, {}, True)
    return None


def _are_weights(value: Any, length: int) -> bool:
    if not (isinstance(value, Tensor) and value.is_floating_point() and value.ndim == 4):
        return False
    if (len(value), *value.shape[2:]) != (1, length, length):
        return False
    totals = value.float().sum(-1)
    return bool((value >= 0).all() and (totals > 0).all() and (totals < 1.05).all())


def _attention_sources(model: Any, call: Call, length: int) -> tuple[dict[nn.Module, int], Any]:
    sources: dict[nn.Module, int] = {}
    seen: list[Tensor] = []
    crossing = model.config.is_encoder_decoder
    encoder = set(model.get_encoder().modules()) if crossing else set()

    def hook(module: nn.Module, _: Any, output: Any) -> None:
        for place, value in enumerate(output if isinstance(output, tuple) else ()):
            # The innermost module returns a tensor first; the others only pass it on.
            if _are_weights(value, length) and not any(value is other for other in seen):
                seen.append(value)
                if not crossing or (module not in encoder and value.triu(1).any()):
                    sources[module] = place

    with eager(model), torch.no_grad(), ExitStack() as stack:
        for module in model.modules():
            stack.enter_context(module.register_forward_hook(hook))
        return sources, call()
