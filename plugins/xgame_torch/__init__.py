"""Classifiers made of torch modules, with gradients and without edits to the module."""

from xgame_torch._base import ModuleClassifier, Observer
from xgame_torch._own import TorchClassifier
from xgame_torch._rows import Rows
from xgame_torch._steering import Steering

__all__ = ["ModuleClassifier", "Observer", "Rows", "Steering", "TorchClassifier"]
