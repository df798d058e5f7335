"""How many of the rows find a match in each side table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.files.table import loose

Columns = Mapping[str, pd.Series]


@dataclass(frozen=True)
class Link:
    """The way to a side table.

    Args:
        table: Its name.
        keys: The columns that it is matched on.
        via: The side table that has those columns, or None for the competition's rows.
    """

    table: str
    keys: tuple[str, ...]
    via: str | None = None

    def follow(self, near: Columns, rows: np.ndarray, far: Columns) -> np.ndarray:
        """For each of the `rows` of `near`, the last row of `far` with the same keys, or -1."""
        ours = pd.DataFrame({name: near[name].iloc[rows].array for name in self.keys})
        theirs = pd.Index(_hashes(far, self.keys))
        last = np.flatnonzero(~theirs.duplicated(keep="last"))
        found = theirs[last].get_indexer(_hashes(ours, self.keys))
        return np.where((found < 0) | ours.isna().any(axis=1), -1, last[found])


def find_links(rows: Columns, tables: Mapping[str, Columns], id_name: str) -> Iterator[Link]:
    """A link for each table that shares keys with the rows, then for each that shares them with those tables."""
    reached: dict[str | None, Columns] = {None: rows}
    for via in (order := list(reached)):
        for name, table in tables.items():
            if name not in reached and (keys := _keys(reached[via], table, name, id_name)):
                reached[name] = table
                order.append(name)
                yield Link(name, keys, via)


def follow_all(
    links: Sequence[Link], rows: Columns, chosen: np.ndarray, tables: Mapping[str, Columns]
) -> dict[str, np.ndarray]:
    """For each table, the row that each of the `chosen` rows leads to: -1 for none, -2 if an earlier link had none."""
    found: dict[str, np.ndarray] = {}
    for link in links:
        near, start = (rows, chosen) if link.via is None else (tables[link.via], found[link.via])
        found[link.table] = np.where(start < 0, -2, link.follow(near, np.maximum(start, 0), tables[link.table]))
    return found


def coverage(found: np.ndarray) -> tuple[float, int]:
    """The share of the rows that were looked up and had a match, and how many were looked up."""
    asked = int(np.count_nonzero(found > -2))
    return int(np.count_nonzero(found >= 0)) / max(asked, 1), asked


def _keys(near: Columns, far: Columns, table: str, id_name: str) -> tuple[str, ...]:
    """Shared columns, finest first, until they tell the rows of `far` apart. A date that does not, dates events."""
    stem, names = loose(table).removesuffix("s"), set(map(loose, near))
    if any(stem + loose(name) in names for name in far):  # The `id` in customers.csv is `customer_id` here.
        return ()
    shared = [name for name in far if name in near and (far[name].dtype.kind != "f" or not (far[name] % 1 > 0).any())]
    if id_name in shared:
        return (id_name,)
    shared.sort(key=lambda name: (far[name].dtype.kind == "M", -far[name].iloc[:100_000].nunique()))
    for count in range(1, len(shared[:6]) + 1):
        if pd.Index(_hashes(far, shared[:count])).is_unique:
            return tuple(shared[:count])
    return tuple([name for name in shared if far[name].dtype.kind != "M"][:1] or shared[:1])


def _hashes(table: Columns | pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame({name: table[name] for name in keys}), index=False).to_numpy()
