"""`distilled`, a one-pass explainer that learns from the model, and ``xgame distill``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
