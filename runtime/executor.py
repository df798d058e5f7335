"""The seam between deciding what runs and running it."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from medalist.runtime.errors import TaskError

T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """A large input on the coordinator's disk. Equal keys mean equal content, so a worker fetches it only once."""

    key: str
    path: Path
    load: Callable[[Path], Any]


class WorkerLost(TaskError):
    """A task crashed its process or outran its timeout."""


@dataclass(eq=False)
class WorkItem:
    future: Future
    payload: bytes
    inputs: Mapping[str, Stored]
    timeout: float | None
    lost_workers: int = 0

    def overdue(self) -> WorkerLost:
        return WorkerLost(f"it was still running after {self.timeout or 0:.0f} s")


class Executor(ABC):
    """A queue of tasks, which a subclass serves with one thread for each slot."""

    slots: int
    """How many tasks run at once."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[WorkItem | None] = queue.SimpleQueue()
        self._open: set[Future] = set()
        self._closed = False
        self._lock = threading.RLock()

    def submit(
        self, function: Callable[..., T], inputs: Mapping[str, Stored], *arguments: Any, timeout: float | None = None
    ) -> Future[T]:
        """Call `function(loaded inputs, *arguments)` in a worker. The timeout counts from the task's start."""
        task = WorkItem(Future(), cloudpickle.dumps((function, arguments)), inputs, timeout)
        with self._lock:
            if self._closed:
                raise CancelledError
            self._open.add(task.future)
            self._tasks.put(task)
        return task.future

    def abort(self, future: Future, error: BaseException | None = None) -> None:
        """Give up on a task, waiting or running. Its future raises `error`, or `CancelledError`."""
        self._settle(future, False, error or CancelledError())

    def abort_all(self, error: BaseException | None = None) -> None:
        with self._lock:
            for future in list(self._open):
                self.abort(future, error)

    def close(self) -> None:
        """Abort every task, now and later."""
        with self._lock:
            self._closed = True
            self.abort_all()
        self._tasks.put(None)

    @abstractmethod
    def memory_per_slot(self) -> float:
        """The bytes that one task may count on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next_task(self) -> WorkItem | None:
        """The next that is still wanted; None once closed."""
        while (task := self._tasks.get()) is not None:
            if not task.future.done():
                return task
        self._tasks.put(None)  # For the next slot.
        return None

    def _settle(self, future: Future, succeeded: bool, outcome: Any) -> None:
        with self._lock:
            if future in self._open:
                self._open.remove(future)
                (future.set_result if succeeded else future.set_exception)(outcome)
