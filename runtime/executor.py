"""The seam between deciding what runs and running it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """A large input on the coordinator's disk. Equal keys mean equal content, so a worker fetches it only once."""

    key: str
    path: Path
    load: Callable[[Path], Any]


class WorkerLost(RuntimeError):
    """A task crashed its process or outran its timeout."""


class Executor(ABC):
    """Runs tasks in the order given. An aborted task's future raises `CancelledError`."""

    slots: int
    """How many tasks run at once."""

    @abstractmethod
    def submit(
        self, function: Callable[..., T], inputs: Mapping[str, Stored], *arguments: Any, timeout: float | None = None
    ) -> Future[T]:
        """Call `function(loaded inputs, *arguments)` in a worker. The timeout counts from the task's start."""

    @abstractmethod
    def abort(self, future: Future) -> None:
        """Give up on a task, waiting or running."""

    @abstractmethod
    def close(self) -> None:
        """Abort every task, now and later."""

    @abstractmethod
    def memory_per_slot(self) -> int:
        """The bytes that one task may count on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
