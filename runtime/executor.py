"""The queue of tasks between the code that decides what to run and the workers that run it."""

import itertools
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from medalist.runtime.errors import TaskError
from medalist.runtime.placement import Claim, Host, largest_grant, place
from medalist.runtime.resources import ONE_CORE, Resources

T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """A large input of a task, as a file on the coordinator's disk.

    Args:
        key: Identifies the content, so that a worker fetches and loads it only once.
        path: The file.
        load: Reads such a file, and returns what the task receives.
    """

    key: str
    path: Path
    load: Callable[[Path], Any]


class WorkerLost(TaskError):
    """A task crashed its process, outran its timeout, or has no worker left to run on."""


@dataclass(eq=False)
class WorkItem(Claim):
    """A submitted task.

    Args:
        future: Receives its outcome.
        payload: The pickled function and arguments.
        inputs: Its large inputs, by name.
        timeout: The seconds that it may run, or None.
        lost_workers: How many workers have died while running it.
    """

    future: Future
    payload: bytes
    inputs: Mapping[str, Stored]
    timeout: float | None
    lost_workers: int = 0

    def overdue(self) -> WorkerLost:
        """Return the error for outrunning the timeout."""
        return WorkerLost(f"it was still running after {self.timeout or 0:.0f} s")


class Executor(ABC):
    """Runs tasks in priority order, never holding more cores, GPUs or memory than a host has.

    A subclass supplies the hosts and `_run`. Use it as a context manager, or call `close`.

    Args:
        *hosts: The machines that tasks run on.
    """

    def __init__(self, *hosts: Host) -> None:
        self._hosts = list(hosts)
        self._open: dict[Future, WorkItem] = {}
        self._waiting: set[WorkItem] = set()
        self._arrivals = itertools.count()
        self._closed = False
        self._lock = threading.Condition(threading.RLock())

    @property
    def slots(self) -> int:
        """The number of cores, and so of one-core tasks that run at once."""
        return sum(host.capacity.cores for host in self._hosts) or 1

    @property
    def gpus(self) -> int:
        """The number of GPUs."""
        return sum(host.capacity.gpus for host in self._hosts)

    @property
    def backlog(self) -> int:
        """The cores that the tasks which have not started will take."""
        with self._lock:
            return sum(self.grant(task.request).cores for task in self._waiting)

    def side_by_side(self, request: Resources) -> int:
        """Return how many tasks of one kind can run at once.

        Args:
            request: What each needs.
        """
        by_cores = max(1, self.slots // request.cores)
        return min(by_cores, max(1, self.gpus // request.gpus)) if request.gpus and self.gpus else by_cores

    def grant(self, request: Resources) -> Resources:
        """Return what a task would be given: its request, cut down to what one host has.

        Args:
            request: What the task declares.
        """
        return largest_grant(request, self._hosts)

    def memory_per_slot(self) -> float:
        """Return the bytes that each task has when all the cores run one."""
        return min((host.capacity.memory / host.capacity.cores for host in self._hosts), default=math.inf)

    def submit(
        self,
        function: Callable[..., T],
        inputs: Mapping[str, Stored],
        *arguments: Any,
        timeout: float | None = None,
        resources: Resources = ONE_CORE,
        priority: float = 0.0,
    ) -> Future[T]:
        """Call `function(loaded inputs, *arguments)` in a worker, and return a future of its result.

        Args:
            function: What to call. It travels by cloudpickle, as do its arguments and its result.
            inputs: Large inputs by name; the function receives a dict of their loaded values.
            *arguments: The function's further arguments.
            timeout: Seconds from the task's start, after which its future raises `WorkerLost`.
            resources: What the task holds while it runs.
            priority: Lower starts first, and equals start in order of arrival. A task that has begun to collect
                several cores keeps its turn.
        """
        payload, arrival = cloudpickle.dumps((function, arguments)), next(self._arrivals)
        task = WorkItem(Future(), payload, inputs, timeout, request=resources, priority=priority, arrival=arrival)
        with self._lock:
            if self._closed:
                raise CancelledError
            self._open[task.future] = task
            self._waiting.add(task)
            self._dispatch()
        return task.future

    def wait_for_backlog(self, below: float, timeout: float | None = None) -> bool:
        """Block until `backlog` is under a number or the timeout passes, and return whether it is under.

        Args:
            below: The number of cores.
            timeout: The most seconds to wait; None for no limit.
        """
        with self._lock:
            return self._lock.wait_for(lambda: self.backlog < below, timeout)

    def abort(self, future: Future, error: BaseException | None = None) -> None:
        """Give up on a task, waiting or running. One that has finished is left as it is.

        Args:
            future: What `submit` returned.
            error: What the future raises; by default `CancelledError`.
        """
        with self._lock:
            if task := self._open.pop(future, None):
                self._waiting.discard(task)
                self._interrupt(task)
                future.set_exception(error or CancelledError())
                self._dispatch()

    def abort_all(self, error: BaseException | None = None) -> None:
        """Give up on every task that has not finished.

        Args:
            error: What their futures raise; by default `CancelledError`.
        """
        with self._lock:
            self._waiting.clear()  # Or aborting one could start the next.
            for future in list(self._open):
                self.abort(future, error)

    def close(self) -> None:
        """Abort every task, and refuse new ones with `CancelledError`."""
        with self._lock:
            self._closed = True
            self.abort_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _run(self, task: WorkItem, host: Any) -> tuple[bool, Any] | None:
        """Run a task, on a thread of its own: (True, result), (False, exception), or None to queue it again."""

    def _interrupt(self, task: WorkItem) -> None:  # noqa: B027
        """Stop an aborted task if it is running and can be stopped. It holds its resources until `_run` returns."""

    def _dispatch(self) -> None:
        for task, host in place(self._waiting, self._hosts):
            self._waiting.remove(task)
            threading.Thread(target=self._serve, args=[task, host], daemon=True).start()
        self._lock.notify_all()

    def _serve(self, task: WorkItem, host: Host) -> None:
        try:
            reply = self._run(task, host)
        except Exception as error:  # Such as no memory to start a worker. Whoever waits for the task must hear of it.
            reply = False, WorkerLost(f"it could not be run ({type(error).__name__}: {error})")
        with self._lock:
            host.running.remove(task)
            if task.future in self._open:
                if reply is None:
                    self._waiting.add(task)
                else:
                    del self._open[task.future]
                    (task.future.set_result if reply[0] else task.future.set_exception)(reply[1])
            self._dispatch()
