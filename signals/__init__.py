"""Statistics, no money: interval models, stock selection, the risk model and forecasts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
