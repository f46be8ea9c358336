"""Which explanation method best conveys the decisions of a text classifier?

``__init__.pyi`` lists the public names. Each is imported on first use, so that ``import xgame``
costs nothing and a plugin's entry module stays light.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
