"""Forecasts of the equity premium and of volatility: models, a walk-forward runner and scores."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
