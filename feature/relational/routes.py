"""The fitted way from the competition's rows to a side table's, and the check that new rows still find theirs."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medalist.feature.data import Data
from medalist.feature.relational.links import On, match, settle_keys, side_table
from medalist.feature.temporal.dates import as_days
from medalist.runtime.errors import InputError, unknown

_MIN_TEST_ROWS = 100


@dataclass(frozen=True)
class Linked:
    """A side table without its keys, with codes that equal those of the competition rows that it belongs to.

    Args:
        table: The side rows.
        codes: The code of each side row.
        row_codes: The code of each competition row.
        via_times: For a table two tables away, the time of the row through which each side row is reached.
    """

    table: pd.DataFrame
    codes: np.ndarray
    row_codes: np.ndarray
    via_times: np.ndarray | None


@dataclass(eq=False)
class Route:
    """The keys that lead to a side table, directly or through another. Make one with `fit`.

    Args:
        table: The side table.
        via: The table in between, if any.
        keys: The rows' key columns, mapped to those of the first table on the way.
        far_keys: The key columns of `via`, mapped to those of `table`.
        via_time: The time column of `via`.
        categories: The category columns of each table on the way.
        matched: Whether each row of the run has a side row.
        rate: The share of new rows that should have one.
    """

    table: str
    via: str | None
    keys: dict[str, str]
    far_keys: dict[str, str]
    via_time: str | None
    categories: dict[str, list[str]]
    matched: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    rate: float = 0.0

    @classmethod
    def fit(cls, data: Data, table: str, on: On, via: str | None) -> "Route":
        """Return the route, with whatever was not given inferred.

        Args:
            data: All rows.
            table: The side table.
            on: The key columns, or None to infer them.
            via: The table in between, if any.
        """
        tables = {name: side_table(data, name) for name in (via or table, table)}
        near = tables[via or table]
        keys = settle_keys(data, near, via or table, on)
        far_keys = settle_keys(near, tables[table], table, None) if via else {}
        via_time = latest_date(near.drop(columns=list(keys.values()))) if via else None
        categories = {name: list(side.iloc[:0].select_dtypes("category")) for name, side in tables.items()}
        route = cls(table, via, keys, far_keys, via_time, categories)
        route.matched = _has_side_rows(data.once(route, route._link))
        route.rate = float(route.matched[: data.n_train].mean()) if data.n_train else 0.0
        if data.n_test >= _MIN_TEST_ROWS:
            route.rate = min(route.rate, float(route.matched[data.is_test].mean()))
        return route

    def link(self, data: Data) -> Linked:
        """Return the side rows of any rows. It is an error if far fewer of them have one than did in the run.

        Args:
            data: The rows, with their side tables.
        """
        linked = data.once(self, self._link)
        found = _has_side_rows(linked)
        # Apart, or the run's own rows among the new ones would hide that the others have none.
        self._check(found[data.is_new])
        self._check(found[~data.is_new & self.matched[data.fit_positions]])
        return linked

    def _check(self, found: np.ndarray) -> None:
        if len(found) and found.mean() < self.rate / 2:
            from scipy.special import bdtr

            if bdtr(found.sum(), len(found), min(self.rate, 0.9)) < 1e-3:  # A few rows may all miss by chance.
                raise InputError(
                    f"only {found.mean():.0%} of {len(found):,} new rows have a row in the side table {self.table!r}, "
                    f"against {self.rate:.0%} in training. Give a folder that holds the new rows' own side tables."
                )

    def _link(self, data: Data) -> Linked:
        near = self._table(data, self.via or self.table)
        rows = pd.DataFrame({name: data[name] if name in data.kinds else data.ids for name in self.keys})
        row_codes, codes = match(rows, near, self.keys)
        if self.via is None:
            return Linked(near.drop(columns=list(self.keys.values())), codes, row_codes, None)
        far = self._table(data, self.table)
        ends = (pd.DataFrame({"code": side}).reset_index() for side in match(near, far, self.far_keys))
        near_rows, far_rows = pd.merge(*ends, on="code")[["index_x", "index_y"]].to_numpy().T
        reached = far.drop(columns=list(self.far_keys.values())).take(far_rows).reset_index(drop=True)
        times = None if self.via_time is None else as_days(near[self.via_time])[near_rows]
        return Linked(reached, codes[near_rows], row_codes, times)

    def _table(self, data: Data, name: str) -> pd.DataFrame:
        table = data.tables[name]
        keys = [*self.far_keys.values()] if self.via and name == self.table else [*self.keys.values(), *self.far_keys]
        for column in [*keys, *self.categories[name]]:
            if column not in table:
                raise unknown(f"column in {name!r} called", column, table.columns)
        return table.astype(dict.fromkeys(self.categories[name], "category"))


def _has_side_rows(linked: Linked) -> np.ndarray:
    return np.bincount(linked.codes, minlength=linked.row_codes.max(initial=0) + 1)[linked.row_codes] > 0


def latest_date(table: pd.DataFrame) -> str | None:
    """Return the date column that says when a row happened: a birth or sign-up date lies before it."""
    dates = table.select_dtypes("datetime").dropna(axis=1, how="all")
    return max(dates, key=lambda name: np.nanmedian(as_days(dates[name])), default=None)


def own_date(data: Data) -> str | None:
    """Return the input column that says when a competition row happened."""
    return latest_date(data.frame(name for name, kind in data.kinds.items() if kind == "date"))
