"""The input columns of all tables, typed together so that equal values are equal everywhere."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
import pandas as pd
import xxhash

from medalist.competition.competition import Kind
from medalist.competition.files.table import Table, listed, loose
from medalist.competition.inference.kinds import infer_kinds
from medalist.competition.inference.values import Format, parse_column, read_column
from medalist.competition.inference.words import Levels
from medalist.competition.source import Source
from medalist.competition.strings import STRING
from medalist.runtime.errors import InputError, unknown

_MOST_STRAYS_KEPT = 50
_CONSOLIDATED_CELLS = 50_000_000
"""Up to here a frame is copied into few blocks, which pandas is quicker with; beyond, the memory matters more."""


@dataclass(frozen=True)
class ColumnSchema:
    """All that was learnt about reading one column.

    Args:
        format: How its cells are spelt.
        strays: Odd spellings that were read as blank in training.
        kind: Its kind.
        levels: Its levels, if it is a category or a key.
    """

    format: Format
    strays: frozenset[str] = frozenset()
    kind: Kind = "number"
    levels: Levels | None = None

    def convert(self, values: pd.Series) -> pd.Series:
        """Give parsed `values` the dtype of the column's kind."""
        if self.levels is not None:
            return self.levels.apply(values)
        return values.astype(STRING) if self.kind == "text" else values

    def read(self, table: Table, column: str, doubts: list[str]) -> pd.Series:
        """Read `column` of a new `table` as in training. A few unreadable cells are blank, and listed in `doubts`."""
        parsed = read_column(table, column, self.format)
        if strays := {cell: count for cell, count in parsed.strays.items() if cell not in self.strays}:
            found = f"{table.name}, column {column!r}: {listed(map(repr, strays), 2)}"
            if sum(strays.values()) > max(1, parsed.values.count()):
                raise InputError(f"{found} cannot be read as that column was in training. Spell it the same way.")
            doubts.append(f"{found} read as blank, being unlike that column in training")
        return self.convert(parsed.values)


@dataclass
class Typed:
    """Parsed columns by name: those of the `rows`, those of the side `tables`, and the `schemas` of both."""

    rows: dict[str, pd.Series]
    tables: dict[str, dict[str, pd.Series]]
    schemas: dict[str, ColumnSchema] = field(default_factory=dict)


def as_frame(columns: Mapping[str, pd.Series], n_rows: int) -> pd.DataFrame:
    """Put parsed `columns` of `n_rows` rows side by side."""
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows), copy=n_rows * len(columns) <= _CONSOLIDATED_CELLS)


def given_kinds(source: Source, tables: Collection[Table]) -> dict[str, Kind]:
    """The kinds that are not to be inferred: the user's, and text for a column of lists."""
    for kind in source.kinds.values():
        if kind not in get_args(Kind):
            raise unknown("column kind", kind, get_args(Kind))
    lists: dict[str, Kind] = {name: "text" for table in tables for name in table.lists}
    return lists | dict(zip(find_columns(list(source.kinds), tables), source.kinds.values(), strict=True))


def find_columns(wanted: Collection[str], tables: Collection[Table]) -> list[str]:
    """The columns that a setting names, in whichever table they are."""
    wanted = [wanted] if isinstance(wanted, str) else wanted
    names = {name: name for table in tables for name in table.columns} if wanted else {}
    names = {loose(name): name for name in names} | names
    for name in wanted:
        if name not in names and loose(name) not in names:
            raise unknown("column", name, dict.fromkeys(names.values()))
    return [names.get(name) or names[loose(name)] for name in wanted]


