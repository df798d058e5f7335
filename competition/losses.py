"""Training losses, each with the link between a learner's raw scores and its predictions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit, softmax

SUREST = 1e-5
"""Probabilities are kept this far from 0 and 1 on their way to raw scores."""
_SMALLEST = 1e-12


@dataclass(frozen=True)
class Loss:
    """What a learner minimises. Labels and predictions have the shapes that `Task` describes."""

    name: ClassVar[str]
    """What the learners look up to find their library's objective."""

    def per_row(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each row's loss, summed over the targets.

        Args:
            labels: Rows x targets.
            predictions: Rows x the task's width.
        """
        raise NotImplementedError

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        """Return the unbounded scores behind some predictions, such as log odds.

        Args:
            predictions: Rows x the task's width.
        """
        return predictions

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        """Return the predictions that some raw scores stand for.

        Args:
            raw: Rows x the task's width.
        """
        return raw


class SquaredError(Loss):
    """The loss whose best prediction is the mean."""

    name = "squared"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.square(labels - predictions).sum(axis=1)


class AbsoluteError(Loss):
    """The loss whose best prediction is the median."""

    name = "absolute"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.abs(labels - predictions).sum(axis=1)


class BinaryLogLoss(Loss):
    """Log loss of one probability for each target. Raw scores are log odds."""

    name = "binary"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return -np.log(np.abs(1 - labels - predictions) + _SMALLEST).sum(axis=1)

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        return logit(np.clip(predictions, SUREST, 1 - SUREST))

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return expit(raw)


class CrossEntropy(Loss):
    """Log loss of one probability for each class. Raw scores are their logarithms."""

    name = "multiclass"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return -np.log(np.take_along_axis(predictions, labels.astype(np.intp), axis=1)[:, 0] + _SMALLEST)

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(np.clip(predictions, SUREST, 1 - SUREST))

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw, axis=1)
