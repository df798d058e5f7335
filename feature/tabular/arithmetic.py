"""Arithmetic along a row: between two columns, and over many."""

import operator
from collections.abc import Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.levels import Columns, numbers_of, table_of
from medalist.runtime.errors import InputError, unknown

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ROW_STATISTICS = ("sum", "mean", "std", "min", "max", "median", "zeros", "blanks")
_MAX_COLUMNS = 300


class Arithmetic(Feature):
    """Sums, differences, products and ratios of two columns. Division by zero gives a blank.

    Args:
        terms: A `(left, operator, right)` for each output column, with + - * or /.

    Example:
        Arithmetic([("rooms", "/", "households")])
    """

    terms: Sequence[tuple[Column, str, Column]]

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        output = {}
        for left, sign, right in self.terms:
            if sign not in OPERATORS:
                raise unknown("operator", sign, OPERATORS)
            a, b = _one_number(data, left), _one_number(data, right)
            result = OPERATORS[sign](a, b)
            output[f"{a.name} {sign} {b.name}"] = result.where(np.isfinite(result)).to_numpy()
        return table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        """Suggest ratios and differences of closely related columns, which trees cannot form themselves."""
        numbers = _measurements(profile)
        limit = min(6, profile.room(1_500_000))
        if numbers.shape[1] < 2 or not limit:
            return []
        positive = numbers.loc[:, (numbers > 0).sum() >= 0.98 * numbers.count()]
        ratios = _close_pairs(np.log(positive.where(positive > 0)))
        found = [(share, a, "/", b) for share, a, b in ratios] + [(s, a, "-", b) for s, a, b in _close_pairs(numbers)]
        terms: dict[tuple[str, str], tuple[str, str, str]] = {}
        for _, a, sign, b in sorted(found):
            terms.setdefault((a, b), (a, sign, b))
        return [cls(list(terms.values())[:limit])] if terms else []


def _one_number(data: Data, column: Column) -> pd.Series:
    numbers = numbers_of(data, column)
    if numbers.shape[1] != 1:
        raise InputError(f"{column!r} gives {numbers.shape[1]} columns of numbers. Arithmetic needs exactly one.")
    return numbers.iloc[:, 0]


def _number_sample(profile: DataProfile) -> pd.DataFrame:
    columns = profile.columns("number")
    sample = profile.sample.iloc[:: len(profile.sample) // 3000 + 1][columns if len(columns) <= _MAX_COLUMNS else []]
    return sample.where(sample.abs() < 1e100)


def _measurements(profile: DataProfile) -> pd.DataFrame:
    sample = profile.once(_number_sample)
    return sample.loc[:, (sample.nunique() >= 30) & (sample.count() >= 0.5 * len(sample))]


def _close_pairs(numbers: pd.DataFrame) -> list[tuple[float, str, str]]:
    """Pairs whose difference varies much less than either column, with the share of the variance that is left."""
    covariance = numbers.cov().to_numpy() if numbers.shape[1] > 1 else np.zeros((0, 0))
    variance = np.diag(covariance)
    shares = (np.add.outer(variance, variance) - 2 * covariance) / np.minimum.outer(variance, variance)
    pairs = np.argwhere(np.triu((shares > 1e-9) & (shares < 0.6), 1))
    return [(shares[a, b], numbers.columns[a], numbers.columns[b]) for a, b in pairs]


class RowStatistics(Feature):
    """Statistics along each row, over many columns.

    Args:
        columns: Columns, and features that stand for their outputs.
        statistics: Any of sum, mean, std, min, max and median, and the counts `zeros` and `blanks`.
        title: The first word of each output column's name.
    """

    columns: Columns
    statistics: Sequence[str] = ("sum", "std", "max", "zeros")
    title: str = "row"

    def transform(self, state: None, data: Data) -> dict[str, pd.Series]:
        if wrong := [name for name in self.statistics if name not in _ROW_STATISTICS]:
            raise unknown("row statistic", wrong[0], _ROW_STATISTICS)
        numbers = numbers_of(data, self.columns)
        return {f"{self.title} {name}": _across(numbers, name) for name in self.statistics}

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        """Suggest totals over columns of one kind: amounts that are often zero, flags, and columns with blanks."""
        sample = profile.once(_number_sample)
        if sample.shape[1] > profile.room(20_000_000):
            return []
        levels, blanks = sample.nunique(), sample.isna().mean()
        often_zero = (sample.min() == 0) & ((sample == 0).mean() > 0.3)
        groups = {
            "amounts": (often_zero & (levels > 5), ("sum", "max", "zeros")),
            "flags": (often_zero & (levels == 2) & (sample.max() == 1), ("sum",)),
            "row": (blanks > 0.05, ("blanks",)),
        }
        return [
            cls(list(sample.columns[members]), statistics, title)
            for title, (members, statistics) in groups.items()
            if members.sum() >= (10 if title == "flags" else 4)
        ]


def _across(numbers: pd.DataFrame, statistic: str) -> pd.Series:
    if statistic in ("zeros", "blanks"):
        return (numbers == 0 if statistic == "zeros" else numbers.isna()).sum(axis=1)
    return getattr(numbers, statistic)(axis=1)
