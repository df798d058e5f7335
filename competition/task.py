"""What is to be predicted, and the shapes that labels and predictions take everywhere."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from medalist.competition.losses import AbsoluteError, BinaryLogLoss, CrossEntropy, Loss, SquaredError

TaskKind = Literal["regression", "binary", "multiclass", "ordinal"]


@dataclass(frozen=True)
class Task:
    """What is to be predicted. Labels are a float array of rows x targets, and predictions one of rows x `width`.

    Args:
        targets: The names of the target columns.
        classes: The labels as the training file spells them; with several binary targets, those of the first.
    """

    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()

    kind: ClassVar[TaskKind]
    """Its name in the settings and in stored files."""
    predicts_probabilities: ClassVar[bool] = False

    @staticmethod
    def of(kind: str, targets: tuple[str, ...], classes: tuple[str, ...] = ()) -> "Task":
        """Make the task that a setting names.

        Args:
            kind: Such as "binary".
            targets: The names of the target columns.
            classes: The labels as the training file spells them.
        """
        return {task.kind: task for task in Task.__subclasses__()}[kind](targets, classes)  # type: ignore[index]

    @property
    def prediction_names(self) -> tuple[str, ...]:
        """A name for each column of the predictions."""
        return self.targets

    @property
    def width(self) -> int:
        """The number of columns in the predictions."""
        return len(self.prediction_names)

    def loss(self, objective: str = "squared") -> Loss:
        """Return the loss to train on.

        Args:
            objective: What the metric asks for, where the task leaves a choice.
        """
        return SquaredError() if objective == "squared" else AbsoluteError()

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        """Return the predictions of a perfect model.

        Args:
            labels: Rows x targets.
        """
        return labels


class Regression(Task):
    """One number for each target, in the target's own units."""

    kind = "regression"


class Ordinal(Task):
    """Ordered classes. A label is a position among them, and a prediction a real number on that scale."""

    kind = "ordinal"


class Binary(Task):
    """A label is 0 or 1 for each target, and a prediction is the probability of 1."""

    kind = "binary"
    predicts_probabilities = True

    def loss(self, objective: str = "squared") -> Loss:
        return BinaryLogLoss()


class Multiclass(Task):
    """A label is a position among the classes, and a prediction has one probability for each class."""

    kind = "multiclass"
    predicts_probabilities = True

    @property
    def prediction_names(self) -> tuple[str, ...]:
        return self.classes

    def loss(self, objective: str = "squared") -> Loss:
        return CrossEntropy()

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        return (labels == np.arange(self.width)).astype(np.float64)
