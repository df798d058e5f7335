"""Long-lived worker processes on this machine. Unlike a multiprocessing pool, it can lose one and keep the rest."""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

from medalist.runtime.calls import THREAD_VARIABLES, read_reply
from medalist.runtime.executor import Executor, WorkerLost, WorkItem
from medalist.runtime.fork_server import ForkServer
from medalist.runtime.machine import memory_bytes, usable_cores, usable_gpus
from medalist.runtime.placement import Host
from medalist.runtime.resources import Resources

WORKER_ENVIRONMENT = {
    **dict.fromkeys(THREAD_VARIABLES, "1"),
    # glibc would hand each mid-size temporary array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}
MEMORY_SHARE = 0.9
"""Of the machine's memory, for tasks; the rest is the coordinator's."""


_servers: dict[tuple, ForkServer] = {}
_servers_lock = threading.Lock()


def _fork_server() -> ForkServer:
    """One serves all of a process's commands, unless the variables that Python reads as it starts have changed."""
    key = os.getpid(), *sorted(item for item in os.environ.items() if item[0].startswith(("PYTHON", "LD_")))
    with _servers_lock:
        if key not in _servers or _servers[key].process.poll() is not None:
            _servers[key] = ForkServer(os.environ | WORKER_ENVIRONMENT)
        return _servers[key]


class _Worker:
    """A process that sees the same GPUs all its life, since CUDA reads the list only once."""

    def __init__(self, preload: Sequence[str], gpus: Sequence[str] = ()) -> None:
        self.gpus, self._server = gpus, _fork_server()
        # On macOS a fork may crash once the system's own numerical libraries are loaded.
        self._tasks, self._lifeline = self._server.fork(() if sys.platform == "darwin" else preload)
        self._setting = [(os.environ | WORKER_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}, Path.cwd())]

    @property
    def has_died(self) -> bool:
        """While it is idle, only its end makes the connection readable."""
        return self._tasks.poll()

    def call(self, message: tuple) -> bytes | None:
        """Send a task and wait for its reply; None if the process dies first."""
        with suppress(EOFError, OSError, MemoryError):
            if self._setting:
                self._tasks.send(self._setting.pop())
            self._tasks.send(message)
            return self._tasks.recv_bytes()
        return None

    def kill(self) -> None:
        with suppress(OSError):
            self._lifeline.send(None)

    def end(self) -> int | None:
        """Kill the process, and return its exit status once it is gone."""
        self.kill()
        with suppress(EOFError, OSError), self._tasks, self._lifeline:
            return self._lifeline.recv()
        return self._server.process.poll()


def start_importing(preload: Sequence[str]) -> None:
    """Have the modules that later workers will need imported meanwhile, on another core.

    Args:
        preload: As for `LocalExecutor`.
    """
    _Worker(preload).kill()


class LocalExecutor(Executor):
    """Runs tasks in worker processes on this machine. Aborting a running task kills its process.

    Args:
        workers: The number of cores to use, with one process for each; by default all that this process may use.
        preload: Modules that are imported once for all the workers, while the coordinator is still reading the data.
        gpus: The GPUs to use, named as in `CUDA_VISIBLE_DEVICES`; by default all that this process may use.

    Example:
        >>> with LocalExecutor(2) as executor:
        ...     executor.submit(lambda inputs, n: n + 1, {}, 1).result()
        2
    """

    def __init__(
        self, workers: int | None = None, preload: Sequence[str] = (), gpus: Sequence[str] | None = None
    ) -> None:
        cores = workers or usable_cores()
        self._preload = preload
        self._idle = [_Worker(preload) for _ in range(cores)]
        self._busy: dict[WorkItem, _Worker] = {}
        self._devices = usable_gpus() if gpus is None else gpus
        super().__init__(Host(Resources(cores, len(self._devices), MEMORY_SHARE * memory_bytes())))

    def close(self) -> None:
        """Abort every task, refuse new ones, and end the worker processes."""
        with self._lock:
            super().close()
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.kill()

    def _interrupt(self, task: WorkItem) -> None:
        if worker := self._busy.pop(task, None):
            worker.kill()

    def _run(self, task: WorkItem, host: Host) -> tuple[bool, Any] | None:
        message = task.payload, cloudpickle.dumps(task.inputs), task.granted, sys.path
        with self._lock:
            if task.future.done():
                return None
            worker = self._busy[task] = self._take_worker([self._devices[index] for index in task.gpu_indices])
        alarm = threading.Timer(task.timeout or 0, self.abort, [task.future, task.overdue()])
        if task.timeout and task.timeout < threading.TIMEOUT_MAX:
            alarm.daemon = True
            alarm.start()
        reply = worker.call(message)
        alarm.cancel()
        with self._lock:
            is_sound = self._busy.pop(task, None) and reply  # It may have been killed just as it answered.
            if is_sound:
                self._idle.append(worker)
        status = None if is_sound else worker.end()
        if reply is None:
            return False, WorkerLost(f"its process died with status {status}")
        return read_reply(reply)

    def _take_worker(self, gpus: Sequence[str]) -> _Worker:
        """The most recently used of the idle workers that see exactly these GPUs, or a new one."""
        for worker in self._idle[::-1]:
            is_match = list(worker.gpus) == gpus
            if is_match or set(worker.gpus) & set(gpus):
                self._idle.remove(worker)
                if is_match and not worker.has_died:
                    return worker
                worker.end()  # It is dead, or holds memory on a GPU that is now another's.
        return _Worker(self._preload, gpus)
