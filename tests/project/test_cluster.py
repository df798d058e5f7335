"""Real Dask scheduler and worker processes on loopback, in folders that hold none of the user's files."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import warnings
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest
from support import PATIENCE, Folder, contents, project, refusal, wait_until

from medalist.runtime.cluster import ClusterExecutor
from medalist.runtime.executor import WorkerLost
from medalist.runtime.resources import Resources, granted
from medalist.runtime.scratch import stash
from medalist.runtime.tracebacks import user_traceback

distributed = pytest.importorskip("distributed")

OWN_CLASSES = """
from pathlib import Path
import os, time
import numpy as np
from medalist import Feature, Fitted, Learner

class Gap(Feature):
    def compute(self, data):
        return data["a"] - data["b"]

class LeastSquares(Learner):
    def fit_predict(self, problem):
        trap = Path({trap!r})
        if trap.exists():
            trap.unlink()
            trap.with_name("pid").write_text(str(os.getpid()))
            trap.with_name("pid").rename(trap.with_name("caught"))
            time.sleep(3000)
        train, valid, test = problem.matrices("scaled").values
        weights = np.linalg.lstsq(train, problem.train.labels, rcond=1e-4)[0]
        return Fitted(valid @ weights, test @ weights)
"""
CONFIG = """
    from own_classes import Gap, LeastSquares
    settings.extra_features = [Gap(), TargetEncoding(["colour"])]
    settings.models += [LeastSquares(), Random(LightGBM(rounds=5), trials=2)]
"""

ENDS_THE_CLUSTER = """
    from sklearn.linear_model import Ridge

    class Fatal(Ridge):
        def fit(self, values, labels):
            os._exit(1)

    settings.models = [Linear(), Model(Fatal(), inputs=[Model(Linear())])]
"""
SEVEN_WORKERS = """
import asyncio
from distributed import Scheduler, Worker

async def serve():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    scheduler = await Scheduler(port=0, **loopback)
    for options in [{"nthreads": 3, "resources": {"GPU": 1}}, *[{"nthreads": 1}] * 6]:
        await Worker(scheduler.address, memory_limit=2**33, local_directory=".", **loopback, **options)
    print(scheduler.address, flush=True)
    await scheduler.finished()

