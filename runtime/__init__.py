"""Atomic files, content keys and executors. Knows nothing of competitions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
