"""The task that a worker runs: one model on one split."""

import importlib
import math
import pickle
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.losses import Loss, PoissonDeviance
from medalist.competition.metrics.base import Metric
from medalist.competition.scoring import group_codes
from medalist.competition.task import Task
from medalist.feature.base import Feature
from medalist.feature.engine.matrix import Part
from medalist.feature.engine.sets import columns_on
from medalist.model.model import Model
from medalist.model.training.options import solve
from medalist.model.training.problem import Fitted, Problem, Rows
from medalist.runtime.errors import InputError
from medalist.runtime.imports import importing
from medalist.splitter.folds import FULL, Folds


@dataclass(frozen=True, eq=False)
class SharedFitData:
    """What all fits share. Labels are in the metric's working space.

    Args:
        task: What is to be predicted.
        folds: The splits.
        train: All training rows.
        test: The positions of the test rows.
        extra: The rows of the `extra_train` file.
        groups: The query of every row, under a grouped metric.
    """

    task: Task
    folds: Folds
    train: Rows
    test: np.ndarray
    extra: Rows | None
    groups: np.ndarray | None

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "SharedFitData":
        """Take what fits need from a competition.

        Args:
            competition: The data.
            folds: Its splits.
        """
        c, working = competition, competition.metric.to_working
        train = Rows(np.arange(c.n_train), working(c.labels), c.weights)
        extra = None if c.extra_labels is None else Rows(c.extra_rows, working(c.extra_labels))
        return cls(c.task, folds, train, c.test_rows, extra, group_codes(c))


