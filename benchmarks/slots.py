"""How busy the default schedule keeps many cores: slots are threads, and every learner only sleeps.

python benchmarks/slots.py --slots 64 --time-limit 120
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from medalist import Learner, Project
from medalist.model.training.problem import Fitted, Problem
from medalist.scheduling.schedule import run_models

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from runtime_kit import ThreadExecutor

FIT_SECONDS = 4.0
spans: list[tuple[float, float]] = []


def sleep_and_guess(learner: Learner, problem: Problem) -> Fitted:
    """Each set of arguments has its own error, so that searches prune some trials and keep others."""
    random, started = np.random.default_rng(abs(hash(repr(learner)))), time.monotonic()
    time.sleep(FIT_SECONDS * np.random.default_rng().uniform(0.5, 1.5))
    spans.append((started, time.monotonic()))
    labels = problem.valid.labels
    return Fitted(labels + random.normal(0, random.uniform(0.5, 1), labels.shape), np.zeros((len(problem.test), 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--time-limit", type=float, default=120)
    arguments = parser.parse_args()
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2500, 4)), columns=[*"abcy"])
    with tempfile.TemporaryDirectory() as output:
        data = {"train": rows[:2000], "test": rows[2000:].drop(columns="y"), "features": None}
        project = Project(**data, output=output, time_limit=arguments.time_limit, workers=1, verbose=False)
        with project._open(fits=True) as workspace, ThreadExecutor(arguments.slots) as executor:
            runner, started = workspace.runner, time.monotonic()
            runner.executor = executor
            for kind in Learner.registered().values():
                kind.solve, kind.cost = sleep_and_guess, lambda learner, size: FIT_SECONDS
            with suppress(TimeoutError):
                run_models(runner, workspace.settings)
            runner.stop()
            trials = runner.trials.all()
    seconds, pruned = time.monotonic() - started, sum(trial.status == "partial" for trial in trials)
    use = sum(end - start for start, end in spans) / (arguments.slots * seconds)
    print(f"{use:.1%} of {arguments.slots} slots over {seconds:.0f} s; {len(trials)} trials, {pruned} of them pruned.")


if __name__ == "__main__":
    main()
