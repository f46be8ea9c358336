"""Explaining translation: k source words for each output token.

Builds on xgame_hf, xgame_models and xgame_torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
