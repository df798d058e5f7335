"""Fitting decoders. The aim is the score on new rows, so every search is smoothed or shrunk."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from medalist.competition.losses import log_chances, log_odds
from medalist.competition.metrics.formulas import Weights, confusion

TableScore: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""Scores a stack of confusion tables; higher is better."""

BINS = 200
SWEEPS = 8


def fit_threshold(truth: np.ndarray, chances: np.ndarray, weights: Weights, score: TableScore, wary: bool) -> float:
    """The best probability above which to answer 1. If `wary`, it is 0.5 unless the gain is beyond noise."""
    odds = log_odds(chances, 1e-6)
    (cut,) = fit_cuts(truth, odds, weights, score, np.zeros(1), wary)
    return float(expit(cut))


def fit_cuts(
    truth: np.ndarray, values: np.ndarray, weights: Weights, score: TableScore, plain: np.ndarray, wary: bool
) -> np.ndarray:
    """Cut points on `values` that beat the `plain` ones, or else those.

    The search runs on a histogram per class, blurred so that no single row's luck can attract a cut.
    """
    centre, spread = values.mean(), values.std()
    low, high = max(values.min(), centre - 6 * spread), min(values.max(), centre + 6 * spread)
    if high - low < 1e-9:
        low, high = low - 1e-6, high + 1e-6
    step = (high - low) / (BINS - 1)
    edges = low + step * (np.arange(BINS + 1) - 0.5)
    bins = np.rint((values - low) / step).clip(0, BINS - 1)
    counts = confusion(truth, bins, (len(plain) + 1, BINS), weights)
    rows = _effective_rows(len(truth), weights)

    blurred = _running_totals(_blur(counts, rows**-0.2 * spread / step))
    found = _climb(blurred, _matching_shares(blurred), score)

    below = _running_totals(counts)
    usual = np.rint((plain - edges[0]) / step).clip(0, BINS).astype(np.intp)
    new, old = score(_tables(below, np.stack([found, usual])))
    changed = np.abs(below[:, found] - below[:, usual]).sum() / counts.sum()
    needed = 2 * np.sqrt(changed / rows) if wary else 0.0
    return edges[found] if new - old > needed else plain


def fit_temperature(truth: np.ndarray, chances: np.ndarray, weights: Weights) -> float:
    """For a binary target's probabilities, or rows x classes of them. It stays near 1 while the evidence is weak."""
    if chances.ndim == 1:
        logits = np.stack([np.zeros(len(chances)), log_odds(chances)])
    else:
        logits = np.ascontiguousarray(log_chances(chances).T)
    logits -= logits.max(axis=0)
    logits -= logits[truth.astype(np.intp), np.arange(len(truth))]
    # Single precision halves the time, and is ample for one number.
    logits = logits.astype(np.float32)
    lowered = logits - logits.max(axis=0)
    share = np.ones(len(truth)) if weights is None else weights
    share = share * _effective_rows(len(truth), weights) / share.sum()

    power, curvature = 1.0, 0.0
    for _ in range(12):
        odds = np.exp(np.maximum(lowered * np.float32(power), -60))
        total = odds.sum(axis=0)
        odds *= logits
        first, second = odds.sum(axis=0) / total, (odds * logits).sum(axis=0) / total
        curvature = float((share * (second - first**2)).sum())
        if curvature < 1e-6:
            break
        newton = power - float((share * first).sum()) / curvature
        previous, power = power, float(np.clip(newton, max(power / 2, 0.1), min(power * 2, 5.0)))
        if abs(power - previous) < 0.05 * previous:
            break
    evidence = (power - 1) ** 2 * max(curvature, 0.0)
    return 1 / (1 + (power - 1) * evidence / (evidence + 2))


def fit_offsets(errors: np.ndarray, levels: tuple[float, ...], weights: Weights) -> list[float]:
    """For each column of labels less predictions, the shift that makes the predictions its level's quantile."""
    if not len(errors):
        return [0.0] * errors.shape[1]
    pairs = zip(errors.T, np.broadcast_to(levels, errors.shape[1]), strict=True)
    return [float(np.quantile(column, level, weights=weights, method="inverted_cdf")) for column, level in pairs]


def _effective_rows(rows: int, weights: Weights) -> float:
    """How many equally weighted rows would carry as much information."""
    if weights is None:
        return rows
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _blur(counts: np.ndarray, width: float) -> np.ndarray:
    width = max(width, 0.5)
    reach = int(3 * width) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    padded = np.pad(counts, ((0, 0), (reach, reach)), "symmetric")
    return np.stack([np.convolve(row, kernel / kernel.sum(), "valid") for row in padded])


def _running_totals(counts: np.ndarray) -> np.ndarray:
    """Classes x edges: the weight below each edge."""
    return np.hstack([np.zeros((len(counts), 1)), counts.cumsum(axis=1)])


def _matching_shares(below: np.ndarray) -> np.ndarray:
    """The edges at which each class is guessed as often as it occurs."""
    return below.sum(axis=0).searchsorted(below[:-1, -1].cumsum()).clip(0, BINS)


def _tables(below: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """A confusion table for each row of `cuts`."""
    bounds = np.empty((len(cuts), cuts.shape[1] + 2), np.intp)
    bounds[:, 0], bounds[:, 1:-1], bounds[:, -1] = 0, cuts, BINS
    totals = below[:, bounds].transpose(1, 0, 2)
    return totals[..., 1:] - totals[..., :-1]


def _climb(below: np.ndarray, cuts: np.ndarray, score: TableScore) -> np.ndarray:
    """Move one cut at a time to its best edge between its neighbours."""
    for _ in range(SWEEPS):
        before = cuts
        for index in range(len(cuts)):
            bounds = [0, *cuts, BINS]
            tried = np.repeat(cuts[None], bounds[index + 2] - bounds[index] + 1, axis=0)
            tried[:, index] = np.arange(bounds[index], bounds[index + 2] + 1)
            scores = np.fmax(score(_tables(below, tried)), -np.inf)
            best = np.flatnonzero(scores >= scores.max() - 1e-12)
            cuts = tried[best[len(best) // 2]]
        if len(cuts) == 1 or np.abs(cuts - before).max() <= 1:
            break
    return cuts
