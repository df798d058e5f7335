"""Smooth losses that stand in for a metric while weights are searched. Each needs one number per row and target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.builtin import MAE, MAPE, R2, RMSE, RMSLE, Logloss, Mlogloss
from medalist.competition.task import Task

Typical = Callable[[], np.ndarray]


@dataclass(frozen=True)
class SquaredLoss:
    unit: float = 1.0
    rounds = 1
    """How many quadratic models, each made at the last one's answer, it takes to reach the minimum."""

    def column(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """All that the loss needs of a trial. A blend's column is the same blend of its members' columns."""
        return _errors(predictions, labels, self.unit)

    def __call__(self, column: np.ndarray) -> np.ndarray:
        return column**2

    def derivatives(self, column: np.ndarray, typical: Typical) -> tuple[np.ndarray, np.ndarray]:
        """The slope and curvature at a blend's column; `typical` gives the mean of all columns."""
        return 2 * column, np.full_like(column, 2)


@dataclass(frozen=True)
class AbsoluteLoss:
    unit: float = 1.0
    relative: bool = False
    rounds = 3

    def column(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if not self.relative:
            return _errors(predictions, labels, self.unit)
        return np.divide(predictions - labels, np.abs(labels), out=np.zeros(labels.shape), where=labels != 0)

    def __call__(self, column: np.ndarray) -> np.ndarray:
        return np.abs(column)

    def derivatives(self, column: np.ndarray, typical: Typical) -> tuple[np.ndarray, np.ndarray]:
        # Reweighted least squares, with the kink rounded off over the smallest quarter of the errors.
        size = np.abs(column)
        missed = size[size > 0]
        size = np.maximum(size, np.quantile(missed[:: len(missed) // 2000 + 1], 0.25) if len(missed) else 1)
        return np.sign(column), 0.5 / size


@dataclass(frozen=True)
class LogLoss:
    multiclass: bool = False
    rounds = 2

    def column(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if self.multiclass:
            of_true_class = np.take_along_axis(predictions, labels.astype(np.intp), axis=1)
        else:
            of_true_class = np.abs(predictions + (labels - 1))
        return np.clip(of_true_class, 1e-12, 1)

    def __call__(self, column: np.ndarray) -> np.ndarray:
        return -np.log(column)

    def derivatives(self, column: np.ndarray, typical: Typical) -> tuple[np.ndarray, np.ndarray]:
        # Without a floor, one row that the blend is surely wrong about would curve so sharply as to forbid every move.
        inverse = 1 / np.maximum(column, typical() / 5)
        return -inverse, inverse**2


SmoothLoss = SquaredLoss | AbsoluteLoss | LogLoss

OWN_SMOOTH_LOSS = (RMSE, RMSLE, R2, MAE, MAPE, Logloss, Mlogloss)
"""Metrics that are at their best where their smooth loss is."""


def smooth_loss(task: Task, metric: Metric, labels: np.ndarray) -> SmoothLoss:
    """`labels` are in the metric's working space."""
    if task.predicts_probabilities:
        return SquaredLoss() if task.kind == "binary" and metric.takes == "values" else LogLoss(task.kind != "binary")
    # Errors are squared in single precision, which a target in extreme units would overflow or vanish in.
    spread = float(np.ptp(labels))
    unit = spread if spread > 1e9 or 0 < spread < 1e-6 else 1.0
    if metric.objective == "squared":
        return SquaredLoss(unit)
    return AbsoluteLoss(unit, relative=metric.objective == "relative" and task.kind == "regression")


def _errors(predictions: np.ndarray, labels: np.ndarray, unit: float) -> np.ndarray:
    return predictions - labels if unit == 1 else (predictions - labels) / unit
