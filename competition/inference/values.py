"""One column's cells, from every table that has the column, into numbers, dates or words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.competition import Kind
from medalist.competition.files.table import Table
from medalist.competition.inference.dates import find_dayfirst, looks_like_date, parse_dates
from medalist.competition.inference.numbers import BLANK_WORDS, BLANKS, is_blank, parse_numbers, plain_numbers
from medalist.runtime.errors import InputError

_TRUTH = {"false": 0.0, "true": 1.0}
_SERIAL = r"0\d+|\d{16,}"
"""Digits that are a name: as a number they would lose their leading zeros or their last digits."""
_CLEAN_SHARE = 0.95
"""Of the distinct values, for the rest to count as typing errors in a column of numbers or dates."""


@dataclass
class Parsed:
    values: pd.Series
    """The tables' rows end to end: float64, datetime64, or for words a `category` with sorted levels."""
    strays: Sequence[str] = ()
    """Cells that were read as blank because they are no number or date like the others."""


@dataclass
class _Part:
    """One table's share of the column, as distinct spellings so that each is parsed once."""

    table: Table
    where: str
    spellings: pd.Series
    codes: np.ndarray

    @classmethod
    def of(cls, table: Table, column: str) -> "_Part":
        codes, distinct = pd.factorize(table.strings(column))
        spellings = pd.Series(distinct).str.strip()
        if not pc.all(pc.string_is_ascii(pa.array(spellings)), min_count=0).as_py():
            spellings = spellings.str.normalize("NFC").str.replace("\xa0", " ")
        return cls(table, f"{table.name}, column {column!r}", spellings, codes)

    def spread(self, distinct: np.ndarray, blank: object) -> np.ndarray:
        return np.append(distinct, np.array([blank], distinct.dtype))[self.codes]


