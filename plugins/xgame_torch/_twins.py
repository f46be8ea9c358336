"""Copies of a model that have forgotten its training, for the audit."""

import copy
import re
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from xgame import UsageError
from xgame_torch._devices import is_offloaded
from xgame_torch._narrow import NarrowWeight
from xgame_torch._patches import LOCK

T = TypeVar("T")
_BLOCK = 2**22
"""The most entries that are shuffled at a time, since their order takes 8 bytes for each."""


def _shuffled(weight: Tensor, generator: torch.Generator) -> Tensor:
    def order(count: int) -> Tensor:
        return torch.randperm(count, generator=generator).to(weight.device)

    stored = weight.detach()
    new = (stored[order(len(stored))] if stored.numel() > _BLOCK else stored.clone()).contiguous()
    for block in new.view(-1).split(_BLOCK):
        block.copy_(block[order(len(block))])
    return new


@torch.no_grad()
def shuffle_weights(module: nn.Module, seed: int) -> None:
    """Shuffle the entries of each weight: a random start at the scale that suits any layer."""
    generator = torch.Generator().manual_seed(seed)
    for weight in module.parameters():
        weight.detach().copy_(_shuffled(weight, generator))


def twin_of(owner: T, model: nn.Module, seed: int) -> T:
    """A deep copy of what holds the model, with shuffled weights.

    The layers of a stack share those of the first, so the copy takes the memory of one layer and
    the embeddings. Quantised weights stay as they are, and are not copied.
    """
    if is_offloaded(model):
        raise UsageError("The weights of an offloaded model cannot be shuffled.")
    generator = torch.Generator().manual_seed(seed)
    made: dict[Any, nn.Parameter] = {}
    with LOCK:
        stand_ins = {id(each): each for each in model.buffers() if not each.is_floating_point()}
        for name, weight in model.named_parameters():
            stand_ins[id(weight)] = weight
            if type(weight) in (nn.Parameter, NarrowWeight) and weight.is_floating_point():
                # Numbered layers with one output may be the classes' heads, which must differ.
                role = name if weight.shape[:1] == (1,) else re.sub(r"\.\d+\.", ".", name, count=1)
                key = role, weight.shape, weight.detach().dtype, weight.device
                if key not in made:
                    made[key] = type(weight)(_shuffled(weight, generator), requires_grad=False)
                stand_ins[id(weight)] = made[key]
        return copy.deepcopy(owner, stand_ins)
