"""Calendar parts of dates."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.levels import Columns, codes_of, frame_of, seen_share, table_of
from medalist.runtime.errors import InputError, unknown


def as_days(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    """Return dates as days since 1970, and numbers as they are.

    Args:
        times: Dates or numbers. Blanks become NaN.
    """
    values = np.asarray(times)
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return values.astype(float)


_PARTS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "days": as_days,
    "year": lambda dates: dates.year,
    "month": lambda dates: dates.month,
    "week": lambda dates: dates.isocalendar().week,
    "day of year": lambda dates: dates.day_of_year,
    "day": lambda dates: dates.day,
    "weekday": lambda dates: dates.day_of_week,
    "hour": lambda dates: dates.hour,
    "minute": lambda dates: dates.minute,
    "months": lambda dates: dates.year * 12 + dates.month,
}
_USUAL = ("days", "year", "month", "week", "day", "weekday", "hour", "minute")


def _part_of(dates: pd.Series, parts: Sequence[str]) -> dict[str, np.ndarray]:
    if dates.dtype.kind != "M":
        raise InputError(f"column {dates.name!r} does not hold dates. Name another, or set its kind to 'date'.")
    if wrong := [part for part in parts if part not in _PARTS]:
        raise unknown("date part", wrong[0], _PARTS)
    codes, distinct = pd.factorize(dates)
    return {part: np.append(np.asarray(_PARTS[part](distinct), float), np.nan)[codes] for part in parts}


class DateParts(Feature):
    """Calendar parts of dates, and the days between each two of the first six columns.

    Args:
        columns: The date columns.
        parts: Any of year, month, week, day of year, day, weekday, hour and minute; and days and months, which count
            on and never wrap round.

    Example:
        DateParts(["ordered", "shipped"], ["weekday", "hour"])
    """

    columns: Columns
    parts: Sequence[str] = _USUAL

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        frame = frame_of(data, self.columns)
        output = {f"{name} {part}": v for name in frame for part, v in _part_of(frame[name], self.parts).items()}
        for first, second in combinations(frame.columns[:6], 2):
            output[f"{second} - {first}"] = as_days(frame[second]) - as_days(frame[first])
        return table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        columns = profile.columns("date")
        parts = {part for name in columns for part in recurring_parts(profile, name)}
        return [cls(columns, [part for part in _USUAL if part == "days" or part in parts])] if columns else []


def recurring_parts(profile: DataProfile, column: str) -> list[str]:
    """Return the parts that vary, and whose values in the test rows were met in training.

    Args:
        profile: The competition's rows.
        column: A date column.
    """
    parts = _part_of(profile.data.all_rows[column], _USUAL[1:])
    coded = ((part, codes_of(values)) for part, values in parts.items())
    return [part for part, codes in coded if codes.any() and seen_share(codes, profile.data) >= 0.7]
