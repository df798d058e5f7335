"""Side tables: one row per key is joined as it is, and many rows per key are aggregated."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import On, is_unique
from medalist.feature.relational.ranges import Ranges
from medalist.feature.relational.side_rows import SideRows, find_links, latest_date, link
from medalist.feature.tabular.levels import codes_of, table_of
from medalist.feature.tabular.string_parts import split_parts, varying_parts
from medalist.feature.temporal.dates import as_days
from medalist.runtime.errors import InputError, unknown


def chosen_columns(table: pd.DataFrame, columns: Sequence[str] | None, name: str) -> pd.DataFrame:
    if columns is None:
        return table
    names = [columns] if isinstance(columns, str) else list(columns)
    if wrong := [column for column in names if column not in table]:
        raise unknown(f"column besides the keys of {name!r} called", wrong[0], table.columns)
    return table[names]


class Join(Feature):
    """The columns of a table with one row per key, as `table.column`. Dates become days, and text is left out."""

    table: str
    on: On = None
    columns: Sequence[str] | None = None
    via: str | None = None

    def compute(self, data: Data) -> pd.DataFrame:
        linked = link(data, self.table, self.on, self.via)
        if not is_unique(linked.codes):
            raise InputError(f"the table {self.table!r} has several rows for one key. Use Aggregate, or add keys.")
        table = chosen_columns(linked.table, self.columns, self.table)
        if self.columns is None:
            table = table.select_dtypes(exclude="str")
        joined = table.set_axis(linked.codes).reindex(linked.row_codes)
        rows, output = data.frame(), {}
        now = latest_date(rows)
        for name, column in joined.items():
            if not self.columns and name in rows and np.array_equal(codes_of(column), codes_of(rows[name])):
                continue
            if column.dtype.kind != "M":
                output[f"{self.table}.{name}"] = column.array
                continue
            output[f"{self.table}.{name} days"] = as_days(column)
            if now is not None:
                output[f"{now} - {self.table}.{name}"] = as_days(rows[now]) - as_days(column)
        return table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence["Join"]:
        return [cls(found.table, found.on, via=found.via) for found in profile.once(find_links) if not found.many]


class Aggregate(SideRows):
    """The count of a key's rows, statistics of their numbers, and the ages of their earliest and latest dates."""

    columns: Sequence[str] | None = None
    statistics: Sequence[str] = ("sum", "mean", "min", "max", "std")

    def compute(self, data: Data) -> pd.DataFrame:
        table, ranges, places, now = self.visible(data)
        output = {f"{self.prefix} count": ranges.lengths[places].astype(float)}
        for name, column in chosen_columns(table, self.columns, self.table).items():
            for title, values in self._summaries(column, ranges):
                is_age = column.dtype.kind == "M" and not np.isinf(now).all()
                output[f"{self.prefix}.{name} {title}"] = now - values[places] if is_age else values[places]
        return table_of(output, data)

    def _summaries(self, column: pd.Series, ranges: Ranges) -> Iterator[tuple[str, np.ndarray]]:
        if column.dtype.kind == "M":
            yield "earliest", ranges.statistic("min", as_days(column))
            yield "latest", ranges.statistic("max", as_days(column))
        elif column.dtype.kind in "fiub":
            values = column.to_numpy(float)
            values = np.where(np.abs(values) < 1e150, values, np.nan)
            yield from ((name, ranges.statistic(name, values)) for name in self.statistics)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            parts = varying_parts(pd.Series(column.cat.categories))
            for part, values in split_parts(column, parts).items() if parts else ():
                if values.dtype.kind == "f":
                    for name in ("mean", "min", "max"):
                        yield f"part {part} {name}", ranges.statistic(name, values.to_numpy())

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
