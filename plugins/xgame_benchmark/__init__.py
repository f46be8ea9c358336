"""Classifiers by datasets by seeds, in one report and one table.

Builds on xgame_report.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
