"""Choosing columns by importance, correlation and drift. Each split chooses from its own training rows alone."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.training.fitting import Job, build_problem
from medalist.model.training.jobs import prepare_job
from medalist.model.training.runner import TrialRunner
from medalist.splitter.folds import FULL

KEPT_IMPORTANCE = 0.97
MOST_COLUMNS = 1000
SAME_ABOVE = 0.985
"""Rank correlation at which a column says nothing that a more important one does not."""
DRIFT_ABOVE = 0.35
"""How far from 0.5 the AUC of telling test rows from training rows by one column may be."""
SAMPLE_ROWS = 5000


def choose_columns(runner: TrialRunner, seconds: float) -> dict[str, list[str]]:
    """For each split, and for the refit on all rows; in about `seconds` of wall time."""
    model = runner.resolve(Model(LightGBM(learning_rate=0.1, rounds=150)))
    tasks = {}
    for split in range(runner.folds.n_splits):
        inputs, job = prepare_job(runner, model, split)
        each = seconds / -(-runner.folds.n_splits // runner.executor.slots)
        tasks[str(split)] = runner.executor.submit(_choose, inputs, replace(job, seconds=each))
    chosen = {split: task.result(runner.clock.timeout()) for split, task in tasks.items()}
    votes = Counter(name for names in chosen.values() for name in names)
    return chosen | {str(FULL): [name for name, count in votes.items() if 2 * count >= len(chosen)] or list(votes)}


def _choose(inputs: Mapping[str, Any], job: Job) -> list[str]:
    problem = build_problem(inputs, job, time.monotonic() + job.seconds)
    nobody = np.arange(0)
    blind = replace(problem, valid=problem.valid.take(nobody), stopping=(nobody, np.empty((0, 0), bool)))
    importances = pd.Series(job.model.learner.solve(blind).importances).sort_values(ascending=False, kind="stable")
    ranked = importances[importances.cumsum() - importances < KEPT_IMPORTANCE].index[:MOST_COLUMNS]
    train, test = (rows[:: 1 + len(rows) // SAMPLE_ROWS] for rows in (np.arange(len(blind.train)), blind.test))
    matrices = replace(blind, train=blind.train.take(train), test=test).matrices("trees")
    ranks = pd.DataFrame(np.vstack(matrices.values), columns=matrices.names)[ranked].rank(pct=True, na_option="top")
    drift = (ranks.iloc[len(train) :].mean() - ranks.iloc[: len(train)].mean()).abs()
    # Under time folds the test rows are meant to differ, and validation already shows what that costs.
    is_steady = (drift < DRIFT_ABOVE).to_numpy() | (problem.folds.kind.name == "time")
    alike = np.abs(np.atleast_2d(np.corrcoef(ranks.to_numpy().T))) > SAME_ABOVE
    kept: list[int] = []
    for place in np.flatnonzero(is_steady):
        if not alike[place, kept].any():
            kept.append(int(place))
    return ranked[kept or [0]].tolist()
