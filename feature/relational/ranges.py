"""Statistics of the earlier entries that share a key: the engine under side-table aggregates and lags."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from medalist.runtime.errors import unknown

STATISTICS = ("sum", "mean", "min", "max", "std", "last")


class Timeline:
    """Entries sorted by key and time, so that a key's entries between two times are one range of positions.

    Args:
        keys: Each entry's key, as a code.
        times: Each entry's time.
    """

    def __init__(self, keys: np.ndarray, times: np.ndarray) -> None:
        self._times, ranks = np.unique(times, return_inverse=True)
        places = keys.astype(np.int64) * (len(self._times) + 1) + ranks
        self.order = np.argsort(places, kind="stable")
        self._places = places[self.order]
        # In a panel nearly every key has every time, and a table of all the answers is quicker than a search.
        is_dense = len(places) and places.min() >= 0 and places.max() < 4 * len(places)
        self._before = np.append(0, np.bincount(places).cumsum()) if is_dense else None

    def until(self, keys: np.ndarray, times: Any) -> np.ndarray:
        """The position after each key's last entry at or before the time. A blank time precedes them all.

        Args:
            keys: The keys to ask about.
            times: A time for each key, or one for all.
        """
        ranks = np.where(np.isnan(times), 0, np.searchsorted(self._times, times, side="right"))
        places = keys.astype(np.int64) * (len(self._times) + 1) + ranks
        return np.searchsorted(self._places, places) if self._before is None else self._before.take(places, mode="clip")

    def between(self, keys: np.ndarray, after: Any, until: Any) -> "Ranges":
        """Return the range of each key's entries between two times.

        Args:
            keys: The keys to ask about.
            after: Entries at or before this time are left out.
            until: Entries after this time are left out.
        """
        stop = self.until(keys, until)
        return Ranges(np.minimum(self.until(keys, after), stop), stop)


@dataclass(frozen=True)
class Ranges:
    """Ranges of positions in a timeline.

    Args:
        start: The first position of each range.
        stop: The position after its last.
    """

    start: np.ndarray
    stop: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        """The number of entries in each range."""
        return self.stop - self.start

    def last(self, count: int | None) -> "Ranges":
        """Return the ends of the ranges.

        Args:
            count: The most entries to keep of each, or None for all.
        """
        return self if count is None else Ranges(np.maximum(self.start, self.stop - count), self.stop)

    def statistic(self, name: str, values: np.ndarray) -> np.ndarray:
        """Return a statistic of each range, skipping blanks. It is blank for an empty range, but a sum is 0.

        Args:
            name: sum, mean, min, max, std or last.
            values: A value for each entry, in the timeline's order.
        """
        if name not in STATISTICS:
            raise unknown("statistic", name, STATISTICS)
        if name == "last":
            return np.append(values, np.nan)[np.where(self.lengths > 0, self.stop - 1, -1)]
        if name in ("min", "max"):
            return self._reduce(np.fmin if name == "min" else np.fmax, values, np.nan)
        blank = np.isnan(values)
        total = self._reduce(np.add, np.where(blank, 0, values), 0)
        if name == "sum":
            return total
        count = self._reduce(np.add, 1.0 - blank, 0) if blank.any() else self.lengths
        mean = total / np.where(count > 0, count, np.nan)
        if name == "mean":
            return mean
        return np.sqrt(np.maximum(self.statistic("mean", values * values) - mean * mean, 0))

    def _reduce(self, combine: np.ufunc, values: np.ndarray, empty: float) -> np.ndarray:
        """A range is a few runs whose lengths are powers of two, so long ranges cost little more than short ones.

        Unlike differences of a running total, no value outside the range can touch the result through rounding.
        """
        result, at, lengths = np.full(len(self.start), empty, float), self.start.copy(), self.lengths
        for bit in range(int(lengths.max(initial=0)).bit_length()):
            run = 1 << bit
            rows = np.flatnonzero(lengths & run)
            result[rows] = combine(result[rows], values[at[rows]])
            at[rows] += run
            values = combine(values[:-run], values[run:])
        return result
