"""The same tasks on Dask distributed.

Each task is pinned to a worker, and its input files are copied to that worker's own disk the first time it needs
them. Scattering would leave their copies to Dask, which drops spare ones and loses them with a worker.
"""

import logging
import math
import sys
import threading
import time
import uuid
from concurrent.futures import wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import rmtree
from typing import Any

import cloudpickle

from medalist.runtime.calls import perform, read_reply, use_threads
from medalist.runtime.errors import InputError
from medalist.runtime.executor import Executor, Stored, WorkerLost, WorkItem
from medalist.runtime.origins import is_users
from medalist.runtime.placement import Host
from medalist.runtime.resources import Resources
from medalist.runtime.threads import in_thread

CONNECT_SECONDS = 5
POLL_SECONDS = 0.5
CHUNK_BYTES = 2**26
ATTEMPTS = 3
"""A task that has taken this many workers down with it is held to be the cause."""


@dataclass(eq=False)
class _DaskWorker(Host):
    address: str
    files: dict[str, Path] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class ClusterExecutor(Executor):
    """Runs tasks on a Dask cluster. Each worker offers its threads, its memory limit and its `GPU` resource.

    Args:
        cluster: A scheduler's address, or a `distributed.Client`, which is left open.
        patience: The seconds without a scheduler or without workers, after which tasks fail with `WorkerLost`.
    """

    def __init__(self, cluster: Any, patience: float = 60) -> None:
        super().__init__()
        self.owns_client = isinstance(cluster, str)
        self.client = _connect(cluster) if self.owns_client else cluster
        self.folder = f"medalist-{uuid.uuid4().hex}"
        self.bytes_sent = 0
        self._workers: dict[str, _DaskWorker] = {}
        self._address = cluster if self.owns_client else getattr(cluster.scheduler, "address", "its address")
        self._patience, self._outage = patience, ""
        try:
            self.client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            self._update_workers()
        except Exception as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise InputError(f"The Dask cluster {cluster} has no workers. Start one with `dask worker`.") from None
            fix = "Check that its scheduler is running, and that its workers have medalist installed."
            raise InputError(f"The Dask cluster at {self._address} cannot be used ({error!r}). {fix}") from None
        for name, module in list(sys.modules.items()):
            if getattr(module, "__file__", None) and module.__name__ == name and is_users(name):
                cloudpickle.register_pickle_by_value(module)  # Workers do not have the user's files.
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        """Abort every task, refuse new ones, and remove the inputs from the workers' disks."""
        if self._closed:
            return
        super().close()
        # On threads, since calls to a dead scheduler fail in many ways, and only after long retries.
        if self._workers:
            wait([in_thread(lambda: self.client.run(_forget, self.folder, on_error="ignore"))], CONNECT_SECONDS)
        if self.owns_client:
            wait([in_thread(self.client.close)], CONNECT_SECONDS)

    def _dispatch(self) -> None:
        if self._outage and self._waiting:
            self.abort_all(WorkerLost(self._outage))
        super()._dispatch()

    def _update_workers(self) -> None:
        present = self.client.nthreads()  # Unlike `scheduler_info`, it always lists every worker.
        joined = list(present.keys() - self._workers.keys())
        offers = self.client.run(_capacity, workers=joined, on_error="return") if joined else {}
        usable = {address: _DaskWorker(got, address) for address, got in offers.items() if isinstance(got, Resources)}
        self._set_workers({address: self._workers[address] for address in self._workers if address in present} | usable)
        if offers and not self._workers:
            raise next(iter(offers.values()))

    def _set_workers(self, workers: dict[str, _DaskWorker]) -> None:
        with self._lock:
            self._workers, self._hosts = workers, list(workers.values())
            self._outage = "" if workers else self._outage
            self._dispatch()

    def _watch(self) -> None:
        last_seen, update = time.monotonic(), in_thread(self._update_workers)
        while not self._closed:
            time.sleep(POLL_SECONDS)
            if answered := update.done():
                answered = update.exception() is None
                update = in_thread(self._update_workers)
            if answered and self._workers:
                last_seen = time.monotonic()
            elif self.client.status == "closed" or time.monotonic() - last_seen > self._patience:
                trouble = "has no workers left" if answered else "has stopped answering"
                with self._lock:
                    self._outage = f"the Dask scheduler at {self._address} {trouble}"
                    self._set_workers({})
                    self.abort_all(WorkerLost(self._outage))

    def _run(self, task: WorkItem, host: _DaskWorker) -> tuple[bool, Any] | None:
        try:
            return read_reply(self._call(task, host))
        except Exception as error:  # Dask has many ways to say that a worker is gone.
            if self.client.status == "running":  # A lost scheduler is not the task's doing.
                task.lost_workers += 1
            if task.lost_workers >= ATTEMPTS:
                return False, WorkerLost(f"it lost {ATTEMPTS} workers ({error!r})")
            time.sleep(2 * POLL_SECONDS)  # Until the list of workers shows whether this one is at fault.
            return None

    def _call(self, task: WorkItem, host: _DaskWorker) -> bytes:
        inputs = {name: replace(stored, path=self._send(host, stored)) for name, stored in task.inputs.items()}
        message = task.payload, cloudpickle.dumps(inputs), task.granted
        remote = self.client.submit(_perform, *message, workers=[host.address], pure=False)
        # One call without a timeout: `result` would start a slow transfer afresh after each.
        started, reply = time.monotonic(), in_thread(remote.result)
        while host in self._hosts and not self._closed:
            if wait([reply], POLL_SECONDS).done:
                return reply.result()
            if task.timeout and not remote.done() and time.monotonic() - started > task.timeout:
                self.abort(task.future, task.overdue())  # Dask cannot interrupt it, so its cores stay taken.
        remote.cancel()
        raise WorkerLost(f"the worker {host.address} is gone")

    def _send(self, host: _DaskWorker, stored: Stored) -> Path:
        with host.lock:
            if stored.key not in host.files:
                with stored.path.open("rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        place = (self.folder, stored.path.name, file.tell() - len(chunk))
                        path = self.client.run(_receive, *place, chunk, workers=[host.address])[host.address]
                        self.bytes_sent += len(chunk)
                host.files[stored.key] = Path(path)
            return host.files[stored.key]


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. Install the extra: pip install ".[cluster]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        fix = "Check the address, and start one with `dask scheduler`."
        raise InputError(f"No Dask scheduler answers at {address} ({error}). {fix}") from None


def _capacity(dask_worker: Any) -> Resources:
    state, memory = dask_worker.state, dask_worker.memory_manager.memory_limit
    return Resources(state.nthreads, int(state.total_resources.get("GPU", 0)), memory or math.inf)


def _receive(folder: str, name: str, offset: int, chunk: bytes, dask_worker: Any) -> str:
    path = Path(dask_worker.local_directory, folder, name)
    path.parent.mkdir(exist_ok=True)
    with path.open("ab" if offset else "wb") as file:
        file.write(chunk)
    return str(path)


def _forget(folder: str, dask_worker: Any) -> None:
    rmtree(Path(dask_worker.local_directory, folder), ignore_errors=True)


def _perform(payload: bytes, inputs: bytes, resources: Resources) -> bytes:
    use_threads(resources.cores)
    return perform(payload, inputs, resources)
