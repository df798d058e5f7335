"""Objects that a run hands to its workers, on disk for as long as the run lasts."""

from pathlib import Path
from typing import Any

import joblib

from medalist.runtime.executor import Stored
from medalist.runtime.files import atomic


def stash(folder: Path, key: str, value: Any) -> Stored:
    """Write a value to disk as an input for tasks. It is always written anew: a pickle found there is not trusted.

    Args:
        folder: The run's scratch folder.
        key: Identifies the content, and names the file.
        value: Anything that can be pickled.
    """
    path = folder / f"{key}.joblib"
    with atomic(path, durable=False) as temporary:
        joblib.dump(value, temporary)
    return Stored(key, path, _load)


def _load(path: Path) -> Any:
    # Copy-on-write, so that workers share the pages and libraries that insist on writable arrays are content.
    return joblib.load(path, mmap_mode="c" if path.stat().st_size > 2**26 else None)
