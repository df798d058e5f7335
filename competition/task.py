"""What is to be predicted, and the shapes that labels and predictions take everywhere."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from medalist.competition import losses
from medalist.competition.losses import BlendableLoss, Loss
from medalist.competition.metrics.calibration import fit_offsets
from medalist.competition.metrics.decoding import ClassUnits, Clip, CutPoints, Decoder, Multipliers, Offsets, Thresholds
from medalist.competition.metrics.formulas import Weights
from medalist.competition.order_losses import CoxLoss, Listwise

TaskKind = Literal["regression", "binary", "multiclass", "ordinal", "quantiles", "ranking", "survival"]


@dataclass(frozen=True)
class Task:
    """What is to be predicted. Labels are a float array of rows x targets, and predictions one of rows x `width`.

    Args:
        targets: The names of the target columns.
        classes: The labels as the training file spells them; with several binary targets, those of the first.
        levels: The quantiles to predict, in rising order.
    """

    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()
    levels: tuple[float, ...] = ()

    kind: ClassVar[TaskKind]
    """Its name in the settings and in stored files."""
    has_classes: ClassVar[bool] = False
    predicts_probabilities: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    """Whether each target has two classes, and a prediction for it is one probability."""
    has_class_columns: ClassVar[bool] = False
    """Whether a prediction has a column for each class."""
    predicts_order: ClassVar[bool] = False
    """Whether predictions only put the rows in order, so that their scale and offset mean nothing."""
    needs_groups: ClassVar[bool] = False
    """Whether it is scored within groups of rows, which a column must name."""

    @staticmethod
    def of(
        kind: str, targets: tuple[str, ...], classes: tuple[str, ...] = (), levels: tuple[float, ...] = ()
    ) -> "Task":
        """Make the task that a setting names.

        Args:
            kind: Such as "binary".
            targets: The names of the target columns.
            classes: The labels as the training file spells them.
            levels: The quantiles to predict.
        """
        return {task.kind: task for task in Task.__subclasses__()}[kind](targets, classes, levels)  # type: ignore[index]

    @property
    def prediction_names(self) -> tuple[str, ...]:
        """A name for each column of the predictions."""
        return self.targets

    @property
    def width(self) -> int:
        """The number of columns in the predictions."""
        return len(self.prediction_names)

    @property
    def class_numbers(self) -> np.ndarray:
        """The numbers that the classes spell, or their positions if they are not all numbers."""
        try:
            return np.array(self.classes, dtype=np.float64)
        except ValueError:
            return np.arange(len(self.classes), dtype=np.float64)

    def loss(self, objective: str = "squared") -> Loss:
        """Return the loss to train on.

        Args:
            objective: What the metric asks for, where the task leaves a choice.
        """
        return losses.AbsoluteError() if objective in ("absolute", "relative") else losses.SquaredError()

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        """Return the predictions of a perfect model.

        Args:
            labels: Rows x targets.
        """
        return labels

    @property
    def plain(self) -> "Task":
        """The regression or classification that stands in for this task where only those are known."""
        return self

    def plain_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return the labels of the `plain` task.

        Args:
            labels: Rows x targets.
        """
        return labels

    def from_plain(self, predictions: np.ndarray) -> np.ndarray:
        """Turn predictions for the `plain` task into predictions for this one.

        Args:
            predictions: Rows x the plain task's width.
        """
        return predictions

    def blending_loss(self, objective: str = "squared") -> BlendableLoss:
        """Return the smooth loss, of the plain labels, by which ensembles search for weights.

        Args:
            objective: What the metric asks for.
        """
        loss = self.loss(objective)
        return loss if isinstance(loss, BlendableLoss) else losses.SquaredError()

    def as_values(self, labels: np.ndarray) -> np.ndarray:
        """Return the labels as a metric of values sees them.

        Args:
            labels: Rows x targets.
        """
        return labels

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        """Return predictions in the target's own units, as other tools give and take them.

        Args:
            predictions: Rows x `width`.
        """
        return predictions

    def from_units(self, values: np.ndarray) -> np.ndarray:
        """Undo `in_units`.

        Args:
            values: Rows x `width`.
        """
        return values

    def value_decoder(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights, objective: str) -> Decoder:
        """Fit the decoder for a metric of values.

        Args:
            labels: Rows x targets. There may be no rows.
            predictions: Out of fold, for the same rows.
            weights: Of the rows, if they have any.
            objective: What the metric asks for.
        """
        floors = [0.0 if len(column) and column.min() >= 0 else None for column in labels.T]
        loss = self.loss(objective)
        if isinstance(loss, losses.Pinball):
            return Offsets(fit_offsets(labels - predictions, loss.levels, weights), floors, len(loss.levels) > 1)
        if isinstance(loss, losses.PoissonDeviance):
            # The deviance of any count from a mean of zero is infinite.
            return Clip([0.01 * float(column.mean()) if column.any() else 1e-6 for column in labels.T])
        return Clip(floors) if 0.0 in floors else Decoder()

    def label_decoders(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> list[Decoder]:
        """Return a few decoders into classes for a metric to choose from. With no rows, there is the usual one alone.

        Args:
            labels: Rows x targets.
            predictions: Out of fold, for the same rows.
            weights: Of the rows, if they have any.
        """
        return [Decoder()]

    def _class_shares(self, labels: np.ndarray, weights: Weights) -> np.ndarray:
        counts = np.bincount(labels[:, 0].astype(np.intp), weights, len(self.classes))
        return counts / counts.sum()


class Regression(Task):
    """One number for each target, in the target's own units."""

    kind = "regression"

    def loss(self, objective: str = "squared") -> Loss:
        if objective.startswith("quantile@"):
            return losses.Pinball((float(objective.removeprefix("quantile@")),))
        return losses.PoissonDeviance() if objective == "poisson" else super().loss(objective)

    def blending_loss(self, objective: str = "squared") -> BlendableLoss:
        return losses.RelativeError() if objective == "relative" else super().blending_loss(objective)


class Ordinal(Task):
    """Ordered classes. A label is a position among them, and a prediction a real number on that scale."""

    kind = "ordinal"
    has_classes = True

    def as_values(self, labels: np.ndarray) -> np.ndarray:
        return self.class_numbers[labels.astype(np.intp)]

    def in_units(self, predictions: np.ndarray) -> np.ndarray:
        return _rescale(predictions, np.arange(len(self.classes)), self.class_numbers)

    def from_units(self, values: np.ndarray) -> np.ndarray:
        return _rescale(values, self.class_numbers, np.arange(len(self.classes)))

    def value_decoder(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights, objective: str) -> Decoder:
        return ClassUnits(self.class_numbers.tolist())

    def label_decoders(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> list[Decoder]:
        halfway = np.arange(len(self.classes) - 1) + 0.5
        if not len(labels):
            return [CutPoints(halfway.tolist())]
        matching = np.quantile(predictions, self._class_shares(labels, weights).cumsum()[:-1].clip(0, 1))
        return [CutPoints(cuts.tolist()) for cuts in np.linspace(halfway, matching, 5)]


class Binary(Task):
    """A label is 0 or 1 for each target, and a prediction is the probability of 1."""

    kind = "binary"
    has_classes = predicts_probabilities = is_binary = True

    def loss(self, objective: str = "squared") -> Loss:
        return losses.BinaryLogLoss()

    def value_decoder(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights, objective: str) -> Decoder:
        # Absolute error is least at the median, which for two classes is the likelier one.
        return Thresholds([0.5] * self.width) if objective == "absolute" else Clip(0.0, 1.0)

    def label_decoders(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> list[Decoder]:
        tried = np.full((1, self.width), 0.5)
        if len(labels):
            positive = labels.mean(axis=0)
            shares = 1 / (1 + (positive / np.maximum(1 - positive, 1e-9))[:, None] * 1.4 ** np.arange(-4, 7))
            tried = np.vstack([tried, np.column_stack(list(map(np.quantile, predictions.T, shares)))])
        return [Thresholds(thresholds.tolist()) for thresholds in tried]


class Multiclass(Task):
    """A label is a position among the classes, and a prediction has one probability for each class."""

    kind = "multiclass"
    has_classes = predicts_probabilities = has_class_columns = True

    @property
    def prediction_names(self) -> tuple[str, ...]:
        return self.classes

    def loss(self, objective: str = "squared") -> Loss:
        return losses.CrossEntropy()

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        return (labels == np.arange(self.width)).astype(np.float64)

    def label_decoders(self, labels: np.ndarray, predictions: np.ndarray, weights: Weights) -> list[Decoder]:
        if not len(labels):
            return [Multipliers([1.0] * self.width)]
        shares = self._class_shares(labels, weights)
        shares = np.where(shares > 0, shares, shares.max())
        return [Multipliers((shares**-power).tolist()) for power in np.linspace(0, 1, 5)]


class Quantiles(Task):
    """One number as the label, and a prediction for each of `levels`, such as the two bounds of an interval."""

    kind = "quantiles"

    @property
    def prediction_names(self) -> tuple[str, ...]:
        return tuple(f"{self.targets[0]}_{level:g}" for level in self.levels)

    def loss(self, objective: str = "squared") -> Loss:
        return losses.Pinball(self.levels)

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        return self.from_plain(labels)

    @property
    def plain(self) -> Task:
        return Regression(self.targets)

    def from_plain(self, predictions: np.ndarray) -> np.ndarray:
        # The decoder moves each copy to its quantile of the out-of-fold errors.
        return predictions.repeat(self.width, axis=1)


class Ranking(Task):
    """A label is a row's relevance to its group, and a prediction a score that puts relevant rows first."""

    kind = "ranking"
    predicts_order = needs_groups = True

    def loss(self, objective: str = "squared") -> Loss:
        return Listwise()

    @property
    def plain(self) -> Task:
        return Regression(self.targets)


class Survival(Task):
    """A label is an event, 1 or else 0 for censored, and its time. A prediction is a risk: higher means sooner."""

    kind = "survival"
    predicts_order = True

    @property
    def prediction_names(self) -> tuple[str, ...]:
        return ("risk",)

    def loss(self, objective: str = "squared") -> Loss:
        return CoxLoss()

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        return self.plain_labels(labels)

    @property
    def plain(self) -> Task:
        return Regression(self.prediction_names)

    def plain_labels(self, labels: np.ndarray) -> np.ndarray:
        # By the Kaplan-Meier curve, the share of rows expected to outlast this one, less the share that it outlasts.
        events, moments = labels[:, 0], np.unique(labels[:, 1], return_inverse=True)[1]
        left = np.bincount(moments)[::-1].cumsum()[::-1]
        surviving = np.r_[1.0, np.cumprod(1 - np.bincount(moments, events) / left)]
        return (surviving[moments + 1] + events * surviving[moments] - 1)[:, None]


def _rescale(values: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Between class positions and the numbers that classes spell, straight on past both ends."""
    return np.interp(values, old, new) + values - values.clip(old[0], old[-1])
