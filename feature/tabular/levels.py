"""Columns as integer codes, alone or crossed: what every encoding and group statistic is keyed by."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import TypeAlias

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data, Labels
from medalist.runtime.errors import InputError

Columns: TypeAlias = "Column | Sequence[Column]"
Keys: TypeAlias = "Column | Sequence[Column | Sequence[Column]]"
"""Columns, each a key of its own. A tuple or list among them is one key: the cross of its members."""

_MIN_TEST_ROWS = 30
_MIN_SEEN = 0.15
_MIN_GROWTH = 1.05


def listed(columns: Keys) -> list:
    """Return one column or several as a list."""
    return [columns] if isinstance(columns, str | Feature) else list(columns)


def columns_of_kind(data: Data, *kinds: str) -> list[str]:
    """Return the names of the input columns of some kinds."""
    return [name for name, kind in data.kinds.items() if kind in kinds]


def frame_of(data: Data, columns: Columns) -> pd.DataFrame:
    """Return columns and the outputs of features side by side, each name once."""
    frame = data.frame(listed(columns))
    return frame.loc[:, ~frame.columns.duplicated()]


def numbers_of(data: Data, columns: Columns) -> pd.DataFrame:
    """The named columns and the numeric outputs of the features, as floats with infinities blank."""
    frame = frame_of(data, columns)
    numbers = frame.select_dtypes(["number", "bool"]).astype(float)
    for name in listed(columns):
        if isinstance(name, str) and name not in numbers:
            raise InputError(f"column {name!r} does not hold numbers. Name another, or set its kind to 'number'.")
    return numbers.where(np.isfinite(numbers))


def label_columns(labels: Labels) -> dict[str, np.ndarray]:
    """The labels that can be averaged, by the name that they take in output columns."""
    names = labels.task.prediction_names
    titles = ["target"] if len(names) == 1 else [f"target {name}" for name in names]
    return dict(zip(titles, np.ascontiguousarray(labels.matrix.T), strict=True))


def codes_of(column: pd.Series | np.ndarray) -> np.ndarray:
    """0, 1, 2... by first appearance. Blank is a level like any other."""
    return pd.factorize(column, use_na_sentinel=False)[0]


def cross(parts: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Return a code for each combination of several columns of codes."""
    crossed = parts[0] if parts else np.zeros(n_rows, np.intp)
    for codes in parts[1:]:
        crossed = codes_of(crossed * (codes.max(initial=0) + 1) + codes)
    return crossed


def seen_share(codes: np.ndarray, data: Data) -> float:
    """Return the share of test rows whose level occurs in training.

    A stub of a few test rows says nothing of the hidden ones, so the share of rows whose level recurs stands in.
    """
    counts = np.bincount(codes[: data.n_train], minlength=codes.max() + 1)
    if data.n_test < min(_MIN_TEST_ROWS, data.n_train / 10):
        return float((counts[codes[: data.n_train]] > 1).mean())
    return float((counts[codes[data.is_test]] > 0).mean())


def key_codes(data: Data, keys: Keys, degree: int = 1, limit: int | None = None) -> dict[str, np.ndarray]:
    """Codes by name for each key, then for useful crosses of up to `degree` of them; `limit` in all."""
    singles: dict[str, np.ndarray] = {}
    for key in listed(keys):
        parts = {str(name): codes_of(column) for name, column in frame_of(data, key).items()}
        if isinstance(key, str | Feature):
            singles |= parts
        else:
            singles[" × ".join(parts) or "all rows"] = cross(list(parts.values()), len(data))
    found = _with_crosses(data, singles, degree, attempts=None if limit is None else 4 * limit)
    return dict(islice(found, limit))


def _with_crosses(
    data: Data, singles: dict[str, np.ndarray], degree: int, attempts: int | None
) -> Iterator[tuple[str, np.ndarray]]:
    """A cross is useful if it splits the rows more finely than its parts do, and test rows still find their level."""
    yield from singles.items()
    useful: dict[tuple[str, ...], np.ndarray] = {}
    for name, codes in singles.items() if degree > 1 else ():
        if codes.any() and not any(np.array_equal(codes, other) for other in useful.values()):
            useful[name,] = codes
    names = [name for (name,) in useful]
    for members in islice((m for size in range(2, degree + 1) for m in combinations(names, size)), attempts):
        parents = [useful[part] for part in combinations(members, len(members) - 1) if part in useful]
        if len(parents) < len(members):
            continue
        codes = cross(parents[:2], len(data))
        is_finer = codes.max() + 1 >= _MIN_GROWTH * max(parent.max() + 1 for parent in parents)
        if is_finer and seen_share(codes, data) >= _MIN_SEEN:
            useful[members] = codes
            yield " × ".join(members), codes


def table_of(columns: dict, data: Data) -> pd.DataFrame:
    """Arrays as an output that has the right number of rows even if it has no columns."""
    return pd.DataFrame(columns, index=pd.RangeIndex(len(data)))
