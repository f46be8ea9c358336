"""Classifiers made of torch modules, with gradients and without edits to the module."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
