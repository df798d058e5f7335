"""Throughput and overhead per task of local workers, and of one and two Dask workers on loopback.

python benchmarks/cluster.py
"""

import tempfile
import time
from collections.abc import Mapping
from typing import Any

import pandas as pd
from distributed import Client, LocalCluster
from measure import markdown
from sklearn.datasets import make_classification

from medalist import LightGBM, Numbers, Project, Random
from medalist.runtime.cluster import ClusterExecutor
from medalist.runtime.executor import Executor
from medalist.runtime.local import LocalExecutor

EMPTY_TASKS = 200
TRIALS = 12


def nothing(inputs: Mapping[str, Any]) -> None:
    pass


def overhead(executor: Executor) -> dict[str, float]:
    with executor:
        for task in [executor.submit(nothing, {}) for _ in range(20)]:
            task.result()
        started, cpu = time.perf_counter(), time.process_time()
        for _ in range(EMPTY_TASKS):
            executor.submit(nothing, {}).result()
        return {
            "ms per empty task": round(1000 * (time.perf_counter() - started) / EMPTY_TASKS, 2),
            "of which coordinator and scheduler CPU": round(1000 * (time.process_time() - cpu) / EMPTY_TASKS, 2),
        }


def throughput(**where: Any) -> dict[str, float]:
    values, labels = make_classification(25_000, 40, n_informative=20, random_state=0)
    rows = pd.DataFrame(values).add_prefix("x")
    search = Random(LightGBM(rounds=60, num_leaves=31), TRIALS)
    with tempfile.TemporaryDirectory() as output:
        data = {"train": rows.assign(y=labels)[:20_000], "test": rows[20_000:], "features": [Numbers()]}
        started, cpu = time.perf_counter(), time.process_time()
        Project(**data, models=[search], trials=TRIALS, output=output, verbose=False, **where).model()
        return {
            "fits per s": round(5 * TRIALS / (time.perf_counter() - started), 2),
            "coordinator and scheduler CPU ms per fit": round(1000 * (time.process_time() - cpu) / (5 * TRIALS), 1),
        }


def main() -> None:
    rows = []
    for workers in (1, 2):
        rows.append({"where": f"local x{workers}"} | throughput(workers=workers) | overhead(LocalExecutor(workers)))
        cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with cluster, Client(cluster) as client:
            rows.append({"where": f"Dask x{workers}"} | throughput(cluster=client) | overhead(ClusterExecutor(client)))
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
