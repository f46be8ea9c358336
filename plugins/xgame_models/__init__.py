"""The models of Treviso and Martins (2020), and ``xgame train``.

Builds on xgame_explainers, xgame_laypeople and xgame_torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
