"""Quick measures of one column."""

import numpy as np
import pandas as pd


def as_numbers(column: pd.Series) -> np.ndarray:
    """Numbers as they are, dates in milliseconds, categories as codes and texts as lengths; blanks are NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        return np.where(codes < 0, np.nan, codes)
    if column.dtype.kind == "M":
        dates = column.to_numpy().astype("datetime64[ms]")
        return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    lengths = column.str.len().to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(lengths == 0, np.nan, lengths)


def to_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Bins of about equal size, numbered in order from 1, with blanks in bin 0. Equal values share a bin."""
    known = ~np.isnan(values)
    _, positions, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(sizes) > count:
        # Cutting at each value's middle rank gives a very common value a bin of its own.
        middles = np.cumsum(sizes) - sizes / 2
        positions = np.unique((middles * count / known.sum()).astype(int), return_inverse=True)[1][positions]
    bins = np.zeros(len(values), dtype=np.intp)
    bins[known] = positions + 1
    return bins


def bin_count(rows: int) -> int:
    """How many bins some rows can fill."""
    return int(np.clip(rows // 30, 4, 256))


def explained(bins: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """For each centred row of `outcomes`, the share of its variance that lies between bins, beyond chance.

    A row alone in its bin counts as unexplained, so a column of unique values scores zero.
    """
    sizes = np.bincount(bins)
    freedom = len(bins) - np.count_nonzero(sizes)
    shares = np.zeros(len(outcomes))
    for position, outcome in enumerate(outcomes):
        if freedom and (total := np.square(outcome).sum()):
            within = total - (np.bincount(bins, outcome) ** 2 / sizes.clip(1)).sum()
            shares[position] = 1 - (within / freedom) / (total / (len(bins) - 1))
    return shares.clip(0, 1) * sizes[sizes > 1].sum() / len(bins)


def auc_of_counts(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The AUC from the number of each class at each score, lowest score first."""
    pairs = negatives.sum() * positives.sum()
    return float((positives * (np.cumsum(negatives) - negatives / 2)).sum() / pairs) if pairs else 0.5


def separation(bins: np.ndarray, is_test: np.ndarray, is_held: np.ndarray) -> float:
    """The AUC with which the bins, ranked on the other rows, pick out the test rows among the held ones."""
    counts = np.bincount(bins * 4 + is_held * 2 + is_test, minlength=4 * (bins.max() + 1)).reshape(-1, 2, 2)
    fit, held = counts[:, 0], counts[:, 1]
    rates = (fit[:, 1] + is_test.mean()) / (fit.sum(axis=1) + 1)
    return auc_of_counts(*held[np.argsort(rates, kind="stable")].T)


def fences(values: np.ndarray) -> tuple[float, float]:
    """Beyond these lie outliers: further from the middle 90% than three times its width."""
    low, high = np.quantile(values, [0.05, 0.95])
    reach = 3 * (high - low) if high > low else np.inf
    return low - reach, high + reach


def skew(values: np.ndarray) -> float:
    """The third standardised moment."""
    scaled = values / (np.abs(values).max() or 1)  # so that huge values can be cubed
    centred = scaled - scaled.mean()
    squares = centred * centred
    return float((squares * centred).mean() / squares.mean() ** 1.5) if np.ptp(scaled) else 0.0


def correlations(rows: np.ndarray) -> np.ndarray:
    """Between rows. Blanks count as the mean, and a constant row correlates with nothing."""
    known = np.isfinite(rows)
    filled = np.where(known, rows, 0)
    filled = filled / np.abs(filled).max(axis=1, keepdims=True).clip(1e-300)
    centred = (filled - filled.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)) * known
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-300)
    return unit @ unit.T


def pick(total: int, most: int) -> np.ndarray:
    """At most `most` of `total` positions, in order. Random, since every n-th row can fall in step with the data."""
    if total <= most:
        return np.arange(total)
    return np.sort(np.random.default_rng(0).choice(total, most, replace=False))
