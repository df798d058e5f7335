"""The cores and GPU that a learner's arguments ask for."""

from collections.abc import Mapping
from typing import Any

from medalist.runtime.errors import InputError
from medalist.runtime.resources import Resources

THREAD_ARGUMENTS = ("n_jobs", "thread_count")
DEVICE_ARGUMENTS = ("device", "device_type", "task_type", "tree_method")
ROWS_PER_CORE = 150_000


def requested(name: str, params: Mapping[str, Any], gpus: int, usual: Resources) -> Resources:
    """Return the resources that some arguments ask for. `n_jobs=-1` leaves the cores to medalist.

    Args:
        name: The learner's, for the message.
        params: Its arguments. Those of a pipeline's steps count too.
        gpus: How many the workers have.
        usual: What it takes when the arguments are silent.
    """
    on_gpu = gpu_arguments(params)
    if on_gpu and not gpus:
        raise InputError(
            f"{name} has {on_gpu[0]}={params[on_gpu[0]]!r}, but no worker has a GPU. Remove it to use the CPU."
        )
    threads = [int(params[key] or 0) for key in ending_in(THREAD_ARGUMENTS, params)]
    cores = max((count for count in threads if count > 0), default=usual.cores)
    on_cpu = any(str(params[key]).lower() == "cpu" for key in ending_in(DEVICE_ARGUMENTS, params))
    return Resources(cores, 1 if on_gpu else 0 if on_cpu else usual.gpus, usual.memory)


def gpu_arguments(params: Mapping[str, Any]) -> list[str]:
    """List the arguments that ask for a GPU.

    Args:
        params: A learner's arguments.
    """
    return [key for key in ending_in(DEVICE_ARGUMENTS, params) if str(params[key]).lower().startswith(("cuda", "gpu"))]


def ending_in(names: tuple[str, ...], params: Mapping[str, Any]) -> list[str]:
    """List the arguments of some names, a pipeline's `step__name` included.

    Args:
        names: The names to look for.
        params: A learner's arguments.
    """
    return [key for key in params if key.rpartition("__")[2] in names]


def cores_for(rows: int) -> int:
    """Return the cores for one fit of trees: a power of two, so that several fits fill a machine.

    Small fits run best side by side. A tall one ends sooner on several cores, with one copy of its rows in memory.

    Args:
        rows: Training rows.
    """
    return 1 << max(0, int(rows // ROWS_PER_CORE).bit_length() - 1)
