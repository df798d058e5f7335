"""All of a competition's tables, read and with their column names brought into line."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from medalist.competition.files.candidates import describe
from medalist.competition.files.new_rows import FileRoles, SideRole
from medalist.competition.files.pieces import hash_rows
from medalist.competition.files.roles import Files, find_files
from medalist.competition.files.side_tables import (
    find_key,
    is_dictionary,
    keep_apart,
    read_side_table,
    reuses_values,
    without_repeats,
)
from medalist.competition.files.table import UNNAMED, Table, listed
from medalist.competition.inference.ids import match_rows
from medalist.competition.inference.rows import numbered
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


@dataclass
class Inputs:
    """A competition's tables by role, as cells.

    Args:
        train: The training table.
        test: The test table, or the sample submission if there is no test file.
        roles: What `read_new_inputs` needs to read new rows the same way. `keep_linked` completes it.
        sample: The sample submission.
        extra: Labelled rows from elsewhere.
        side: The side tables by name.
        shared_labels: The key of a file of labels, if several training rows have one label there.
        has_test_file: False if only the sample submission says what to predict.
        ids_overlap: Whether side tables are linked by ids that training and test use for different rows. Set by
            `keep_linked`.
    """

    train: Table
    test: Table
    roles: FileRoles
    sample: Table | None = None
    extra: Table | None = None
    side: dict[str, Table] = field(default_factory=dict)
    shared_labels: tuple[str, ...] = ()
    has_test_file: bool = True
    ids_overlap: bool = False


def read_inputs(source: Source, notes: list[str]) -> Inputs:
    """Find and read a competition's tables.

    Args:
        source: The settings.
        notes: Gets each file with its role, or with the reason why it is not used.
    """
    if source.decimal not in (None, ".", ","):
        raise InputError(f"`decimal` is {source.decimal!r}. Set it to '.' or ','.")
    unused: list[str] = []
    files = find_files(source, unused)
    tables: dict[str, Table] = {}
    names: list[str] = []
    for role, title, setting, found in (
        ("train", "Training", source.train, files.train),
        ("labels", "Labels", None, files.labels),
        ("test", "Test", source.test, files.test),
        ("sample", "Sample submission", source.sample, files.sample),
        ("extra", "Extra training", source.extra_train, files.extra),
    ):
        if found is not None:
            tables[role] = table = found.table.named_like(names)
            names += table.columns if role in ("train", "labels", "test") else []
            reason = "as set" if setting is not None else "by its name" if found.role else "by its columns"
            notes += [f"{title} file: {table.name}, {table.n_rows:,} rows ({reason})", *table.notes]
    train, test = tables["train"], tables.get("test") or tables["sample"]
    reading = Source(
        encoding=source.encoding, separator=source.separator, decimal=source.decimal, id=source.id, kinds=source.kinds
    )
    test_name = files.test.name if files.test else None
    roles = FileRoles(reading, files.train.name, test_name, (*test.columns,), (*train.columns,))
    inputs = Inputs(train, test, roles, tables.get("sample"), tables.get("extra"), has_test_file="test" in tables)
    if "labels" in tables:
        _join_labels(inputs, tables["labels"], source.dayfirst)
    notes += unused
    _read_side_tables(inputs, files, names, source.tables is not None, notes)
    return inputs


def keep_linked(
    inputs: Inputs,
    targets: list[str],
    dropped: list[str],
    is_given: bool,
    notes: list[str],
    id_columns: Sequence[str] = (),
) -> None:
    """Keep the side tables that can be joined to the rows and do not give their labels away.

    Args:
        inputs: The tables. Its `side`, `roles` and `ids_overlap` are updated.
        targets: The target columns.
        dropped: Columns that the user has dropped.
        is_given: Whether the user named the side tables, which are then all kept.
        notes: Gets each side table with its link, or with the reason why it is not used.
        id_columns: The columns that name a row.
    """
    main = [name for name in inputs.test.columns if name not in targets and not name.startswith(UNNAMED)]
    known, waiting, linked, renamed = set(main), {}, {}, {}
    for name, table in inputs.side.items():
        held = [target for target in targets if target in table]
        if held and not is_given:
            notes.append(f"Not used: {table.name}, which holds the target {listed(held)}; see `extra_train`, `tables`")
            continue
        if held and _has_training_rows(table, inputs.train, held[0], id_columns):
            notes.append(f"Left out of {table.name}, which has the training rows' own labels: {listed(held)}")
            table = table.without(held)
        if not is_given and not known & table.columns.keys():
            renamed[name] = find_key(table, [inputs.train, inputs.test], main)
        waiting[name] = table.renamed(renamed.get(name, {})).without(dropped)
    while joinable := [name for name, table in waiting.items() if is_given or known & table.columns.keys()]:
        for name in joinable:
            table = waiting.pop(name)
            shared = listed(column for column in table.columns if column in known) or "no column name"
            if is_given or len(table.columns) > 1:
                linked[name] = table
                alias = "".join(f", as {theirs}" for theirs in renamed.get(name, ()))
                notes.append(f"Side table: {table.name}, {table.n_rows:,} rows (it shares {shared}{alias})")
            else:
                notes.append(f"Not used, holding nothing but {shared}: {table.name}")
        known |= {column for table in linked.values() for column in table.columns if not column.startswith(UNNAMED)}
    if waiting:
        notes.append(f"Not used, sharing no column with the rest: {listed(t.name for t in waiting.values())}")

    inputs.ids_overlap = _ids_overlap(inputs, linked, id_columns)
    linked = keep_apart(linked, main)
    inputs.side = {
        name: table if inputs.ids_overlap and id_columns[0] in table else without_repeats(table)
        for name, table in linked.items()
    }
    side_roles = {
        name: replace(inputs.roles.side[name], renamed=renamed.get(name, {}), kept=tuple(table.columns))
        for name, table in linked.items()
        if name in inputs.roles.side
    }
    inputs.roles = replace(inputs.roles, side=side_roles, ids_overlap=inputs.ids_overlap)


def _read_side_tables(inputs: Inputs, files: Files, names: list[str], is_given: bool, notes: list[str]) -> None:
    for name, pieces in files.tables.items():
        try:
            table = read_side_table(name, pieces, names)
        except InputError as error:
            if is_given:
                raise
            # A host's folder also holds descriptions and the like.
            is_prose = pieces[0].files[0].suffix == ".txt"
            notes.append(
                f"Not used, as it does not read as a table: {pieces[0].path}" if is_prose else f"Not used: {error}"
            )
            continue
        if not is_given and is_dictionary(table, names):
            notes.append(f"Not used, holding definitions of the columns: {table.name}")
            continue
        inputs.side[name] = table
        file_name = describe(pieces[0].found, pieces[0].source).name if is_given else name
        inputs.roles.side[name] = SideRole(file_name or name, tuple(table.columns))
        names = [*names, *table.columns]
        notes += table.notes


def _has_training_rows(table: Table, train: Table, target: str, id_columns: Sequence[str]) -> bool:
    """Whether most training rows are in the table, going by the id or else by the columns that both have."""
    shared = [name for name in train.columns if name in table and name != target]
    keys = list(id_columns) if id_columns and set(id_columns) <= set(shared) else [*shared[:50], target]
    return bool(np.isin(hash_rows(train, keys), hash_rows(table, keys)).mean() > 0.5)


def _ids_overlap(inputs: Inputs, side: dict[str, Table], id_columns: Sequence[str]) -> bool:
    if len(id_columns) != 1 or (column := id_columns[0]) not in inputs.train or column not in inputs.test:
        return False
    is_split = any(column in table and table.n_training_rows is not None for table in side.values())
    if not any(column in table for table in side.values()):
        return False
    ours, theirs = inputs.train.strings(column), inputs.test.strings(column)
    are_row_numbers = len(ours) != len(theirs) and ours[0] == theirs[0] and _counts_up(ours) and _counts_up(theirs)
    return (is_split or are_row_numbers) and reuses_values(ours, theirs)


def _counts_up(cells: pd.Series) -> bool:
    return cells[0] in ("0", "1") and cells.equals(numbered(int(cells[0]), len(cells)))


def _join_labels(inputs: Inputs, labels: Table, dayfirst: bool | None) -> None:
    """On the columns that both files have, or by position where those do not tell the labels apart."""
    train = inputs.train
    key = [name for name in labels.columns if name in train]
    key = [name for name in key if not name.startswith(UNNAMED)] or key
    ours, theirs = ([table.strings(name).str.strip() for name in key] for table in (train, labels))
    if labels.n_rows == train.n_rows and all(map(pd.Series.equals, ours, theirs)):
        rows = np.arange(train.n_rows)
    elif not key:
        raise InputError(
            f"{labels.name} has {labels.n_rows:,} rows, {train.name} has {train.n_rows:,}, and they share no column. "
            "Add the id to both."
        )
    elif (repeats := pd.Series(hash_rows(labels, key)).duplicated()).any():
        spelt = listed(cells[repeats.argmax()] for cells in theirs)
        raise InputError(f"{labels.name} has several rows for {listed(key)} {spelt}. Keep one label for each.")
    elif ((rows := match_rows(ours, theirs, dayfirst)) < 0).all():
        raise InputError(f"No row of {labels.name} matches a row of {train.name} on {listed(key)}. Check both files.")
    else:
        inputs.shared_labels = tuple(key) if np.bincount(rows[rows >= 0]).max() > 1 else ()
    added = labels.without(train.columns).take(rows)
    name, lists = f"{train.name} with {labels.name}", (*train.lists, *labels.lists)
    inputs.train = replace(train.with_columns(added.columns), name=name, lists=lists)
