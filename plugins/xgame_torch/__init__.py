"""Classifiers made of torch modules, with gradients and without edits to the module."""

from xgame_torch.base import ModuleClassifier, Rows, choose_device
from xgame_torch.offsets import recover_tokens

__all__ = ["ModuleClassifier", "Rows", "choose_device", "recover_tokens"]
