"""What names a row, and how the sample submission's rows are found among the test rows."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from medalist.competition.files.table import UNNAMED, Table, listed, loose
from medalist.competition.inference.dates import find_dayfirst, looks_like_date, parse_dates
from medalist.competition.inference.values import plain_names
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

_JOINERS = ("_", "-", "|", ":", "/", " ")
_MOST_PARTS = 4
_OWN_NAME = "id"


@dataclass(frozen=True)
class Identity:
    name: str
    columns: tuple[str, ...]
    """One for a plain id, several for one like `Store_Dept_Date`, none where rows are only counted."""
    reason: str
    joiner: str = "_"
    in_sample: tuple[str, ...] = ()
    """The sample's columns that hold it."""

    def spell(self, table: Table) -> pd.Series | None:
        if not self.columns or any(column not in table for column in self.columns):
            return None
        return _join(table, self.columns, self.joiner).rename(self.name)


def find_identity(train: Table, test: Table, sample: Table | None, source: Source) -> Identity:
    names = [] if sample is None else list(sample.columns)
    if source.id is not None:
        if sample is not None and source.id in sample and source.id not in test.named_like([source.id]):
            return _trace(source.id, sample, test)
        column = test.find(source.id)
        return Identity(column, (column,), "as set", in_sample=tuple([column] if column in names else names[:-1][:1]))
    if sample is not None and len(names) > 1:
        shared = tuple(name for name in names if name in test and test.columns[name].null_count < test.n_rows)
        if len(shared) == len(names):  # The test file holds placeholders for the target.
            shared = shared[:1]
        if shared:
            return Identity("_".join(shared), shared, f"in {sample.name} and {test.name}", in_sample=shared)
        if names[0] not in train and not _is_filler(sample.strings(names[0])):
            return _trace(names[0], sample, test)
    for column in test.columns:
        if _is_id(train, test, column):
            return Identity(
                _OWN_NAME if column.startswith(UNNAMED) else column, (column,), "a distinct name for every row"
            )
    return Identity(_OWN_NAME, (), "no column names the rows, so they are numbered")


def sample_positions(identity: Identity, test: Table, sample: Table, dayfirst: bool | None) -> np.ndarray:
    """For each of the sample's rows, the test row that it asks for."""
    own = identity.spell(test)
    if own is None or not identity.in_sample:
        if sample.n_rows != test.n_rows:
            raise InputError(
                f"{sample.name} has {sample.n_rows:,} rows and {test.name} has {test.n_rows:,}, and no id links them. "
                "Set --id, or check that they belong together."
            )
        return np.arange(test.n_rows)
    asked = _join(sample, identity.in_sample, identity.joiner)
    if asked.equals(own):
        return np.arange(test.n_rows)
    if (repeated := own[own.duplicated()]).size:
        raise InputError(
            f"{test.name}: the id {repeated.iloc[0]!r} is on several rows. Remove the repeats, or set --id."
        )
    positions = match_ids(asked, own, dayfirst)
    if (missing := asked[positions < 0]).size:
        raise InputError(
            f"{sample.name} asks for {missing.size:,} ids that column {listed(identity.columns)} of {test.name} lacks, "
            f"such as {missing.iloc[0]!r}. Check that the files belong together, or set --id."
        )
    return positions


def match_ids(asked: pd.Series, known: pd.Series, dayfirst: bool | None) -> np.ndarray:
    """Positions in `known`, or -1. Ids that match nothing as spelt are compared as numbers, then as dates."""
    positions = _positions(asked, known)
    if (positions < 0).any():
        positions = np.where(positions < 0, _positions(plain_names(asked), plain_names(known)), positions)
    if (positions < 0).any() and looks_like_date(known).all():
        orders = [find_dayfirst(ids) if dayfirst is None else dayfirst for ids in (asked, known)]
        dates = [
            pd.Series(parse_dates(ids, order, "The id")) for ids, order in zip((asked, known), orders, strict=True)
        ]
        positions = np.where(positions < 0, _positions(*dates), positions)
    return positions


