"""Which column or columns name a row, and how ids from different files are matched."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from medalist.competition.files.table import UNNAMED, Table, loose
from medalist.competition.inference.dates import looks_like_date, parse_dates
from medalist.competition.inference.targets import is_stub
from medalist.competition.inference.words import plain_names
from medalist.competition.source import Source
from medalist.competition.strings import contains, fullmatch
from medalist.runtime.errors import InputError

MOST_PARTS = 4
_LONGEST_JOINER = 5
_OWN_NAME = "id"
_ID_WORD = (
    r"(?i:(?<![a-z])(id|no|nr|num|number|key|code|index|idx|uid|uuid|ref)\.?$|^id(?![a-z]))|[a-z]I[dD]$|编号|序号"
)


@dataclass(frozen=True)
class Identity:
    """What names a row.

    Args:
        name: The id's name.
        columns: One for a plain id, several for one like `Store_Dept_Date`, none where rows are only counted.
        reason: Why it was chosen.
        joiner: What stands between the parts.
        in_sample: The sample's columns that hold it.
        may_be_quantity: Whether it may as well be a measurement that happens never to repeat, and so stays an input.
    """

    name: str
    columns: tuple[str, ...]
    reason: str
    joiner: str = "_"
    in_sample: tuple[str, ...] = ()
    may_be_quantity: bool = False

    def spell(self, table: Table) -> pd.Series | None:
        """The id of each row of `table`, or None if it lacks the columns."""
        if not self.columns or any(column not in table for column in self.columns):
            return None
        return join_columns(table, self.columns, self.joiner).rename(self.name)


def find_identity(train: Table, test: Table, sample: Table | None, source: Source) -> Identity:
    """The id: as set, or else from the sample, or else a column that looks like one."""
    names = [] if sample is None else list(sample.columns)[has_index_column(sample, test) :]
    if source.id is not None:
        if sample is not None and source.id in sample and source.id not in test.named_like([source.id]):
            return _trace(source.id, sample, test, train)
        column = test.find(source.id)
        return Identity(column, (column,), "as set", in_sample=tuple([column] if column in names else names[:-1][:1]))
    if sample is not None and len(names) > 1:
        shared = tuple(name for name in names if name in test and test.columns[name].null_count < test.n_rows)
        if len(shared) == len(names):  # The test file holds placeholders for the target.
            shared = shared[:1]
        if len(shared) == 1 and not _has_any(sample.strings(shared[0]), test.strings(shared[0]), source.dayfirst):
            with suppress(InputError):  # The sample may use a column's name for an id that joins it to others.
                if len((traced := _trace(shared[0], sample, test, train)).columns) > 1:
                    return replace(traced, name=traced.joiner.join(traced.columns))
        if shared:
            return Identity("_".join(shared), shared, f"in {sample.name} and {test.name}", in_sample=shared)
        if names[0] not in train and not _is_filler(sample.strings(names[0]), test.n_rows):
            return _trace(names[0], sample, test, train)
    for column in test.columns:
        holders = [train] if column in train and is_stub(test, train) else [t for t in (train, test) if column in t]
        if (is_sure := _names_rows(holders, column, column in train)) is not None:
            name = _OWN_NAME if column.startswith(UNNAMED) else column
            return Identity(name, (column,), "a distinct name for every row", may_be_quantity=not is_sure)
    return Identity(_OWN_NAME, (), "no column names the rows, so they are numbered")


def has_index_column(sample: Table, test: Table) -> bool:
    """Whether the sample starts with the row numbers of a saved DataFrame, before the real id."""
    names = list(sample.columns)
    if len(names) < 3 or not (names[0].startswith(UNNAMED) or (names[0] == "index" and names[0] not in test)):
        return False
    second = sample.strings(names[1])
    is_id = names[1] in test or (second.is_unique and not fullmatch(second, r"-?\d*\.\d+(e-?\d+)?").any())
    return is_id and counts_rows(sample, names[0])


def counts_rows(table: Table, column: str) -> bool:
    """Whether a column holds a different whole number on each row."""
    cells = table.strings(column)
    return bool(fullmatch(cells, r"\d+").all() and cells.is_unique)


def match_ids(asked: pd.Series, known: pd.Series, dayfirst: bool | None) -> np.ndarray:
    """Positions in `known`, or -1. Ids that match nothing as spelt are compared as numbers, then as dates."""
    positions = _positions(asked, known)
    if (positions < 0).any():
        positions = np.where(positions < 0, _positions(plain_names(asked), plain_names(known)), positions)
    if (positions < 0).any() and len(known) and looks_like_date(known[:50]).all():
        dates = [pd.Series(parse_dates(ids, dayfirst, "The id")) for ids in (asked, known)]
        positions = np.where(positions < 0, _positions(*dates), positions)
    return positions


def match_rows(asked: Sequence[pd.Series], known: Sequence[pd.Series], dayfirst: bool | None) -> np.ndarray:
    """Like `match_ids`, for a key of one column or several."""
    if len(asked) == 1:
        return match_ids(asked[0], known[0], dayfirst)
    ours, theirs = np.zeros(len(asked[0]), np.int64), np.zeros(len(known[0]), np.int64)
    for wanted, held in zip(asked, known, strict=True):
        codes, distinct = pd.factorize(held.fillna(""))
        found = match_ids(wanted.fillna(""), pd.Series(distinct), dayfirst)
        theirs, pairs = pd.factorize(theirs * len(distinct) + codes)
        ours = np.where((found < 0) | (ours < 0), -1, pd.Index(pairs).get_indexer(ours * len(distinct) + found))
    return _positions(pd.Series(ours), pd.Series(theirs))


def join_columns(table: Table, columns: Sequence[str], joiner: str) -> pd.Series:
    """Each row's cells in `columns`, with `joiner` between them."""
    joined = table.strings(columns[0]).str.strip()
    for column in columns[1:]:
        joined = joined.fillna("") + joiner + table.strings(column).str.strip().fillna("")
    return joined


