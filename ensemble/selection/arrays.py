"""Ensemble selection for predictions made anywhere."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.names import resolve_metric
from medalist.competition.metrics.on_rows import needs_rows
from medalist.competition.scoring import ScoredRows
from medalist.competition.task import Task, TaskKind
from medalist.ensemble.selection.bagged import Selection
from medalist.ensemble.selection.library import Library
from medalist.runtime.errors import InputError


def select_ensemble(
    predictions: Any,
    y: Any,
    metric: Any = "rmse",
    sample_weight: Any = None,
    seed: int = 0,
    groups: Any = None,
    **options: Any,
) -> np.ndarray:
    """Return a weight for each model, summing to one. For RMSLE the weights apply to `log1p` of the predictions.

    Args:
        predictions: An array of out-of-fold predictions for each model, or a DataFrame with a column for each.
            Probabilities are those of the sorted classes, or for two classes those of the greater alone.
        y: The labels. For `c_index`, two columns: the event and its time.
        metric: A name, a `Metric`, a function of (truth, guess) or a scikit-learn scorer.
        sample_weight: A weight for each row.
        seed: For the bags.
        groups: Each row's query, for a ranking metric.
        **options: Arguments of `Selection`.

    Example:
        >>> select_ensemble([[1.1, 2.1], [0.9, 1.9]], [1, 2], metric="mae")
        array([0.5, 0.5])
    """
    models = list(predictions.to_numpy().T if isinstance(predictions, pd.DataFrame) else predictions)
    y, metric = np.asarray(y), resolve_metric(metric)
    if not models or not y.size or pd.isna(y).any():
        raise InputError("select_ensemble needs at least one model's predictions, and a y with no blanks.")
    y = y.reshape(len(y), -1)
    weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights is not None and (weights.shape != (len(y),) or not (weights.min() >= 0 and weights.any())):
        raise InputError(f"sample_weight needs a number for each of the {len(y)} rows: none negative, not all zero.")
    if groups is not None and len(groups := pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]) != len(y):
        raise InputError(f"groups needs a value for each of the {len(y)} rows.")
    if needs_rows(metric):
        raise InputError(f"The metric {metric.name} needs a competition's rows. Give a function of (truth, guess).")
    kind = _task_kind(metric, y, np.shape(models[0]), groups is not None)
    task = Task.of(kind, tuple(map(str, range(y.shape[1]))), levels=metric.levels)
    classes, labels = np.unique(y, return_inverse=True) if task.has_classes else (np.empty(0), y)
    task = replace(task, classes=tuple(map(str, classes)))
    rows = ScoredRows(task, metric, labels.reshape(y.shape).astype(np.float64), weights, groups)
    library = Library.gather(list(_checked(models, rows)), np.arange(len(models)), rows, seed)
    return library.choose(lambda aligned: Selection(**options).choose(aligned, seed))


def _task_kind(metric: Metric, y: np.ndarray, shape: tuple[int, ...], has_groups: bool) -> TaskKind:
    if "ranking" in metric.tasks and has_groups:
        return "ranking"
    if metric.tasks == ("ranking",):
        raise InputError(f"The metric {metric.name} ranks the rows of each query. Give their `groups`.")
    if metric.tasks in (("quantiles",), ("survival",)):
        return metric.tasks[0]
    if len(shape) == 2 and shape[1] > y.shape[1] and "multiclass" in metric.tasks:
        return "multiclass"
    if metric.takes != "values" and "binary" in metric.tasks and len(pd.unique(y.ravel())) == 2:
        return "binary"
    if "regression" in metric.tasks and metric.takes != "labels":
        return "regression"
    if "ordinal" in metric.tasks and y.dtype.kind in "iuf":
        return "ordinal"
    raise InputError(f"The metric {metric.name} needs two classes in y, or a column of predictions for each class.")


def _checked(models: list[Any], rows: ScoredRows) -> Iterator[np.ndarray]:
    shape = len(rows), rows.task.width
    for index, model in enumerate(models):
        values = np.asarray(model)
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(
                f"Model {index} must have finite predictions of shape {shape}; its shape is {values.shape}."
            )
        if rows.task.predicts_probabilities and not -1e-6 <= values.min() <= values.max() <= 1 + 1e-6:
            raise InputError(f"Model {index} has predictions outside 0 to 1. Give probabilities, or ranks over n.")
        yield rows.task.from_units(values)
