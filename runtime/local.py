"""Long-lived worker processes on this machine.

They are fresh interpreters on pipes rather than a multiprocessing pool: forking after OpenMP has started can hang,
spawning runs the user's script again, and a pool cannot lose one worker and keep the rest.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cloudpickle

from medalist.runtime.calls import THREAD_VARIABLES, read_reply
from medalist.runtime.executor import Executor, WorkerLost, WorkItem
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


class _Worker:
    """A process that sees the same GPUs all its life, since CUDA reads the list only once."""

    def __init__(self, preload: Sequence[str], gpus: Sequence[str] = ()) -> None:
        self.gpus = gpus
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "medalist.runtime.worker", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)},
            start_new_session=True,  # Ctrl-C is the coordinator's to handle.
        )

    def call(self, message: tuple) -> bytes | None:
        """Send a task and wait for its reply; None if the process dies first."""
        assert self.process.stdin and self.process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError, MemoryError):
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        return None

    def end(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:
            pass


class LocalExecutor(Executor):
    """Runs tasks in worker processes on this machine. Aborting a running task kills its process.

    Args:
        workers: The number of cores to use, with one process for each; by default all that this process may use.
        preload: Modules that the workers import at once, while the coordinator is still reading the data.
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
            threading.Thread(target=worker.end).start()

    def _interrupt(self, task: WorkItem) -> None:
        if worker := self._busy.pop(task, None):
            worker.process.kill()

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
        if not is_sound:
            worker.end()
        if reply is None:
            return False, WorkerLost(f"its process died with status {worker.process.returncode}")
        return read_reply(reply)

    def _take_worker(self, gpus: Sequence[str]) -> _Worker:
        """The most recently used of the idle workers that see exactly these GPUs, or a new one."""
        for worker in self._idle[::-1]:
            is_match = list(worker.gpus) == gpus
            if is_match or set(worker.gpus) & set(gpus):
                self._idle.remove(worker)
                if is_match and worker.process.poll() is None:
                    return worker
                worker.end()  # It is dead, or holds memory on a GPU that is now another's.
        return _Worker(self._preload, gpus)
