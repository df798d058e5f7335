"""What a task asks of a machine, and what it was given."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from medalist.runtime.errors import InputError


@dataclass(frozen=True)
class Resources:
    """The cores, GPUs and memory that a task holds while it runs.

    A request for more than any one machine has is cut down to what it has; `granted()` gives the outcome.

    Args:
        cores: The number of threads that the task keeps busy.
        gpus: The number of whole GPUs. A task sees only those that it was given, numbered from 0.
        memory: The task's peak memory in bytes. It is set aside, not enforced; 0 sets nothing aside.

    Example:
        >>> Resources(cores=4, memory=2 * 2**30).cores
        4
    """

    cores: int = 1
    gpus: int = 0
    memory: float = 0

    def __post_init__(self) -> None:
        if not (self.cores >= 1 and self.gpus >= 0 and self.memory >= 0) or self.cores % 1 or self.gpus % 1:
            raise InputError(
                f"{self} cannot be met. Ask for whole cores and GPUs: at least one core, and no negatives."
            )

    def capped(self, limit: "Resources") -> "Resources":
        """Return this request, cut down to a limit.

        Args:
            limit: All that a machine has.
        """
        return Resources(min(self.cores, limit.cores), min(self.gpus, limit.gpus), min(self.memory, limit.memory))


ONE_CORE = Resources()

_granted = ContextVar("granted", default=ONE_CORE)


def granted() -> Resources:
    """Return what the running task was given. Outside a task, that is one core and no GPU.

    BLAS, OpenMP and PyTorch are already set to `granted().cores` threads. Pass it to a library with its own setting.
    """
    return _granted.get()


@contextmanager
def granting(resources: Resources) -> Iterator[None]:
    """Set what `granted()` returns on this thread.

    Args:
        resources: What the task was given.
    """
    token = _granted.set(resources)
    try:
        yield
    finally:
        _granted.reset(token)
