"""The built-in metrics, and finding one by name."""

import re
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from medalist.competition.metrics.base import Metric, TableMetric
from medalist.competition.metrics.custom import CustomMetric
from medalist.competition.metrics.decoding import SMALLEST_PROBABILITY, Decoder, TopClasses
from medalist.competition.metrics.formulas import Weights, auc, correlation, covariance, margins, mean, mid_ranks, ratio
from medalist.competition.task import Task, TaskKind
from medalist.runtime.errors import InputError, unknown


class RMSE(Metric):
    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return mean(np.square(truth - guess), weights) ** 0.5


class RMSLE(RMSE):
    log_scale = True
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return super().measure(np.log1p(truth), np.log1p(guess), weights)


class MAE(Metric):
    objective = "absolute"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return mean(np.abs(truth - guess), weights)


class MAPE(Metric):
    """As a fraction. Rows whose truth is zero have no percentage error, and are left out."""

    objective = "relative"
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        counted = (truth != 0) * (1.0 if weights is None else weights)
        return mean(ratio(np.abs(truth - guess), np.abs(truth), 0.0), counted)


class SMAPE(Metric):
    """As a fraction from 0 to 2. Zero guessed for zero is no error."""

    objective = "relative"
    tasks = ("regression",)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return 2 * mean(ratio(np.abs(truth - guess), np.abs(truth) + np.abs(guess), 0.0), weights)


class R2(Metric):
    greater_is_better = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return float(1 - ratio(mean(np.square(truth - guess), weights), covariance(truth, truth, weights)))


class Pearson(Metric):
    greater_is_better = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return correlation(truth, guess, weights)


class Spearman(Metric):
    greater_is_better = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return correlation(mid_ranks(truth, weights), mid_ranks(guess, weights), weights)


class AUC(Metric):
    """For multiclass, the mean of each class that occurs against the rest."""

    greater_is_better = True
    takes = "scores"
    tasks = ("binary", "multiclass")

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if guess.ndim == 1:
            return auc(truth, guess, weights)
        present = np.flatnonzero(np.bincount(truth.astype(np.intp), weights))
        return float(ratio(sum(auc(truth == each, guess[:, each], weights) for each in present), len(present)))


class Gini(Metric):
    """Normalized, so 2 AUC - 1 for a binary target. Tied guesses share their rank."""

    greater_is_better = True
    takes = "scores"
    tasks = ("binary", "regression")

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if ((truth == 0) | (truth == 1)).all():
            return 2 * auc(truth, guess, weights) - 1
        reached, possible = (covariance(truth, mid_ranks(order, weights), weights) for order in (guess, truth))
        return float(ratio(reached, possible))


class Logloss(Metric):
    takes = "probabilities"
    tasks: ClassVar[tuple[TaskKind, ...]] = ("binary", "multiclass")

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if guess.ndim == 1:
            chance = np.abs(1 - truth - guess)
        else:
            chance = guess[np.arange(len(truth)), truth.astype(np.intp)] / np.einsum("ij->i", guess)
        return -mean(np.log(np.maximum(chance, SMALLEST_PROBABILITY)), weights)


class Mlogloss(Logloss):
    tasks = ("multiclass", "binary")


class Accuracy(TableMetric):
    likeliest_is_best = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return mean(truth == guess, weights)

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, _ = margins(tables)
        return ratio(right.sum(axis=-1), true.sum(axis=-1))


class BalancedAccuracy(TableMetric):
    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, _ = margins(tables)
        return ratio(ratio(right, true, 0.0).sum(axis=-1), (true > 0).sum(axis=-1))


class MacroF1(TableMetric):
    tasks = ("multiclass", "binary", "ordinal")

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, guessed = margins(tables)
        return ratio(ratio(2 * right, true + guessed, 0.0).sum(axis=-1), (true + guessed > 0).sum(axis=-1))


class F1(TableMetric):
    """Of the positive class. With more than two classes it is macro F1."""

    tasks = ("binary", "multiclass")

    def score(self, task: Task, labels: np.ndarray, decoded: np.ndarray, weights: Weights = None) -> float:
        score = super().score if task.kind == "binary" else MacroF1().score
        return score(task, labels, decoded, weights)

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, guessed = margins(tables)
        return ratio(2 * right[..., 1], true[..., 1] + guessed[..., 1], 0.0)


class MCC(TableMetric):
    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, guessed = margins(tables / tables.sum(axis=(-2, -1), keepdims=True))
        spread = (1 - np.square(true).sum(axis=-1)) * (1 - np.square(guessed).sum(axis=-1))
        agreement = right.sum(axis=-1) - (true * guessed).sum(axis=-1)
        return ratio(agreement, np.sqrt(spread * (spread > 1e-14)), 0.0)


class QWK(TableMetric):
    """Quadratic weighted kappa, with distances counted in class positions."""

    tasks = ("ordinal", "binary", "multiclass")

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        _, true, guessed = margins(tables)
        positions = np.arange(tables.shape[-1], dtype=np.float64)
        penalty = np.square(positions[:, None] - positions)
        observed = np.einsum("...ij,ij->...", tables, penalty) * true.sum(axis=-1)
        return 1 - ratio(observed, (true @ penalty * guessed).sum(axis=-1))


class MAPAtK(Metric):
    """Mean average precision of k ranked guesses at a row's one true class."""

    k: int = 3

    greater_is_better = True
    takes = "labels"
    tasks = ("multiclass",)

    @property
    def name(self) -> str:
        return f"map@{self.k}"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        hits = guess.reshape(len(truth), -1)[:, : self.k] == truth[:, None]
        return mean(hits.any(axis=1) / (hits.argmax(axis=1) + 1), weights)

    def fit_decoder(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights = None) -> Decoder:
        return TopClasses(self.k)


_BUILT_IN = (
    *(RMSE, RMSLE, MAE, MAPE, SMAPE, R2, Pearson, Spearman),
    *(AUC, Gini, Logloss, Mlogloss, Accuracy, BalancedAccuracy, F1, MacroF1, MCC, QWK),
)
METRICS: dict[str, Metric] = {kind().name: kind() for kind in _BUILT_IN}
_ALIASES = {"roc_auc": "auc", "log_loss": "logloss", "f1_macro": "macro_f1", "normalized_gini": "gini"}
_USUAL = {"regression": "rmse", "binary": "auc", "multiclass": "mlogloss", "ordinal": "qwk"}


def resolve_metric(given: str | Metric | Callable[..., Any]) -> Metric:
    """A metric from its name, a function of (truth, guess) or a scikit-learn scorer."""
    if isinstance(given, Metric):
        return given
    if isinstance(given, type):
        raise InputError(f"The metric {given.__name__} is a class. Write {given.__name__}(...).")
    if callable(given):
        return CustomMetric.from_scorer(given) if hasattr(given, "_score_func") else CustomMetric(given)
    name = re.sub(r"[\s-]+", "_", str(given).strip().lower())
    if top := re.fullmatch(r"map@([1-9]\d*)", name):
        return MAPAtK(int(top[1]))
    if name == "map@k":
        raise InputError("The metric map@k needs its number of guesses. Write it as map@3, for example.")
    if (metric := METRICS.get(_ALIASES.get(name, name))) is None:
        raise unknown("metric", given, [*METRICS, "map@3"])
    return metric


def usual_metric(kind: TaskKind) -> Metric:
    return METRICS[_USUAL[kind]]
