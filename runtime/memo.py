"""A cache, one for each process and bounded in bytes, of large values that are slow to make."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

from medalist.runtime.machine import memory_bytes

T = TypeVar("T")

_remembered: LRUCache = LRUCache(
    min(2**30, memory_bytes() // (8 * (os.cpu_count() or 1))), getsizeof=lambda entry: entry[1]
)
_lock = threading.Lock()


def remember(key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
    """Return the cached value for a key, making it if needed. The least recently used values are dropped first.

    Args:
        key: Identifies the value.
        make: Computes it.
        size: Gives a value's size in bytes. One larger than the whole cache is returned but not kept.
    """
    with _lock:
        entry: Any = _remembered.get(key)
    if entry is None:
        value = make()
        entry = value, max(size(value), 2**12)
        if entry[1] <= _remembered.maxsize:
            with _lock:
                _remembered[key] = entry
    return entry[0]