def parse_column(tables: Sequence[Table], column: str, dayfirst: bool | None, kind: Kind | None = None) -> Parsed:
    """The tables are parsed one by one, since each may have its own spelling, but must agree on the type."""
    if kind in (None, "number"):
        plain = [plain_numbers(table, column) for table in tables]
        if len(numbers := [part for part in plain if part is not None]) == len(plain):
            values = np.concatenate(numbers)
            if kind or not _may_be_more_than_numbers(tables, column, values):
                return Parsed(_finite(values))
    parts = [_Part.of(table, column) for table in tables]
    filled = [part.spellings[~is_blank(part.spellings)] for part in parts]
    everything = pd.concat(filled, ignore_index=True)
    probe = everything.iloc[:: len(everything) // 500 + 1]
    if kind in (None, "number") and everything.str.lower().isin(list(_TRUTH)).all() and len(everything):
        truths = [part.spellings.str.lower().map(_TRUTH).to_numpy(np.float64) for part in parts]
        return _joined(parts, truths, np.nan)
    if kind == "date" or (kind is None and looks_like_date(probe).mean() > 0.5):
        dated = _joined(parts, _dates(parts, everything, dayfirst), "NaT")
        if kind or _is_clean(dated, everything):
            return dated
    if kind != "text" and (kind == "number" or probe.str.contains(r"^\W{0,3}(?:\w{1,3}\W{1,2})?\d").mean() > 0.5):
        numbers = [parse_numbers(part.spellings, part.table.decimal, part.where) for part in parts]
        counted = _joined(parts, numbers, np.nan)
        fits = _is_clean(counted, everything) if kind is None else not counted.strays
        if kind == "number" or (fits and not _are_serials(everything)):
            return Parsed(_finite(counted.values.to_numpy()), counted.strays)
        if not counted.strays:
            return Parsed(_words(parts, [_number_names(*pair) for pair in zip(parts, numbers, strict=True)]))
    if kind is None:
        _check_agreement(parts, filled)
    return Parsed(_words(parts, [part.spellings for part in parts]))


def number_names(values: np.ndarray) -> pd.Series:
    """Numbers as the names of levels: `7`, never `7.0`."""
    whole = (values == np.round(values)) & (np.abs(values) < 2.0**63)
    names = pd.Series(np.where(whole, values, 0).astype(np.int64)).astype("str")
    return names if whole.all() else names.where(whole, pd.Series(values).astype("str"))


def plain_names(spellings: pd.Series) -> pd.Series:
    """One spelling for `7`, `007` and `7.0`, so that keys match between files."""
    return spellings.str.strip().str.replace(r"^0*(\d+)([.,]0)?$", r"\1", regex=True)


def _may_be_more_than_numbers(tables: Sequence[Table], column: str, values: np.ndarray) -> bool:
    """Whether the digits may be serials or dates such as 20240131."""
    top = np.fmax.reduce(values, initial=0)
    if top >= 1e15 or 19000101 <= np.fmin.reduce(values, initial=np.inf) <= top <= 20991231:
        return True
    heads = [cells[:200] for table in tables if (cells := table.columns[column]).type != pa.float64()]
    return top >= 100 and any(pc.any(pc.match_substring_regex(head, r"^0\d\d+$")).as_py() for head in heads)


def _are_serials(spellings: pd.Series) -> bool:
    digits = spellings.str.fullmatch(r"\d+(\.0)?").all() and spellings.str.len().max() > 2
    return bool(digits and spellings.str.fullmatch(_SERIAL).any())


def _is_clean(parsed: Parsed, spellings: pd.Series) -> bool:
    return len(parsed.strays) <= (1 - _CLEAN_SHARE) * len(spellings)


def _finite(values: np.ndarray) -> pd.Series:
    infinite = np.isinf(values)
    return pd.Series(np.where(infinite, np.nan, values) if infinite.any() else values, copy=False)


def _dates(parts: list[_Part], everything: pd.Series, dayfirst: bool | None) -> list[np.ndarray]:
    def order(part: _Part) -> bool | None:
        shown = (dayfirst, find_dayfirst(part.spellings), find_dayfirst(everything))
        return next((answer for answer in shown if answer is not None), None)

    return [parse_dates(part.spellings, order(part), part.where) for part in parts]


def _joined(parts: list[_Part], parsed: list[np.ndarray], blank: object) -> Parsed:
    pairs = list(zip(parts, parsed, strict=True))
    strays = [cell for part, values in pairs for cell in part.spellings[pd.isna(values) & ~is_blank(part.spellings)]]
    return Parsed(pd.Series(np.concatenate([part.spread(values, blank) for part, values in pairs])), strays)


def _number_names(part: _Part, values: np.ndarray) -> pd.Series:
    is_digits = part.spellings.str.fullmatch(r"\d+(\.0)?")
    return plain_names(part.spellings).where(is_digits, number_names(values))


def _words(parts: list[_Part], names: list[pd.Series]) -> pd.Series:
    names = [name.mask(name.str.lower().isin(BLANKS)) for name in names]
    has_blanks = [(part.codes < 0).any() or name.hasnans for part, name in zip(parts, names, strict=True)]
    if any(has_blanks):
        # A file that has `NA` where another has empty cells, and no empty cells itself, means blank by it.
        real = pd.concat([name for name, blanks in zip(names, has_blanks, strict=True) if blanks])
        real = real[real.str.lower().isin(BLANK_WORDS)]
        names = [name.mask(name.str.lower().isin(BLANK_WORDS) & ~name.isin(real)) for name in names]
    positions, levels = pd.factorize(pd.concat(names), sort=True)
    own = np.split(positions, np.cumsum([len(name) for name in names])[:-1])
    codes = np.concatenate([part.spread(found, -1) for part, found in zip(parts, own, strict=True)])
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _check_agreement(parts: list[_Part], filled: list[pd.Series]) -> None:
    """Numbers or dates in one file and something else in another would silently become unrelated categories."""

    def sort(spellings: pd.Series) -> str | None:
        dated, counted = looks_like_date(spellings), spellings.str.fullmatch(r"[-+]?[\d.,]+")
        return "dates" if dated.all() else "numbers" if counted.all() else None if (dated | counted).any() else "words"

    sorts = {sort(cells[:200]): (part, cells) for part, cells in zip(parts, filled, strict=True) if len(cells) > 1}
    sorts.pop(None, None)
    if len(sorts) > 1:
        found = "; ".join(f"{part.where} has {name} such as {cells.iloc[0]!r}" for name, (part, cells) in sorts.items())
        raise InputError(f"{found}. Spell them alike, or set the column's kind with `kinds`.")
