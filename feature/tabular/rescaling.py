"""Monotone transforms of numbers, and their coarser versions that can serve as keys."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.levels import Columns, numbers_of
from medalist.runtime.errors import unknown


def _power(column: pd.Series) -> pd.Series:
    from scipy.stats import yeojohnson

    known = column.dropna()
    return pd.Series(yeojohnson(known)[0], known.index).reindex(column.index) if known.nunique() > 1 else column * 0


def _quantile(column: pd.Series) -> pd.Series:
    from scipy.special import ndtri

    return ndtri((column.rank() - 0.5) / max(column.count(), 1))


_METHODS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "log": lambda column: np.sign(column) * np.log1p(column.abs()),
    "power": _power,
    "quantile": _quantile,
    "minmax": lambda column: (column - column.min()) / (column.max() - column.min() or 1),
    "standard": lambda column: (column - column.mean()) / (column.std(ddof=0) or 1),
}


class Rescale(Feature):
    """Numbers on another scale: log (signed log1p), power (Yeo-Johnson), quantile (to normal), minmax or standard."""

    default: ClassVar[bool] = False
    columns: Columns
    method: str = "log"

    def compute(self, data: Data) -> pd.DataFrame:
        if self.method not in _METHODS:
            raise unknown("rescaling method", self.method, _METHODS)
        return numbers_of(data, self.columns).apply(_METHODS[self.method]).add_suffix(f" {self.method}")


class Bins(Feature):
    """The number of each value's bin, from 0. Bins hold equally many rows, or are equally wide."""

    default: ClassVar[bool] = False
    columns: Columns
    bins: int = 10
    equal_width: bool = False

    def compute(self, data: Data) -> pd.DataFrame:
        numbers = numbers_of(data, self.columns)
        shares = numbers.apply(_METHODS["minmax"]) if self.equal_width else (numbers.rank() - 0.5) / numbers.count()
        return np.floor(shares * self.bins).clip(upper=self.bins - 1).add_suffix(f" in {self.bins} bins")


class Rounded(Feature):
    """Numbers rounded to `decimals` places; -2 rounds to hundreds."""

    default: ClassVar[bool] = False
    columns: Columns
    decimals: int = 0

    def compute(self, data: Data) -> pd.DataFrame:
        return numbers_of(data, self.columns).round(self.decimals).add_suffix(f" to {10.0**-self.decimals:g}")


class Digits(Feature):
    """Single digits of numbers: place 0 is the units, 1 the tens, -1 the tenths."""

    default: ClassVar[bool] = False
    columns: Columns
    places: Sequence[int] = (0, -1, -2)

    def compute(self, data: Data) -> dict[str, pd.Series]:
        # Rounding first keeps 0.29 * 100 = 28.999... from losing its 9.
        return {
            f"{name} digit {10.0**place:g}": np.floor((column.abs() * 10.0**-place).round(6)) % 10
            for name, column in numbers_of(data, self.columns).items()
            for place in self.places
        }
