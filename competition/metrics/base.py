"""What every metric knows: its direction, what it takes, and how to decode predictions into that."""

import re
from typing import ClassVar, Literal

import numpy as np

from medalist.competition.metrics.calibration import fit_cuts, fit_temperature, fit_threshold
from medalist.competition.metrics.decoding import (
    ClassUnits,
    Clip,
    CutPoints,
    Decoder,
    Multipliers,
    Temperature,
    Thresholds,
    expected_position,
)
from medalist.competition.metrics.formulas import Weights, confusion
from medalist.competition.task import Task, TaskKind
from medalist.runtime.spec import Spec

Takes = Literal["values", "scores", "probabilities", "labels"]
Objective = Literal["squared", "absolute", "relative"]


class Metric(Spec):
    """A subclass writes `measure` for one target, and sets whichever class attributes differ."""

    greater_is_better: ClassVar[bool] = False
    takes: ClassVar[Takes] = "values"
    objective: ClassVar[Objective] = "squared"
    """The training loss that suits it in regression."""
    log_scale: ClassVar[bool] = False
    tasks: ClassVar[tuple[TaskKind, ...]] = ("regression", "ordinal", "binary")
    """The kinds of task that it can score, most usual first."""

    @property
    def name(self) -> str:
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        """The score of one target. `guess` is a vector, or rows x classes for multiclass probabilities and scores."""
        raise NotImplementedError

    def score(self, task: Task, labels: np.ndarray, decoded: np.ndarray, weights: Weights = None) -> float:
        """The mean over the targets; NaN where undefined."""
        if _is_empty(labels, weights) or not np.isfinite(decoded).all():
            return np.nan
        if task.kind == "ordinal" and self.takes == "values":
            labels = class_numbers(task)[labels.astype(np.intp)]
        with np.errstate(all="ignore"):
            scores = [self.measure(truth, guess, weights) for truth, guess in _per_target(labels, decoded)]
        return float(sum(scores) / len(scores))

    def fit_decoder(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights = None) -> Decoder:
        """Given no rows, it is the plain decoder: 0.5, rounding, or the likeliest class."""
        if self.takes == "labels":
            if _is_empty(labels, weights):
                return _plain_labels(task)
            return self._fit_labels(task, labels, predictions, weights)
        if self.takes == "probabilities" and not _is_empty(labels, weights):
            return Temperature([fit_temperature(*pair, weights) for pair in _per_target(labels, predictions)])
        if task.kind == "ordinal" and self.takes == "values":
            return ClassUnits(class_numbers(task).tolist())
        if task.predicts_probabilities:
            return Clip(0.0, 1.0)
        return Clip(0.0) if self.log_scale else Decoder()

    def evaluate(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights = None) -> float:
        """Fit a decoder on these rows and score them with it."""
        if not np.isfinite(predictions).all():
            return np.nan
        return self.score(task, labels, self.fit_decoder(task, labels, predictions, weights)(predictions), weights)

    def loss(self, score: float) -> float:
        """A score turned so that lower is better."""
        return -score if self.greater_is_better else score

    def to_working(self, values: np.ndarray) -> np.ndarray:
        """Into the space in which to train and average."""
        return np.log1p(np.maximum(values, 0)) if self.log_scale else values

    def from_working(self, values: np.ndarray) -> np.ndarray:
        # The cap keeps a wild extrapolation finite even in single precision.
        return np.expm1(np.minimum(values, 80)) if self.log_scale else values

    def _fit_labels(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> Decoder:
        """The best of a few decoders, which is all that can be afforded for a metric that is a black box."""

        def best(candidates: list[Decoder], truth: np.ndarray, guess: np.ndarray) -> int:
            losses = [self.loss(self.score(task, truth, decode(guess), weights)) for decode in candidates]
            return int(np.fmin(losses, np.inf).argmin())

        if task.kind == "binary":
            chosen = []
            for truth, chances in _per_target(labels, predictions):
                shares = 1 / (1 + truth.mean() / max(1 - truth.mean(), 1e-9) * 1.4 ** np.arange(-4, 7))
                tried = [0.5, *np.quantile(chances, shares).tolist()]
                chosen.append(tried[best([Thresholds([at]) for at in tried], truth[:, None], chances[:, None])])
            return Thresholds(chosen)
        counts = np.bincount(labels[:, 0].astype(np.intp), weights, len(task.classes))
        shares = np.where(counts > 0, counts, counts.max()) / counts.sum()
        if task.kind == "multiclass":
            candidates: list[Decoder] = [Multipliers((shares**-power).tolist()) for power in np.linspace(0, 1, 5)]
        else:
            matching = np.quantile(predictions, (counts.cumsum() / counts.sum())[:-1].clip(0, 1))
            candidates = [CutPoints(cuts.tolist()) for cuts in np.linspace(_halfway(task), matching, 5)]
        return candidates[best(candidates, labels, predictions)]


class TableMetric(Metric):
    """A metric of labels that follows from their confusion table, so that many cuts can be tried at once."""

    greater_is_better = True
    takes = "labels"
    tasks: ClassVar[tuple[TaskKind, ...]] = ("binary", "multiclass", "ordinal")
    likeliest_is_best: ClassVar[bool] = False
    """Whether true probabilities would need no tuning, so that it takes strong evidence to tune them."""

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        """The score of each table in an array of ... x true class x guessed class."""
        raise NotImplementedError

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        classes = int(max(truth.max(), guess.max(), 1)) + 1
        return float(self.of_tables(confusion(truth, guess, (classes, classes), weights)))

    def _fit_labels(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> Decoder:
        wary = self.likeliest_is_best

        def gain(tables: np.ndarray) -> np.ndarray:
            return self.of_tables(tables) * -self.loss(1.0)

        if task.kind == "binary":
            return Thresholds([fit_threshold(*pair, weights, gain, wary) for pair in _per_target(labels, predictions)])
        if "ordinal" in (task.kind, self.tasks[0]):
            cuts = fit_cuts(labels[:, 0], expected_position(predictions), weights, gain, _halfway(task), wary)
            return CutPoints(cuts.tolist())
        return _plain_labels(task) if wary else super()._fit_labels(task, labels, predictions, weights)


def class_numbers(task: Task) -> np.ndarray:
    """The numbers that the classes spell, or their positions if they are not all numbers."""
    try:
        return np.array(task.classes, dtype=np.float64)
    except ValueError:
        return np.arange(len(task.classes), dtype=np.float64)


def _is_empty(labels: np.ndarray, weights: Weights) -> bool:
    return not len(labels) or (weights is not None and not weights.any())


def _per_target(labels: np.ndarray, guesses: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    if guesses.shape[1] != labels.shape[1]:
        return [(labels[:, 0], guesses)]
    return list(zip(np.ascontiguousarray(labels.T), np.ascontiguousarray(guesses.T), strict=True))


def _halfway(task: Task) -> np.ndarray:
    return np.arange(len(task.classes) - 1) + 0.5


def _plain_labels(task: Task) -> Decoder:
    if task.kind == "binary":
        return Thresholds([0.5] * task.width)
    return Multipliers([1.0] * task.width) if task.kind == "multiclass" else CutPoints(_halfway(task).tolist())
