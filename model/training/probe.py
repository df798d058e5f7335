"""How long configured work will take, from short fits on growing samples of one split."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from medalist.model.learners.boosting import Booster
from medalist.model.model import Model, as_model
from medalist.model.training.fitting import Job, build_problem
from medalist.model.training.jobs import prepare_job
from medalist.model.training.options import solve
from medalist.model.training.runner import TrialRunner
from medalist.model.tuning.search import Search
from medalist.model.tuning.tuners import Grid, Random, Tuner
from medalist.runtime.spec import substitute

PROBE_SECONDS = 1.0
PROBE_RATE = 0.15
SAMPLED_POINTS = 4


def predict_seconds(runner: TrialRunner, work: Any) -> tuple[int, float]:
    """The number of trials in a model or a tuner, and their wall time on the runner's workers."""
    if not isinstance(work, Tuner):
        turns = math.ceil(runner.folds.n_splits / runner.executor.slots)
        return 1, _worker_seconds(runner, [as_model(work)]) / runner.folds.n_splits * turns
    search = Search(runner, work)
    points = islice(Random(work.model).candidates(search.space, [], [runner.seed]), SAMPLED_POINTS)
    models = [substitute(search.model, {path: search.space[path].at(at) for path, at in p.items()}) for p in points]
    each = _worker_seconds(runner, models) / runner.executor.slots
    bounds = [work.trials, work.seconds and max(1, round(work.seconds / each))]
    if isinstance(work, Grid):
        bounds.append(sum(1 for _ in work.candidates(search.space, [], [])))
    trials = int(min((bound for bound in bounds if bound), default=runner.clock.limit / each))
    return trials, trials * each


def _worker_seconds(runner: TrialRunner, models: list[Model]) -> float:
    """The mean over the models, for all their fits."""
    tasks = []
    for model in map(runner.resolve, models):
        fits = runner.folds.n_splits + (model.test_mode == "refit")
        # Boosting takes rounds in inverse proportion to its rate, so a quick rate stands in for a slow one.
        learner = model.learner
        if isinstance(learner, Booster) and learner.rate < PROBE_RATE:
            quick = {
                name: max(1, round(learner.params[name] * learner.rate / PROBE_RATE))
                for name in ("rounds", "n_estimators")
                if name in learner.params
            }
            model = model.replace(learner=learner.replace(learning_rate=PROBE_RATE, **quick))
            fits *= (PROBE_RATE / learner.rate) ** (1.0 if quick else 0.9)
        inputs, job = prepare_job(runner, model, runner.folds.n_splits - 1)
        resources = runner.executor.grant(learner.resources(runner.size(model), runner.executor.gpus))
        tasks.append((fits * resources.cores, runner.executor.submit(_probe, inputs, job, resources=resources)))
    return float(np.mean([fits * task.result() for fits, task in tasks]))


def _probe(inputs: Mapping[str, Any], job: Job) -> float:
    whole, random = build_problem(inputs, job, deadline=np.inf), np.random.default_rng(0)

    def seconds_on(share: float) -> float:
        train, valid, test = (
            np.sort(random.permutation(len(rows))[: max(50, round(share * len(rows)))])
            for rows in (whole.train, whole.valid, whole.test)
        )
        parts, judges = whole.stopping
        sample = replace(whole, train=whole.train.take(train), valid=whole.valid.take(valid), test=whole.test[test])
        started = time.perf_counter()
        solve(replace(sample, stopping=(parts[valid], judges)), job.model)
        return time.perf_counter() - started

    seconds_on(0.0)  # Imports and scaling, which a run pays for once.
    share = min(1.0, 1000 / len(whole.train))
    timings = [(share, seconds_on(share))]
    while share < 1 and (timings[-1][1] < PROBE_SECONDS or len(timings) < 2):
        share = min(1.0, 3 * share)
        timings.append((share, seconds_on(share)))
    if share == 1:
        return timings[-1][1]
    (small, quick), (large, slow) = timings[-2:]
    return slow / large ** float(np.clip(np.log(slow / quick) / np.log(large / small), 0.9, 2.2))
