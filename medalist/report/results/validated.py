"""The submission's out-of-fold predictions beside their labels, in one form for every task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from medalist.competition.scoring import ScoredRows
from medalist.report.measures import pick


@dataclass(eq=False)
class Validated:
    """Some rows that the submission was validated on.

    Args:
        rows: Their labels, weights and groups.
        places: Their positions among the folds' `scored_rows`, rising.
        predictions: Before decoding.
        decoded: As the metric takes them.
    """

    rows: ScoredRows
    places: np.ndarray
    predictions: np.ndarray
    decoded: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def take(self, chosen: np.ndarray) -> "Validated":
        """Return some of the rows.

        Args:
            chosen: Rising positions among these rows, or a mask.
        """
        return Validated(self.rows.take(chosen), self.places[chosen], self.predictions[chosen], self.decoded[chosen])

    def sample(self, most: int) -> "Validated":
        """Return a random part of the rows, in whole groups.

        Args:
            most: About how many rows.
        """
        if len(self) <= most:
            return self
        return self.take(pick(len(self), most) if self.rows.groups is None else self.rows.sample(most))

    @cached_property
    def answers(self) -> np.ndarray:
        """What is submitted, unless decoding leaves only a class: then the probabilities or positions behind it."""
        task, takes = self.rows.task, self.rows.metric.takes
        is_same_kind = takes == "probabilities" if task.has_classes else self.decoded.shape == self.predictions.shape
        return self.decoded if is_same_kind else self.predictions

    @cached_property
    def chosen(self) -> np.ndarray:
        """For a task with classes, the class that is chosen for each row and target."""
        task = self.rows.task
        if self.rows.metric.takes == "labels":
            return self.decoded[:, : len(task.targets)].astype(int)
        if task.has_class_columns:
            return self.answers.argmax(axis=1)[:, None]
        return self.answers.round().clip(0, len(task.classes) - 1).astype(int)

    @cached_property
    def said(self) -> np.ndarray:
        """The answers on the scale on which errors count: the metric's, or percentiles if only their order does."""
        return self._comparable(self.answers)

    @cached_property
    def wanted(self) -> np.ndarray:
        """What a perfect model would have said."""
        return self._comparable(self.rows.task.ideal(self.rows.labels))

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's loss, times its weight: the training loss, or the squared gap between percentiles."""
        task, metric = self.rows.task, self.rows.metric
        if task.predicts_order:
            losses = np.square(self.said - self.wanted).sum(axis=1)
        else:
            loss = (
                task.blending_loss(metric.objective) if metric.objective == "relative" else task.loss(metric.objective)
            )
            losses = loss.per_row(metric.to_working(self.rows.labels), self.said)
        return losses if self.rows.weights is None else losses * self.rows.weights

    def _comparable(self, values: np.ndarray) -> np.ndarray:
        if not self.rows.task.predicts_order:
            return self.rows.metric.to_working(values)
        groups = pd.Series(values[:, 0]).groupby(np.zeros(len(self)) if self.rows.groups is None else self.rows.groups)
        return ((groups.rank() - 0.5) / groups.transform("size")).to_numpy()[:, None]
