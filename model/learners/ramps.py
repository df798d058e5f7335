"""Piecewise-linear encoding: each number becomes ramps that rise from one of its quantiles to the next."""

from dataclasses import dataclass

import numpy as np

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Ramps:
    """Every column has at least one ramp, and a column's ramps are side by side. Make one with `fit`.

    Args:
        columns: The input column of each ramp.
        low: Where each ramp leaves 0.
        width: How far on it reaches 1.
    """

    columns: np.ndarray
    low: np.ndarray
    width: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, bins: int) -> "Ramps":
        """Place the ramps.

        Args:
            values: Standardised training rows.
            bins: The most ramps for one column. A column with few values gets one for each gap.
        """
        sample = np.sort(values[:: 1 + len(values) // _SAMPLE_ROWS], axis=0)
        edges = [_edges(column, bins) for column in sample.T]
        columns = np.repeat(np.arange(len(edges)), [len(own) - 1 for own in edges])
        return cls(columns, np.concatenate([own[:-1] for own in edges]), np.concatenate(list(map(np.diff, edges))))

    @property
    def starts(self) -> np.ndarray:
        """The first ramp of each column."""
        return np.flatnonzero(np.diff(self.columns, prepend=-1))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return each ramp's height, from 0 to 1.

        Args:
            values: Any rows.
        """
        heights = values.take(self.columns, axis=1)
        heights -= self.low
        heights /= self.width
        return heights.clip(0, 1, out=heights)


def _edges(ordered: np.ndarray, bins: int) -> np.ndarray:
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 1e-4]
    if len(distinct) <= bins + 1:
        return distinct if len(distinct) > 1 else ordered[0] + np.arange(2, dtype=ordered.dtype)
    # Half of the edges follow the rows and half the distinct values, so that one common value cannot take them all.
    mixed = np.sort(np.concatenate([ordered, distinct[np.arange(len(ordered)) * len(distinct) // len(ordered)]]))
    edges = mixed[np.linspace(0, len(mixed) - 1, bins + 1).astype(int)]
    return edges[np.diff(edges, prepend=-np.inf) > 1e-5]
