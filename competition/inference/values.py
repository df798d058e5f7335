"""One column's cells, from every table that has the column, into numbers, dates or words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.competition import Kind
from medalist.competition.files.table import Table
from medalist.competition.inference.cells import Cells
from medalist.competition.inference.dates import DateFormat, looks_like_date
from medalist.competition.inference.durations import DurationFormat, looks_like_duration
from medalist.competition.inference.numbers import NumberFormat, magnitude, plain_numbers
from medalist.competition.inference.words import WordFormat
from medalist.competition.strings import contains, fullmatch
from medalist.runtime.errors import InputError

_TRUTH = {"false": 0.0, "true": 1.0}
_SERIAL = r"0\d+|\d{16,}"
"""Digits that are a name: as a number they would lose their leading zeros or their last digits."""
_STRAY_SHARE = 0.05
"""The share of the rows and of the distinct values that may be typing errors in a column of numbers or dates."""


@dataclass(frozen=True)
class TruthFormat:
    """A column of True and False."""

    def read(self, part: Cells) -> np.ndarray:
        """1 or 0 for each spelling in `part`; NaN for any other word."""
        spellings = part.spellings.str.lower()
        return np.select([spellings.isin(["true", "1", "1.0"]), spellings.isin(["false", "0", "0.0"])], [1, 0], np.nan)


Format: TypeAlias = NumberFormat | DateFormat | DurationFormat | TruthFormat | WordFormat


@dataclass
class Parsed:
    """A column's values.

    Args:
        values: The tables' rows end to end: float64, datetime64, or for words a `category` with sorted levels.
        format: What reads further cells in the same way.
        strays: The number of rows with each spelling that was read as blank, being unlike the others.
    """

    values: pd.Series
    format: Format
    strays: dict[str, int]


def parse_column(
    tables: Sequence[Table], column: str, dayfirst: bool | None, kind: Kind | None = None, stub: Table | None = None
) -> Parsed:
    """Find one format for a column from all the tables that hold it, and read them with it.

    Args:
        tables: Those that hold the column, the training table first.
        column: Its name.
        dayfirst: The user's setting.
        kind: The kind that the user gave it.
        stub: One of `tables` that is read but has no say in the format.
    """
    values = _all_plain(tables, column) if kind in (None, "number") else None
    if values is not None and (kind or not _may_be_more_than_numbers(tables, column, values)):
        plain = NumberFormat("." if (values[:200] % 1 > 0).any() else None, typical=magnitude(values))
        return Parsed(pd.Series(values, copy=False), plain, {})
    parts = [Cells.of(table, column) for table in tables]
    voters = [part for part, table in zip(parts, tables, strict=True) if table is not stub] or parts
    everything = pd.concat([part.filled for part in voters], ignore_index=True)
    formats = list(_likely_formats(voters, everything, dayfirst, kind))
    for found in formats:
        read = {part: found.read(part) for part in voters}
        is_complete = not _strays(read)
        if isinstance(found, NumberFormat) and kind != "number" and (kind or _are_serials(everything)):
            if is_complete:
                return _read(parts, WordFormat(numbers=found))
        elif is_complete or _are_typing_errors(read) or (kind and found is formats[-1]):
            return _joined({part: read[part] if part in read else found.read(part) for part in parts}, found)
    if kind is None:
        _check_agreement(voters)
    return _read(parts, WordFormat.fit(voters))


def read_column(table: Table, column: str, known: Format) -> Parsed:
    """Read `column` of `table` in a format that is `known` from other tables."""
    is_plain = isinstance(known, NumberFormat) and known.decimal != "," and not known.percent
    if is_plain and (values := _all_plain([table], column)) is not None:
        return Parsed(pd.Series(values, copy=False), known, {})
    return _read([Cells.of(table, column)], known)


def _likely_formats(
    parts: list[Cells], everything: pd.Series, dayfirst: bool | None, kind: Kind | None
) -> Iterator[NumberFormat | DateFormat | DurationFormat | TruthFormat]:
    probe = everything.iloc[:: len(everything) // 500 + 1]
    if kind in (None, "number") and len(everything) and everything.str.lower().isin(list(_TRUTH)).all():
        yield TruthFormat()
    elif kind == "date" or (kind is None and looks_like_date(probe).mean() > 0.5):
        yield DateFormat.fit(parts, dayfirst)
        if kind is None and fullmatch(probe, r"\d+").mean() > 0.5:
            yield NumberFormat.fit(parts)
    elif kind == "number" or (kind != "text" and contains(probe, r"^\W{0,3}(?:\w{1,3}\W{1,2}|PT?)?\d").mean() > 0.5):
        if kind in (None, "number") and looks_like_duration(probe).mean() > 0.5:
            if (numbers := NumberFormat.fit(parts)).unit:
                yield numbers
            yield DurationFormat.fit(parts)
        elif kind in (None, "number") or not contains(probe, r"\pL").any():
            yield NumberFormat.fit(parts)


def _read(parts: list[Cells], known: Format) -> Parsed:
    if isinstance(known, WordFormat):
        return Parsed(known.read_all(parts), known, {})
    return _joined({part: known.read(part) for part in parts}, known)


def _joined(read: dict[Cells, np.ndarray], found: Format) -> Parsed:
    is_date = isinstance(found, DateFormat)
    values = np.concatenate([part.spread(distinct, "NaT" if is_date else np.nan) for part, distinct in read.items()])
    return Parsed(pd.Series(values if is_date else _finite(values), copy=False), found, _strays(read))


def _strays(read: dict[Cells, np.ndarray]) -> dict[str, int]:
    strays: dict[str, int] = {}
    for part, values in read.items():
        unread = pd.isna(values) & part.is_filled
        for spelling, count in zip(part.spellings[unread].tolist(), part.counts[unread].tolist(), strict=True):
            strays[spelling] = strays.get(spelling, 0) + count
    return strays


def _are_typing_errors(read: dict[Cells, np.ndarray]) -> bool:
    """Whether blanking the strays loses little. Two codes that cover many rows are no typing errors."""
    strays = _strays(read)
    n_rows = sum(part.counts[part.is_filled].sum() for part in read)
    share = sum(strays.values()) / n_rows
    if len(strays) > _STRAY_SHARE * sum(len(part.filled) for part in read):
        return bool(share <= _STRAY_SHARE / 10)
    if share <= _STRAY_SHARE or (len(strays) == 1 and not any(map(str.isdigit, *strays))):
        return True  # One word such as `unmeasured` is told apart as well by a blank.
    values = np.concatenate([values[~pd.isna(values)] for values in read.values()])
    are_measurements = values.dtype.kind == "f" and (_finite(values) % 1 > 0).mean() > 0.5
    return bool(values.dtype.kind == "M" or (are_measurements and len(values) > n_rows * (1 - share) / 2))


def _all_plain(tables: Sequence[Table], column: str) -> np.ndarray | None:
    plain = [plain_numbers(table, column) for table in tables]
    numbers = [part for part in plain if part is not None]
    return _finite(np.concatenate(numbers)) if len(numbers) == len(plain) else None


def _may_be_more_than_numbers(tables: Sequence[Table], column: str, values: np.ndarray) -> bool:
    """Whether the digits may be serials or dates such as 20240131."""
    top = np.fmax.reduce(values, initial=0)
    if top >= 1e15 or 19000101 <= np.fmin.reduce(values, initial=np.inf) <= top <= 20991231:
        return True
    heads = [cells[:200] for table in tables if (cells := table.columns[column]).type != pa.float64()]
    return top >= 100 and any(pc.any(pc.match_substring_regex(head, r"^0\d\d+$")).as_py() for head in heads)


def _are_serials(spellings: pd.Series) -> bool:
    digits = fullmatch(spellings, r"\d+(\.0)?").all() and spellings.str.len().max() > 2
    return bool(digits and fullmatch(spellings, _SERIAL).any())


def _finite(values: np.ndarray) -> np.ndarray:
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _check_agreement(parts: list[Cells]) -> None:
    """Numbers or dates in one file and something else in another would silently become unrelated categories."""

    def sort(spellings: pd.Series) -> str | None:
        dated, counted = looks_like_date(spellings), fullmatch(spellings, r"[-+]?[\d.,]+")
        return "dates" if dated.all() else "numbers" if counted.all() else None if (dated | counted).any() else "words"

    sorts = {sort(part.filled[:200]): part for part in parts if len(part.filled) > 1}
    sorts.pop(None, None)
    if len(sorts) > 1:
        found = "; ".join(f"{part.where} has {name} such as {part.filled.iloc[0]!r}" for name, part in sorts.items())
        raise InputError(f"{found}. Spell them alike, or set the column's kind with `kinds`.")
