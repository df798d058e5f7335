"""The scale on which predictions are added up."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from medalist.competition.losses import BlendableLoss, log_chances, log_odds
from medalist.competition.metrics.base import Metric
from medalist.competition.task import Task

_SUREST = 1e-7
"""Probabilities are stored in single precision, which cannot come closer to 1."""


@dataclass(frozen=True, eq=False)
class Space:
    """Where an ensemble adds up its members: the metric's working space, or the log odds.

    Args:
        task: What is predicted.
        metric: Sets the working space and the smooth loss.
        log_odds: Whether probabilities become log odds, or their logarithms where each class has a column.
        centre: What is taken as zero, for each column. Given one, the weights need not sum to one: a greater sum
            stretches the blend away from it.
    """

    task: Task
    metric: Metric
    log_odds: bool = False
    centre: list[float] | None = None

    @property
    def loss(self) -> BlendableLoss:
        """The smooth loss of predictions in this space."""
        loss = self.metric.blending_loss(self.task)
        return loss.of_raw_scores(self.task.width) if self.log_odds else loss

    @property
    def only_order_counts(self) -> bool:
        """Whether the scale and the offset of the blend are nothing to the metric."""
        is_one_value = self.task.width == 1 and not self.task.predicts_probabilities
        return self.task.predicts_order or (is_one_value and self.metric.ignores_scale)

    def forward(self, predictions: np.ndarray) -> np.ndarray:
        """Move predictions into this space.

        Args:
            predictions: Rows x the task's width, in the target's units.
        """
        if self.log_odds:
            return (log_chances if self.task.has_class_columns else log_odds)(predictions, _SUREST)
        working = self.metric.to_working(predictions)
        return working if self.centre is None else working - self.centre

    def backward(self, values: np.ndarray) -> np.ndarray:
        """Undo `forward`.

        Args:
            values: Rows x the task's width.
        """
        if self.log_odds:
            return self.task.loss().from_raw(values)
        return self.metric.from_working(values if self.centre is None else values + self.centre)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        """Return labels as `loss` takes them.

        Args:
            labels: Rows x targets.
        """
        return labels if self.log_odds else self.forward(self.task.plain_labels(labels))

    def params(self, stretch: float) -> dict[str, Any]:
        """Return what an ensemble's record must hold for its blend to be made again.

        Args:
            stretch: The sum of the weights.
        """
        where = {"log_odds": True} if self.log_odds else {"centre": self.centre}
        return where | {"stretch": stretch} if self.can_stretch else {}

    @property
    def can_stretch(self) -> bool:
        """Whether weights may sum to more or less than one."""
        return self.log_odds or self.centre is not None
