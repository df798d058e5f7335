"""What this process may use of the machine."""

import resource
from pathlib import Path

import psutil

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_bytes() -> int:
    """The least of the machine's memory, the container's and the process's own limit."""
    stated = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file()]
    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_AS)[0]]
    return min(limit for limit in (*limits, *(int(text) for text in stated if text.isdigit())) if limit > 0)


def usable_cores() -> int:
    """The cores that affinity and the container's quota allow."""
    import joblib

    return joblib.cpu_count()
