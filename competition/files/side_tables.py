"""Reading side tables, and finding how they link to the competition's rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.files.candidates import Candidate
from medalist.competition.files.pieces import add_missing_header, hash_rows, stack
from medalist.competition.files.table import Table, defines_columns, loose, shape

_HEAD_ROWS = 2000


def read_side_table(name: str, pieces: Sequence[Candidate], known: Collection[str]) -> Table:
    """Read a side table, with its columns spelt as the other tables spell them.

    Args:
        name: The table's name.
        pieces: The whole table, or its training and its test piece.
        known: The other tables' column names.
    """
    tables = [_with_header(name, piece.table, known) for piece in pieces]
    table = stack(tables).named_like(known)
    return replace(table, n_training_rows=tables[0].n_rows) if len(tables) == 2 else table


def is_dictionary(table: Table, known: Iterable[str]) -> bool:
    """Tell whether a table defines the other tables' columns, rather than holding data.

    Args:
        table: The table in question.
        known: The other tables' column names.
    """
    first = list(table.columns.items())[:3]
    columns = ([name, *cells.to_pylist()] for name, cells in first if table.n_rows <= _HEAD_ROWS)
    return defines_columns(columns, known)


def find_key(table: Table, rows: Sequence[Table], names: Iterable[str]) -> dict[str, str]:
    """Find a lookup table's key that has another name in the competition's rows, as `calendar_date` for `date`.

    Args:
        table: A side table that shares no column name with the rows.
        rows: The training and the test table.
        names: Their columns that could be the key.

    Returns:
        The rows' name for the side table's column, or nothing unless exactly one pair of columns matches.
    """
    keys = {name: table.strings(name) for name in list(table.columns)[:5]}
    # Numbers match anything, so they are no evidence.
    keys = {name: cells for name, cells in keys.items() if cells.is_unique and shape(str(cells.iloc[-1])) != "9"}
    pairs = []
    for ours in list(names)[: 200 if keys else 0]:
        heads = (part.columns[ours][:_HEAD_ROWS].cast(pa.string()) for part in rows if ours in part)
        values = [cells.drop_null().unique().to_pandas() for cells in heads]
        if max(map(len, values)) >= 3:
            pairs += [(key, ours) for key in keys if all(part.isin(keys[key]).mean() >= 0.9 for part in values)]
    return dict(pairs) if len(pairs) == 1 else {}


def reuses_values(training: pd.Series, test: pd.Series) -> bool:
    """Tell whether a column names each row within either file, but some names occur in both.

    Args:
        training: The column's cells in the training file.
        test: Its cells in the test file.
    """
    if not (training.is_unique and test.is_unique):
        return False
    ours, theirs = (cells.dropna().str.strip().str.lstrip("0") for cells in (training, test))
    return bool(theirs.isin(ours).any())


def keep_apart(side: dict[str, Table], main: Collection[str]) -> dict[str, Table]:
    """Mark the test pieces' values of keys that link side tables to each other and start again in the test files.

    Args:
        side: The side tables.
        main: The columns of the competition's rows, which are left as they are.
    """
    side = dict(side)
    for key in dict.fromkeys(column for table in side.values() for column in table.columns if column not in main):
        holders = {name: table for name, table in side.items() if key in table}
        if len(holders) < 2 or any(table.n_training_rows is None for table in holders.values()):
            continue
        halves = {name: _halves(table, key) for name, table in holders.items()}
        if any(reuses_values(*pair) for pair in halves.values()):
            for name, (training, test) in halves.items():
                cells = pa.array(pd.concat([training, "test " + test]).astype(object), pa.string(), from_pandas=True)
                side[name] = replace(side[name], columns=side[name].columns | {key: pa.chunked_array([cells])})
    return side


def without_repeats(table: Table) -> Table:
    """Drop the test piece's copies of the training piece's rows from a lookup table, such as shops that both list.

    Args:
        table: A side table.
    """
    start = table.n_training_rows
    if start is None or not reuses_values(*_halves(table, next(iter(table.columns)))):
        return table
    hashes = hash_rows(table, table.columns)
    return table.keep(np.r_[np.ones(start, bool), ~np.isin(hashes[start:], hashes[:start])])


def _halves(table: Table, column: str) -> tuple[pd.Series, pd.Series]:
    cells = table.strings(column)
    return cells.iloc[: table.n_training_rows], cells.iloc[table.n_training_rows :]


def _with_header(name: str, table: Table, known: Collection[str]) -> Table:
    if table.loose_names & set(map(loose, known)):
        return table
    return add_missing_header(table, [f"{name}_{at + 1}" for at in range(len(table.columns))])
