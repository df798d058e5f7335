"""What this process may use of the machine, and how fast that is."""

import os
import resource
import subprocess
import timeit
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np
import psutil

REFERENCE_SECONDS = 8.5e-6


def memory_bytes() -> int:
    """Return the least of the machine's memory, the process's own limit, and the limits of its cgroups."""
    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_AS)[0], *cgroup_memory_limits()]
    return min(limit for limit in limits if limit > 0)


def cgroup_memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the memory limits in bytes of this process's cgroup and of each that encloses it, in version 1 or 2.

    Args:
        root: The folder that holds `proc/` and `sys/`.
    """
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.is_file() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        nested = Path(group.lstrip("/"))
        for level in (nested, *nested.parents):
            # A container mounts only its own part of the tree, and "max" stands for no limit.
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / mount / level / name).read_text())


def usable_cores() -> int:
    """Return the number of cores that affinity and the container's quota allow."""
    import joblib

    return joblib.cpu_count()


@cache
def slowness() -> float:
    """Return how many times longer this machine takes than the one that the learners' costs are written for.

    It times a little of what learners do most, which is multiplying matrices and filling histograms.
    """
    random = np.random.default_rng(0)
    square, bins, weights = random.random((60, 60), np.float32), random.integers(255, size=5000), random.random(5000)
    seconds = min(timeit.repeat(lambda: (square @ square, np.bincount(bins, weights)), number=20, repeat=20)) / 20
    return float(np.clip(seconds / REFERENCE_SECONDS, 0.7, 4))


def usable_gpus() -> list[str]:
    """Return the NVIDIA GPUs that this process may use, named as in `CUDA_VISIBLE_DEVICES`. No library is loaded."""
    try:
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        present = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present

    def exists(name: str) -> bool:
        return int(name) < len(present) if name.isdigit() else name.startswith(("GPU-", "MIG-"))

    return list(takewhile(exists, map(str.strip, visible.split(","))))  # CUDA too stops at the first invalid name.
