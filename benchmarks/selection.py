"""Ensemble selection side by side with AutoGluon's, on the same made-up trials and the same number of steps.

Run it under a Python that has both `autogluon.core` and medalist:

    OMP_NUM_THREADS=1 python benchmarks/selection.py --trials 1000 --rows 100000 --steps 25
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from scipy.special import expit

from medalist.competition.metrics.names import resolve_metric
from medalist.competition.task import Task
from medalist.ensemble.selection.arrays import select_ensemble

THEIR_METRICS = {"rmse": "root_mean_squared_error", "logloss": "log_loss", "auc": "roc_auc"}
FAMILIES = 12


def make_trials(metric: str, n_trials: int, n_rows: int, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Trials that share errors within families, as tuned learners do. Another seed gives other rows of the same."""
    traits, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    signal = 1.5 * random.normal(size=n_rows)
    family_errors = random.normal(size=(FAMILIES, n_rows)) * traits.uniform(0.4, 1.2, (FAMILIES, 1))
    trials = []
    for trial in range(n_trials):
        own_error = traits.uniform(0.2, 1.0) * random.normal(size=n_rows)
        raw = traits.uniform(0.7, 1.1) * (signal + family_errors[trial % FAMILIES] + own_error)
        trials.append((raw if metric == "rmse" else expit(raw)).astype(np.float32))
    y = signal + random.normal(size=n_rows) if metric == "rmse" else (random.random(n_rows) < expit(signal)).astype(int)
    return trials, y


def score(metric: str, weights: np.ndarray, trials: list[np.ndarray], y: np.ndarray) -> float:
    task = Task.of("regression", ("y",)) if metric == "rmse" else Task.of("binary", ("y",), ("0", "1"))
    blend = sum(weight * trial.astype(np.float64) for weight, trial in zip(weights, trials, strict=True) if weight)
    return resolve_metric(metric).score(task, y[:, None].astype(np.float64), blend[:, None])


def measure(who: str, metric: str, n_trials: int, n_rows: int, steps: int) -> tuple[float, float, float, float]:
    """CPU seconds, the score on the rows chosen on and on fresh ones, and the process's peak GB with its input."""
    trials, y = make_trials(metric, n_trials, n_rows, seed=0)
    if who == "medalist":
        started = time.process_time()
        weights = select_ensemble(trials, y, metric, steps=steps)
    else:
        from autogluon.core.metrics import get_metric
        from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

        problem = "regression" if metric == "rmse" else "binary"
        selection = EnsembleSelection(steps, problem, get_metric(THEIR_METRICS[metric], problem))
        started = time.process_time()
        weights = selection.fit(trials, y).weights_
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    chosen_on = score(metric, weights, trials, y)
    return seconds, chosen_on, score(metric, weights, *make_trials(metric, n_trials, n_rows, seed=1)), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--metrics", nargs="+", choices=THEIR_METRICS, default=list(THEIR_METRICS))
    parser.add_argument("--alone", action="store_true", help="leave AutoGluon out")
    options = parser.parse_args()
    print("| Metric | Selection | CPU seconds | Times medalist's | Score | Score on fresh rows | Peak GB |")
    print("|---|---|---|---|---|---|---|")
    for metric in options.metrics:
        ours = 0.0
        for who in ["medalist"] if options.alone else ["medalist", "AutoGluon"]:
            # A process each, so that the peak memory is its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                measured = pool.submit(measure, who, metric, options.trials, options.rows, options.steps)
                seconds, chosen_on, fresh, peak = measured.result()
            ours = ours or seconds
            cells = f"{seconds:.2f}", f"{seconds / ours:.1f}", f"{chosen_on:.5f}", f"{fresh:.5f}", f"{peak:.2f}"
            print(f"| {metric} | {who} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
