"""Numbers as linear, kernel, neighbour and neural learners need them: no blanks, no long tails, one scale."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_SAMPLE_ROWS = 50_000
_CELLS_AT_ONCE = 4_000_000
_LONG_TAIL_SKEW = 1.0
_LIMIT = 6.0

Values = np.ndarray | list[np.ndarray]
"""A matrix, or a list of its columns, which spares a large table one more copy."""


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Fills blanks, shortens long tails and standardises. Make one with `fit`.

    Args:
        statistics: For each column: its fill value, the origin and knee of its tail, its centre and its deviation.
        flagged: The columns that get an indicator of their blanks; one for each distinct pattern.
    """

    statistics: np.ndarray
    flagged: list[int]

    @classmethod
    def fit(cls, values: Values) -> "Standardiser":
        """Learn each column's scale.

        Args:
            values: A matrix, or a list of columns.
        """
        columns = _as_columns(values)
        patterns: dict[bytes, int] = {}
        for place, column in enumerate(columns):
            if (blank := ~np.isfinite(column)).any() and not blank.all():
                patterns.setdefault(np.packbits(blank).tobytes(), place)
        samples = [column[:: -(-len(column) // _SAMPLE_ROWS) or 1] for column in columns]
        statistics = [_statistics(batch) for _, batch in _batches(samples)]
        return cls(np.vstack([np.empty((0, 5)), *statistics]), list(patterns.values()))

    @property
    def sources(self) -> np.ndarray:
        """The input column behind each output column: the scaled ones in order, then the indicators."""
        return np.array([*range(len(self.statistics)), *self.flagged], np.intp)

    def transform(self, values: Values) -> np.ndarray:
        """Return a finite float32 matrix.

        Args:
            values: Any rows of the columns that it was fitted on.
        """
        columns, width = _as_columns(values), len(self.statistics)
        scaled = np.empty((len(columns[0]) if columns else len(values), len(self.sources)), np.float32)
        for places, batch in _batches(columns):
            fill, origin, knee, centre, deviation = self.statistics[places].T[:, :, None]
            shortened = _filled_and_shortened(batch, fill, origin, knee)
            scaled[:, places] = np.clip((shortened - centre) / deviation, -_LIMIT, _LIMIT).T
        for place, source in enumerate(self.flagged, width):
            scaled[:, place] = ~np.isfinite(columns[source])
        return scaled


def standardise(values: Values) -> tuple[np.ndarray, np.ndarray]:
    """Fit a `Standardiser`, and return its output for the same rows with its `sources`.

    Args:
        values: A matrix, or a list of columns.
    """
    standardiser = Standardiser.fit(values)
    return standardiser.transform(values), standardiser.sources


def _as_columns(values: Values) -> list[np.ndarray]:
    return values if isinstance(values, list) else list(values.T)


def _batches(columns: list[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """A few columns at a time, one to a row so that every pass runs along memory. Infinities become blanks."""
    step = max(1, _CELLS_AT_ONCE // max(len(columns[0]), 1)) if columns else 1
    for start in range(0, len(columns), step):
        batch = np.array(columns[start : start + step], np.float64)
        batch[np.isinf(batch)] = np.nan
        yield slice(start, start + len(batch)), np.clip(batch, -1e100, 1e100, out=batch)


def _statistics(batch: np.ndarray) -> np.ndarray:
    ordered = np.sort(batch, axis=1)
    low, median, high = (_quantile(ordered, share) for share in (0.01, 0.5, 0.99))
    mean, skew = _mean_and_skew(ordered)
    is_long = np.abs(skew) > _LONG_TAIL_SKEW
    fill, origin = np.where(is_long, median, mean), np.where(skew > 0, low, high)
    # The knee is half the typical distance from the short end, which keeps 0, 1 and 2 apart in sparse counts.
    distances = np.abs(ordered - origin)
    knee = _quantile(np.sort(np.where(distances > 0, distances, np.nan), axis=1), 0.5) / 2
    knee = np.where(is_long, np.where(knee > 1e-100, knee, 1), 0)
    shortened = _filled_and_shortened(batch, fill, origin, knee)
    # Measuring from the first value makes a constant exactly zero, whatever rounding does to its mean.
    offsets = shortened - shortened[:, :1]
    centre, deviation = shortened[:, :1] + offsets.mean(axis=1, keepdims=True), offsets.std(axis=1, keepdims=True)
    return np.hstack([fill, origin, knee, centre, np.where(deviation > 0, deviation, np.inf)])


def _filled_and_shortened(batch: np.ndarray, fill: np.ndarray, origin: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """In place. A column with a knee goes through asinh, a logarithm that passes through zero."""
    np.copyto(batch, fill, where=np.isnan(batch))
    long = knee[:, 0] > 0
    batch[long] = np.arcsinh((batch[long] - origin[long]) / knee[long])
    return batch


def _quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    """Of each sorted row, whose blanks come last; zero if it is all blank."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
    return np.nan_to_num(np.take_along_axis(ordered, np.round(last * share).astype(np.intp), axis=1))


def _mean_and_skew(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = np.maximum((~np.isnan(sample)).sum(axis=1, keepdims=True), 1)
    mean = np.nansum(sample, axis=1, keepdims=True) / count
    centred = np.where(np.isnan(sample), 0, sample - mean)
    deviation = np.sqrt((centred * centred).sum(axis=1, keepdims=True) / count)
    centred /= np.where(deviation > 0, deviation, 1)
    return mean, (centred * centred * centred).sum(axis=1, keepdims=True) / count
