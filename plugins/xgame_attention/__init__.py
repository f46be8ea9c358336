"""Does attention explain anything? After Jain and Wallace, and Wiegreffe and Pinter (2019).

Builds on xgame_models, xgame_report and xgame_torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
