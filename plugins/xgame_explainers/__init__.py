"""The built-in explainers. docs/explainers.md lists their formulas and options.

Builds on xgame_torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
