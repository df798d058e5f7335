"""Side tables: one row per key is joined as it is, and many rows per key are aggregated."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import On, is_unique, text_columns
from medalist.feature.relational.ranges import Ranges
from medalist.feature.relational.routes import Route, latest_date, own_date
from medalist.feature.relational.side_rows import SideRows, View, find_links
from medalist.feature.tabular.levels import codes_of, table_of
from medalist.feature.tabular.string_parts import number_parts, split_parts, varying_parts
from medalist.feature.temporal.dates import as_days
from medalist.runtime.errors import InputError, unknown


def chosen_columns(table: pd.DataFrame, columns: Sequence[str] | None, name: str) -> pd.DataFrame:
    """Return some columns of the side table called `name`, or for None all of them."""
    if columns is None:
        return table
    names = [columns] if isinstance(columns, str) else list(columns)
    if wrong := [column for column in names if column not in table]:
        raise unknown(f"column besides the keys of {name!r} called", wrong[0], table.columns)
    return table[names]


class Join(Feature):
    """The columns of a table with one row per key, as `table.column`. Dates become days.

    Args:
        table: The side table.
        on: The key: a column, several, or a mapping from the rows' names to the table's. By default it is inferred.
        columns: The columns to take; by default all but free text and copies of input columns.
        via: The table through which this one is reached; `on` then names the keys of that table.

    Example:
        Join("customers", on={"customer": "id"})
    """

    table: str
    on: On = None
    columns: Sequence[str] | None = None
    via: str | None = None

    def fit(self, data: Data) -> tuple[Route, list[str], str | None]:
        route = Route.fit(data, self.table, self.on, self.via)
        joined = self._joined(route, data, self.columns)
        if self.columns is None:
            both = [name for name in joined if name in data.kinds]
            repeated = [name for name in both if np.array_equal(codes_of(joined[name]), codes_of(data[name]))]
            joined = joined.drop(columns=[*repeated, *text_columns(joined)])
        return route, list(joined), own_date(data) if len(joined.select_dtypes("datetime").columns) else None

    def transform(self, state: tuple[Route, list[str], str | None], data: Data) -> pd.DataFrame:
        route, columns, now = state
        output = {}
        for name, column in self._joined(route, data, columns).items():
            if column.dtype.kind != "M":
                output[f"{self.table}.{name}"] = column.array
                continue
            output[f"{self.table}.{name} days"] = as_days(column)
            if now is not None:
                output[f"{now} - {self.table}.{name}"] = as_days(data[now]) - as_days(column)
        return table_of(output, data)

    def _joined(self, route: Route, data: Data, columns: Sequence[str] | None) -> pd.DataFrame:
        linked = route.link(data)
        if not is_unique(linked.codes):
            raise InputError(f"the table {self.table!r} has several rows for one key. Use Aggregate, or add keys.")
        return chosen_columns(linked.table, columns, self.table).set_axis(linked.codes).reindex(linked.row_codes)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence["Join"]:
        return [cls(found.table, found.on, via=found.via) for found in profile.once(find_links) if not found.many]


class Aggregate(SideRows):
    """The count of a key's side rows, statistics of their numbers, and the ages of their earliest and latest dates.

    Side rows dated after a row's own time are never seen.

    Args:
        table: The side table.
        on: The key: a column, several, or a mapping from the rows' names to the table's. By default it is inferred.
        columns: The columns to summarise; by default all.
        statistics: Any of sum, mean, min, max, std and last.
        via: The table through which this one is reached; `on` then names the keys of that table.
        where: A filter: an expression for `DataFrame.eval`, or a function from the table to a mask.
        time: The side table's time column; by default its latest date column.
        as_of: The column with each row's own time; by default the latest date column.
        window: Use only side rows less than this many days old, or units of a numeric time.
        last: Use only the last so many side rows.

    Example:
        Aggregate("orders", "customer", ["total"], ["sum", "max"], window=30)
    """

    columns: Sequence[str] | None = None
    statistics: Sequence[str] = ("sum", "mean", "min", "max", "std")

    def fit(self, data: Data) -> tuple[View, dict[str, list[int]]]:
        view = self._view(data)
        table = chosen_columns(view.route.link(data).table, self.columns, self.table)
        return view, {str(name): _parts_to_summarise(column) for name, column in table.items()}

    def transform(self, state: tuple[View, dict[str, list[int]]], data: Data) -> pd.DataFrame:
        view, parts = state
        table, ranges, places, now = self._visible(view, data)
        output = {f"{self.prefix} count": ranges.lengths[places].astype(float)}
        for name, column in chosen_columns(table, list(parts), self.table).items():
            for title, values in self._summaries(column, ranges, parts[str(name)]):
                is_age = column.dtype.kind == "M" and not np.isinf(now).all()
                output[f"{self.prefix}.{name} {title}"] = now - values[places] if is_age else values[places]
        return table_of(output, data)

    def _summaries(self, column: pd.Series, ranges: Ranges, parts: list[int]) -> Iterator[tuple[str, np.ndarray]]:
        if column.dtype.kind == "M":
            yield "earliest", ranges.statistic("min", as_days(column))
            yield "latest", ranges.statistic("max", as_days(column))
        elif column.dtype.kind in "fiub":
            values = column.to_numpy(float)
            values = np.where(np.abs(values) < 1e150, values, np.nan)
            yield from ((name, ranges.statistic(name, values)) for name in self.statistics)
        elif parts:
            for part, numbers in split_parts(column, parts, numbers=parts).items():
                for name in ("mean", "min", "max"):
                    yield f"part {part} {name}", ranges.statistic(name, numbers.to_numpy())

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        features = []
        for found in profile.once(find_links):
            if found.many:
                table = profile.data.tables[found.table]
                statistics = cls.statistics if profile.room(20_000_000) > 5 * table.shape[1] else ("mean",)
                whole = cls(found.table, found.on, statistics=statistics, via=found.via, **cls.timing(profile, found))
                features.append(whole)
                if whole.time or latest_date(table.drop(columns=list(found.on.values()), errors="ignore")):
                    features.append(whole.replace(last=5, statistics=("mean", "last")))
        return features


def _parts_to_summarise(column: pd.Series) -> list[int]:
    """The numbers inside a category's levels, such as the 118 of `location 118`."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return []
    levels = pd.Series(column.cat.categories)
    return number_parts(split_parts(levels, parts)) if (parts := varying_parts(levels)) else []