def parse_columns(
    main: list[Table],
    inputs: list[str],
    side: Mapping[str, Table],
    given: Mapping[str, Kind],
    dayfirst: bool | None,
    stub: Table | None,
    notes: list[str],
) -> Typed:
    """Values without kinds yet. A column that one of the `main` tables lacks is blank there.

    The raw cells are released column by column, so that a large table is never in memory twice.
    """
    typed = Typed({}, {name: {} for name in side})
    strays, is_input = [], set(inputs)
    for column in dict.fromkeys([*inputs, *(column for table in side.values() for column in table.columns)]):
        holders = [table for table in main if column in table and column in is_input]
        sides = {name: table for name, table in side.items() if column in table}
        parsed = parse_column([*holders, *sides.values()], column, dayfirst, given.get(column), stub)
        typed.schemas[column] = ColumnSchema(parsed.format, frozenset(list(parsed.strays)[:_MOST_STRAYS_KEPT]))
        if parsed.strays:
            strays.append(f"{column} ({listed(map(repr, parsed.strays), 2)})")
        start = sum(table.n_rows for table in holders)
        if holders:
            own = parsed.values.iloc[:start] if sides else parsed.values
            if len(holders) < len(main):
                is_held = np.repeat([column in table for table in main], [table.n_rows for table in main])
                own = own.set_axis(np.flatnonzero(is_held)).reindex(range(len(is_held)))
            typed.rows[column] = own
        for name, table in sides.items():
            typed.tables[name][column] = parsed.values.iloc[start : start + table.n_rows].reset_index(drop=True)
            start += table.n_rows
        for table in holders:
            del table.columns[column]
    if strays:
        notes.append(f"Read as blank, being no number or date like the rest of the column: {listed(strays)}")
    return typed


def drop_useless(typed: Typed, n_train: int, keep: Collection[str], notes: list[str]) -> None:
    """Columns that the training rows can learn nothing from. One value or blank is two values, and stays."""
    keep = {*keep, *(column for table in typed.tables.values() for column in table)}
    dropped: dict[str, list[str]] = defaultdict(list)
    seen: dict[tuple[int, str], str] = {}
    for name, column in list(typed.rows.items()):
        is_words = isinstance(column.dtype, pd.CategoricalDtype)
        cells = (column.cat.codes if is_words else column).to_numpy()
        blank = column.isna().to_numpy()[:n_train]
        twin = seen.setdefault((xxhash.xxh3_64_intdigest(cells.view(np.uint8).data), cells.dtype.str), name)
        if name in keep:
            continue
        if blank.all():
            dropped["empty in the training rows"].append(name)
        elif not blank.any() and (cells[:n_train] == cells[0]).all():
            dropped["constant in the training rows"].append(name)
        elif twin != name and twin in typed.rows and column.equals(typed.rows[twin]):
            dropped["a copy of another column"].append(f"{name} (of {twin})")
        else:
            continue
        del typed.rows[name]
    notes.extend(f"Dropped, {reason}: {listed(names)}" for reason, names in dropped.items())


def settle_kinds(
    typed: Typed, given: Mapping[str, Kind], id_parts: Collection[str], n_train: int, has_stub: bool, notes: list[str]
) -> None:
    """A column has one kind, and as a category one set of levels, in every table that has it."""
    holders: dict[str, list[dict[str, pd.Series]]] = defaultdict(list)
    for frame in [typed.rows, *typed.tables.values()]:
        for name in frame:
            holders[name].append(frame)
    joining = {*id_parts, *(name for name, found in holders.items() if len(found) > 1)}
    inferred: dict[str, tuple[Kind, str]] = {name: (kind, "as set") for name, kind in given.items()}
    evidence = {name: column.iloc[:n_train] for name, column in typed.rows.items()} if has_stub else typed.rows
    for frame in [evidence, *typed.tables.values()]:
        if frame.keys() - inferred.keys():
            inferred = infer_kinds(frame, joining) | inferred
    for name, found in holders.items():
        kind, levels = inferred[name][0], None
        if kind in ("number", "date"):
            typed.schemas[name] = replace(typed.schemas[name], kind=kind)
            continue
        joint = pd.concat([frame[name] for frame in found], ignore_index=True)
        if kind != "text":
            levels = Levels.fit(joint, n_train if name in typed.rows else len(joint))
        typed.schemas[name] = replace(typed.schemas[name], kind=kind, levels=levels)
        joint, start = typed.schemas[name].convert(joint), 0
        for frame in found:
            frame[name] = joint.iloc[start : (start := start + len(frame[name]))].reset_index(drop=True)
    groups: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for name in typed.rows:
        groups[inferred[name]].append(name)
    notes.extend(f"{kind.capitalize()} columns ({reason}): {listed(names)}" for (kind, reason), names in groups.items())
