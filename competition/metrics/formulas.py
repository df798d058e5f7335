"""The arithmetic of the metrics, on one target. Each gives NaN where it is undefined."""

from typing import TypeAlias

import numpy as np

Weights: TypeAlias = np.ndarray | None


def ratio(top: np.ndarray | float, bottom: np.ndarray | float, otherwise: float = np.nan) -> np.ndarray:
    """`top / bottom`, and `otherwise` where `bottom` is not above zero."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1.0), otherwise)


def mean(values: np.ndarray, weights: Weights) -> float:
    """The weighted mean."""
    return float(values.mean() if weights is None else ratio((values * weights).sum(), weights.sum()))


def covariance(first: np.ndarray, second: np.ndarray, weights: Weights) -> float:
    """The weighted covariance."""
    # Subtracting an element first makes a constant exactly zero, which subtracting its mean does not.
    first, second = first - first[0], second - second[0]
    return mean((first - mean(first, weights)) * (second - mean(second, weights)), weights)


def correlation(first: np.ndarray, second: np.ndarray, weights: Weights) -> float:
    """Pearson's weighted correlation."""
    spread = np.sqrt(covariance(first, first, weights)) * np.sqrt(covariance(second, second, weights))
    return float(ratio(covariance(first, second, weights), spread))


def mid_ranks(values: np.ndarray, weights: Weights) -> np.ndarray:
    """For each value, the weight of the smaller values plus half that of the equal ones."""
    order = np.argsort(values)
    ordered = values[order]
    level = np.concatenate([[0], np.cumsum(ordered[1:] != ordered[:-1])])
    mass = np.bincount(level, None if weights is None else weights[order])
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(mass) - mass / 2)[level]
    return ranks


def auc(truth: np.ndarray, scores: np.ndarray, weights: Weights) -> float:
    """The chance that a positive row scores above a negative one, with a tie counting a half."""
    positive = truth > 0
    if weights is not None:
        hits, misses = weights * positive, weights * ~positive
        return float(ratio((hits * mid_ranks(scores, misses)).sum(), hits.sum() * misses.sum()))
    # Sorting values is several times quicker than ranking them.
    ones, zeros = np.sort(scores.compress(positive)), np.sort(scores.compress(~positive))
    beaten = zeros.searchsorted(ones, "left").sum() + zeros.searchsorted(ones, "right").sum()
    return float(ratio(beaten / 2, len(ones) * len(zeros)))


def average_precision(truth: np.ndarray, scores: np.ndarray, weights: Weights) -> float:
    """The precision at each distinct score, averaged over the positive rows."""
    levels, weights = np.unique(-scores, return_inverse=True)[1], np.ones(len(truth)) if weights is None else weights
    hits = np.bincount(levels, weights * (truth > 0))
    return float(ratio(hits @ ratio(hits.cumsum(), np.bincount(levels, weights).cumsum(), 0.0), hits.sum()))


def confusion(truth: np.ndarray, guess: np.ndarray, shape: tuple[int, int], weights: Weights) -> np.ndarray:
    """The weight of rows by true class (down) and guess (across)."""
    cells = (truth * shape[1] + guess).astype(np.intp)
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def margins(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per class of one or many confusion tables: the weight rightly guessed, truly there, and guessed."""
    return tables.diagonal(axis1=-2, axis2=-1), tables.sum(axis=-1), tables.sum(axis=-2)
