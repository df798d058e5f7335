"""Metrics of predicted numbers and quantiles."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from medalist.competition import losses
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.formulas import Weights, correlation, covariance, mean, mid_ranks, ratio
from medalist.competition.task import TaskKind
from medalist.runtime.errors import InputError


class MSE(Metric):
    """Mean squared error."""

    tracking = "exact"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return _mean_loss(losses.SquaredError(), truth, guess, weights)


class RMSE(MSE):
    """Root mean squared error."""

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return super().measure(truth, guess, weights) ** 0.5


class RMSLE(RMSE):
    """Root mean squared error of `log1p` of the target."""

    log_scale = True
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return super().measure(np.log1p(truth), np.log1p(guess), weights)


class R2(MSE):
    """The share of the target's variance that is explained."""

    greater_is_better = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return float(1 - ratio(super().measure(truth, guess, weights), covariance(truth, truth, weights)))


class MAE(Metric):
    """Mean absolute error."""

    objective = "absolute"
    tracking = "exact"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return _mean_loss(losses.AbsoluteError(), truth, guess, weights)


class MAPE(Metric):
    """Mean absolute percentage error, as a fraction. Rows whose truth is zero have none, and are left out."""

    objective = "relative"
    tasks = ("regression",)
    tracking = "exact"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return _mean_loss(losses.RelativeError(), truth, guess, (truth != 0) * (1.0 if weights is None else weights))


class SMAPE(Metric):
    """Symmetric mean absolute percentage error, as a fraction from 0 to 2. Zero guessed for zero is no error."""

    objective = "relative"
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return 2 * mean(ratio(np.abs(truth - guess), np.abs(truth) + np.abs(guess), 0.0), weights)


class Poisson(Metric):
    """Mean Poisson deviance, for counts."""

    objective = "poisson"
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if truth.min() < 0:
            raise InputError(
                f"poisson scores counts, but the target goes down to {truth.min():g}. Set another --metric."
            )
        return _mean_loss(losses.PoissonDeviance(), truth, guess, weights)


class Pearson(Metric):
    """The correlation between the predictions and the target."""

    greater_is_better = compares_rows = True
    tracking = "close"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return correlation(truth, guess, weights)


class Spearman(Pearson):
    """The correlation between the ranks of the predictions and those of the target."""

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return correlation(mid_ranks(truth, weights), mid_ranks(guess, weights), weights)


class Pinball(Metric):
    """The pinball loss of a predicted quantile, or its mean over several.

    Args:
        quantiles: Each above 0 and below 1. With several, the submission has a column for each.

    Example:
        >>> Settings(metric=Pinball([0.1, 0.5, 0.9]))  # or metric="pinball@0.1,0.5,0.9"
    """

    quantiles: float | Sequence[float] = 0.5

    tracking = "close"

    def __post_init__(self) -> None:
        if not self.levels or not 0 < self.levels[0] <= self.levels[-1] < 1:
            raise InputError(f"pinball needs quantiles above 0 and below 1, as in pinball@0.9, not {self.quantiles}.")

    @property
    def levels(self) -> tuple[float, ...]:  # type: ignore[override]
        return tuple(np.unique(self.quantiles).tolist())

    @property
    def tasks(self) -> tuple[TaskKind, ...]:  # type: ignore[override]
        return ("regression",) if len(self.levels) == 1 else ("quantiles",)

    @property
    def objective(self) -> str:  # type: ignore[override]
        return self.name.replace("pinball", "quantile")

    @property
    def name(self) -> str:
        return "pinball@" + ",".join(f"{level:g}" for level in self.levels)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return _mean_loss(losses.Pinball(self.levels), truth, guess, weights) / len(self.levels)


class Interval(Metric):
    """Winkler's score of a prediction interval: its width, plus 2 / (1 - coverage) times the distance of a miss.

    Args:
        coverage: The share of the rows that the interval should hold, above 0 and below 1.
    """

    coverage: float = 0.9

    tasks: ClassVar[tuple[TaskKind, ...]] = ("quantiles",)
    tracking = "close"

    def __post_init__(self) -> None:
        if not 0 < self.coverage < 1:
            raise InputError(f"interval needs a coverage above 0 and below 1, as in interval@0.9, not {self.coverage}.")

    @property
    def levels(self) -> tuple[float, ...]:  # type: ignore[override]
        return round((1 - self.coverage) / 2, 12), round((1 + self.coverage) / 2, 12)

    @property
    def objective(self) -> str:  # type: ignore[override]
        return Pinball(self.levels).objective

    @property
    def name(self) -> str:
        return f"interval@{self.coverage:g}"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return _mean_loss(losses.Pinball(self.levels), truth, guess, weights) / self.levels[0]


def _mean_loss(loss: losses.Loss, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
    return mean(loss.per_row(truth[:, None], guess.reshape(len(truth), -1).astype(np.float64, copy=False)), weights)
