"""The input columns of all tables, typed together so that equal values are equal everywhere."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd
import xxhash

from medalist.competition.competition import Kind
from medalist.competition.files.table import Table, listed, loose
from medalist.competition.inference.kinds import as_kind, infer_kinds
from medalist.competition.inference.values import parse_column
from medalist.competition.source import Source
from medalist.runtime.errors import InputError, unknown


@dataclass
class Typed:
    rows: dict[str, pd.Series]
    kinds: dict[str, Kind]
    tables: dict[str, dict[str, pd.Series]]
    table_kinds: dict[str, dict[str, Kind]]


def given_kinds(source: Source, tables: Collection[Table]) -> dict[str, Kind]:
    for kind in source.kinds.values():
        if kind not in get_args(Kind):
            raise unknown("column kind", kind, get_args(Kind))
    return dict(zip(find_columns(list(source.kinds), tables), source.kinds.values(), strict=True))


def find_columns(wanted: Collection[str], tables: Collection[Table]) -> list[str]:
    """The columns that a setting names, in whichever table they are."""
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
    source: Source,
    notes: list[str],
) -> Typed:
    """Values without kinds yet. A column that one of the `main` tables lacks is blank there.

    The raw cells are released column by column, so that a large table is never in memory twice.
    """
    typed = Typed({}, {}, {name: {} for name in side}, {name: {} for name in side})
    strays, is_input = [], set(inputs)
    for column in dict.fromkeys([*inputs, *(column for table in side.values() for column in table.columns)]):
        holders = [table for table in main if column in table and column in is_input]
        sides = {name: table for name, table in side.items() if column in table}
        parsed = parse_column([*holders, *sides.values()], column, source.dayfirst, given.get(column))
        if parsed.strays:
            strays.append(f"{column} ({listed(map(repr, parsed.strays), 2)})")
        start = sum(table.n_rows for table in holders)
        if holders:
            own = parsed.values.iloc[:start] if sides else parsed.values
            typed.rows[column] = own if len(holders) == len(main) else own.reindex(range(sum(t.n_rows for t in main)))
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
    if not typed.rows and not typed.tables:
        raise InputError(
            "No column is left to learn from: the training and test files share none that varies, but for the id. "
            "Check --train, --test and `drop`."
        )


def settle_kinds(typed: Typed, given: Mapping[str, Kind], id_parts: Collection[str], notes: list[str]) -> None:
    """A column has one kind, and as a category one set of levels, in every table that has it."""
    frames = [typed.rows, *typed.tables.values()]
    holders: dict[str, list[dict[str, pd.Series]]] = defaultdict(list)
    for frame in frames:
        for name in frame:
            holders[name].append(frame)
    joining = {*id_parts, *(name for name, found in holders.items() if len(found) > 1)}
    inferred: dict[str, tuple[Kind, str]] = {name: (kind, "as set") for name, kind in given.items()}
    for frame in frames:
        if frame.keys() - inferred.keys():
            inferred = infer_kinds(frame, joining) | inferred
    for name, found in holders.items():
        if inferred[name][0] not in ("number", "date"):
            joint = as_kind(pd.concat([frame[name] for frame in found], ignore_index=True), inferred[name][0])
            start = 0
            for frame in found:
                frame[name] = joint.iloc[start : (start := start + len(frame[name]))].reset_index(drop=True)
    typed.kinds = {name: inferred[name][0] for name in typed.rows}
    typed.table_kinds = {table: {name: inferred[name][0] for name in frame} for table, frame in typed.tables.items()}
    groups: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for name in typed.rows:
        groups[inferred[name]].append(name)
    notes.extend(f"{kind.capitalize()} columns ({reason}): {listed(names)}" for (kind, reason), names in groups.items())
