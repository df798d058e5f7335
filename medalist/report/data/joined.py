"""Side tables as the models see them: joined to the rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition, Kind
from medalist.feature.data import Data
from medalist.feature.relational.routes import Route
from medalist.feature.relational.side_rows import Link, links_of


class JoinedColumn(NamedTuple):
    """A column that a side table adds to the rows.

    Args:
        name: As the features name it, such as `stores.Size`.
        own_name: In its own table; empty for a count of rows.
        kind: Its kind.
        values: For each row.
    """

    name: str
    own_name: str
    kind: Kind
    values: pd.Series


@dataclass
class JoinedTable:
    """One side table, joined to some rows.

    Args:
        link: How the rows reach it.
        found: Whether each row has a row there.
        columns: Its columns, or the count of its rows if a row can have several.
    """

    link: Link
    found: np.ndarray
    columns: list[JoinedColumn]


def join_tables(competition: Competition, train: np.ndarray, test: np.ndarray, most: int) -> dict[str, JoinedTable]:
    """Join the side tables to some rows, by the keys that the default features use.

    Args:
        competition: Has the tables.
        train: Positions of training rows.
        test: Positions of test rows, which come after them in the result.
        most: The most side rows to read. The smallest tables are taken first.
    """
    c, rows = competition, np.concatenate([train, test])
    names = sorted(c.tables, key=lambda name: len(c.tables[name]))
    fitting = names[: np.searchsorted(np.cumsum([len(c.tables[name]) for name in names]), most, "right")]
    if not (tables := {name: table for name, table in c.tables.items() if name in fitting}):
        return {}
    frame, ids = (whole.take(rows).reset_index(drop=True) for whole in (c.rows, c.ids))
    data = Data.of(replace(c, rows=frame, ids=ids, labels=c.labels[train], n_test=len(test), tables=tables))
    return {link.table: _join(data, link) for link in links_of(data)}


def _join(data: Data, link: Link) -> JoinedTable:
    route = Route.fit(data, link.table, link.on, link.via)
    linked, kinds = route.link(data), data.table_kinds[link.table]
    if link.many:
        counts = np.bincount(linked.codes, minlength=linked.row_codes.max() + 1)[linked.row_codes]
        return JoinedTable(link, route.matched, [JoinedColumn(f"{link.table} count", "", "number", pd.Series(counts))])
    joined = linked.table.set_axis(linked.codes).reindex(linked.row_codes).reset_index(drop=True)
    columns = [
        JoinedColumn(f"{link.table}.{name}", name, kinds[name], joined[name])
        for name in joined
        if kinds[name] != "text" and not (name in data.kinds and _is_copy(joined[name], data[name]))
    ]
    return JoinedTable(link, route.matched, columns)


def _is_copy(column: pd.Series, other: pd.Series) -> bool:
    return np.array_equal(pd.factorize(column)[0], pd.factorize(other)[0])
