"""Arithmetic on rows that come in groups, such as the results of one query. Groups are given as a number a row."""

import numpy as np


def numbered(groups: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Number the groups from 0 with no gap. Rows with no groups are all one group."""
    return np.zeros(n_rows, np.intp) if groups is None else np.unique(groups, return_inverse=True)[1]


def whole_groups(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return the sorted positions of about `count` rows, drawn a whole group at a time.

    Args:
        groups: Each row's group.
        count: The rows wanted. The last group drawn may overshoot it.
        seed: For the draw. With one seed, a smaller sample is a part of a larger one.
    """
    codes = numbered(groups, len(groups))
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(len(sizes))
    drawn = np.empty(len(sizes), bool)
    drawn[order] = sizes[order].cumsum() - sizes[order] < count
    return np.flatnonzero(drawn[codes])


def centred(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Subtract each group's mean from a column of values."""
    codes = numbered(groups, len(values))
    return values - (np.bincount(codes, values[:, 0]) / np.bincount(codes))[codes, None]


def group_maxima(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return, for each row, the greatest value in its group. `codes` come from `numbered`."""
    maxima = np.full(codes.max(initial=0) + 1, -np.inf)
    np.maximum.at(maxima, codes, values)
    return maxima[codes]


def exponential_gains(relevance: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return 2 ** relevance - 1, up to a factor for each group that keeps it from overflowing."""
    relevance = np.maximum(relevance, 0)
    top = group_maxima(relevance, codes)
    return np.exp2(relevance - top) - np.exp2(-top)


def mean_by_row(values: np.ndarray, rows: np.ndarray, n_rows: int) -> np.ndarray:
    """Return each row's mean prediction over the splits that validated it, and NaN where none did.

    Args:
        values: Out-of-fold predictions, one split after another.
        rows: The row that each of them is for.
        n_rows: How many rows there are.
    """
    counts = np.bincount(rows, minlength=n_rows)
    totals = np.column_stack([np.bincount(rows, column, n_rows) for column in values.T])
    return totals / np.where(counts, counts, np.nan)[:, None]
