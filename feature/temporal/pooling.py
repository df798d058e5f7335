"""Telling a series' season from its noise by what like series did at the same time."""

from functools import reduce

import numpy as np

PEERS = 8
PEERS_WEIGHT = 0.6
"""Where they explain all of a series. It falls with the share that they explain."""
MOST_CELLS, MOST_PRODUCTS = 20_000_000, 2_000_000_000


def pooled(series: np.ndarray, steps: np.ndarray, values: np.ndarray, reach: int) -> np.ndarray:
    """Return the values, with the latest ones drawn towards the shape of the series that correlate most with each.

    Args:
        series: The code of each value's series.
        steps: Its time step.
        values: The values.
        reach: How many of the latest steps to compare and change.
    """
    ages = (steps.max(initial=0) - steps).astype(np.intp)
    recent = np.flatnonzero(ages < reach)
    codes, rows = np.unique(series[recent], return_inverse=True)
    candidates = np.arange(0, len(codes), 1 + len(codes) ** 2 * reach // MOST_PRODUCTS)
    count = min(PEERS, len(candidates) // 5)
    if not count or len(codes) * reach > MOST_CELLS:
        return values
    centred = values[recent] - (np.bincount(rows, values[recent]) / np.bincount(rows))[rows]
    sizes = np.sqrt(np.bincount(rows, centred**2))[rows]
    cells, shapes = (rows, ages[recent]), np.zeros((len(codes), reach), np.float32)
    shapes[cells] = own = centred / np.where(sizes, sizes, 1)

    correlations = shapes @ shapes[candidates].T
    correlations[candidates, np.arange(len(candidates))] = -np.inf
    peers = candidates[np.argpartition(correlations, -count, axis=1)[:, -count:]]
    shared = reduce(np.add, (shapes[peer] for peer in peers.T))[cells]
    lengths = np.sqrt(np.bincount(rows, shared**2))[rows]
    shared = shared / np.where(lengths, lengths, 1)
    correlation = np.bincount(rows, own * shared)[rows]

    result = values.astype(np.float64)
    result[recent] += PEERS_WEIGHT * correlation**2 * sizes * (correlation * shared - own)
    return result
