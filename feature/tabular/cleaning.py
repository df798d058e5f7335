"""Filling blanks and clipping outliers by hand. Learners that need either get it from their matrix anyway."""

from typing import ClassVar

import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.levels import Columns, frame_of, numbers_of
from medalist.runtime.errors import unknown

_FILLS = ("auto", "mean", "median", "mode")


class Fill(Feature):
    """Blanks filled by the mean (roughly normal), the median (long-tailed) or the mode (category), with indicators."""

    default: ClassVar[bool] = False
    columns: Columns
    method: str = "auto"
    indicators: bool = True

    def compute(self, data: Data) -> dict[str, pd.Series]:
        if self.method not in _FILLS:
            raise unknown("fill method", self.method, _FILLS)
        frame = numbers_of if self.method in ("mean", "median") else frame_of
        output = {}
        for name, column in frame(data, self.columns).items():
            output[f"{name} filled"] = column.fillna(self._filler(column)) if column.count() else column
            if self.indicators and column.hasnans:
                output[f"{name} is blank"] = column.isna().astype(float)
        return output

    def _filler(self, column: pd.Series) -> object:
        if self.method == "mode" or not pd.api.types.is_numeric_dtype(column):
            return column.mode().iloc[0]
        if self.method == "auto":
            return column.mean() if abs(column.skew()) <= 1 else column.median()
        return column.agg(self.method)


class Clip(Feature):
    """Numbers held between two of their quantiles."""

    default: ClassVar[bool] = False
    columns: Columns
    lower: float = 0.01
    upper: float = 0.99

    def compute(self, data: Data) -> pd.DataFrame:
        numbers = numbers_of(data, self.columns)
        return numbers.clip(numbers.quantile(self.lower), numbers.quantile(self.upper), axis=1).add_suffix(" clipped")
