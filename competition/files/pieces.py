"""A table that comes in several files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.files.limits import check_size
from medalist.competition.files.table import UNNAMED, Table, join_chunks, listed, shape


def stack(pieces: Iterable[Table]) -> Table:
    """Put tables one below the other. A column is blank in the pieces that lack it.

    Args:
        pieces: One table or more. The size limit applies to them together.
    """
    tables: list[Table] = []
    header: dict[str, str] = {}
    held = 0
    for piece in pieces:
        held += sum(cells.get_total_buffer_size() for cells in piece.columns.values())
        if tables:
            piece = _like(piece, tables[0]).named_like(header)
            check_size(f"{tables[0].name} with its other pieces", held)
        tables.append(piece)
        header |= {name: spelt for name, spelt in zip(piece.columns, piece.header, strict=False) if name not in header}
    if len(tables) == 1:
        return tables[0]
    starts = list(accumulate((table.n_rows + len(table.skipped) for table in tables[:-1]), initial=0))
    return Table(
        name=listed((table.name for table in tables), 3),
        columns={name: join_chunks([chunk for table in tables for chunk in _chunks(table, name)]) for name in header},
        header=tuple(header.values()),
        n_rows=sum(table.n_rows for table in tables),
        decimal=next((table.decimal for table in tables if table.decimal), None),
        skipped=tuple(start + at for table, start in zip(tables, starts, strict=True) for at in table.skipped),
        lists=tuple(dict.fromkeys(name for table in tables for name in table.lists)),
        notes=tuple(note for table in tables for note in table.notes),
    )


def are_pieces(tables: Sequence[Table]) -> bool:
    """Tell whether tables are pieces of one table: they have the same columns, and none is a version of another.

    Args:
        tables: Two tables or more.
    """
    tables = [_like(table, tables[0]) for table in tables]
    if len({table.loose_names for table in tables}) > 1:
        return False
    tables = [table for table in tables if table.n_rows]
    names = [name for name in tables[0].columns if not name.startswith(UNNAMED)] if tables else []
    if not names:
        return True
    # Versions repeat each other's ids or, where there is no id, each other's rows.
    has_id = all(table.strings(names[0]).is_unique for table in tables)
    distinct = [np.unique(hash_rows(table, names[: 1 if has_id else 50])) for table in tables]
    repeats = pd.Series(np.concatenate(distinct)).duplicated(keep=False).to_numpy()
    parts = np.split(repeats, np.cumsum([len(hashes) for hashes in distinct])[:-1])
    return all(part.mean() < 0.9 or len(part) < table.n_rows / 2 for part, table in zip(parts, tables, strict=True))


def hash_rows(table: Table, names: Iterable[str]) -> np.ndarray:
    """Return a number for each row that is equal for rows with the same cells.

    Args:
        table: The table.
        names: The columns to compare.
    """
    cells = pd.DataFrame({name: table.strings(name) for name in names})
    return pd.util.hash_pandas_object(cells, index=False).to_numpy()


def add_missing_header(table: Table, names: Sequence[str]) -> Table:
    """Return the table as it is or, if what was read as its header is a row of data, with that row put back.

    Args:
        table: The table as read.
        names: The column names to give it if it has none.
    """
    is_data = False
    for top, cells in zip(table.header, table.columns.values(), strict=True):
        below = cells[:100].cast(pa.string()).drop_null().to_pylist()
        if "9" in shape(top):
            is_data |= shape(top) in map(shape, below) or (len(top) >= 8 and set(map(len, below)) == {len(top)})
        elif top and below and all("9" in shape(cell) for cell in below):
            return table
    if not is_data:
        return table
    columns = {
        name: join_chunks([pa.array([top or None], pa.string()), *cells.chunks])
        for name, top, cells in zip(names, table.header, table.columns.values(), strict=True)
    }
    notes = (*table.notes, f"{table.name} has no header, so its columns are named {listed(names, 3)}")
    return replace(table, columns=columns, header=tuple(names), n_rows=table.n_rows + 1, notes=notes)


def _like(piece: Table, first: Table) -> Table:
    """A file that was cut into pieces has its header in the first alone."""
    if len(piece.columns) == len(first.columns) and not piece.loose_names & first.loose_names:
        piece = add_missing_header(piece, list(first.columns))
    return piece.named_like(first.columns)


def _chunks(table: Table, name: str) -> list[pa.Array]:
    return table.columns[name].chunks if name in table else [pa.nulls(table.n_rows)]
