"""Numbers as linear, kernel, neighbour and neural learners need them: no blanks, no long tails, one scale."""

import numpy as np

_SAMPLE_ROWS = 50_000
_CELLS_AT_ONCE = 4_000_000
_LONG_TAIL_SKEW = 1.0
_LIMIT = 6.0


def standardise(values: np.ndarray | list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A finite float32 matrix, and the column of `values` that each of its columns comes from.

    The scaled columns come first, in order, then one indicator for each distinct pattern of blanks.
    A list of columns spares a large table one more copy.
    """
    by_column = values if isinstance(values, list) else list(values.T)
    n_rows, width = len(by_column[0]) if by_column else len(values), len(by_column)
    scaled = np.empty((n_rows, width), np.float32)
    blanks: dict[bytes, int] = {}
    step = max(1, _CELLS_AT_ONCE // max(n_rows, 1))
    for start in range(0, width, step):
        columns = np.array(by_column[start : start + step], np.float64)
        blank = ~np.isfinite(columns)
        for column in np.flatnonzero(blank.any(axis=1) & ~blank.all(axis=1)):
            blanks.setdefault(np.packbits(blank[column]).tobytes(), start + int(column))
        columns[blank] = np.nan
        scaled[:, start : start + step] = _scale(columns).T
    sources = np.array([*range(width), *blanks.values()], np.intp)
    if not blanks:
        return scaled, sources
    indicators = np.column_stack([~np.isfinite(by_column[source]) for source in blanks.values()])
    return np.hstack([scaled, indicators], dtype=np.float32), sources


def _scale(columns: np.ndarray) -> np.ndarray:
    """One column of the table per row here, so that every pass runs along memory."""
    columns = np.clip(columns, -1e100, 1e100)
    sample = np.sort(columns[:, :: -(-columns.shape[1] // _SAMPLE_ROWS)], axis=1)
    low, median, high = (_quantile(sample, share) for share in (0.01, 0.5, 0.99))
    mean, skew = _mean_and_skew(sample)
    long = np.abs(skew[:, 0]) > _LONG_TAIL_SKEW
    np.copyto(columns, np.where(long[:, None], median, mean), where=np.isnan(columns))

    # asinh is a log that passes through zero. Its knee is half the typical distance from the short end, which
    # keeps 0, 1 and 2 well apart in a column of sparse counts.
    origin = np.where(skew > 0, low, high)[long]
    distances = np.abs(sample[long] - origin)
    knee = _quantile(np.sort(np.where(distances > 0, distances, np.nan), axis=1), 0.5) / 2
    columns[long] = np.arcsinh((columns[long] - origin) / np.where(knee > 1e-100, knee, 1))

    columns -= columns[:, :1].copy()  # A constant becomes exactly zero, whatever rounding does to its mean.
    columns -= columns.mean(axis=1, keepdims=True)
    deviation = columns.std(axis=1, keepdims=True)
    return np.clip(columns / np.where(deviation > 0, deviation, 1), -_LIMIT, _LIMIT)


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
