"""Dates as people spell them. Where day and month could be swapped, nothing is guessed."""

import datetime
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.inference.cells import Cells
from medalist.competition.strings import contains, fullmatch, substitute
from medalist.runtime.errors import InputError

DATE = "datetime64[us]"

_TIME = r"([ t,]+\d{1,2}:?\d{2}.{0,24}( \(.*\))?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = rf"\d{{4}}[-/.年] ?\d{{1,2}}[-/.月] ?\d{{1,2}}日?{_TIME}|(19|20)\d\d-(0[1-9]|1[0-2])"
_YEAR_LAST = rf"\d{{1,2}}([-/]\d{{1,2}}[-/](\d{{4}}|\d\d)|\.\d{{1,2}}\.\d{{4}}|\d\.\d\d\.\d\d){_TIME}"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_WORDED = rf"{_WEEKDAY}({_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY})([-/, ]*(\d{{4}}|\d\d){_TIME}| \d\d:.{{4,18}} \d{{4}})"
_COMPACT = rf"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01]){_TIME}"
_PARTS = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)"
_FULL_YEAR = r"(^|[^+\d])[1-9]\d{3}"
_YEARS_AHEAD = 20
"""How far a run of two-digit years may reach from the present into the future, as due dates do."""


@dataclass(frozen=True)
class DateFormat:
    """How a column spells its dates.

    Args:
        dayfirst: Whether the day comes before the month, if that is known.
        is_set: Whether the user said so, in which case no file's own spelling overrules it.
        last_year: The latest year that two digits can stand for. By default, next year.
    """

    dayfirst: bool | None = None
    is_set: bool = False
    last_year: int | None = None

    @classmethod
    def fit(cls, parts: Sequence[Cells], dayfirst: bool | None) -> "DateFormat":
        """Find the format from all of `parts`, and the user's `dayfirst`."""
        everything = pd.concat([part.filled for part in parts], ignore_index=True)
        found = cls(_find_dayfirst(everything)) if dayfirst is None else cls(dayfirst, True)
        now, years = datetime.date.today().year, np.zeros(0)
        for part in parts:
            if (short := part.filled[~contains(part.filled, _FULL_YEAR)]).size:
                years = np.append(years, pd.DatetimeIndex(found.read(replace(part, spellings=short))).year.dropna())
        from_now = (years - now + 49) % 100 - 49
        runs_on = from_now.max(initial=0) <= _YEARS_AHEAD and (np.abs(from_now) <= 5).any()
        return replace(found, last_year=now + 1 + (int(from_now.max(initial=0)) if runs_on else 0))

    def read(self, part: Cells) -> np.ndarray:
        """Naive times for the spellings in `part`, in UTC where an offset is given; NaT for whatever is no date."""
        own = None if self.is_set else _find_dayfirst(part.spellings)
        dates = _parse(part.spellings, self.dayfirst if own is None else own, part.where)
        short = ~contains(part.spellings, _FULL_YEAR).to_numpy() & ~np.isnat(dates)
        months = dates[short].astype("datetime64[M]")
        years = months.astype("datetime64[Y]").astype(int) + 1970
        centuries = ((self.last_year or datetime.date.today().year + 1) - years) // 100
        dates[short] = months + (1200 * centuries).astype("timedelta64[M]") + (dates[short] - months)
        return dates


def looks_like_date(spellings: pd.Series) -> pd.Series:
    """Whether each spelling has the form of a date."""
    has_digits = contains(spellings, r"\d\d")
    if not has_digits.any():  # Compiling the full pattern takes milliseconds, which thousands of columns would feel.
        return has_digits
    return fullmatch(spellings.str.strip().str.lower(), f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}|{_COMPACT}")


def parse_dates(spellings: pd.Series, dayfirst: bool | None, where: str) -> np.ndarray:
    """Read spellings that need no common format with any others, such as ids."""
    return DateFormat(dayfirst, dayfirst is not None).read(Cells(where, spellings, np.arange(len(spellings))))


def _find_dayfirst(spellings: pd.Series) -> bool | None:
    """Whether the day comes first, if some value such as 25/12/2024 or the use of full stops shows it."""
    dated = spellings[contains(spellings, _PARTS)]
    day_first = contains(dated, r"^(1[3-9]|[23]\d)\D").sum()
    month_first = contains(dated, r"^\d+\D(1[3-9]|[23]\d)\D").sum()
    if day_first or month_first:
        return bool(day_first > month_first)
    return True if len(dated) and contains(dated, r"^\d+\.").all() else None


def _parse(spellings: pd.Series, dayfirst: bool | None, where: str) -> np.ndarray:
    text = spellings.str.strip().where(looks_like_date(spellings))
    year_last = contains(text, _PARTS)
    if year_last.any():
        if dayfirst is None:
            raise InputError(
                f"{where}: {text[year_last].iloc[0]!r} may have the day or the month first. "
                "Set `dayfirst=True` or `dayfirst=False`, or its kind in `kinds` if it is no date."
            )
        text = substitute(text, _PARTS, r"\3-\2-\1" if dayfirst else r"\3-\1-\2")
        text = text.mask(year_last & contains(text, r"^\d\d-"), "20" + text)
    text = substitute(text, r"^(\d{4})[/.年] ?(\d+)[/.月] ?(\d+)日?", r"\1-\2-\3")
    # dateutil follows POSIX, where GMT+3 lies west of Greenwich. People mean the east.
    text = substitute(text, r"(?i) ?\(?(?:gmt|utc) ?([+-]\d[\d:]*)\)?(?: \(.*\))?", r" \1")
    dates = _convert(text, "ISO8601")
    # The slow parser would swap an impossible month with the day, so it sees no such date.
    rest = np.isnat(dates) & (text.notna() & ~contains(text, r"^\d{4}-(1[3-9]|[2-9]\d)")).to_numpy()
    dates[rest] = _convert(text[rest], "mixed")
    if (far := np.isnat(dates) & contains(text, r"^(1[0-6]|2[2-9]|[3-9]\d)\d\d-").to_numpy()).any():
        # Before version 3, pandas reads only the years 1678 to 2261, and 9999-12-31 is a common "never".
        days = pc.strptime(pa.array(text[far].str[:10]), "%Y-%m-%d", "us", error_is_null=True)
        dates[far] = days.to_numpy(zero_copy_only=False)
    if (wrong := year_last & contains(text, r"^\d{4}-(1[3-9]|[23]\d)")).any():
        raise InputError(
            f"{where}: {spellings[wrong].iloc[0]!r} is no date with the {'day' if dayfirst else 'month'} first. "
            "Spell all dates one way and check `dayfirst`, or make the column a category with `kinds`."
        )
    return dates


def _convert(text: pd.Series, form: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).to_numpy(DATE, copy=True)
