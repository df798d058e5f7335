"""The input columns as they are."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.levels import Columns, columns_of_kind, frame_of, numbers_of
from medalist.runtime.errors import unknown


class Numbers(Feature):
    """Number columns as they are, under their own names.

    Args:
        columns: Columns and features; by default all number columns.
    """

    columns: "Columns | None" = None

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        if self.columns is not None:
            return numbers_of(data, self.columns)
        return data.frame(columns_of_kind(data, "number"))

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        return [cls()] if profile.columns("number") else []


class LabelEncoding(Feature):
    """Columns as categories, under their own names.

    Args:
        columns: Columns and features; by default all categories and keys.
    """

    columns: "Columns | None" = None

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        default = columns_of_kind(data, "category", "key")
        return frame_of(data, default if self.columns is None else self.columns).astype("category")

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        """Suggest the columns whose test levels mostly occur in training, or all if the table has nothing else."""
        every = profile.columns("category", "key")
        columns = [name for name in every if profile.seen(name) >= (0.5 if profile.data.kinds[name] == "key" else 0.1)]
        if not columns and len(every) == len(profile.data.kinds):
            columns = every
        return [cls(columns)] if columns else []


class OutputColumn(Feature):
    """One column of another feature's output, for use as a key or in arithmetic.

    Args:
        feature: The feature.
        column: The name of one of its output columns.

    Example:
        Counts([("shop", OutputColumn(Join("customers"), "customers.city"))])
    """

    default: ClassVar[bool] = False
    feature: Feature
    column: str

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        output = data.frame([self.feature])
        if self.column not in output:
            raise unknown("output column", self.column, list(output))
        return output[[self.column]]