asyncio.run(serve())
"""


@contextmanager
def dask(folder, *arguments):
    folder.mkdir()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *map(str, arguments), *loopback]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | {"OMP_NUM_THREADS": "1"}}
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    """A client of a scheduler with two workers, and their processes."""
    with ExitStack() as stack:
        card = tmp_path / "scheduler.json"
        stack.enter_context(dask(tmp_path / "scheduler", "scheduler", "--port", 0, "--scheduler-file", card))
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        options = ["--nthreads", 1, "--no-nanny", "--local-directory", "."]
        workers = [stack.enter_context(dask(tmp_path / name, "worker", address, *options)) for name in "ab"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False, timeout=PATIENCE))
        client.wait_for_workers(2, timeout=PATIENCE)
        yield client, workers


@contextmanager
def seven_workers(folder):
    """The address of a scheduler with seven workers, and the one process that holds them all."""
    command = [sys.executable, "-c", SEVEN_WORKERS]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with seven_workers(tmp_path_factory.mktemp("seven")) as (address, _):
        yield address


@contextmanager
def throttled(address, bytes_per_second):
    """The address of a proxy to a scheduler on loopback, and the sizes of the pieces that it has passed on."""
    passed = []

    def relay(source, sink):
        with suppress(OSError), source:
            while piece := source.recv(2**16):
                time.sleep(len(piece) / bytes_per_second)
                sink.sendall(piece)
                passed.append(len(piece))
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends = server.accept()[0], socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=relay, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}", passed


def test_a_cluster_gives_the_local_predictions_although_a_worker_is_killed(cluster, first_run, tmp_path):
    client, workers = cluster
    local, remote = (Folder.make(tmp_path / name, CONFIG) for name in ("local", "remote"))
    for folder in (local, remote):
        (folder.path / "own_classes.py").write_text(OWN_CLASSES.format(trap=str(tmp_path / "trap")))
    assert local.spawn("run").returncode == 0

    (tmp_path / "trap").touch()
    with remote.start("run", "--cluster", client.scheduler.address) as process:
        try:
            wait_until(lambda: (tmp_path / "caught").exists() or process.poll() is not None)
            assert process.poll() is None, process.communicate()
            victim = int((tmp_path / "caught").read_text())
            next(worker for worker in workers if worker.pid == victim).kill()
            _, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert (process.returncode, errors) == (0, "")
    assert remote.summary()["trials"] == 5
    for folder in (local, remote):
        assert folder.spawn("export").returncode == 0
    assert contents(remote.output, "exports/*") == contents(local.output, "exports/*")
    assert contents(remote.output, "submission.csv") == contents(local.output, "submission.csv")

    result = project(tmp_path / "api", cluster=client).run()
    assert result.cv == pytest.approx(first_run[0].summary()["cv"])
    assert client.submit(sum, [1, 2]).result() == 3, "the user's client stays open"


def test_inputs_travel_once_a_worker_and_an_overdue_task_is_abandoned(cluster, tmp_path):
    inputs = {"values": stash(tmp_path, "values", np.arange(10_000))}
    with ClusterExecutor(cluster[0]) as executor:
        sums = [executor.submit(lambda got, n: got["values"][:n].sum(), inputs, n) for n in range(20)]
        assert [task.result(PATIENCE) for task in sums] == [n * (n - 1) // 2 for n in range(20)]
        assert executor.bytes_sent / inputs["values"].path.stat().st_size in (1, 2)
        with pytest.raises(WorkerLost, match="still running"):
            executor.submit(lambda _: time.sleep(3000), {}, timeout=0.5).result(PATIENCE)
        assert executor.submit(lambda _: "free", {}).result(PATIENCE) == "free"


def test_a_closed_port_gives_a_clear_error(fresh):
    with socket.socket() as ours:  # Bound, so that nobody else has it, and not listening.
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refusal(fresh.spawn("run", "--cluster", address))


def test_a_result_that_is_slow_to_transfer_arrives_once_and_is_not_overdue(address):
    size = 3 * 2**20
    with throttled(address, 2**20) as (proxy, passed), ClusterExecutor(proxy) as executor:
        task = executor.submit(lambda _: np.random.default_rng(0).bytes(size), {}, timeout=2.5)
        assert task.result(PATIENCE) == np.random.default_rng(0).bytes(size)
    assert size < sum(passed) < 1.2 * size


def test_more_than_five_workers_all_stay_in_use(address, tmp_path):
    def meet(_):
        name = distributed.get_worker().address
        (tmp_path / str(threading.get_ident())).touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.05)
        return name

    with distributed.Client(address, set_as_default=False) as client, ClusterExecutor(client) as executor:
        tasks = [executor.submit(meet, {}) for _ in range(9)]
        wait_until(lambda: len(list(tmp_path.iterdir())) == 9)
        for _ in range(30):  # Each call leaves the client's own list cut to five, over several of the executor's polls.
            client.scheduler_info()
            time.sleep(0.04)
            assert (executor.slots, executor.backlog) == (9, 0)
        (tmp_path / "go").touch()
        assert len({task.result(PATIENCE) for task in tasks}) == 7


def test_a_task_goes_to_the_worker_that_has_its_resources(address):
    def look(_):
        return granted(), distributed.get_worker().state.nthreads

    with ClusterExecutor(address) as executor:
        assert (executor.slots, executor.gpus, executor.memory_per_slot()) == (9, 1, 2**33 / 3)
        for asked, given, threads in [((8, 0), (3, 0), 3), ((1, 2), (1, 1), 3), ((1, 0), (1, 0), 1)]:
            task = executor.submit(look, {}, resources=Resources(*asked))
            assert task.result(PATIENCE) == (Resources(*given), threads)


def test_a_failure_on_a_cluster_has_its_traceback_and_silences_no_warnings(address):
    def fail(_):
        return {}["missing"]

    with ClusterExecutor(address) as executor:
        assert 'return {}["missing"]' in user_traceback(executor.submit(fail, {}).exception(PATIENCE))
        filters = executor.submit(lambda _: warnings.filters, {}).result(PATIENCE)
    assert ("ignore", None, Warning, None, 0) not in filters


@pytest.mark.parametrize("is_users_client", [False, True])
def test_a_dead_scheduler_fails_running_and_later_tasks_by_name(is_users_client, tmp_path):
    with seven_workers(tmp_path) as (address, process), ExitStack() as stack:
        cluster = distributed.Client(address, set_as_default=False, timeout=2) if is_users_client else address
        if is_users_client:
            stack.callback(cluster.close)
        executor = stack.enter_context(ClusterExecutor(cluster, patience=2))
        running = executor.submit(lambda _: (tmp_path / "started").touch() or time.sleep(3000), {})
        wait_until((tmp_path / "started").exists)
        process.kill()
        for task in (lambda: running, lambda: executor.submit(print, {})):
            with pytest.raises(WorkerLost, match=f"the Dask scheduler at {address} has stopped answering"):
                task().result(PATIENCE)


def test_a_run_whose_scheduler_dies_keeps_its_trials_and_shows_no_traceback(tmp_path):
    with seven_workers(tmp_path) as (address, _):
        folder = Folder.make(tmp_path / "run", ENDS_THE_CLUSTER)
        done = folder.spawn("run", "--cluster", address)
    assert "Traceback" not in done.stdout + done.stderr
    assert f"the Dask scheduler at {address} has stopped answering" in done.stdout + done.stderr
    assert folder.error() < 0.5
