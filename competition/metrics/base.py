"""What every metric knows: its direction, what it takes, and how to decode predictions into that."""

import re
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from medalist.competition.losses import BlendableLoss, SquaredError
from medalist.competition.metrics.calibration import fit_cuts, fit_temperature, fit_threshold
from medalist.competition.metrics.decoding import Clip, CutPoints, Decoder, Temperature, Thresholds, expected_position
from medalist.competition.metrics.formulas import Weights, confusion
from medalist.competition.scoring import ScoredRows
from medalist.competition.task import Task, TaskKind
from medalist.runtime.spec import Spec

Takes = Literal["values", "scores", "probabilities", "labels"]


class Metric(Spec):
    """How a competition is scored.

    A subclass writes `measure` for one target, or `score_rows` to see all targets and the rows' groups, and sets
    whichever class attributes differ. `ScoredRows` is how the rest of the code uses a metric.

    Example:
        >>> class WorstError(Metric):
        ...     def measure(self, truth, guess, weights):
        ...         return abs(truth - guess).max()
    """

    greater_is_better: ClassVar[bool] = False
    takes: ClassVar[Takes] = "values"
    objective: ClassVar[str] = "squared"
    """The training loss that suits it in regression: "squared", "absolute", "relative", "poisson" or "quantile@Q"."""
    log_scale: ClassVar[bool] = False
    """Whether models train and are averaged on `log1p` of the target."""
    tasks: ClassVar[tuple[TaskKind, ...]] = ("regression", "ordinal", "binary")
    """The kinds of task that it can score, most usual first."""
    levels: ClassVar[tuple[float, ...]] = ()
    """The quantiles that it scores."""
    columns: ClassVar[tuple[str, ...] | None] = None
    """The competition's columns that it reads."""
    is_slow: ClassVar[bool] = False
    """Whether a call costs so much that ensembles should try their blends on fewer rows."""
    tracking: ClassVar[Literal["exact", "close", "unknown"]] = "unknown"
    """How well its blending loss tracks it. The less well, the more ensembles go by the metric itself."""

    @property
    def name(self) -> str:
        """What it is called on the leaderboard."""
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def compares_rows(self) -> bool:
        """Whether a row counts by how its prediction compares with the other rows', as in AUC."""
        return self.takes == "scores"

    @property
    def ignores_scale(self) -> bool:
        """Whether predicted values would score the same, once decoded, if they were all shifted or stretched."""
        return self.compares_rows or self.takes == "labels"

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        """Score one target.

        Args:
            truth: A label for each row.
            guess: A decoded prediction for each row, or rows x columns where a target has several.
            weights: Of the rows, if they have any.
        """
        raise NotImplementedError

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        """Score all targets; by default, as the mean of their scores.

        Args:
            rows: At least one row.
            decoded: A decoder's output for them.
        """
        labels = rows.task.as_values(rows.labels) if self.takes == "values" else rows.labels
        scores = [self.measure(truth, guess, rows.weights) for truth, guess in _per_target(labels, decoded)]
        return sum(scores) / len(scores)

    def decoder_for(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        """Fit the decoder that turns predictions into what this metric takes.

        Args:
            rows: To fit it on. There may be none.
            predictions: Out of fold, for those rows.
        """
        if self.takes == "values":
            return rows.task.value_decoder(rows.labels, predictions, rows.weights, self.objective)
        if self.takes == "labels":
            return self._fit_labels(rows, predictions) if len(rows) else _usual_label_decoder(rows.task)
        if self.takes == "probabilities" and len(rows):
            return Temperature([fit_temperature(*pair, rows.weights) for pair in _per_target(rows.labels, predictions)])
        return Clip(0.0, 1.0) if rows.task.predicts_probabilities else Decoder()

    def blending_loss(self, task: Task) -> BlendableLoss:
        """Return the smooth loss that stands in for this metric while ensembles search for weights.

        Args:
            task: What is predicted.
        """
        if self.takes == "values" and task.predicts_probabilities:
            return SquaredError()
        return task.blending_loss(self.objective)

    def loss(self, score: float) -> float:
        """Turn a score so that lower is better.

        Args:
            score: Of this metric.
        """
        return -score if self.greater_is_better else score

    def to_working(self, values: np.ndarray) -> np.ndarray:
        """Move values into the space in which to train and average.

        Args:
            values: Labels or predictions, in the target's units.
        """
        return np.log1p(np.maximum(values, 0)) if self.log_scale else values

    def from_working(self, values: np.ndarray) -> np.ndarray:
        """Undo `to_working`.

        Args:
            values: Predictions in the working space.
        """
        # The cap keeps a wild extrapolation finite even in single precision.
        return np.expm1(np.minimum(values, 80)) if self.log_scale else values

    def score(self, task: Task, labels: np.ndarray, decoded: np.ndarray, weights: Weights = None) -> float:
        """Score plain arrays; NaN where it is undefined. A metric of groups or other columns needs `ScoredRows`.

        Args:
            task: What is predicted.
            labels: Rows x targets.
            decoded: A decoder's output for those rows.
            weights: Of the rows, if they have any.
        """
        return ScoredRows(task, self, labels, weights).score(decoded)

    def fit_decoder(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights = None) -> Decoder:
        """Fit the decoder on plain arrays.

        Args:
            task: What is predicted.
            labels: Rows x targets.
            predictions: Out of fold, for those rows.
            weights: Of the rows, if they have any.
        """
        return ScoredRows(task, self, labels, weights).fit_decoder(predictions)

    def evaluate(self, task: Task, labels: np.ndarray, predictions: np.ndarray, weights: Weights = None) -> float:
        """Fit the decoder on plain arrays, and score them with it.

        Args:
            task: What is predicted.
            labels: Rows x targets.
            predictions: Out of fold, for those rows.
            weights: Of the rows, if they have any.
        """
        return ScoredRows(task, self, labels, weights).evaluate(predictions)

    def _fit_labels(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        """The best of a few decoders, for each target by itself: all that can be afforded for a black box."""
        if len(rows.task.targets) == 1:
            return best_decoder(rows, predictions)
        thresholds: list[float] = []
        for place, target in enumerate(rows.task.targets):
            one = replace(rows, task=replace(rows.task, targets=(target,)), labels=rows.labels[:, [place]])
            thresholds += best_decoder(one, predictions[:, [place]]).arguments()["thresholds"]
        return Thresholds(thresholds)


class TableMetric(Metric):
    """A metric of labels that follows from their confusion table, so that many cuts can be tried at once."""

    greater_is_better = True
    takes = "labels"
    tasks: ClassVar[tuple[TaskKind, ...]] = ("binary", "multiclass", "ordinal")
    tracking = "close"
    likeliest_is_best: ClassVar[bool] = False
    """Whether true probabilities would need no tuning, so that it takes strong evidence to tune them."""

    @property
    def ignores_scale(self) -> bool:
        return not self.likeliest_is_best

    def of_tables(self, tables: np.ndarray) -> np.ndarray:
        """Score many confusion tables.

        Args:
            tables: An array of ... x true class x guessed class.
        """
        raise NotImplementedError

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        classes = int(max(truth.max(), guess.max(), 1)) + 1
        return float(self.of_tables(confusion(truth, guess, (classes, classes), weights)))

    def _fit_labels(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        wary, usual, weights = self.likeliest_is_best, _usual_label_decoder(rows.task), rows.weights

        def gain(tables: np.ndarray) -> np.ndarray:
            return self.of_tables(tables) * -self.loss(1.0)

        if isinstance(usual, Thresholds):
            pairs = _per_target(rows.labels, predictions)
            return Thresholds([fit_threshold(*pair, weights, gain, wary) for pair in pairs])
        if isinstance(usual, CutPoints) or self.tasks[0] == "ordinal":
            halfway = np.arange(len(rows.task.classes) - 1) + 0.5
            cuts = fit_cuts(rows.labels[:, 0], expected_position(predictions), weights, gain, halfway, wary)
            return CutPoints(cuts.tolist())
        return usual if wary else best_decoder(rows, predictions)


def best_decoder(rows: ScoredRows, predictions: np.ndarray) -> Decoder:
    """Return whichever of the task's decoders into classes scores best on these rows."""
    candidates = rows.task.label_decoders(rows.labels, predictions, rows.weights)
    return min(candidates, key=lambda decode: rows.loss(decode(predictions)))


def _usual_label_decoder(task: Task) -> Decoder:
    return task.label_decoders(np.empty((0, len(task.targets))), np.empty((0, task.width)), None)[0]


def _per_target(labels: np.ndarray, guesses: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    if guesses.shape[1] != labels.shape[1]:
        return [(labels[:, 0], guesses)]
    return list(zip(np.ascontiguousarray(labels.T), np.ascontiguousarray(guesses.T), strict=True))
