"""Durations and times of day, as seconds: `9:35:46 AM`, `1:02:03`, `2 days 01:00:00`, `2h 50m`, `PT1H30M`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.inference.cells import Cells
from medalist.competition.strings import as_floats, contains, extract

_CLOCK = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-?)(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)?(?: ?(?P<half>[ap])\.?m\.?)?$"
)
_UNITS = {"d(?:ays?)?": 86400, "h(?:(?:ou)?rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1}
_WORDED = "^p?" + "".join(rf"(?:t?(?P<u{size}>\d+(?:\.\d+)?) ?{unit}[, ]*)?" for unit, size in _UNITS.items()) + "$"


@dataclass(frozen=True)
class DurationFormat:
    """How a column spells its durations or times of day.

    Args:
        short_is_minutes: Whether `12:30` is minutes and seconds, and not hours and minutes.
    """

    short_is_minutes: bool = False

    @classmethod
    def fit(cls, parts: Sequence[Cells]) -> "DurationFormat":
        """Find the format from all of `parts`: `45:10` or `12:30.5` is no time of day."""
        return cls(any(contains(part.filled, r"^([3-9]\d|2[5-9]):\d\d$|^\d+:\d\d\.\d+$").any() for part in parts))

    def read(self, part: Cells) -> np.ndarray:
        """The seconds that each spelling in `part` stands for; NaN for whatever is no duration."""
        text = part.spellings.str.lower()
        clock = extract(text, _CLOCK)
        days, first, second, third = (as_floats(clock[name]) for name in ("days", "first", "second", "third"))
        first = np.where(clock["half"].isin(["a", "p"]), first % 12 + 12 * clock["half"].isin(["p"]), first)
        step = np.where(np.isnan(third) & self.short_is_minutes, 1, 60)
        seconds = (first * 60 + second) * step + np.nan_to_num(third) + np.nan_to_num(as_floats(clock["fraction"]))
        seconds = np.where(clock["minus"].isin(["-"]), -seconds, seconds) + 86400 * np.nan_to_num(days)
        worded = extract(text, _WORDED)
        amounts = pd.DataFrame({size: as_floats(worded[f"u{size}"]) * size for size in _UNITS.values()})
        return np.where(np.isnan(seconds), amounts.sum(axis=1, min_count=1), seconds)


def looks_like_duration(spellings: pd.Series) -> pd.Series:
    """Whether each spelling has the form of a duration or a time of day."""
    return contains(spellings.str.lower(), f"{_CLOCK}|{_WORDED}") & contains(spellings, r"\d")
