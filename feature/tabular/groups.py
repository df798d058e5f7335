"""Statistics of other columns among the rows that share a key."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.tabular.encoders import KeyEncoder
from medalist.feature.tabular.levels import Columns, Keys, codes_of, frame_of, numbers_of, table_of
from medalist.runtime.errors import unknown

_STATISTICS = ("mean", "std", "min", "max", "sum", "median", "rank", "difference", "distinct")


class GroupStatistics(Feature):
    """Statistics of columns among the rows that share a key.

    New rows join the run's groups, so the run's keys and columns are its fitted state.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        columns: The columns and features to summarise.
        statistics: Any of mean, std, min, max, sum and median; `distinct`, the number of values; `rank`, the row's
            own within its group from 0 to 1; and `difference`, the row's from the group's mean.

    Example:
        GroupStatistics("shop", "price", ["mean", "rank"])
    """

    default: ClassVar[bool] = False
    keys: Keys
    columns: Columns
    statistics: Sequence[str] = ("mean",)

    def compute(self, data: Data) -> pd.DataFrame:
        if wrong := [name for name in self.statistics if name not in _STATISTICS]:
            raise unknown("statistic", wrong[0], _STATISTICS)
        columns = frame_of(data, self.columns)
        numbers = columns[[]] if set(self.statistics) == {"distinct"} else numbers_of(data, self.columns)
        output: dict[str, np.ndarray] = {}
        for key, codes in KeyEncoder.fit(data, self.keys).codes(data, self.keys).items():
            for statistic in self.statistics:
                summary = _summary(columns if statistic == "distinct" else numbers, codes, statistic)
                output |= {f"{name} {statistic} per {key}": v.to_numpy() for name, v in summary.items() if name != key}
        return table_of(output, data)


def _summary(columns: pd.DataFrame, codes: np.ndarray, statistic: str) -> pd.DataFrame:
    if statistic == "distinct":
        return columns.apply(codes_of).groupby(codes).transform("nunique")
    groups = columns.groupby(codes)
    if statistic == "rank":
        return groups.rank(pct=True)
    return columns - groups.transform("mean") if statistic == "difference" else groups.transform(statistic)
