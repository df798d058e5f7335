"""The task that a worker runs: one model on one split."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.metrics.base import Metric
from medalist.competition.task import Task
from medalist.feature.engine.matrix import Part
from medalist.feature.engine.sets import columns_on
from medalist.feature.tabular.network import Loss, activate
from medalist.model.model import Model
from medalist.model.training.problem import Fitted, Problem, Rows
from medalist.model.training.rebalancing import rebalance, restore_shares
from medalist.model.training.screening import screened
from medalist.model.training.transforms import fit_transform
from medalist.runtime.errors import InputError
from medalist.splitter.folds import FULL, Folds


@dataclass(frozen=True, eq=False)
class SharedFitData:
    """What all fits share. Labels are in the metric's working space."""

    task: Task
    folds: Folds
    train: Rows
    test: np.ndarray
    extra: Rows | None

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "SharedFitData":
        c, working = competition, competition.metric.to_working
        extra = None if c.extra_labels is None else Rows(c.extra_rows, working(c.extra_labels))
        return cls(c.task, folds, Rows(np.arange(c.n_train), working(c.labels), c.weights), c.test_rows, extra)


@dataclass(frozen=True, eq=False)
class Job:
    """Its inputs are "ground", a block for each part's key, and as the model needs "stacked", "start" and "weights"."""

    model: Model
    metric: Metric
    split: int
    parts: Sequence[tuple[str, str]]
    """The name and key of each feature."""
    stacked_key: str = ""
    pseudo_labels: np.ndarray | None = None
    seconds: float = math.inf
    not_after: float = math.inf
    """A time of day, since the task may wait in a queue or run on another machine."""
    turns_left: int = 1
    """The time until then is shared evenly with the fits that must follow this one."""
    round_limits: list[int] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Outcome:
    fit: Fitted
    seconds: float
    fit_seconds: float


def fit_split(inputs: Mapping[str, Any], job: Job) -> Outcome:
    started = time.monotonic()
    problem = build_problem(
        inputs, job, deadline=started + min(job.seconds, (job.not_after - time.time()) / job.turns_left)
    )
    posed = time.monotonic()
    fit = solve(problem, job.model) if len(problem.train) else _average_inputs(problem, inputs)
    fit_seconds = time.monotonic() - posed - sum(problem.assembly_seconds)
    for side, rows in ((fit.valid, problem.valid), (fit.test, problem.test)):
        if side.shape != (len(rows), problem.task.width):
            raise ValueError(f"the learner gave predictions of shape {side.shape}, not {len(rows), problem.task.width}")
        if not np.isfinite(side).all():
            raise ValueError("the learner predicted NaN or infinity")
    natural = job.metric.from_working
    fit = replace(fit, valid=natural(fit.valid.astype(np.float64)), test=natural(fit.test.astype(np.float64)))
    return Outcome(fit, time.monotonic() - started, fit_seconds)


def build_problem(inputs: Mapping[str, Any], job: Job, deadline: float) -> Problem:
    ground, model, folds = inputs["ground"], job.model, inputs["ground"].folds
    parts = [Part(name, key, inputs[key]) for name, key in job.parts]
    if "stacked" in inputs:
        parts.append(Part("inputs", job.stacked_key, inputs["stacked"], keeps_shape=True))
    train, valid = ground.train.take(folds.train(job.split)), ground.train.take(folds.valid(job.split))
    if "weights" in inputs:
        train = train.weighted(inputs["weights"][train.positions])
    if model.extra_weight:
        if ground.extra is None:
            raise InputError("extra_weight needs outside rows. Name their file in the extra_train setting.")
        train = _extended(train, ground.extra, model.extra_weight)
    if job.pseudo_labels is not None:
        train = _extended(train, Rows(ground.test, job.pseudo_labels), model.pseudo_weight)
    for source in ("stacked", "start"):
        if source in inputs:  # Rows that no split validates have no prediction to learn from.
            train = train.take(np.flatnonzero(inputs[source].iloc[train.positions, 0].notna()))
    if model.sample and model.sample < len(train):
        train = train.sample(model.sample, model.seed or 0)
    if job.metric.objective == "relative" and not model.target_transform and len(train):
        floor = 0.01 * np.abs(train.labels).mean() + 1e-12
        train, valid = (r.weighted(1 / np.maximum(np.abs(r.labels).mean(axis=1), floor)) for r in (train, valid))
    return Problem(
        ground.task,
        _loss(ground.task, job.metric),
        train,
        valid,
        ground.test,
        parts,
        folds,
        (np.empty(0, int), np.empty((0, 0), bool)) if job.split == FULL else folds.stopping_parts(job.split),
        columns_on(model.columns, job.split),
        _starts(inputs["start"], train, ground.task) if "start" in inputs else None,
        model.seed or 0,
        deadline,
        list(job.round_limits),
    )