def _positions(asked: pd.Series, known: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(pd.concat([known, asked]))
    first = np.full(len(distinct) + 1, -1)
    first[codes[: len(known)][::-1]] = np.arange(len(known))[::-1]
    first[-1] = -1  # A blank matches nothing.
    return first[codes[len(known) :]]


def _join(table: Table, columns: tuple[str, ...], joiner: str) -> pd.Series:
    joined = table.strings(columns[0]).str.strip()
    for column in columns[1:]:
        joined = joined.fillna("") + joiner + table.strings(column).str.strip().fillna("")
    return joined


def _is_filler(cells: pd.Series) -> bool:
    return len(cells) > 1 and not cells.is_unique


def _trace(name: str, sample: Table, test: Table) -> Identity:
    """An id that only the sample has: another name for a column, several columns joined, or the row's number."""
    asked = sample.strings(name).str.strip()
    first = str(asked.iloc[0])
    parts = [column for column in list(test.columns)[:200] if _occurs_in(first, test.strings(column))]
    for count in range(1, _MOST_PARTS + 1):
        joiners = [joiner for joiner in _JOINERS if first.count(joiner) >= count - 1][: 1 if count == 1 else None]
        head = test.keep(np.arange(test.n_rows) < 5)
        for columns, joiner in ((columns, joiner) for joiner in joiners for columns in permutations(parts[:6], count)):
            if _join(head, columns, joiner).isin(asked).any() and asked.isin(_join(test, columns, joiner)).all():
                return Identity(name, columns, f"{sample.name} spells it {joiner.join(columns)}", joiner, (name,))
    with suppress(ValueError):
        if (np.diff(asked.astype("int64")) == 1).all():
            return Identity(name, (), f"{sample.name} numbers the test rows", in_sample=(name,))
    raise InputError(
        f"The ids in column {name!r} of {sample.name}, such as {first!r}, match no column or columns of {test.name}. "
        "Add that column to the test file, or set --id."
    )


def _occurs_in(text: str, cells: pd.Series) -> bool:
    pieces = {text[start:end] for start in range(min(len(text), 100)) for end in range(start + 1, len(text[:100]) + 1)}
    return bool(cells.str.strip().isin(pieces).any())


def _is_id(train: Table, test: Table, column: str) -> bool:
    """The first column needs less evidence than the others, since hosts put the id there."""
    holders = [table for table in (train, test) if column in table]
    if any(table.columns[column].null_count > min(2, table.n_rows / 10) for table in holders):  # Such as a footer's.
        return False
    head = holders[0].columns[column][:50].drop_null().to_pylist()
    if len(set(head)) < len(head) or any(isinstance(cell, float) and cell % 1 for cell in head):
        return False
    parts = [table.strings(column).dropna().str.strip() for table in holders]
    cells = pd.concat(parts)
    if not all(part.is_unique for part in parts):
        return False
    if loose(column) == _OWN_NAME:  # Numbering the rows instead would put other ids under the very same heading.
        return True
    is_first = any(column == next(iter(table.columns)) for table in holders)
    if looks_like_date(cells[:50]).all():
        return is_first
    same_width = cells.str.len().nunique() == 1
    if cells.str.fullmatch(r"\d+(\.0)?").all():
        numbers = cells.astype("float64")
        spread = (numbers.max() - numbers.min() + 1) / numbers.nunique()
        rising = all(part.astype("float64").is_monotonic_increasing for part in parts)
        serial = (
            rising or spread <= 4 or len(cells) >= 1000 or len(holders) == 1 or (same_width and numbers.min() > 1e5)
        )
        return bool(serial if is_first else spread == 1 and len(cells) >= 10)
    is_code = not cells.str.contains(r"\s|^[-+$]?[\d.,]+(?:e[-+]?\d+)?%?$").any()
    return bool(is_code and (is_first or (same_width and len(cells) >= 10 and cells.is_unique)))
