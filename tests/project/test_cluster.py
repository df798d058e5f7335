"""Real Dask scheduler and worker processes on loopback, in folders that hold none of the user's files."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from support import PATIENCE, Folder, contents, project, refusal, wait_until

from medalist.runtime.cluster import ClusterExecutor
from medalist.runtime.executor import WorkerLost
from medalist.runtime.scratch import stash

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
