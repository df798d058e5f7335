"""A process's memory of large things that are slow to make again, bounded in bytes."""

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
    with _lock:
        entry: Any = _remembered.get(key)
    if entry is None:
        value = make()
        entry = value, max(size(value), 2**12)
        if entry[1] <= _remembered.maxsize:
            with _lock:
                _remembered[key] = entry
    return entry[0]
