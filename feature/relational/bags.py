"""Bags of categories: which levels occur among a key's side-table rows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import side_table
from medalist.feature.relational.routes import latest_date
from medalist.feature.relational.side_rows import SideRows, View, find_links
from medalist.feature.relational.tables import chosen_columns
from medalist.feature.text.linear_output import NaiveBayesOutput


class Bag(SideRows):
    """How often each level of a category occurs among a key's side rows. Levels unseen in the run are left out.

    Args:
        table: The side table.
        on: The key: a column, several, or a mapping from the rows' names to the table's. By default it is inferred.
        column: The category.
        weight: A number column to total, in place of counting rows.
        top: Return this many of the commonest levels as dense columns. By default all, sparse and on a log scale.
        via: The table through which this one is reached; `on` then names the keys of that table.
        where: A filter: an expression for `DataFrame.eval`, or a function from the table to a mask.
        time: The side table's time column; by default its latest date column.
        as_of: The column with each row's own time; by default the latest date column.
        window: Use only side rows less than this many days old, or units of a numeric time.
        last: Use only the last so many side rows.

    Example:
        Bag("order_lines", "customer", via="orders", column="product", top=50)
    """

    _: KW_ONLY
    column: str
    weight: str | None = None
    top: int | None = None

    def fit(self, data: Data) -> tuple[View, pd.Index]:
        view = self._view(data)
        column = chosen_columns(self._visible(view, data)[0], [self.column], self.table)[self.column].astype("category")
        levels, codes = column.cat.categories, column.cat.codes.to_numpy()
        counts = np.bincount(codes[codes >= 0], minlength=len(levels))
        return view, levels[np.sort(np.argsort(-counts, kind="stable")[: self.top])]

    def transform(self, state: tuple[View, pd.Index], data: Data) -> Any:
        view, levels = state
        table, ranges, places, _ = self._visible(view, data)
        table = chosen_columns(table, [self.column, *([self.weight] if self.weight else [])], self.table)
        found = table[self.column].astype("category").cat
        codes = np.append(levels.get_indexer(found.categories), -1)[found.codes]
        weights = np.nan_to_num(table[self.weight].to_numpy(float), posinf=0, neginf=0) if self.weight else 1.0
        ends = np.append(0, np.cumsum(ranges.lengths))
        entries = np.arange(ends[-1]) + np.repeat(ranges.start - ends[:-1], ranges.lengths)
        amounts = np.where(codes < 0, 0, weights)[entries]
        shape = (len(ranges.start), max(len(levels), 1))
        bag = sparse.csr_matrix((amounts, np.maximum(codes, 0)[entries], ends), shape)
        bag.eliminate_zeros()
        bag.sum_duplicates()
        if self.top is None:
            bag.data = np.sign(bag.data) * np.log1p(np.abs(bag.data))
            return bag[places]
        names = [f"{self.prefix}.{self.column}={level} {self.weight or 'count'}" for level in levels]
        return pd.DataFrame(bag.astype(np.float32).toarray()[places, : len(names)], columns=names)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        bags = profile.once(sparse_bags)
        share = min(100, profile.room(5_000_000) // max(len(bags), 1))
        dense = []
        for bag in bags:
            counts = side_table(profile.data, bag.table)[bag.column].value_counts()
            if top := min(share, int((counts >= 30).sum())):
                dense.append(bag.replace(top=top))
        # Trees cannot use rare levels one by one, so naive Bayes sums up their evidence.
        evidence = [NaiveBayesOutput(bags, smoothing=1.0)] if bags and profile.task.width <= 10 else []
        return [*bags, *dense, *evidence]


def sparse_bags(profile: DataProfile) -> list[Bag]:
    """A bag for each category of each table with many rows per key, weighted if the table has one amount."""
    bags = []
    for found in profile.once(find_links):
        table = side_table(profile.data, found.table).drop(columns=list(found.on.values()), errors="ignore")
        amounts = [str(name) for name, column in table.select_dtypes("number").items() if column.min() > 0]
        weight = amounts[0] if len(amounts) == 1 and table.shape[1] == 2 else None
        timing = Bag.timing(profile, found)
        # Every row has a past of its own, so the work grows with its length.
        last = 50 if "time" in timing or latest_date(table) or found.via else None
        for name, column in table.select_dtypes("category").items() if found.many else ():
            if 2 <= column.nunique() <= len(table) / 5:
                bags.append(
                    Bag(found.table, found.on, column=str(name), weight=weight, via=found.via, last=last, **timing)
                )
    return bags[: min(8, profile.room(2_000_000))]
