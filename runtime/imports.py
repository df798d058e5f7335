"""Importing large libraries quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MANY_MODULES = 100


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector away from what is imported inside: many objects, which live as long as the process.

    Use it only in medalist's own processes, since garbage that exists beforehand may never be collected.
    """
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known + MANY_MODULES:
            gc.freeze()
        gc.enable()