@dataclass(frozen=True, eq=False)
class Job:
    """One fit. Its inputs are "shared", a block for each part's key, and as needed "stacked", "start" and "weights".

    Args:
        model: Resolved.
        metric: The competition's.
        split: The split's number, or `FULL`.
        parts: The name and key of each feature.
        stacked_key: The key of a stacker's inputs.
        pseudo_labels: Labels for the test rows.
        seconds: How long the fit may take.
        not_after: When the trial must end, as a time of day, since the task may wait or run on another machine.
        turns_left: The time until then is shared evenly with the fits that must follow this one.
        round_limits: The last round of each fit, in a refit or a rerun.
        model_bytes: Send the fitted model back if it is no larger than this.
    """

    model: Model
    metric: Metric
    split: int
    parts: Sequence[tuple[str, str]]
    stacked_key: str = ""
    pseudo_labels: np.ndarray | None = None
    seconds: float = math.inf
    not_after: float = math.inf
    turns_left: int = 1
    round_limits: list[int] = field(default_factory=list)
    model_bytes: float = 0.0


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a worker sends back.

    Args:
        fit: The predictions, in the target's own units.
        seconds: The whole task's time.
        fit_seconds: The learner's part of it.
        model: The pickled predictor, which predicts in the metric's working space, if it is to be kept.
    """

    fit: Fitted
    seconds: float
    fit_seconds: float
    model: bytes | None


def fit_split(inputs: Mapping[str, Any], job: Job) -> Outcome:
    """Fit a model on one split, and check its predictions.

    Args:
        inputs: The job's loaded inputs.
        job: What to fit.
    """
    with importing():
        for module in job.model.learner.imports:
            importlib.import_module(module)
    started = time.monotonic()
    problem = build_problem(inputs, job, started + min(job.seconds, (job.not_after - time.time()) / job.turns_left))
    built = time.monotonic()
    fit = solve(problem, job.model) if len(problem.train) else _average_inputs(problem, inputs)
    fit_seconds = time.monotonic() - built - sum(problem.assembly_seconds)
    for side, rows in ((fit.valid, problem.valid), (fit.test, problem.test)):
        if side.shape != (len(rows), problem.task.width):
            raise ValueError(f"the learner gave predictions of shape {side.shape}, not {len(rows), problem.task.width}")
        if not np.isfinite(side).all():
            raise ValueError("the learner predicted NaN or infinity")
    if "start" in inputs and len(problem.train):
        fit = fit.with_start(_start_filler(inputs["start"], problem.train, job.model, problem.loss))
    model, natural = _pickled(fit, job.model_bytes), job.metric.from_working
    fit = replace(fit, predictor=None).mapped(lambda values: natural(values.astype(np.float64)))
    return Outcome(fit, time.monotonic() - started, fit_seconds, model)


def build_problem(inputs: Mapping[str, Any], job: Job, deadline: float) -> Problem:
    """Gather the rows and features of one split.

    Args:
        inputs: The job's loaded inputs.
        job: What to fit.
        deadline: On the monotonic clock.
    """
    shared: SharedFitData = inputs["shared"]
    model, folds = job.model, shared.folds
    parts = [Part(name, key, inputs[key]) for name, key in job.parts]
    if "stacked" in inputs:
        parts.append(Part("inputs", job.stacked_key, inputs["stacked"], keeps_shape=True))
    train, valid = _training_rows(inputs, job), shared.train.take(folds.valid(job.split))
    if job.metric.objective == "relative" and not model.target_transform and len(train):
        typical = np.abs(train.labels).mean() or 1.0
        train, valid = (
            r.weighted(1 / np.maximum(np.abs(r.labels).mean(axis=1) / typical, 0.01)) for r in (train, valid)
        )
    if train.weights is not None and train.weights.any():  # Penalties and leaf sizes assume weights near one.
        train = replace(train, weights=train.weights / train.weights.mean())
    start, loss = inputs.get("start"), shared.task.loss(job.metric.objective)
    if start is not None and start.shape[1] != shared.task.width:
        raise InputError(f"boost_from gives {start.shape[1]} columns, where this task needs {shared.task.width}.")
    return Problem(
        shared.task,
        loss,
        train,
        valid,
        shared.test,
        parts,
        folds,
        stopping=folds.stopping_parts(job.split),
        columns=columns_on(model.columns, job.split),
        start=None if start is None else _start_filler(start, train, model, loss)(start.to_numpy(np.float64)),
        seed=model.seed or 0,
        deadline=deadline,
        round_limits=list(job.round_limits),
        groups=shared.groups,
        model_bytes=job.model_bytes,
        test_may_use_valid=job.split != FULL and model.test_mode == "average" and not model.stop_on_holdout,
    )


def _training_rows(inputs: Mapping[str, Any], job: Job) -> Rows:
    shared, model = inputs["shared"], job.model
    train = shared.train.take(shared.folds.train(job.split))
    if "weights" in inputs:
        train = train.weighted(inputs["weights"][train.positions])
    if model.extra_weight:
        if shared.extra is None:
            raise InputError("extra_weight needs outside rows. Name their file in the extra_train setting.")
        train = _extended(train, shared.extra, model.extra_weight)
    if job.pseudo_labels is not None:
        train = _extended(train, Rows(shared.test, job.pseudo_labels), model.pseudo_weight)
    for source in ("stacked", "start"):
        if source in inputs:  # Rows that no split validates have no prediction to learn from.
            train = train.take(np.flatnonzero(inputs[source].iloc[train.positions, 0].notna()))
    if model.sample and model.sample < len(train):
        train = train.sample(model.sample, model.seed or 0, shared.groups)
    return train


def _extended(train: Rows, more: Rows, weight: float) -> Rows:
    own = np.ones(len(train)) if train.weights is None else train.weights
    return Rows(
        np.concatenate([train.positions, more.positions]),
        np.vstack([train.labels, more.labels]),
        np.concatenate([own, np.full(len(more), weight * own.mean())]),
    )


def _start_filler(scores: pd.DataFrame, train: Rows, model: Model, loss: Loss) -> partial[np.ndarray]:
    """A row with no score of its own starts from the typical one. A feature forecasts counts, not their logarithms."""
    is_count = isinstance(model.boost_from, Feature) and isinstance(loss, PoissonDeviance)
    return partial(_filled, scores.iloc[train.positions].median().to_numpy(), loss if is_count else Loss())


def _filled(typical: np.ndarray, scale: Loss, scores: np.ndarray) -> np.ndarray:
    return scale.to_raw(np.where(np.isnan(scores), typical, scores))


def _pickled(fit: Fitted, most_bytes: float) -> bytes | None:
    if fit.predictor is None or not most_bytes:
        return None
    try:
        model = cloudpickle.dumps(fit.predictor)
    except (TypeError, pickle.PicklingError):  # A model that cannot be saved still makes a trial.
        return None
    return model if len(model) <= most_bytes else None


def _average_inputs(problem: Problem, inputs: Mapping[str, Any]) -> Fitted:
    """The earliest time split has no earlier predictions to learn from, so it passes on the mean of its inputs."""
    scores: pd.DataFrame = inputs["stacked"] if "stacked" in inputs else inputs["start"]
    mean = scores.to_numpy().reshape(len(scores), -1, problem.task.width).mean(axis=1)
    return Fitted(mean[problem.valid.positions], mean[problem.test]).mapped(problem.loss.from_raw)
