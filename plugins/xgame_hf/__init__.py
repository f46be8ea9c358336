"""Hugging Face models as classifiers and translators.

Builds on xgame_blackbox and xgame_torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
