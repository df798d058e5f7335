"""Decoders turn predictions into what a metric takes, row by row. `calibration.py` fits them."""

from collections.abc import Sequence

import numpy as np

from medalist.runtime.spec import Spec

SMALLEST_PROBABILITY = 1e-15


class Decoder(Spec):
    """Leaves predictions as they are; subclasses do more."""

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return predictions


class Clip(Decoder):
    low: float | None = None
    high: float | None = None

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return np.clip(predictions, self.low, self.high)


class ClassUnits(Decoder):
    """From an ordinal task's 0..k-1 scale to the numbers that its classes stand for."""

    values: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return np.interp(predictions, np.arange(len(self.values)), self.values)


class Thresholds(Decoder):
    """Class 1 above the threshold, with one threshold per target."""

    thresholds: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions > np.asarray(self.thresholds)).astype(np.intp)


class CutPoints(Decoder):
    """The class is the number of cut points below the prediction."""

    cuts: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        position = expected_position(predictions)
        classes = np.zeros(len(position), np.intp)
        for cut in self.cuts:
            classes += position > cut
        return classes[:, None]


class Multipliers(Decoder):
    """The likeliest class once each probability has been multiplied by its class's factor."""

    factors: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions * np.asarray(self.factors)).argmax(axis=1)[:, None]


class TopClasses(Decoder):
    k: int

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        return np.argsort(-predictions, axis=1, kind="stable")[:, : self.k]


class Temperature(Decoder):
    """Divides the log odds by a temperature: one per binary target, or one for all the classes of a multiclass task."""

    temperatures: Sequence[float]

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        powers = 1 / np.asarray(self.temperatures)
        if len(powers) == predictions.shape[1]:
            chances = 1 / (1 + np.exp(-powers * log_odds(predictions)))
            return chances.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY, out=chances)
        chances = log_chances(predictions)
        np.exp(np.multiply(chances, powers[0], out=chances), out=chances)
        chances /= np.einsum("ij->i", chances)[:, None]
        return chances


def log_chances(probabilities: np.ndarray) -> np.ndarray:
    chances = np.maximum(probabilities, SMALLEST_PROBABILITY, dtype=np.float64)
    return np.log(chances, out=chances)


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return log_chances(probabilities) - log_chances(1 - probabilities)


def expected_position(predictions: np.ndarray) -> np.ndarray:
    """An ordinal prediction itself, or the mean class position under a row of probabilities."""
    width = predictions.shape[1]
    return predictions[:, 0] if width == 1 else predictions @ np.arange(width, dtype=np.float64)
