"""Classifiers made of torch modules, with gradients and without edits to the module."""

from xgame_torch.base import ModuleClassifier, Observer, choose_device, hash_of, scramble
from xgame_torch.borrowing import exact_head, frozen
from xgame_torch.offsets import recover_tokens
from xgame_torch.own import TorchClassifier
from xgame_torch.rows import Rows
from xgame_torch.steering import Steering

__all__ = [
    "ModuleClassifier",
    "Observer",
    "Rows",
    "Steering",
    "TorchClassifier",
    "choose_device",
    "exact_head",
    "frozen",
    "hash_of",
    "recover_tokens",
    "scramble",
]
