"""The side tables that fitted features read: the run's own, and those that come with new rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from medalist.feature.data import Data, Reads
from medalist.feature.engine.blocks import stack_rows
from medalist.feature.relational.links import match
from medalist.feature.relational.routes import Route
from medalist.feature.relational.side_rows import links_of
from medalist.runtime.errors import InputError


class SideTables:
    """The run's side tables, which stand in for any that new rows come without.

    Built-in features check for themselves that new rows find their side rows. For the tables that the user's features
    read, the keys are inferred and checked here.

    Args:
        data: The run's rows.
        read: The tables that any feature read.
        read_by_user: Those that the user's features read.
    """

    def __init__(self, data: Data, read: Collection[str], read_by_user: Collection[str]) -> None:
        links = [link for link in links_of(data) if link.table in read_by_user] if read_by_user else []
        data = replace(data, shared={}, reads=Reads())
        self._routes = {link.table: Route.fit(data, link.table, link.on, link.via) for link in links}
        self.keys = data.reads.columns
        """The input columns that the check reads."""
        self.tables = {name: data.tables[name] for name in sorted({*read, *data.reads.tables})}
        """The run's tables by name."""

    def replaced(self, new: Data) -> set[str]:
        """Return the names of the tables of which new rows bring another version.

        Args:
            new: The new rows, with the tables that came with them.
        """
        return {
            name for name, table in self.tables.items() if name in new.tables and not table.equals(new.tables[name])
        }

    def complete(self, new: Data) -> Data:
        """Return new rows with every table that is needed. It is an error if far too few find their side rows.

        Args:
            new: The new rows, with the tables that came with them.
        """
        new = replace(new, _tables={**self.tables, **new.tables}, shared={})
        try:
            for route in self._routes.values():
                route.link(new)
        except InputError as error:
            raise InputError(f"The new rows cannot be scored: {error}") from None
        return new

    def with_runs_rows(self, new: Data, names: Collection[str]) -> Data:
        """Return new rows whose tables also have the run's side rows, for a feature that sees the run's rows too.

        Where both versions have rows for a key, only the new ones are kept.

        Args:
            new: The new rows, with all their tables.
            names: The tables to extend.
        """
        tables = dict(new.tables)
        for name in self._routes.keys() & set(names):
            old, route = self.tables[name], self._routes[name]
            keys = {key: key for key in (route.far_keys or route.keys).values()}
            kept: pd.DataFrame = old[~np.isin(*match(old, tables[name], keys))]
            tables[name] = stack_rows(kept[[column for column in kept if column in tables[name]]], tables[name])
        return replace(new, _tables=tables)
