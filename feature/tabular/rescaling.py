"""Monotone transforms of numbers, and their coarser versions that can serve as keys."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.levels import Columns, numbers_of
from medalist.runtime.errors import unknown

_Scale = Callable[[np.ndarray], Any]


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def _scikit(transformer: str, known: np.ndarray, **arguments: Any) -> _Scale:
    from sklearn import preprocessing

    return partial(_on_column, getattr(preprocessing, transformer)(**arguments).fit(known[:, None]))


def _on_column(transformer: Any, values: np.ndarray) -> np.ndarray:
    return transformer.transform(values[:, None])[:, 0]


def _by_rank(known: np.ndarray, of_share: _Scale = np.asarray) -> _Scale:
    """A function of the share of rows below a value, with ties counted half, interpolated between known values."""
    values, counts = np.unique(known, return_counts=True)
    return partial(np.interp, xp=values, fp=of_share((np.cumsum(counts) - counts / 2) / len(known)))


def _quantile(known: np.ndarray) -> _Scale:
    """Unlike `QuantileTransformer`, it does not send the smallest and largest values out to five deviations."""
    from scipy.special import ndtri

    return _by_rank(known, ndtri)


_METHODS: dict[str, Callable[[np.ndarray], _Scale]] = {
    "log": lambda known: _signed_log,
    "power": partial(_scikit, "PowerTransformer", standardize=False),
    "quantile": _quantile,
    "minmax": partial(_scikit, "MinMaxScaler"),
    "standard": partial(_scikit, "StandardScaler"),
}


def _fit_scales(numbers: pd.DataFrame, method: Callable[[np.ndarray], _Scale]) -> list[_Scale]:
    return [method(column.dropna().to_numpy() if column.count() else np.zeros(1)) for _, column in numbers.items()]


def _scaled(numbers: pd.DataFrame, scales: list[_Scale]) -> pd.DataFrame:
    columns = {name: scale(numbers[name].fillna(0).to_numpy()) for name, scale in zip(numbers, scales, strict=True)}
    return pd.DataFrame(columns, numbers.index).where(numbers.notna())


class Rescale(Feature):
    """Numbers on another scale.

    Args:
        columns: Columns, and features that stand for their outputs.
        method: log (signed log1p), power (Yeo-Johnson), quantile (to a normal distribution), minmax or standard.
    """

    default: ClassVar[bool] = False
    columns: Columns
    method: str = "log"

    def fit(self, data: Data) -> list[_Scale]:
        if self.method not in _METHODS:
            raise unknown("rescaling method", self.method, _METHODS)
        return _fit_scales(numbers_of(data, self.columns), _METHODS[self.method])

    def transform(self, state: list[_Scale], data: Data) -> pd.DataFrame:
        return _scaled(numbers_of(data, self.columns), state).add_suffix(f" {self.method}")


class Bins(Feature):
    """The number of each value's bin, from 0.

    Args:
        columns: Columns, and features that stand for their outputs.
        bins: The number of bins.
        equal_width: Make the bins equally wide. By default they hold equally many rows.
    """

    default: ClassVar[bool] = False
    columns: Columns
    bins: int = 10
    equal_width: bool = False

    def fit(self, data: Data) -> list[_Scale]:
        return _fit_scales(numbers_of(data, self.columns), _METHODS["minmax"] if self.equal_width else _by_rank)

    def transform(self, state: list[_Scale], data: Data) -> pd.DataFrame:
        shares = _scaled(numbers_of(data, self.columns), state)
        return np.floor(shares * self.bins).clip(0, self.bins - 1).add_suffix(f" in {self.bins} bins")


class Rounded(Feature):
    """Rounded numbers.

    Args:
        columns: Columns, and features that stand for their outputs.
        decimals: The number of decimal places; -2 rounds to hundreds.
    """

    default: ClassVar[bool] = False
    columns: Columns
    decimals: int = 0

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        return numbers_of(data, self.columns).round(self.decimals).add_suffix(f" to {10.0**-self.decimals:g}")


class Digits(Feature):
    """Single digits of numbers.

    Args:
        columns: Columns, and features that stand for their outputs.
        places: Which digits: 0 is the units, 1 the tens, -1 the tenths.
    """

    default: ClassVar[bool] = False
    columns: Columns
    places: Sequence[int] = (0, -1, -2)

    def transform(self, state: None, data: Data) -> dict[str, pd.Series]:
        return {
            f"{name} digit {10.0**place:g}": digit_of(column, place)
            for name, column in numbers_of(data, self.columns).items()
            for place in self.places
        }


def digit_of(values: Any, place: int) -> Any:
    """Return one digit of each value: place 0 is the units, and -1 the tenths."""
    # Rounding first keeps 0.29 * 100 = 28.999... from losing its 9.
    return np.floor((abs(values) * 10.0**-place).round(6)) % 10
