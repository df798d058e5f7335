"""Reading time from one column, or from several such as a year and a month."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.runtime.errors import InputError

DAY = 86400.0
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PERIOD = re.compile(r"((?:19|20)\d\d)\W?([hqmw])(\d\d?)")
_PERIODS_A_YEAR = {"h": 2, "q": 4, "m": 12, "w": 53}


@dataclass(frozen=True)
class Clock:
    """Turns some columns, the coarsest first, into one number that rises with time.

    Args:
        cycles: The lowest value and the number of values of each column but the first: (1, 12) for months.
        dated: Whether times are seconds since 1970, as for a date column, or for a year, a month and a day.
            Otherwise they count units of the last column.

    Example:
        >>> parts = [pd.Series([2020, 2021]), pd.Series([12, 1])]
        >>> np.diff(Clock.fit(parts).read(parts))
        array([1.])
    """

    cycles: tuple[tuple[float, float], ...] = ()
    dated: bool = False

    @classmethod
    def fit(cls, parts: Sequence[pd.Series]) -> "Clock":
        """Learn the range of each finer column.

        Args:
            parts: The columns, the coarsest first.
        """
        if len(parts) == 1:
            return cls(dated=parts[0].dtype.kind == "M")
        if dates := [part.name for part in parts if part.dtype.kind == "M"]:
            raise InputError(f"The date column {dates[0]!r} cannot be part of a time. Name it alone.")
        finer = [pd.Series(without_outliers(as_times(part))) for part in parts[1:]]
        cycles = tuple((float(part.min()), float(part.max() - part.min() + 1)) for part in finer)
        return cls(cycles, dated=cycles == ((1, 12), (1, 31)))

    def read(self, parts: Sequence[pd.Series]) -> np.ndarray:
        """Return each row's time, or NaN where a part is blank.

        Args:
            parts: The columns that were given to `fit`, of any rows.
        """
        times, *finer = map(as_times, parts)
        if self.dated and finer:
            months = (times - 1970) * 12 + finer[0] - 1
            firsts = np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[D]").astype(np.float64)
            return np.where(np.isnan(months), np.nan, (firsts + finer[1] - 1) * DAY)
        for part, (lowest, length) in zip(finer, self.cycles, strict=True):
            times = times * length + part - lowest
        return times


def as_times(values: pd.Series) -> np.ndarray:
    """Return a column as floats that rise with time, and NaN where it is blank.

    Args:
        values: Dates, which become seconds; numbers; names of months; or periods such as 2021Q3.
    """
    if values.dtype.kind == "M":
        return (values.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if values.dtype.kind in "biuf":
        times = values.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, levels = pd.factorize(values)
        try:
            times = np.array([*(level_as_time(str(level)) for level in levels), np.nan])[codes]
        except ValueError:
            raise InputError(
                f"The column {values.name!r} holds neither dates nor numbers. Split time by one that does."
            ) from None
    return times if np.isfinite(times).all() else np.where(np.isfinite(times), times, np.nan)


def level_as_time(level: str) -> float:
    """Return the number that a level stands for, or raise ValueError.

    Args:
        level: A number, the English name of a month, or a period such as 2021Q3 or 2021-W07.
    """
    level = level.strip().lower()
    if period := _PERIOD.fullmatch(level):
        return int(period[1]) * _PERIODS_A_YEAR[period[2]] + int(period[3])
    return _MONTHS.index(level[:3]) + 1 if level[:3] in _MONTHS and level.isalpha() else float(level)


def without_outliers(times: np.ndarray, n_train: int | None = None) -> np.ndarray:
    """Blank the few times that lie far from all the others, such as a placeholder of 1900 or 2099.

    Args:
        times: Of the training rows and then the test rows.
        n_train: Where the test rows begin. They may be few and late without being outliers.
    """
    sides = [side[~np.isnan(side)] for side in np.split(times, [n_train or len(times)])]
    ends = [np.quantile(side, [0.05, 0.95], method="nearest") for side in sides if len(side)]
    if not ends or not (span := np.ptp(ends)):
        return times
    return np.where((times < np.min(ends) - 3 * span) | (times > np.max(ends) + 3 * span), np.nan, times)
