"""Metrics of predicted classes and their probabilities."""

from typing import ClassVar

import numpy as np

from medalist.competition.losses import log_chances
from medalist.competition.metrics.base import Metric, TableMetric
from medalist.competition.metrics.decoding import Decoder, Thresholds
from medalist.competition.metrics.formulas import (
    Weights,
    auc,
    average_precision,
    covariance,
    margins,
    mean,
    mid_ranks,
    ratio,
)
from medalist.competition.scoring import ScoredRows
from medalist.competition.task import TaskKind


class AUC(Metric):
    """The area under the ROC curve. For multiclass, the mean of each class that occurs against the rest."""

    greater_is_better = True
    takes = "scores"
    tasks = ("binary", "multiclass")
    tracking = "close"

    _of_class = staticmethod(auc)

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if guess.ndim == 1:
            return self._of_class(truth, guess, weights)
        present = np.flatnonzero(np.bincount(truth.astype(np.intp), weights))
        return float(ratio(sum(self._of_class(truth == at, guess[:, at], weights) for at in present), len(present)))


class AveragePrecision(AUC):
    """The area under the precision-recall curve. For multiclass, the mean of each class against the rest."""

    _of_class = staticmethod(average_precision)


class Gini(Metric):
    """The normalized Gini coefficient, which is 2 AUC - 1 for a binary target. Tied guesses share their rank."""

    greater_is_better = True
    takes = "scores"
    tasks = ("binary", "regression")
    tracking = "close"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if ((truth == 0) | (truth == 1)).all():
            return 2 * auc(truth, guess, weights) - 1
        reached, possible = (covariance(truth, mid_ranks(order, weights), weights) for order in (guess, truth))
        return float(ratio(reached, possible))


class Logloss(Metric):
    """The mean negative logarithm of the probability given to the true class."""

    takes = "probabilities"
    tasks: ClassVar[tuple[TaskKind, ...]] = ("binary", "multiclass")
    tracking = "exact"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if guess.ndim == 1:
            chance = np.abs(1 - truth - guess)
        else:
            chance = guess[np.arange(len(truth)), truth.astype(np.intp)] / np.einsum("ij->i", guess)
        return -mean(log_chances(chance), weights)


class Mlogloss(Logloss):
    """Log loss, for a target that is expected to have more than two classes."""

    tasks = ("multiclass", "binary")


class Accuracy(TableMetric):
    """The share of the rows whose class is right."""

    likeliest_is_best = True

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return mean(truth == guess, weights)

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, _ = margins(tables)
        return ratio(right.sum(axis=-1), true.sum(axis=-1))


class BalancedAccuracy(TableMetric):
    """The mean of the classes' recalls."""

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, _ = margins(tables)
        return ratio(ratio(right, true, 0.0).sum(axis=-1), (true > 0).sum(axis=-1))


class MacroF1(TableMetric):
    """The mean of the classes' F1 scores."""

    tasks = ("multiclass", "binary", "ordinal")

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, guessed = margins(tables)
        return ratio(ratio(2 * right, true + guessed, 0.0).sum(axis=-1), (true + guessed > 0).sum(axis=-1))


class F1(TableMetric):
    """The F1 score of the positive class. With more than two classes it is macro F1."""

    tasks = ("binary", "multiclass")

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        return MacroF1().score_rows(rows, decoded) if rows.task.has_class_columns else super().score_rows(rows, decoded)

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        right, true, guessed = margins(tables)
        return ratio(2 * right[..., 1], true[..., 1] + guessed[..., 1], 0.0)


class MicroF1(Metric):
    """The F1 score of all the labels of several binary targets, pooled. With one target it is the accuracy."""

    greater_is_better = True
    takes = "labels"
    tasks = ("binary", "multiclass")
    tracking = "close"

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        if len(rows.task.targets) == 1:
            return Accuracy().score_rows(rows, decoded)
        return self._of_counts((rows.labels * decoded).sum(axis=1), (rows.labels + decoded).sum(axis=1), rows.weights)

    def _of_counts(self, shared: np.ndarray, both: np.ndarray, weights: Weights) -> float:
        return float(ratio(2 * mean(shared, weights), mean(both, weights), 0.0))

    def _fit_labels(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        if len(rows.task.targets) == 1:
            return Accuracy().decoder_for(rows, predictions)
        # One threshold serves all the labels, since each adds to the same counts. With calibrated probabilities
        # the best one is below a half.
        tried = [
            Thresholds([step / 20] * rows.task.width, at_least_one)
            for at_least_one in (True, False)
            for step in range(12, 1, -1)
        ]
        some = rows.sample(500_000 // rows.task.width)
        judged, chances = rows.take(some), predictions[some]
        return min(tried, key=lambda decode: judged.loss(decode(chances)))


class SamplesF1(MicroF1):
    """The mean over the rows of the F1 score of a row's set of labels. No label guessed for none scores 1."""

    def _of_counts(self, shared: np.ndarray, both: np.ndarray, weights: Weights) -> float:
        return mean(ratio(2 * shared, both, 1.0), weights)


class MCC(TableMetric):
    """Matthews' correlation coefficient."""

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
