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
from concurrent.futures import Future
from contextlib import suppress

from medalist.runtime.executor import Executor, WorkerLost, WorkItem
from medalist.runtime.machine import memory_bytes, usable_cores

# One thread a task with tasks side by side beats threads inside a learner.
WORKER_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"),
    # glibc would hand each mid-size temporary array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


class LocalExecutor(Executor):
    def __init__(self, workers: int | None = None, preload: Sequence[str] = ()) -> None:
        """`preload` names modules that workers import while the coordinator is still reading the data."""
        super().__init__()
        self.slots, self.preload = workers or usable_cores(), preload
        self._running: dict[Future, subprocess.Popen] = {}
        for _ in range(self.slots):
            threading.Thread(target=self._serve, args=[self._launch()], daemon=True).start()

    def abort(self, future: Future, error: BaseException | None = None) -> None:
        with self._lock:
            if future in self._running:
                self._running.pop(future).kill()
            super().abort(future, error)

    def memory_per_slot(self) -> float:
        return 0.9 * memory_bytes() / self.slots

    def _launch(self) -> subprocess.Popen:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "medalist.runtime.worker", *self.preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is the coordinator's to handle.
        )

    def _serve(self, process: subprocess.Popen) -> None:
        while task := self._next_task():
            if process.poll() is not None:
                _release(process)
                process = self._launch()
            self._run(process, task)
            del task  # Its future holds the result, which may be large.
        _release(process)

    def _run(self, process: subprocess.Popen, task: WorkItem) -> None:
        assert process.stdin and process.stdout
        with self._lock:
            if task.future.done():
                return
            self._running[task.future] = process
        alarm = threading.Timer(task.timeout or threading.TIMEOUT_MAX, self.abort, [task.future, task.overdue()])
        alarm.daemon = True
        alarm.start()
        try:
            pickle.dump((task.payload, task.inputs, sys.path), process.stdin)
            process.stdin.flush()
            succeeded, outcome = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError, MemoryError):
            _release(process)
            succeeded, outcome = False, WorkerLost(f"its process died with status {process.returncode}")
        alarm.cancel()
        with self._lock:
            if self._running.pop(task.future, None) is None:
                _release(process)  # It was killed, perhaps just as it answered.
            self._settle(task.future, succeeded, outcome)


def _release(process: subprocess.Popen) -> None:
    process.kill()
    with suppress(OSError), process:
        pass