def _positions(asked: pd.Series, known: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(pd.concat([known, asked]))
    first = np.full(len(distinct) + 1, -1)
    first[codes[: len(known)][::-1]] = np.arange(len(known))[::-1]
    first[-1] = -1  # A blank matches nothing.
    return first[codes[len(known) :]]


def _has_any(asked: pd.Series, known: pd.Series, dayfirst: bool | None) -> bool:
    return asked.iloc[0] == known.iloc[0] or bool((match_ids(asked, known, dayfirst) >= 0).any())


def _is_filler(cells: pd.Series, n_test: int) -> bool:
    return len(cells) > 1 and not cells.is_unique and not 1 < cells.nunique() == n_test


def _trace(name: str, sample: Table, test: Table, train: Table) -> Identity:
    """An id that only the sample has: another name for a column, several columns joined, or the row's number."""
    asked = sample.strings(name).str.strip()
    first = str(asked.iloc[0])
    for tables in ([test], [test, train]):  # The sample may list the training rows too.
        parts = {column: pieces_of(first, tables, column) for column in list(test.columns)[:200]}
        splits = islice(dict.fromkeys(splits_of(first, {name: cells for name, cells in parts.items() if cells})), 200)
        for columns, joiner in sorted(splits, key=lambda split: (len(split[0]), len(split[1]))):
            own = join_columns(test, columns, joiner)
            is_found = asked.isin(own)
            if train in tables and is_found.any() and own.isin(asked).all() and all(c in train for c in columns):
                is_found |= asked.isin(join_columns(train, columns, joiner))
            if is_found.all():
                reason = f"{sample.name} spells it {joiner.join(columns)}"
                return Identity(name, columns, reason, joiner if len(columns) > 1 else "_", (name,))
    with suppress(ValueError):
        if (np.diff(asked.astype("int64")) == 1).all():
            return Identity(name, (), f"{sample.name} numbers the test rows", in_sample=(name,))
    raise InputError(
        f"The ids in column {name!r} of {sample.name}, such as {first!r}, match no column or columns of {test.name}. "
        "Add that column to the test file, set --id, or shape the submission with a function in `submission`."
    )


def pieces_of(text: str, tables: list[Table], column: str) -> list[str]:
    """The column's values that occur in `text`."""
    pieces = {text[start:end] for start in range(min(len(text), 100)) for end in range(start + 1, len(text[:100]) + 1)}
    cells = pd.concat([table.strings(column) for table in tables if column in table]).str.strip()
    return sorted(cells[cells.isin(pieces)].unique())


def splits_of(
    text: str, parts: Mapping[str, list[str]], used: tuple[str, ...] = (), joiner: str | None = None
) -> Iterator[tuple[tuple[str, ...], str]]:
    """The ways to read `text` as values of different columns with one joiner between them."""
    for column, values in parts.items():
        for value in values if column not in used else ():
            rest = text[len(value) :]
            if text == value:
                yield (*used, column), joiner or ""
            elif text.startswith(value) and len(used) + 1 < MOST_PARTS:
                for gap in [rest[:size] for size in range(_LONGEST_JOINER + 1)] if joiner is None else [joiner]:
                    if rest.startswith(gap) and not any(map(str.isdigit, gap)) and (gap or len(parts) <= 8):
                        yield from splits_of(rest[len(gap) :], parts, (*used, column), gap)


def _names_rows(holders: list[Table], column: str, is_in_train: bool) -> bool | None:
    """True for an id, False for what may be an id or a quantity, None for any other column.

    The first column needs less evidence than the others, since hosts put the id there.
    """
    if any(table.columns[column].null_count > min(2, table.n_rows / 10) for table in holders):  # Such as a footer's.
        return None
    head = holders[0].columns[column][:50].drop_null().to_pylist()
    if len(set(head)) < len(head) or any(isinstance(cell, float) and cell % 1 for cell in head):
        return None
    parts = [table.strings(column).dropna().str.strip() for table in holders]
    cells = pd.concat(parts, ignore_index=True)
    if not all(part.is_unique for part in parts):
        return None
    if loose(column) == _OWN_NAME:  # Numbering the rows instead would put other ids under the very same heading.
        return True
    is_first = any(column == next(iter(table.columns)) for table in holders)
    if looks_like_date(cells[:50]).all():
        return is_first or None
    same_width = cells.str.len().nunique() == 1
    if not fullmatch(cells, r"\d+(\.0)?").all():
        is_code = not contains(cells, r"\s|^[-+$]?[\d.,]+(?:e[-+]?\d+)?%?$").any()
        return (is_code and (is_first or (same_width and len(cells) >= 10 and cells.is_unique))) or None
    numbers = cells.astype("float64")
    spread = (numbers.max() - numbers.min() + 1) / numbers.nunique()
    if not is_first:
        return bool(spread == 1 and len(cells) >= 10) or None
    if spread <= 4 or not is_in_train or column.startswith(UNNAMED) or re.search(_ID_WORD, column):
        return True
    rises = all(part.astype("float64").is_monotonic_increasing for part in parts)
    chance_repeats = len(cells) / spread / 2
    return False if rises or chance_repeats >= 10 or (same_width and numbers.min() >= 1e7) else None
