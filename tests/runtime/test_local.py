import importlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import PATIENCE, wait_until

from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.executor import Stored, WorkerLost
from medalist.runtime.local import LocalExecutor
from medalist.runtime.machine import usable_cores
from medalist.runtime.resources import Resources, granted
from medalist.runtime.scratch import stash
from medalist.runtime.tracebacks import user_traceback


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
        (lambda _: os._exit(3), None, WorkerLost, "died with status 3"),
        (lambda _: time.sleep(3000), 0.5, WorkerLost, "still running"),
    ],
)
def test_a_bad_task_leaves_its_neighbour_running(task, timeout, error, reason, executor, tmp_path):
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


def test_workers_are_not_forks_of_the_coordinator_and_use_one_thread(monkeypatch):
    def look(_):
        import lightgbm  # noqa: F401
        from threadpoolctl import threadpool_info

        return hasattr(sys, "coordinator"), {pool["num_threads"] for pool in threadpool_info()}

    monkeypatch.setattr(sys, "coordinator", True, raising=False)
    with LocalExecutor(1) as fresh:
        assert fresh.submit(look, {}).result() == (False, {1})


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_number_of_workers_follows_the_cores_allowed():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from medalist.runtime.local import LocalExecutor; print(LocalExecutor().slots)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"1"


@pytest.mark.parametrize("where", ["argument", "input", "result"])
def test_an_import_error_on_unpickling_fails_one_task_and_keeps_its_worker(where, tmp_path):
    class Unloadable:
        def __reduce__(self):
            return importlib.import_module, ("a_module_that_is_not_installed",)

    task = {
        "argument": (print, {}, Unloadable()),
        "input": (print, {"x": Stored("x", tmp_path, Unloadable())}),
        "result": (lambda _: Unloadable(), {}),
    }[where]
    with LocalExecutor(1, preload=["a_module_that_is_not_installed"]) as executor:
        before = executor.submit(lambda _: os.getpid(), {}).result(PATIENCE)
        with pytest.raises(TaskError, match="No module named 'a_module_that_is_not_installed'"):
            executor.submit(*task).result(PATIENCE)
        assert executor.submit(lambda _: os.getpid(), {}).result(PATIENCE) == before


def test_a_result_that_cannot_be_pickled_is_the_tasks_failure(executor):
    with pytest.raises(TaskError, match="cannot pickle"):
        executor.submit(lambda _: threading.Lock(), {}).result(PATIENCE)


def test_a_large_result_arrives_whole(executor):
    result = executor.submit(lambda _: np.random.default_rng(0).bytes(2**24), {}).result(PATIENCE)
    assert result == np.random.default_rng(0).bytes(2**24)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_failure_in_the_users_code_brings_its_traceback_back(is_wrapped, executor):
    def helper():
        return {}["missing"]

    def task(_):
        try:
            helper()
        except KeyError:
            if is_wrapped:
                raise InputError("Feature Mine failed") from None
            raise

    shown = user_traceback(executor.submit(task, {}).exception(PATIENCE))
    lines = [line.strip() for line in shown.splitlines()]
    assert lines[0] == "Traceback (most recent call last):"
    assert lines[1].startswith(f'File "{__file__}"') and lines[1].endswith("in task")
    assert lines[-2:] == ['return {}["missing"]', "KeyError: 'missing'"]


def test_a_failure_elsewhere_or_a_refusal_shows_no_traceback(executor):
    assert user_traceback(executor.submit(np.linalg.inv, {}).exception(PATIENCE)) == ""
    assert user_traceback(executor.submit(lambda _: Resources(0), {}).exception(PATIENCE)) == ""


@pytest.mark.skipif(usable_cores() < 2, reason="OpenBLAS starts no more threads than there are cores")
def test_a_tasks_threads_follow_its_cores():
    def look(_):
        import scipy.linalg  # noqa: F401
        import sklearn.ensemble  # noqa: F401
        from threadpoolctl import threadpool_info

        return granted().cores, {(pool["user_api"], pool["num_threads"]) for pool in threadpool_info()}

    with LocalExecutor(2) as executor:
        for asked, cores in [(2, 2), (1, 1), (16, 2)]:
            seen = executor.submit(look, {}, resources=Resources(asked)).result(PATIENCE)
            assert seen == (cores, {("blas", cores), ("openmp", cores)})


def test_each_task_sees_only_its_own_gpus(tmp_path):
    def look(_, company):
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < company:
            time.sleep(0.01)
        return granted().gpus, os.environ["CUDA_VISIBLE_DEVICES"]

    with LocalExecutor(3, gpus=["4", "7"]) as executor:
        assert executor.gpus == 2
        tasks = [executor.submit(look, {}, 3, resources=Resources(gpus=n)) for n in (1, 0, 1)]
        assert [task.result(PATIENCE) for task in tasks] == [(1, "4"), (0, ""), (1, "7")]
        assert executor.submit(look, {}, 0, resources=Resources(gpus=8)).result(PATIENCE) == (2, "4,7")


def test_an_aborted_tasks_worker_is_replaced_for_the_next_task_and_none_outlives_the_executor(tmp_path):
    with LocalExecutor(1) as executor:
        first = executor.submit(lambda _: os.getpid(), {}).result(PATIENCE)
        task = executor.submit(lambda _: (tmp_path / "started").touch() or time.sleep(3000), {})
        wait_until((tmp_path / "started").exists)
        executor.abort(task)
        second = executor.submit(lambda _: os.getpid(), {}).result(PATIENCE)
    assert first != second
    wait_until(lambda: not any(map(psutil.pid_exists, [first, second])))


@pytest.mark.skipif(sys.platform == "darwin", reason="each worker imports for itself there")
def test_a_preloaded_module_is_imported_once_for_all_executors(tmp_path, monkeypatch):
    (tmp_path / "announce.py").write_text(f"import os; open(f'{tmp_path}/{{os.getpid()}}.pid', 'w').close()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for _ in range(2):
        with LocalExecutor(2, preload=["announce"]) as executor:
            assert executor.submit(lambda _: "announce" in sys.modules, {}).result(PATIENCE)
    assert len(list(tmp_path.glob("*.pid"))) == 1


def test_each_executors_workers_get_the_present_folder_and_variables_and_their_own_random_numbers(
    tmp_path, monkeypatch
):
    seen = []
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("COLOUR", name)
        with LocalExecutor(1, preload=["numpy.random"]) as executor:
            task = executor.submit(lambda _: (Path.cwd().name, os.environ["COLOUR"], np.random.random()), {})
            seen.append(task.result(PATIENCE))
    assert [each[:2] for each in seen] == [("a", "a"), ("b", "b")]
    assert seen[0][2] != seen[1][2]


def test_losing_the_fork_server_costs_only_the_running_task(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")  # A server of its own, which no other test's workers depend on.
    with LocalExecutor(1) as executor:
        with pytest.raises(WorkerLost, match="died with status -9"):
            executor.submit(lambda _: os.kill(os.getppid(), 9) or time.sleep(3000), {}).result(PATIENCE)
        assert executor.submit(lambda _: 7, {}).result(PATIENCE) == 7
