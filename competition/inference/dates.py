"""Dates as people spell them. Where day and month could be swapped, nothing is guessed."""

import warnings

import numpy as np
import pandas as pd

from medalist.runtime.errors import InputError

DATE = "datetime64[us]"

_TIME = r"([ t,]+\d{1,2}:?\d{2}.{0,24})?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = rf"\d{{4}}[-/.年] ?\d{{1,2}}[-/.月] ?\d{{1,2}}日?{_TIME}|(19|20)\d\d-(0[1-9]|1[0-2])"
_YEAR_LAST = rf"\d{{1,2}}([-/]\d{{1,2}}[-/](\d{{4}}|\d\d)|\.\d{{1,2}}\.\d{{4}}|\d\.\d\d\.\d\d){_TIME}"
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_WORDED = rf"{_WEEKDAY}({_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY})([-/, ]*(\d{{4}}|\d\d){_TIME}| \d\d:.{{4,16}} \d{{4}})"
_COMPACT = rf"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01]){_TIME}"
_PARTS = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)"


def looks_like_date(spellings: pd.Series) -> pd.Series:
    has_digits = spellings.str.contains(r"\d\d")
    if not has_digits.any():  # Compiling the full pattern takes milliseconds, which thousands of columns would feel.
        return has_digits
    return spellings.str.strip().str.lower().str.fullmatch(f"({_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}|{_COMPACT})")


def find_dayfirst(spellings: pd.Series) -> bool | None:
    """Whether the day comes first, if some value such as 25/12/2024 or the use of full stops shows it."""
    dated = spellings[spellings.str.contains(_PARTS.replace("(", "(?:"))]
    day_first = dated.str.match(r"(1[3-9]|[23]\d)\D").sum()
    month_first = dated.str.match(r"\d+\D(1[3-9]|[23]\d)\D").sum()
    if day_first or month_first:
        return bool(day_first > month_first)
    return True if len(dated) and dated.str.match(r"\d+\.").all() else None


def parse_dates(spellings: pd.Series, dayfirst: bool | None, where: str) -> np.ndarray:
    """Naive times, in UTC where an offset is given; NaT for whatever is no date."""
    text = spellings.str.strip().where(looks_like_date(spellings))
    year_last = text.str.match(_PARTS)
    if year_last.any():
        if dayfirst is None:
            raise InputError(
                f"{where}: {text[year_last].iloc[0]!r} may have the day or the month first. "
                "Set `dayfirst=True` or `dayfirst=False`, or its kind in `kinds` if it is no date."
            )
        text = text.str.replace(_PARTS, r"\3-\2-\1" if dayfirst else r"\3-\1-\2", regex=True)
        text = text.mask(
            year_last & text.str.match(r"\d\d-"), text.str.match("[0-6]").map({True: "20", False: "19"}) + text
        )
    text = text.str.replace(r"^(\d{4})[/.年] ?(\d+)[/.月] ?(\d+)日?", r"\1-\2-\3", regex=True)
    dates = _convert(text, "ISO8601")
    # The slow parser would swap an impossible month with the day, so it sees no such date.
    rest = np.isnat(dates) & (text.notna() & ~text.str.match(r"\d{4}-(1[3-9]|[2-9]\d)")).to_numpy()
    dates[rest] = _convert(text[rest], "mixed")
    if (wrong := year_last.to_numpy() & text.str.match(r"\d{4}-(1[3-9]|[23]\d)").to_numpy()).any():
        raise InputError(
            f"{where}: {spellings[wrong].iloc[0]!r} is no date with the {'day' if dayfirst else 'month'} first. "
            "Spell all dates one way and check `dayfirst`, or make the column a category with `kinds`."
        )
    return dates


def _convert(text: pd.Series, form: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).to_numpy(DATE, copy=True)
