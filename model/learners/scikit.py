"""Fitting and predicting with anything that has scikit-learn's `fit` and `predict`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.task import Task
from medalist.model.training.problem import Problem, Rows, shares


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """Predicts in the task's shape, with a column also for a class that the training rows lacked.

    Args:
        estimator: Fitted.
        task: What it predicts.
        classes: The positions of the classes that it was trained on.
    """

    estimator: Any
    task: Task
    classes: np.ndarray

    def __call__(self, values: Any) -> np.ndarray:
        task, n_rows = self.task, values.shape[0]
        if not n_rows:
            return np.empty((0, task.width))
        has_chances = task.predicts_probabilities and hasattr(self.estimator, "predict_proba")
        predict = self.estimator.predict_proba if has_chances else self.estimator.predict
        predictions = np.asarray(predict(values)).reshape(n_rows, -1)
        if len(task.targets) > 1 or predictions.shape[1] != len(self.classes) or not task.predicts_probabilities:
            return predictions
        chances = np.zeros((n_rows, len(task.classes)))
        chances[:, self.classes] = predictions
        return chances[:, -task.width :]


def fit_estimator(estimator: Any, values: Any, rows: Rows, problem: Problem) -> FittedEstimator:
    """Fit with the rows' weights. An estimator that takes none gets rows drawn in proportion to them.

    Args:
        estimator: It is fitted in place. If its `fit` returns something, that is what predicts.
        values: A matrix, frame or series with a row for each of `rows`.
        rows: The labels and weights.
        problem: For the task and the seed.
    """
    classifies = problem.task.predicts_probabilities
    labels = rows.labels.astype(int) if classifies else rows.labels
    labels, weighting = labels[:, 0] if labels.shape[1] == 1 else labels, {}
    if rows.weights is not None:
        from sklearn.utils.validation import has_fit_parameter

        weights = rows.weights / rows.weights.mean()
        last_name, last = estimator.steps[-1] if hasattr(estimator, "steps") else ("", estimator)
        if has_fit_parameter(last, "sample_weight"):
            weighting = {f"{last_name}__sample_weight".lstrip("_"): weights}
        else:
            copies = np.floor(weights + np.random.default_rng(problem.seed).random(len(weights))).astype(int)
            drawn = np.repeat(np.arange(len(weights)), copies)
            values, labels = getattr(values, "iloc", values)[drawn], labels[drawn]
    fitted = estimator.fit(values, labels, **weighting)
    classes = np.sort(pd.unique(labels.ravel())) if classifies else np.arange(0)
    return FittedEstimator(estimator if fitted is None else fitted, problem.task, classes)


def importances_of(estimator: Any, names: list[str]) -> dict[str, float]:
    """Return an estimator's importances or squared coefficients as shares by name, if it has any.

    Args:
        estimator: Fitted.
        names: Of its matrix's columns.
    """
    values = getattr(estimator, "feature_importances_", None)
    if values is None and hasattr(estimator, "coef_"):
        values = np.square(np.atleast_2d(estimator.coef_)).sum(axis=0)
    return shares(names, values) if values is not None and len(values) == len(names) else {}
