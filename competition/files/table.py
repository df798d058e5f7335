"""A table as it was read, before its columns have kinds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.strings import STRING
from medalist.runtime.errors import unknown

UNNAMED = "Unnamed: "


@dataclass
class Cells:
    """What the reader of one format returns, before names and rows are tidied.

    Args:
        header: The column names as the file has them.
        columns: One array for each name.
        lists: The names of the columns that held lists.
        notes: What was mended or left out.
    """

    header: list[str] = field(default_factory=list)
    columns: list[pa.ChunkedArray] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a file, a DataFrame or several pieces of one table.

    Args:
        name: What messages call it.
        columns: Strings as they were spelt, or floats where there is no spelling to keep. Empty cells are null.
        header: The column names exactly as the file has them.
        n_rows: The number of rows.
        decimal: The decimal mark, where the settings or some of the cells leave no doubt.
        skipped: Where the file has rows whose cells are all empty.
        lists: The columns that held lists. Their items are joined by spaces, with `_` for a space inside an item.
        notes: What was mended or left out in reading it, for the user.
        n_training_rows: For a side table made of a training and a test piece, the length of the first.
    """

    name: str
    columns: dict[str, pa.ChunkedArray]
    header: tuple[str, ...]
    n_rows: int
    decimal: str | None = None
    skipped: tuple[int, ...] = ()
    lists: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    n_training_rows: int | None = None

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    def find(self, column: str) -> str:
        """Return the name of the column that a setting means, or raise an `InputError`.

        Args:
            column: The name as the user typed it. Case, spaces and punctuation may differ.
        """
        matches = [column] if column in self else [name for name in self.columns if loose(name) == loose(column)]
        if len(matches) != 1:
            raise unknown(f"column in {self.name} named", column, self.columns)
        return matches[0]

    def strings(self, column: str) -> pd.Series:
        """Return a column as strings, with NaN for empty cells.

        Args:
            column: The column's name.
        """
        return pd.Series(self.columns[column].cast(pa.large_string()), dtype=STRING, name=column)

    def keep(self, wanted: np.ndarray) -> "Table":
        """Return the table with some of its rows.

        Args:
            wanted: True for each row to keep.
        """
        if wanted.all():
            return self
        mask = pa.array(wanted)
        columns = {name: pc.filter(cells, mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, n_rows=int(wanted.sum()))

    def take(self, rows: np.ndarray) -> "Table":
        """Return a table of the rows at some positions.

        Args:
            rows: The positions, in any order; -1 gives a row of empty cells.
        """
        positions = pa.array(rows, mask=rows < 0)
        columns = {name: cells.take(positions) for name, cells in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(rows), skipped=())

    def only(self, names: Iterable[str]) -> "Table":
        """Return the table with some of its columns.

        Args:
            names: The columns to keep, in order. Those that it lacks are ignored.
        """
        return replace(self, columns={name: self.columns[name] for name in names if name in self})

    def with_columns(self, columns: Mapping[str, pa.ChunkedArray]) -> "Table":
        """Return the table with further columns.

        Args:
            columns: Their cells by name.
        """
        return replace(self, columns={**self.columns, **columns})

    def with_empty_rows(self) -> "Table":
        """Return the table with its skipped rows back in place."""
        is_empty = np.isin(np.arange(self.n_rows + len(self.skipped)), self.skipped)
        return self.take(np.where(is_empty, -1, np.cumsum(~is_empty) - 1))

    def named_like(self, names: Iterable[str]) -> "Table":
        """Return the table with its columns spelt as another table spells them.

        Args:
            names: The spellings to take. They may differ in case, spaces or punctuation.
        """
        known = dict.fromkeys(names)
        free = {loose(name): name for name in known if name not in self}
        return self.renamed({name: free.pop(loose(name), name) for name in self.columns if name not in known})

    def renamed(self, names: Mapping[str, str]) -> "Table":
        """Return the table with some columns renamed.

        Args:
            names: The new name for each old one.
        """
        columns = {names.get(name, name): cells for name, cells in self.columns.items()}
        return replace(self, columns=columns, lists=tuple(names.get(name, name) for name in self.lists))

    def without(self, names: Collection[str]) -> "Table":
        """Return the table without some columns.

        Args:
            names: The columns to leave out. Those that it lacks are ignored.
        """
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in names})

    @property
    def loose_names(self) -> frozenset[str]:
        """Its columns' names, in the form in which files are compared."""
        return frozenset(loose(name) for name in self.columns if not name.startswith(UNNAMED))


def loose(name: str) -> str:
    """Return the form in which column names are compared: no case, spaces or punctuation.

    Args:
        name: A column name.
    """
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def distinct_names(header: Iterable[str]) -> list[str]:
    """Trim names and make them distinct as pandas does: `Unnamed: 0`, and `a`, `a.1` for a repeated one.

    Args:
        header: The names as the file has them.
    """
    names = [" ".join(unicodedata.normalize("NFC", name).split()) or f"{UNNAMED}{at}" for at, name in enumerate(header)]
    taken, repeats = set(names), Counter[str]()
    for at, name in enumerate(names):
        if name in repeats:
            while names[at] in taken:
                repeats[name] += 1
                names[at] = f"{name}.{repeats[name]}"
            taken.add(names[at])
        repeats[name] += 0
    return names


def listed(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, which must stay short however many there are.

    Args:
        names: What to list.
        most: How many to show before "and N more".
    """
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def shape(cell: str) -> str:
    """Return the pattern of a value, the same for values of one kind: `a-9` for `AB-12`, and `9` for any number.

    Args:
        cell: The value as spelt.
    """
    return re.sub(r"^[-+]?9(\.9)?$", "9", re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell.strip())))


def defines_columns(columns: Iterable[Iterable[object]], names: Iterable[str]) -> bool:
    """Tell whether a table is a data dictionary: one of its columns mostly holds the names of other tables' columns.

    Args:
        columns: The cells of its first few columns.
        names: The other tables' column names.
    """
    known = set(map(loose, names))
    for column in columns:
        cells = [loose(str(cell)) for cell in column if cell]
        named = known.intersection(cells)
        # A calendar names `d_1`, `d_2` and so on, and is data.
        if len({re.sub(r"\d+", "", name) for name in named}) > 1 and 2 * len(named) >= len(cells):
            return True
    return False


def as_cells(strings: pd.Series) -> pa.ChunkedArray:
    """Return strings as a table's column.

    Args:
        strings: With NaN for empty cells.
    """
    return pa.table({"cells": pa.array(strings.astype(STRING))})["cells"]


def join_chunks(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Join arrays into a column: of floats if all of them are floats, and otherwise of strings.

    Args:
        chunks: The arrays, in order.
    """
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    kind = kinds.pop() if len(kinds) == 1 else pa.large_string()
    return pa.chunked_array([chunk if chunk.type == kind else chunk.cast(kind) for chunk in chunks], kind)
