"""All of a competition's tables, read and with their column names brought into line."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from medalist.competition.files.discovery import Files, find_files, locate
from medalist.competition.files.reading import read_table
from medalist.competition.files.table import Table, listed
from medalist.competition.inference.ids import match_ids
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


@dataclass
class Inputs:
    train: Table
    test: Table
    sample: Table | None = None
    extra: Table | None = None
    side: dict[str, Table] = field(default_factory=dict)
    labels: Table | None = None
    has_test_file: bool = True
    ids_overlap: bool = False


def read_inputs(source: Source, notes: list[str]) -> Inputs:
    if source.decimal not in (None, ".", ","):
        raise InputError(f"`decimal` is {source.decimal!r}. Set it to '.' or ','.")
    files = find_files(source)
    train = with_rows(read_table(files.train, source, "train"))
    if files.labels is not None:
        train = _with_labels(train, read_table(files.labels, source, "labels").named_like(train.columns), source)
    inputs = Inputs(train, with_rows(read_table(files.test, source, "test")).named_like(train.columns))
    names = [*train.columns, *inputs.test.columns]
    if files.sample is not None:
        inputs.sample = with_rows(read_table(files.sample, source, "sample")).named_like(names)
    if source.extra_train is not None:
        inputs.extra = with_rows(read_table(locate(source.extra_train, source), source, "extra")).named_like(names)
    for role, setting, table in (
        ("Training", source.train, train),
        ("Test", source.test, inputs.test),
        ("Sample submission", source.sample, inputs.sample),
        ("Extra training", source.extra_train, inputs.extra),
    ):
        if table is not None:
            reason = "by its name" if setting is None else "as set"
            notes.append(f"{role} file: {table.name}, {table.n_rows:,} rows ({reason})")
    inputs.side = _read_side_tables(files, names, source, notes)
    return inputs


def with_rows(table: Table) -> Table:
    if not table.n_rows:
        raise InputError(f"{table.name} has a header but no rows. Check that it is the right file, and complete.")
    return table


def keep_linked(inputs: Inputs, targets: list[str], dropped: list[str], is_given: bool, notes: list[str]) -> None:
    """Keep the side tables that can be joined, without the target: a feature must never see it."""
    known = {name for name in inputs.test.columns if name not in targets}
    waiting, linked = dict(inputs.side), {}
    while joinable := [name for name, table in waiting.items() if known & table.columns.keys()]:
        for name in joinable:
            table = waiting.pop(name)
            columns = {column: cells for column, cells in table.columns.items() if column not in (*targets, *dropped)}
            if leaked := [target for target in targets if target in table]:
                notes.append(f"Not used: {table.name}, which holds the target {listed(leaked)}; see `extra_train`")
            elif len(columns) > 1:
                linked[name] = replace(table, columns=columns)
                shared = listed(column for column in columns if column in known)
                notes.append(f"Side table: {table.name}, {table.n_rows:,} rows (it shares {shared})")
        known |= {column for table in linked.values() for column in table.columns}
    if is_given:  # The user may declare a join on columns with different names.
        linked |= {name: table for name, table in waiting.items() if not set(targets) & table.columns.keys()}
    elif waiting:
        notes.append(f"Not used, sharing no column with the rest: {listed(t.name for t in waiting.values())}")
    inputs.side = linked


def _read_side_tables(files: Files, names: list[str], source: Source, notes: list[str]) -> dict[str, Table]:
    side: dict[str, Table] = {}
    for name, pieces in files.tables.items():
        try:
            tables = [with_rows(read_table(piece, source, name)) for piece in pieces]
        except InputError as error:
            if source.tables is not None:
                raise
            notes.append(f"Not used: {error}")  # A host's folder also holds descriptions and the like.
            continue
        side[name] = _stacked(tables).named_like(names)
        names = [*names, *side[name].columns]
    return side


def _stacked(pieces: list[Table]) -> Table:
    if len(pieces) == 1:
        return pieces[0]
    first, second = pieces[0], pieces[1].named_like(pieces[0].columns)
    columns = {
        name: pa.chunked_array([*_text(first, name).chunks, *_text(second, name).chunks], pa.large_string())
        for name in first.columns
        if name in second
    }
    return replace(first, name=f"{first.name} and {second.name}", columns=columns, n_rows=first.n_rows + second.n_rows)


def _text(table: Table, column: str) -> pa.ChunkedArray:
    return table.columns[column].cast(pa.large_string())


def _with_labels(train: Table, labels: Table, source: Source) -> Table:
    added = {name: cells for name, cells in labels.columns.items() if name not in train}
    key = next((name for name in labels.columns if name in train), None)
    if key is not None and labels.strings(key).is_unique:
        rows = match_ids(train.strings(key), labels.strings(key), source.dayfirst)
        added = {name: cells.take(pa.array(rows, mask=rows < 0)) for name, cells in added.items()}
    elif key is not None or labels.n_rows != train.n_rows:
        raise InputError(f"{labels.name} does not have one row for each row of {train.name}. Join them into one file.")
    return replace(train, name=f"{train.name} with {labels.name}", columns=train.columns | added)
