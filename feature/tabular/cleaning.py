"""Filling blanks and clipping outliers by hand. Learners that need either get it from their matrix anyway."""

from collections.abc import Hashable
from typing import ClassVar

import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.levels import Columns, frame_of, numbers_of
from medalist.runtime.errors import unknown

_FILLS = ("auto", "mean", "median", "mode")


class Fill(Feature):
    """Columns with their blanks filled.

    Args:
        columns: Columns, and features that stand for their outputs.
        method: mean, median or mode. `auto` takes the mean, the median if the tail is long, or a category's mode.
        indicators: Add a column that marks the blanks of each column that has any.
    """

    default: ClassVar[bool] = False
    columns: Columns
    method: str = "auto"
    indicators: bool = True

    def fit(self, data: Data) -> dict[Hashable, tuple[object, bool]]:
        if self.method not in _FILLS:
            raise unknown("fill method", self.method, _FILLS)
        return {name: (self._filler(c) if c.count() else None, c.hasnans) for name, c in self._frame(data).items()}

    def transform(self, state: dict[Hashable, tuple[object, bool]], data: Data) -> dict[str, pd.Series]:
        output = {}
        for name, column in self._frame(data).items():
            filler, had_blanks = state[name]
            if isinstance(column.dtype, pd.CategoricalDtype) and filler not in [None, *column.cat.categories]:
                column = column.cat.add_categories([filler])
            output[f"{name} filled"] = column if filler is None else column.fillna(filler)
            if self.indicators and had_blanks:
                output[f"{name} is blank"] = column.isna().astype(float)
        return output

    def _frame(self, data: Data) -> pd.DataFrame:
        return (numbers_of if self.method in ("mean", "median") else frame_of)(data, self.columns)

    def _filler(self, column: pd.Series) -> object:
        if self.method == "mode" or not pd.api.types.is_numeric_dtype(column):
            return column.mode().iloc[0]
        if self.method == "auto":
            return column.mean() if abs(column.skew()) <= 1 else column.median()
        return column.agg(self.method)


class Clip(Feature):
    """Numbers held between two of their quantiles.

    Args:
        columns: Columns, and features that stand for their outputs.
        lower: The lower quantile.
        upper: The upper quantile.
    """

    default: ClassVar[bool] = False
    columns: Columns
    lower: float = 0.01
    upper: float = 0.99

    def fit(self, data: Data) -> pd.DataFrame:
        return numbers_of(data, self.columns).quantile([self.lower, self.upper])

    def transform(self, state: pd.DataFrame, data: Data) -> pd.DataFrame:
        return numbers_of(data, self.columns).clip(state.iloc[0], state.iloc[1], axis=1).add_suffix(" clipped")
