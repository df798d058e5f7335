"""The loss that early stopping follows: the task's own, or the one behind a user's `objective=`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from medalist.competition import losses
from medalist.competition.metrics.ranking import NDCG
from medalist.competition.order_losses import OrderLoss
from medalist.competition.scoring import ScoredRows
from medalist.model.training.problem import Problem

RowLosses: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""From the validation predictions to a loss for each row."""

_NAMES = {
    "squared": "l2 regression regression_l2 mse mean_squared_error rmse l2_root root_mean_squared_error "
    "reg:squarederror reg:linear squared_error r2",
    "absolute": "l1 regression_l1 mae mean_absolute_error reg:absoluteerror absolute_error",
    "quantile": "quantile reg:quantileerror",
    "expectile": "expectile",
    "mape": "mape mean_absolute_percentage_error",
    "huber": "huber",
    "fair": "fair",
    "pseudo-huber": "reg:pseudohubererror",
    "log-cosh": "logcosh",
    "squared log": "reg:squaredlogerror",
    "poisson": "poisson count:poisson",
    "gamma": "gamma reg:gamma",
    "tweedie": "tweedie reg:tweedie",
}
_FAMILIES = {name: family for family, names in _NAMES.items() for name in names.split()}


def validation_losses(problem: Problem, params: Mapping[str, Any]) -> RowLosses:
    """Return the function by which a fit's rounds are compared.

    Args:
        problem: The split being fitted.
        params: A booster's. Their `eval_metric` is used if it is known here, and otherwise their `objective`.
    """
    objective, labels = params.get("objective"), problem.valid.labels
    is_one_column = labels.shape[1] == problem.task.width == 1
    for given in [*np.ravel(params.get("eval_metric", [])), objective]:
        if not isinstance(given, str) or not is_one_column:
            continue
        name, _, options = given.partition(":") if "=" in given else (given, "", "")
        # CatBoost writes a loss's parameters into its name, as in "Quantile:alpha=0.9".
        shape = {**params, **dict(option.split("=", 1) for option in options.split(";") if "=" in option)}
        if family := _FAMILIES.get(name.lower()):
            # LightGBM alone spells it in lower case, and has another default.
            return partial(_named, family, {"alpha": 0.9 if name in ("quantile", "huber") else 0.5} | shape, labels)
        if name.lower() in ("auc", "roc_auc") and problem.task.predicts_probabilities:
            return partial(_within_parts, problem, _lost_auc)
        if name.lower().partition("@")[0] == "ndcg":
            return partial(_within_parts, problem, partial(_lost_ndcg, problem))
    if callable(objective):
        return _Integrated(objective, problem)
    if isinstance(problem.loss, OrderLoss):
        return partial(_within_parts, problem, problem.loss.per_row)
    return partial(problem.loss.per_row, labels)


def _named(family: str, params: Mapping[str, Any], labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    def number(*names: str, default: float = 1.0) -> float:
        return float(np.ravel(next((params[name] for name in names if name in params), default))[0])

    miss, means = np.abs(labels - predictions)[:, 0], np.maximum(predictions[:, 0], 1e-12)
    match family:
        case "squared":
            return miss**2
        case "absolute":
            return miss
        case "quantile" | "expectile":
            pinball = losses.Pinball((number("quantile_alpha", "alpha"),)).per_row(labels, predictions)
            return pinball if family == "quantile" else pinball * miss
        case "mape":
            return miss / np.maximum(np.abs(labels[:, 0]), 1)
        case "huber":
            inner = np.minimum(miss, number("delta", "alpha"))
            return inner * (miss - inner / 2)
        case "fair":
            return miss / number("fair_c") - np.log1p(miss / number("fair_c"))
        case "pseudo-huber":
            return np.hypot(miss / number("huber_slope"), 1)
        case "log-cosh":
            return np.logaddexp(miss, -miss)
        case "squared log":
            return np.square(np.log1p(labels[:, 0]) - np.log1p(means))
        case "poisson":
            return losses.PoissonDeviance().per_row(labels, predictions)
        case "gamma":
            return labels[:, 0] / means + np.log(means)
    power = number("tweedie_variance_power", "variance_power", default=1.5)
    return means ** (2 - power) / (2 - power) - labels[:, 0] * means ** (1 - power) / (1 - power or 1e-9)


def _lost_auc(labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """AUC rises with the sum of the positive rows' ranks."""
    return labels[:, 0] * pd.Series(predictions[:, 0]).rank(ascending=False, pct=True).to_numpy()


def _lost_ndcg(problem: Problem, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    metric = NDCG()
    score = metric.score_rows(ScoredRows(problem.task, metric, labels, groups=groups), predictions)
    return np.full(len(labels), 1 - np.nan_to_num(score))


def _within_parts(problem: Problem, per_row: Callable[..., np.ndarray], predictions: np.ndarray) -> np.ndarray:
    """A loss that compares rows is taken in each part alone, or a row's label would reach the parts that judge it."""
    found, parts = np.empty(len(predictions)), problem.stopping[0]
    for part in np.unique(parts):
        rows = problem.valid.take(places := np.flatnonzero(parts == part))
        found[places] = per_row(rows.labels, predictions[places], problem.groups_of(rows))
    return found


class _Integrated:
    """The loss of an objective that gives only derivatives: its gradient, summed along the path of the raw scores."""

    def __init__(self, objective: Callable[[np.ndarray, np.ndarray], Any], problem: Problem) -> None:
        self.objective, self.problem = objective, problem
        self.last: tuple[np.ndarray, np.ndarray] | None = None
        self.total = np.zeros(len(problem.valid))

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        raw = np.array(self.problem.loss.to_raw(predictions), np.float64)
        gradient = self.objective(self.problem.valid.labels[:, 0], raw[:, 0] if raw.shape[1] == 1 else raw)[0]
        gradient = np.reshape(gradient, raw.shape)
        if self.last is not None:
            self.total = self.total + ((raw - self.last[0]) * (gradient + self.last[1]) / 2).sum(axis=1)
        self.last = raw, gradient
        return self.total
