import os
import subprocess
import sys
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest

from medalist.runtime.errors import TaskError
from medalist.runtime.executor import WorkerLost
from medalist.runtime.local import LocalExecutor
from medalist.runtime.scratch import stash


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(2) as executor:
        yield executor


def test_a_task_gets_its_inputs_and_may_print(executor, tmp_path):
    inputs = {"values": stash(tmp_path, "values", np.arange(5))}
    assert executor.submit(lambda got, n: print("noise") or got["values"].sum() + n, inputs, 1).result() == 11


@pytest.mark.parametrize(
    ("task", "timeout", "error", "reason"),
    [
        (lambda _: 1 / 0, None, TaskError, "ZeroDivisionError"),
        (lambda _: sys.exit(3), None, TaskError, "SystemExit"),
        (lambda _: os._exit(3), None, WorkerLost, "died"),
        (lambda _: time.sleep(3000), 0.5, WorkerLost, "still running"),
    ],
)
def test_pitfall_21_a_bad_task_leaves_its_neighbour_running(task, timeout, error, reason, executor, tmp_path):
    def neighbour(_):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return "done"

    waiting = executor.submit(neighbour, {})
    with pytest.raises(error, match=reason):
        executor.submit(task, {}, timeout=timeout).result()
    (tmp_path / "go").touch()
    assert waiting.result() == "done"


def test_closing_cancels_running_and_waiting_tasks():
    with LocalExecutor(1) as executor:
        tasks = [executor.submit(lambda _: time.sleep(3000), {}) for _ in range(2)]
    assert [type(task.exception()) for task in tasks] == [CancelledError] * 2


def test_pitfall_30_workers_are_not_forks_and_use_one_thread(monkeypatch):
    def look(_):
        import lightgbm  # noqa: F401
        from threadpoolctl import threadpool_info

        return hasattr(sys, "coordinator"), {pool["num_threads"] for pool in threadpool_info()}

    monkeypatch.setattr(sys, "coordinator", True, raising=False)
    with LocalExecutor(1) as fresh:
        assert fresh.submit(look, {}).result() == (False, {1})


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_pitfall_30_the_number_of_workers_follows_the_cores_allowed():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from medalist.runtime.local import LocalExecutor; print(LocalExecutor().slots)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"1"
