"""The losses that learners train on and ensembles choose weights by, each with its link to raw scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.special import expit, softmax, xlogy

SUREST = 1e-5
"""Probabilities are kept this far from 0 and 1 on their way to raw scores."""
SMALLEST_PROBABILITY = 1e-15
"""The floor under a probability that a metric or a decoder takes the logarithm of."""
_SMALLEST = 1e-12

Derivatives: TypeAlias = tuple[np.ndarray, np.ndarray]


def log_chances(probabilities: np.ndarray, floor: float = SMALLEST_PROBABILITY) -> np.ndarray:
    """Return the logarithms of probabilities, which are first raised to `floor`."""
    chances = np.maximum(probabilities, floor, dtype=np.float64)
    return np.log(chances, out=chances)


def log_odds(probabilities: np.ndarray, floor: float = SMALLEST_PROBABILITY) -> np.ndarray:
    """Return the log odds of probabilities, which are first kept `floor` away from 0 and 1."""
    return log_chances(probabilities, floor) - log_chances(1 - probabilities, floor)


@dataclass(frozen=True)
class Loss:
    """What a learner minimises. Labels and predictions have the shapes that `Task` describes."""

    name: ClassVar[str]
    """What the learners look up to find their library's objective."""

    def per_row(self, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """Return each row's loss, summed over the targets.

        Args:
            labels: Rows x targets.
            predictions: Rows x the task's width.
            groups: Each row's group, for a loss that compares the rows of a group.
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


class BlendableLoss(Loss):
    """A loss of terms that are linear in the predictions, so a blend's terms are the same blend of its members'."""

    newton_steps: ClassVar[int] = 1
    """How many quadratic approximations, each made at the last one's minimum, it takes to reach its own."""

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return all that the loss needs of each row: its errors, or the probability given to its label.

        Args:
            labels: Rows x targets.
            predictions: Rows x the task's width.
        """
        return predictions - labels

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        """Return the loss of each term.

        Args:
            terms: From `terms`, flattened or not.
        """
        raise NotImplementedError

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        """Return the slope and the curvature of the loss at each term.

        Args:
            terms: Of one blend, flattened.
            typical: Gives the mean of all the members' terms.
        """
        raise NotImplementedError

    def felt(self, change: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """Return a change of the terms without any part of it that leaves the loss as it is.

        Args:
            change: Flattened.
            curvature: From `derivatives`.
        """
        return change

    def of_raw_scores(self, width: int) -> "BlendableLoss":
        """Return the same loss, for blending raw scores in place of predictions.

        Args:
            width: Of the predictions.
        """
        return self

    def per_row(self, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        return self.of_terms(self.terms(labels, predictions)).sum(axis=1)


class SquaredError(BlendableLoss):
    """The loss whose best prediction is the mean."""

    name = "squared"

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return np.square(terms)

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        return 2 * terms, np.full_like(terms, 2)


class AbsoluteError(BlendableLoss):
    """The loss whose best prediction is the median."""

    name = "absolute"
    newton_steps = 3

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return np.abs(terms)

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        # Reweighted least squares, with the kink rounded off over the smallest quarter of the errors.
        size = np.abs(terms)
        missed = size[size > 0]
        size = np.maximum(size, np.quantile(missed[:: len(missed) // 2000 + 1], 0.25) if len(missed) else 1)
        return np.sign(terms), 0.5 / size


class RelativeError(AbsoluteError):
    """Absolute error as a share of the label. A label of zero counts for nothing."""

    name = "relative"

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.divide(predictions - labels, np.abs(labels), out=np.zeros(labels.shape), where=labels != 0)


@dataclass(frozen=True)
class Pinball(AbsoluteError):
    """The loss whose best prediction is a quantile.

    Args:
        levels: The quantile of each column of the predictions, or one for all the columns.
    """

    levels: tuple[float, ...]

    name = "quantile"

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return terms * self._slopes(terms)

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        return self._slopes(terms), super().derivatives(terms, typical)[1] / 2

    def _slopes(self, terms: np.ndarray) -> np.ndarray:
        levels = np.array(self.levels, terms.dtype)
        return ((terms.reshape(-1, len(levels)) > 0) - levels).reshape(terms.shape)


class PoissonDeviance(Loss):
    """The loss of a count's mean. Raw scores are its logarithm."""

    name = "poisson"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        means = np.maximum(predictions, _SMALLEST)
        return 2 * (xlogy(labels, labels / means) - labels + means).sum(axis=1)

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        return log_chances(predictions, SUREST)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(raw, 80))


class _LogLoss(BlendableLoss):
    newton_steps = 2

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return -np.log(terms)

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        # Without a floor, one row that the blend is surely wrong about would curve so sharply as to forbid every move.
        inverse = 1 / np.maximum(terms, typical() / 5)
        return -inverse, inverse**2


class BinaryLogLoss(_LogLoss):
    """Log loss of one probability for each target. Raw scores are log odds."""

    name = "binary"

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.clip(np.abs(predictions + (labels - 1)), _SMALLEST, 1)

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        return log_odds(predictions, SUREST)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return expit(raw)

    def of_raw_scores(self, width: int) -> BlendableLoss:
        return _LogisticLoss()


class CrossEntropy(_LogLoss):
    """Log loss of one probability for each class. Raw scores are their logarithms."""

    name = "multiclass"

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.clip(np.take_along_axis(predictions, labels.astype(np.intp), axis=1), _SMALLEST, 1)

    def to_raw(self, predictions: np.ndarray) -> np.ndarray:
        return log_chances(predictions, SUREST)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw, axis=1)

    def of_raw_scores(self, width: int) -> BlendableLoss:
        return _SoftmaxLoss(width)


class _LogisticLoss(BlendableLoss):
    """Binary log loss of log odds. A term is the log odds against the label."""

    newton_steps = 2

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions * (1 - 2 * labels)

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(np.minimum(terms, 80)))

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        wrong = 1 / (1 + np.exp(np.minimum(-terms, 80)))
        return wrong, wrong * (1 - wrong)


@dataclass(frozen=True)
class _SoftmaxLoss(BlendableLoss):
    """Cross-entropy of raw scores. A term is a class's lead over the true one; a row's terms share its loss evenly."""

    width: int

    newton_steps = 2

    def terms(self, labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return predictions - np.take_along_axis(predictions, labels.astype(np.intp), axis=1)

    def of_terms(self, terms: np.ndarray) -> np.ndarray:
        return np.log(self._row_sums(np.exp(terms.clip(-60, 60)))) / self.width

    def derivatives(self, terms: np.ndarray, typical: Callable[[], np.ndarray]) -> Derivatives:
        odds = np.exp(terms.clip(-60, 60))
        chances = odds / self._row_sums(odds)
        return chances, chances

    def felt(self, change: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        return change - self._row_sums(change * curvature)

    def _row_sums(self, cells: np.ndarray) -> np.ndarray:
        sums = cells.reshape(-1, self.width) @ np.ones(self.width, cells.dtype)
        return sums.repeat(self.width).reshape(cells.shape)
