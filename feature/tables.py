"""Side tables: one row per key is joined as it is, and many rows per key are aggregated."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.dates import as_days
from medalist.feature.levels import codes_of, table_of
from medalist.feature.links import On, is_unique
from medalist.feature.ranges import Ranges
from medalist.feature.side_rows import SideRows, find_links, latest_date, link
from medalist.feature.string_parts import split_parts, varying_parts
from medalist.feature.survey import Survey
from medalist.runtime.errors import InputError, unknown


def _chosen(table: pd.DataFrame, columns: Sequence[str] | None, name: str) -> pd.DataFrame:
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
        table = _chosen(linked.table, self.columns, self.table)
        if self.columns is None:
            table = table.select_dtypes(exclude="str")
        joined = table.set_axis(linked.codes).reindex(linked.row_codes)
        rows, output = data.frame(), {}
        now = latest_date(rows)
        for name, column in joined.items():
            if column.dtype.kind == "M":
                output[f"{self.table}.{name} days"] = as_days(column)
                if now is not None:
                    output[f"{now} - {self.table}.{name}"] = as_days(rows[now]) - as_days(column)
            elif self.columns or name not in rows or not np.array_equal(codes_of(column), codes_of(rows[name])):
                output[f"{self.table}.{name}"] = column.array
        return table_of(output, data)

    @classmethod
    def suggest(cls, survey: Survey) -> Sequence[Feature]:
        return [cls(found.table, found.on, via=found.via) for found in survey.once(find_links) if not found.many]


class Aggregate(SideRows):
    """The count of a key's rows, statistics of their numbers, and the ages of their earliest and latest dates."""

    columns: Sequence[str] | None = None
    statistics: Sequence[str] = ("sum", "mean", "min", "max", "std")

    def compute(self, data: Data) -> pd.DataFrame:
        table, ranges, places, now = self.visible(data)
        output = {f"{self.prefix} count": ranges.lengths[places].astype(float)}
        for name, column in _chosen(table, self.columns, self.table).items():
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
    def suggest(cls, survey: Survey) -> Sequence[Feature]:
        features = []
        for found in survey.once(find_links):
            if found.many:
                table = survey.data.tables[found.table]
                statistics = cls.statistics if survey.room(20_000_000) > 5 * table.shape[1] else ("mean",)
                whole = cls(found.table, found.on, statistics=statistics, via=found.via, **cls.timing(survey, found))
                features.append(whole)
                if whole.time or latest_date(table.drop(columns=list(found.on.values()), errors="ignore")):
                    features.append(whole.replace(last=5, statistics=("mean", "last")))
        return features


class Bag(SideRows):
    """How often each level of a category occurs among a key's rows, or the total of a `weight` column for it."""

    column: str = ""
    weight: str | None = None
    top: int | None = None
    """Keep this many of the commonest levels as dense columns, which trees can use. Otherwise all, sparse."""

    def compute(self, data: Data) -> Any:
        table, ranges, places, _ = self.visible(data)
        table = _chosen(table, [self.column, *([self.weight] if self.weight else [])], self.table)
        levels = table[self.column].astype("category").cat
        codes = levels.codes.to_numpy()
        weights = np.nan_to_num(table[self.weight].to_numpy(float), posinf=0, neginf=0) if self.weight else 1.0
        ends = np.append(0, np.cumsum(ranges.lengths))
        entries = np.arange(ends[-1]) + np.repeat(ranges.start - ends[:-1], ranges.lengths)
        amounts = np.where(codes < 0, 0, weights)[entries]
        shape = (len(ranges.start), max(len(levels.categories), 1))
        bag = sparse.csr_matrix((amounts, np.maximum(codes, 0)[entries], ends), shape)
        bag.sum_duplicates()
        if self.top is None:
            bag.data = np.sign(bag.data) * np.log1p(np.abs(bag.data))
            return bag[places]
        counts = np.bincount(codes[codes >= 0], minlength=len(levels.categories))
        top = np.sort(np.argsort(-counts, kind="stable")[: self.top])
        names = [f"{self.prefix}.{self.column}={level} {self.weight or 'count'}" for level in levels.categories[top]]
        return pd.DataFrame(bag[:, top].astype(np.float32).toarray()[places], columns=names)

    @classmethod
    def suggest(cls, survey: Survey) -> Sequence[Feature]:
        bags = survey.once(sparse_bags)
        share = min(100, survey.room(5_000_000) // max(len(bags), 1))
        dense = []
        for bag in bags:
            counts = survey.data.tables[bag.table][bag.column].value_counts()
            if top := min(share, int((counts >= 30).sum())):
                dense.append(bag.replace(top=top))
        return [*bags, *dense]


def sparse_bags(survey: Survey) -> list[Bag]:
    """A bag for each category of each table with many rows per key, weighted if the table has one amount."""
    bags = []
    for found in survey.once(find_links):
        table = survey.data.tables[found.table].drop(columns=list(found.on.values()), errors="ignore")
        amounts = [str(name) for name, column in table.select_dtypes("number").items() if column.min() > 0]
        weight = amounts[0] if len(amounts) == 1 and table.shape[1] == 2 else None
        timing = Bag.timing(survey, found)
        # Every row has a past of its own, so the work grows with its length.
        last = 50 if "time" in timing or latest_date(table) or found.via else None
        for name, column in table.select_dtypes("category").items() if found.many else ():
            if 2 <= column.nunique() <= len(table) / 5:
                bags.append(Bag(found.table, found.on, str(name), weight, via=found.via, last=last, **timing))
    return bags[: min(8, survey.room(2_000_000))]
