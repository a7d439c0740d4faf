"""Replicate a stock index with a few stocks. Start with `load` and `track`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
