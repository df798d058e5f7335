"""Long-lived worker processes on this machine.

They are fresh interpreters on pipes rather than a multiprocessing pool: forking after OpenMP has started can hang,
spawning runs the user's script again, and a pool cannot lose one worker and keep the rest.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

import cloudpickle
import psutil

from medalist.runtime.executor import Executor, Stored, WorkerLost

T = TypeVar("T")

# One thread a task with tasks side by side beats threads inside a learner.
WORKER_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"),
    # glibc would hand each mid-size temporary array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


def usable_cores() -> int:
    """The cores that affinity and the container's quota allow."""
    import joblib

    return joblib.cpu_count()


class LocalExecutor(Executor):
    def __init__(self, workers: int | None = None, preload: Sequence[str] = ()) -> None:
        """`preload` names modules that workers import while the coordinator is still reading the data."""
        self.slots = workers or usable_cores()
        self.preload = preload
        self._tasks: queue.SimpleQueue = queue.SimpleQueue()
        self._running: dict[Future, subprocess.Popen] = {}
        self._open: set[Future] = set()
        self._closed = False
        self._lock = threading.RLock()
        for _ in range(self.slots):
            threading.Thread(target=self._serve, args=[self._launch()], daemon=True).start()

    def submit(
        self, function: Callable[..., T], inputs: Mapping[str, Stored], *arguments: Any, timeout: float | None = None
    ) -> Future[T]:
        future: Future[T] = Future()
        task = cloudpickle.dumps((function, inputs, arguments))
        with self._lock:
            if self._closed:
                raise CancelledError
            self._open.add(future)
            self._tasks.put((future, task, timeout))
        return future

    def abort(self, future: Future) -> None:
        self._interrupt(future, CancelledError())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for future in list(self._open):
                self.abort(future)
        for _ in range(self.slots):
            self._tasks.put(None)

    def memory_per_slot(self) -> int:
        memory = psutil.virtual_memory()
        return (memory.total + memory.available) // 2 // self.slots

    def _launch(self) -> subprocess.Popen:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "medalist.runtime.worker", *self.preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is the coordinator's to handle.
        )

    def _interrupt(self, future: Future, error: BaseException) -> None:
        with self._lock:
            if future in self._running:
                self._running.pop(future).kill()
            self._settle(future, False, error)

    def _settle(self, future: Future, succeeded: bool, outcome: Any) -> None:
        with self._lock:
            self._running.pop(future, None)
            if future in self._open:
                self._open.remove(future)
                (future.set_result if succeeded else future.set_exception)(outcome)

    def _serve(self, process: subprocess.Popen) -> None:
        while (entry := self._tasks.get()) is not None:
            if process.poll() is not None and not self._closed:
                _release(process)
                process = self._launch()
            self._run(process, *entry)
            del entry  # Its future holds the result, which may be large.
        _release(process)

    def _run(self, process: subprocess.Popen, future: Future, task: bytes, timeout: float | None) -> None:
        assert process.stdin and process.stdout
        with self._lock:
            if future.done():
                return
            self._running[future] = process
        overdue = WorkerLost(f"it was still running after {timeout or 0:.0f} s")
        alarm = threading.Timer(timeout or threading.TIMEOUT_MAX, self._interrupt, [future, overdue])
        alarm.daemon = True
        alarm.start()
        try:
            pickle.dump((sys.path, task), process.stdin)
            process.stdin.flush()
            succeeded, outcome = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError, MemoryError):
            _release(process)
            succeeded, outcome = False, WorkerLost(f"its process died with status {process.returncode}")
        alarm.cancel()
        with self._lock:
            if future.done():
                _release(process)  # It was killed, perhaps just as it answered.
            self._settle(future, succeeded, outcome)


def _release(process: subprocess.Popen) -> None:
    process.kill()
    with suppress(OSError), process:
        pass
