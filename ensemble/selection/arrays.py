"""Ensemble selection for predictions made anywhere."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.builtin import resolve_metric
from medalist.competition.task import Task, TaskKind
from medalist.ensemble.selection.bagged import Selection
from medalist.ensemble.selection.library import Library, Truth
from medalist.runtime.errors import InputError


def select_ensemble(
    predictions: Any, y: Any, metric: Any = "rmse", sample_weight: Any = None, seed: int = 0, **options: Any
) -> np.ndarray:
    """A weight for each model, summing to one. `options` are those of `Selection`.

    `predictions` has one array for each model, or is a DataFrame with one column for each. Probabilities are those of
    the sorted classes, or for two classes those of the greater alone. For RMSLE the weights apply to `log1p`.
    """
    models = list(predictions.to_numpy().T if isinstance(predictions, pd.DataFrame) else predictions)
    y, metric = np.asarray(y), resolve_metric(metric)
    if not models or not y.size or pd.isna(y).any():
        raise InputError("select_ensemble needs at least one model's predictions, and a y with no blanks.")
    y = y.reshape(len(y), -1)
    weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights is not None and (weights.shape != (len(y),) or not (weights.min() >= 0 and weights.any())):
        raise InputError(f"sample_weight needs a number for each of the {len(y)} rows: none negative, not all zero.")
    kind = _task_kind(metric, y, np.shape(models[0]))
    classes, labels = (np.empty(0), y) if kind == "regression" else np.unique(y, return_inverse=True)
    task = Task.of(kind, tuple(map(str, range(y.shape[1]))), tuple(map(str, classes)))
    truth = Truth(task, metric, labels.reshape(y.shape).astype(np.float64), weights)
    library = Library.gather(list(_checked(models, truth, classes)), len(models), truth, seed)
    return Selection(**options).choose(library, seed)


def _task_kind(metric: Metric, y: np.ndarray, shape: tuple[int, ...]) -> TaskKind:
    if len(shape) == 2 and shape[1] > y.shape[1] and "multiclass" in metric.tasks:
        return "multiclass"
    if metric.takes != "values" and "binary" in metric.tasks and len(pd.unique(y.ravel())) == 2:
        return "binary"
    if "regression" in metric.tasks and metric.takes != "labels":
        return "regression"
    if "ordinal" in metric.tasks and y.dtype.kind in "iuf":
        return "ordinal"
    raise InputError(f"The metric {metric.name} needs two classes in y, or a column of predictions for each class.")


def _checked(models: list[Any], truth: Truth, classes: np.ndarray) -> Iterator[np.ndarray]:
    shape = len(truth.labels), truth.task.width
    for index, model in enumerate(models):
        values = np.asarray(model)
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(
                f"Model {index} must have finite predictions of shape {shape}; its shape is {values.shape}."
            )
        if truth.task.predicts_probabilities and not -1e-6 <= values.min() <= values.max() <= 1 + 1e-6:
            raise InputError(f"Model {index} has predictions outside 0 to 1. Give probabilities, or ranks over n.")
        yield np.interp(values, classes, np.arange(len(classes))) if truth.task.kind == "ordinal" else values
