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
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from shutil import rmtree
from typing import Any

import cloudpickle

from medalist.runtime.errors import InputError
from medalist.runtime.executor import Executor, Stored, WorkerLost, WorkItem
from medalist.runtime.keys import is_users
from medalist.runtime.worker import perform

CONNECT_SECONDS = 5
PATIENCE_WITHOUT_WORKERS = 60
CHUNK_BYTES = 2**26
ATTEMPTS = 3
"""A task that has taken this many workers down with it is held to be the cause."""


@dataclass(eq=False)
class Host:
    address: str
    threads: int
    memory: float
    is_alive: bool = True
    files: dict[str, Path] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class ClusterExecutor(Executor):
    def __init__(self, cluster: Any) -> None:
        """`cluster` is a scheduler's address or a `distributed.Client`."""
        super().__init__()
        self.owns_client = isinstance(cluster, str)
        self.client = _connect(cluster) if self.owns_client else cluster
        self.folder = f"medalist-{uuid.uuid4().hex}"
        self.hosts: dict[str, Host] = {}
        self.bytes_sent = 0
        try:
            self.client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            self.close()
            raise InputError(f"The Dask cluster {cluster} has no workers. Start one with `dask worker`.") from None
        for name, module in list(sys.modules.items()):
            if getattr(module, "__file__", None) and module.__name__ == name and is_users(name):
                cloudpickle.register_pickle_by_value(module)  # Workers do not have the user's files.
        self._take_roll()
        threading.Thread(target=self._watch, daemon=True).start()

    def memory_per_slot(self) -> float:
        return min((host.memory / host.threads for host in self.hosts.values()), default=math.inf)

    def close(self) -> None:
        if self._closed:
            return
        super().close()
        with suppress(OSError, CancelledError):
            self.client.run(_forget, self.folder, on_error="ignore")
        if self.owns_client:
            self.client.close()

    def _take_roll(self) -> None:
        present = self.client.scheduler_info(n_workers=-1).get("workers", {})  # Absent once the scheduler is gone.
        for address in self.hosts.keys() - present.keys():
            self.hosts.pop(address).is_alive = False
        for address in present.keys() - self.hosts.keys():
            host = Host(address, present[address]["nthreads"], present[address]["memory_limit"] or math.inf)
            self.hosts[address] = host
            for _ in range(host.threads):
                threading.Thread(target=self._serve, args=[host], daemon=True).start()
        self.slots = sum(host.threads for host in self.hosts.values()) or 1

    def _watch(self) -> None:
        last_seen = time.monotonic()
        while not self._closed:
            time.sleep(0.5)
            with suppress(OSError, RuntimeError, AttributeError, CancelledError):
                self._take_roll()
                last_seen = time.monotonic() if self.hosts and self.client.status == "running" else last_seen
            if time.monotonic() - last_seen > PATIENCE_WITHOUT_WORKERS:
                self.abort_all(WorkerLost("the cluster has no workers left"))

    def _serve(self, host: Host) -> None:
        while task := self._next_task():
            if not host.is_alive:
                self._tasks.put(task)
                return
            try:
                self._settle(task.future, *self._run(host, task))
            except Exception as error:  # Dask has many ways to say that a worker is gone.
                task.lost_workers += 1
                if task.lost_workers >= ATTEMPTS:
                    self.abort(task.future, WorkerLost(f"it lost {ATTEMPTS} workers ({error!r})"))
                self._tasks.put(task)
                time.sleep(1)  # Until the roll shows whether this host is the one at fault.

    def _run(self, host: Host, task: WorkItem) -> tuple[bool, Any]:
        inputs = {name: replace(stored, path=self._send(host, stored)) for name, stored in task.inputs.items()}
        remote = self.client.submit(
            _perform, task.payload, cloudpickle.dumps(inputs), workers=[host.address], pure=False
        )
        started = time.monotonic()
        while host.is_alive and not self._closed:
            with suppress(TimeoutError):
                return remote.result(timeout=0.5)
            if task.timeout and time.monotonic() - started > task.timeout:
                self.abort(task.future, task.overdue())  # Dask cannot interrupt it, so its slot stays taken.
        remote.cancel()
        raise WorkerLost(f"the worker {host.address} is gone")

    def _send(self, host: Host, stored: Stored) -> Path:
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


def _receive(folder: str, name: str, offset: int, chunk: bytes, dask_worker: Any) -> str:
    path = Path(dask_worker.local_directory, folder, name)
    path.parent.mkdir(exist_ok=True)
    with path.open("ab" if offset else "wb") as file:
        file.write(chunk)
    return str(path)


def _forget(folder: str, dask_worker: Any) -> None:
    rmtree(Path(dask_worker.local_directory, folder), ignore_errors=True)


def _perform(payload: bytes, pickled_inputs: bytes) -> tuple[bool, Any]:
    inputs: Mapping[str, Stored] = cloudpickle.loads(pickled_inputs)
    return perform(payload, inputs)
