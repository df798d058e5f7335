"""A table as it was read, before its columns have kinds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.runtime.errors import unknown

UNNAMED = "Unnamed: "


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, pa.ChunkedArray]
    """Each holds strings as they were spelt, or floats where there is no spelling to keep. Empty cells are null."""
    header: tuple[str, ...]
    """The column names exactly as the file has them."""
    n_rows: int
    decimal: str | None = None
    """The decimal mark, where the settings or some of the cells leave no doubt."""
    skipped: tuple[int, ...] = ()
    """Where the file has rows whose cells are all empty."""
    lists: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    n_training_rows: int | None = None

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    def find(self, column: str) -> str:
        """The column that a setting names."""
        matches = [column] if column in self else [name for name in self.columns if loose(name) == loose(column)]
        if len(matches) != 1:
            raise unknown(f"column in {self.name} named", column, self.columns)
        return matches[0]

    def strings(self, column: str) -> pd.Series:
        return pd.Series(self.columns[column].cast(pa.large_string()), dtype="str", name=column)

    def keep(self, wanted: np.ndarray) -> "Table":
        if wanted.all():
            return self
        mask = pa.array(wanted)
        columns = {name: pc.filter(cells, mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, n_rows=int(wanted.sum()))

    def with_empty_rows(self) -> "Table":
        is_empty = np.isin(np.arange(self.n_rows + len(self.skipped)), self.skipped)
        rows = pa.array(np.cumsum(~is_empty) - 1, mask=is_empty)
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(rows), skipped=())

    def named_like(self, names: Iterable[str]) -> "Table":
        """With its columns renamed to those of `names` that differ only in case, spaces or punctuation."""
        known = dict.fromkeys(names)
        free = {loose(name): name for name in known if name not in self}
        columns = {name if name in known else free.pop(loose(name), name): self.columns[name] for name in self.columns}
        return replace(self, columns=columns)


def loose(name: str) -> str:
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def distinct_names(header: Iterable[str]) -> list[str]:
    """Names trimmed and made distinct the way pandas does: `Unnamed: 0`, and `a`, `a.1` for a repeated one."""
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
    """Names for a note or a message, which must stay short however wide the table is."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
