"""Decoders turn predictions into what a metric takes, row by row. `calibration.py` fits them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from medalist.competition.losses import SMALLEST_PROBABILITY, log_chances, log_odds
from medalist.runtime.spec import Spec


class Decoder(Spec):
    """Turns rows x width predictions into what is submitted. This base class leaves them as they are."""

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return predictions


class Clip(Decoder):
    """Keeps predictions within bounds.

    Args:
        low: The least value, or one for each column; None for no bound.
        high: The greatest value.
    """

    low: float | Sequence[float | None] | None = None
    high: float | None = None

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        # None becomes NaN, which these two functions pass over.
        low, high = (np.array(bound, np.result_type(predictions, np.float32)) for bound in (self.low, self.high))
        return np.fmin(np.fmax(predictions, low), high)


class Offsets(Decoder):
    """Calibrates predicted quantiles.

    Args:
        offsets: What to add to each column.
        low: The least value for each target; None for no bound.
        ordered: Whether the columns are rising quantiles of one target, which are sorted so that they never cross.
    """

    offsets: Sequence[float]
    low: Sequence[float | None] | None = None
    ordered: bool = False

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        shifted = Clip(self.low)(predictions + np.asarray(self.offsets))
        return np.sort(shifted, axis=1) if self.ordered else shifted


class ClassUnits(Decoder):
    """Goes from an ordinal task's scale of positions to the numbers that its classes stand for.

    Args:
        values: The number of each class.
    """

    values: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return np.interp(predictions, np.arange(len(self.values)), self.values)


class Thresholds(Decoder):
    """Answers 1 above a threshold, and otherwise 0.

    Args:
        thresholds: One for each target.
        at_least_one: Whether a row's likeliest target is 1 in any case, as where every row has some label.
    """

    thresholds: Sequence[float]
    at_least_one: bool = False

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        chosen = (predictions > np.asarray(self.thresholds)).astype(np.intp)
        if self.at_least_one:
            chosen[np.arange(len(chosen)), predictions.argmax(axis=1)] = 1
        return chosen


class CutPoints(Decoder):
    """Answers the class whose position is the number of cut points below the prediction.

    Args:
        cuts: One fewer than there are classes, in rising order.
    """

    cuts: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        position = expected_position(predictions)
        classes = np.zeros(len(position), np.intp)
        for cut in self.cuts:
            classes += position > cut
        return classes[:, None]


class Multipliers(Decoder):
    """Answers the likeliest class once each probability has been multiplied by a factor.

    Args:
        factors: One for each class.
    """

    factors: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions * np.asarray(self.factors)).argmax(axis=1)[:, None]


class TopClasses(Decoder):
    """Answers the likeliest classes, in order.

    Args:
        k: How many.
    """

    k: int

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return np.argsort(-predictions, axis=1, kind="stable")[:, : self.k]


class Temperature(Decoder):
    """Calibrates probabilities by dividing their log odds by a temperature.

    Args:
        temperatures: One for each binary target, or one for all the classes of a multiclass task.
    """

    temperatures: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        powers = 1 / np.asarray(self.temperatures)
        if len(powers) == predictions.shape[1]:
            return expit(powers * log_odds(predictions)).clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        chances = log_chances(predictions)
        np.exp(np.multiply(chances, powers[0], out=chances), out=chances)
        chances /= np.einsum("ij->i", chances)[:, None]
        return chances


def expected_position(predictions: np.ndarray) -> np.ndarray:
    """Return an ordinal prediction itself, or the mean class position under a row of probabilities."""
    width = predictions.shape[1]
    return predictions[:, 0] if width == 1 else predictions @ np.arange(width, dtype=np.float64)