def _starts(scores: pd.DataFrame, train: Rows, task: Task) -> np.ndarray:
    """A row with no score of its own starts from the typical one."""
    if scores.shape[1] != task.width:
        raise InputError(f"boost_from gives {scores.shape[1]} columns, where this task needs {task.width}.")
    return scores.fillna(scores.iloc[train.positions].median()).to_numpy(np.float64)


def _loss(task: Task, metric: Metric) -> Loss:
    if task.kind in ("binary", "multiclass"):
        return "binary" if task.kind == "binary" else "multiclass"
    return "squared" if metric.objective == "squared" else "absolute"


def _extended(train: Rows, more: Rows, weight: float) -> Rows:
    own = np.ones(len(train)) if train.weights is None else train.weights
    return Rows(
        np.concatenate([train.positions, more.positions]),
        np.vstack([train.labels, more.labels]),
        np.concatenate([own, np.full(len(more), weight * own.mean())]),
    )


def solve(problem: Problem, model: Model) -> Fitted:
    if model.stop_on_holdout and len(problem.valid):
        return _solve_on_holdout(problem, model)
    if model.screen:
        return solve(screened(problem, model.screen), model.replace(screen=None))
    if model.class_weight or model.resample:
        evened, factors = rebalance(problem, model)
        fit = solve(evened, model.replace(class_weight=None, resample=None))
        return replace(fit, valid=restore_shares(fit.valid, factors), test=restore_shares(fit.test, factors))
    if model.target_transform:
        return _solve_transformed(problem, model)
    if model.as_classes and (problem.task.predicts_probabilities or len(problem.task.targets) > 1):
        raise InputError("as_classes needs one ordinal or regression target.")
    fit_once = model.learner.solve_as_classes if model.as_classes else model.learner.solve
    fits = [
        fit_once(replace(problem, seed=problem.seed + 1000 * repeat).sharing_time(model.seeds - repeat))
        for repeat in range(model.seeds)
    ]
    return Fitted.joined(fits, np.mean([f.valid for f in fits], axis=0), np.mean([f.test for f in fits], axis=0))


def _solve_on_holdout(problem: Problem, model: Model) -> Fitted:
    assert model.stop_on_holdout
    known, held = map(problem.train.take, problem.holdout(model.stop_on_holdout))
    unlabelled = np.concatenate([problem.valid.positions, problem.test])
    one_part = np.zeros(len(held), int), np.ones((1, 1), bool)
    inner = replace(problem, train=known, valid=held, test=unlabelled, stopping=one_part)
    fit = solve(inner, model.replace(stop_on_holdout=None))
    return replace(fit, valid=fit.test[: len(problem.valid)], test=fit.test[len(problem.valid) :])


def _solve_transformed(problem: Problem, model: Model) -> Fitted:
    if problem.task.kind != "regression" or problem.start is not None:
        raise InputError("target_transform needs a regression task, and does not combine with boost_from.")
    assert model.target_transform
    labels = problem.train.labels
    transform = fit_transform(model.target_transform, labels)
    train = replace(problem.train, labels=transform.forward(labels))
    # The transform is defined over the training range, and its inverse can explode beyond it.
    valid = replace(problem.valid, labels=transform.forward(problem.valid.labels.clip(labels.min(0), None)))
    fit = solve(replace(problem, train=train, valid=valid), model.replace(target_transform=None))
    low, high = train.labels.min(axis=0), train.labels.max(axis=0)
    return replace(
        fit, valid=transform.inverse(fit.valid.clip(low, high)), test=transform.inverse(fit.test.clip(low, high))
    )


def _average_inputs(problem: Problem, inputs: Mapping[str, Any]) -> Fitted:
    """The earliest time split has no earlier predictions to learn from, so it passes on the mean of its inputs."""
    scores: pd.DataFrame = inputs["stacked"] if "stacked" in inputs else inputs["start"]
    mean = scores.to_numpy().reshape(len(scores), -1, problem.task.width).mean(axis=1)
    return Fitted(activate(mean[problem.valid.positions], problem.loss), activate(mean[problem.test], problem.loss))
