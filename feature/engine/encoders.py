"""Fitted encodings of one feature's output into the numbers that a learner takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.data import Block
from medalist.feature.engine.scaling import Standardiser

COMMON_LEVELS = 32
"""The most levels of a category that the scaled form gives a column."""


class Encoder:
    """Turns a feature's output into pieces of a matrix, in the same way for any rows."""

    names: list[str]
    """The output column, or the sparse feature, behind each matrix column."""
    categories: Sequence[int] = ()
    """The matrix columns that hold label codes."""

    def transform(self, block: Block) -> list[Any]:
        """Return arrays, sparse matrices or frames that stand side by side.

        Args:
            block: The feature's output for some rows.
        """
        raise NotImplementedError


class Unchanged(Encoder):
    """Passes on a sparse output, or some columns of a dense one.

    Args:
        block: The output to fit on.
        name: The feature's name.
    """

    def __init__(self, block: Block, name: str) -> None:
        self.names = list(block.columns) if isinstance(block, pd.DataFrame) else [name] * block.shape[1]

    def transform(self, block: Block) -> list[Any]:
        return [block[self.names] if isinstance(block, pd.DataFrame) else block]


class TreeEncoder(Encoder):
    """Keeps numbers and their blanks, and numbers a category's levels from 1; a blank or new level is 0.

    Args:
        block: The output to fit on.
    """

    def __init__(self, block: pd.DataFrame) -> None:
        self.columns = {str(name): _fit_column(column) for name, column in block.items()}
        self.names = list(self.columns)
        self.categories = [place for place, column in enumerate(self.columns.values()) if isinstance(column, _Levels)]

    def transform(self, block: Block) -> list[Any]:
        return [encode(block[name]) for name, encode in self.columns.items()]


class ScaledEncoder(Encoder):
    """Standardises numbers, and gives an indicator to each level that occurs more than once.

    Args:
        block: The output to fit on.
        most_levels: Keep only the common levels of a category with more levels than this.
        keeps_shape: Scale all numbers by one factor and no more, as other trials' predictions need.
    """

    def __init__(self, block: pd.DataFrame, most_levels: int | None, keeps_shape: bool = False) -> None:
        columns = {str(name): _fit_column(column) for name, column in block.items()}
        self.numbers = {name: column for name, column in columns.items() if isinstance(column, _Numbers)}
        self.one_hots = {
            name: _OneHot.fit(column, block[name], most_levels)
            for name, column in columns.items()
            if isinstance(column, _Levels)
        }
        values = self._numbers(block)
        self.scaler = _CommonScale.fit(values) if keeps_shape and values else Standardiser.fit(values)
        self.names = np.array(list(self.numbers), object)[self.scaler.sources].tolist()
        self.names += [name for name, one_hot in self.one_hots.items() for _ in range(one_hot.width)]

    def transform(self, block: Block) -> list[Any]:
        numbers = [self.scaler.transform(self._numbers(block))] if self.numbers else []
        return [*numbers, *(one_hot(block[name]) for name, one_hot in self.one_hots.items())]

    def _numbers(self, block: pd.DataFrame) -> list[np.ndarray]:
        return [encode(block[name]) for name, encode in self.numbers.items()]


@dataclass(frozen=True, eq=False)
class _Numbers:
    origin: Any
    """What is subtracted: the first date, or an offset that single precision could not hold."""

    def __call__(self, column: pd.Series) -> np.ndarray:
        if column.dtype.kind in "mM":
            return (column - self.origin).dt.total_seconds().to_numpy()
        values = _floats(column)
        return values - self.origin if self.origin else values


@dataclass(frozen=True, eq=False)
class _Levels:
    levels: pd.Index

    def __call__(self, column: pd.Series) -> np.ndarray:
        own = column.astype("category").cat
        places = np.append(self.levels.get_indexer(own.categories), -1).astype(np.int32) + 1
        return places[own.codes.to_numpy()]


@dataclass(frozen=True, eq=False)
class _OneHot:
    codes: _Levels
    places: np.ndarray
    """For each code, its column or -1."""
    width: int

    @classmethod
    def fit(cls, codes: _Levels, column: pd.Series, most: int | None) -> "_OneHot":
        counts = np.bincount(codes(column), minlength=len(codes.levels) + 1)
        kept = np.argsort(-counts, kind="stable")[: max(1, (counts > 1).sum())]
        if most is not None and len(kept) > most:
            kept = kept[: np.clip((counts > len(column) / 100).sum(), 1, most)]
        places = np.full(len(counts), -1, np.int32)
        places[kept] = np.arange(len(kept))
        return cls(codes, places, len(kept))

    def __call__(self, column: pd.Series) -> sparse.csr_matrix:
        places = self.places[self.codes(column)]
        rows = np.flatnonzero(places >= 0)
        return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, places[rows])), (len(column), self.width))


@dataclass(frozen=True, eq=False)
class _CommonScale:
    centres: np.ndarray
    spread: float

    @classmethod
    def fit(cls, columns: list[np.ndarray]) -> "_CommonScale":
        values = np.column_stack(columns)
        return cls(np.nanmean(values, axis=0), float(np.nanstd(values)) or 1.0)

    @property
    def sources(self) -> np.ndarray:
        return np.arange(len(self.centres))

    def transform(self, columns: list[np.ndarray]) -> np.ndarray:
        return (np.nan_to_num(np.column_stack(columns) - self.centres) / self.spread).astype(np.float32)


def _fit_column(column: pd.Series) -> _Numbers | _Levels:
    if column.dtype.kind not in "biufmM":
        return _Levels(column.astype("category").cat.categories)
    return _Numbers(column.min() if column.dtype.kind in "mM" else _offset(_floats(column)))


def _floats(column: pd.Series) -> np.ndarray:
    return column.to_numpy() if column.dtype in (np.float32, np.float64) else column.to_numpy(float, na_value=np.nan)


def _offset(values: np.ndarray) -> float:
    """What to subtract so that single precision still tells the values apart."""
    sample = values[:: 1 + len(values) // 1000]
    sample = np.sort(sample[np.isfinite(sample)])
    if values.dtype != np.float64 or not len(sample):
        return 0.0
    low, middle, high = sample[[len(sample) // 20, len(sample) // 2, -1 - len(sample) // 20]]
    return float(middle) if abs(middle) > max(1.0, 100 * (high - low)) else 0.0
