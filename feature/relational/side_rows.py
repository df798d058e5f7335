"""The rows of a side table that each competition row may see."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import On, infer_keys, is_unique, match, rows_with_id, settle_keys, side_table
from medalist.feature.relational.ranges import Ranges, Timeline
from medalist.feature.tabular.levels import cross
from medalist.feature.temporal.dates import as_days
from medalist.runtime.errors import InputError, unknown


@dataclass(frozen=True)
class Link:
    """An inferred way from the competition's rows to a side table."""

    table: str
    on: dict[str, str]
    via: str | None
    many: bool
    """Whether a row can have several rows there."""


def find_links(profile: DataProfile) -> list[Link]:
    """Tables that share a key with the rows, then tables that share one with those."""
    tables, rows = profile.data.tables, rows_with_id(profile.data)
    direct = [
        Link(name, keys, None, not is_unique(match(rows.iloc[:0], table, keys)[1]))
        for name, table in tables.items()
        if (keys := infer_keys(rows, table, name))
    ]
    links = {link.table: link for link in direct}
    for name, table in tables.items():
        for near in direct:
            if name not in links and (keys := infer_keys(tables[near.table], table, name)):
                near_unique, far_unique = map(is_unique, match(tables[near.table], table, keys))
                if near_unique or far_unique:
                    links[name] = Link(name, near.on, near.table, near.many or not far_unique)
    return list(links.values())


@dataclass(frozen=True)
class Linked:
    """A side table without its keys, with codes that equal those of the competition rows that it belongs to."""

    table: pd.DataFrame
    codes: np.ndarray
    row_codes: np.ndarray
    via_times: np.ndarray | None


def link(data: Data, table: str, on: On, via: str | None) -> Linked:
    rows, near = rows_with_id(data), side_table(data, via or table)
    keys = settle_keys(rows, near, via or table, on)
    row_codes, codes = match(rows, near, keys)
    if via is None:
        return Linked(near.drop(columns=list(keys.values())), codes, row_codes, None)
    far = side_table(data, table)
    far_keys = settle_keys(near, far, table, None)
    ends = (pd.DataFrame({"code": side}).reset_index() for side in match(near, far, far_keys))
    near_rows, far_rows = pd.merge(*ends, on="code")[["index_x", "index_y"]].to_numpy().T
    time = latest_date(near.drop(columns=list(keys.values())))
    reached = far.drop(columns=list(far_keys.values())).take(far_rows).reset_index(drop=True)
    return Linked(reached, codes[near_rows], row_codes, None if time is None else as_days(near[time])[near_rows])


def latest_date(table: pd.DataFrame) -> str | None:
    """The date column that says when a row happened: a birth or sign-up date lies before it."""
    dates = table.select_dtypes("datetime").dropna(axis=1, how="all")
    return max(dates, key=lambda name: np.nanmedian(as_days(dates[name])), default=None)


class SideRows(Feature):
    """The base of features over many side-table rows per key. Rows dated after a row's own time are never seen."""

    table: str
    on: On = None
    _: KW_ONLY
    via: str | None = None
    """The table through which this one is reached; `on` then names the keys of that table."""
    where: str | Callable[[pd.DataFrame], Any] | None = None
    """A filter: an expression for `DataFrame.eval`, or a function from the table to a mask."""
    time: str | None = None
    """The side table's time column; by default its latest date column."""
    as_of: str | None = None
    """The column with each competition row's own time; by default the latest date column."""
    window: float | None = None
    """Only rows less than this many days (or units of a numeric time) old."""
    last: int | None = None

    @property
    def prefix(self) -> str:
        where = getattr(self.where, "__name__", self.where)
        limits = {"where": where, "within": self.window, "last": self.last}
        return " ".join([self.table, *(f"{word} {value}" for word, value in limits.items() if value is not None)])

    def visible(self, data: Data) -> tuple[pd.DataFrame, Ranges, np.ndarray, np.ndarray]:
        """The side rows in order of key and time, the distinct ranges of them, and each row's range and own time."""
        linked = link(data, self.table, self.on, self.via)
        times, now = self._times(linked), self._now(data)
        if self.window is not None and (times is None or now is None):
            raise InputError(f"a window needs a time in {self.table!r} and in the rows. Name them: time=, as_of=.")
        keep = np.ones(len(linked.table), bool)
        if self.where is not None:
            keep &= np.asarray(self.where(linked.table) if callable(self.where) else linked.table.eval(self.where))
        if times is None or now is None:
            now = np.full(len(data), np.inf)
            times = np.zeros(len(keep)) if times is None else np.nan_to_num(times, nan=-1e18)
        kept = np.flatnonzero(keep & ~np.isnan(times))  # An undated row may lie in the future.
        timeline = Timeline(linked.codes[kept], times[kept])
        ranges = timeline.between(linked.row_codes, -np.inf if self.window is None else now - self.window, now)
        ranges = ranges.last(self.last)
        places = cross([ranges.start, ranges.stop], len(data))
        firsts = np.unique(places, return_index=True)[1]
        table = linked.table.take(kept[timeline.order])
        return table, Ranges(ranges.start[firsts], ranges.stop[firsts]), places, now

    def _times(self, linked: Linked) -> np.ndarray | None:
        name = self.time or latest_date(linked.table)
        if name is None:
            return linked.via_times
        if name not in linked.table:
            raise unknown(f"time column besides the keys of {self.table!r} called", name, linked.table.columns)
        times = as_days(linked.table[name])
        return times if linked.via_times is None or self.time else np.maximum(times, linked.via_times)

    def _now(self, data: Data) -> np.ndarray | None:
        name = self.as_of or latest_date(data.frame())
        return None if name is None else as_days(data[name])

    @staticmethod
    def timing(profile: DataProfile, link: Link) -> dict[str, Any]:
        """The time arguments that time folds imply. They matter most for a numeric time, which no dtype gives away."""
        time = profile.fold_kind.time
        if time is None or time not in profile.data.kinds:
            return {}
        if time in link.on:
            return {}
        if time in profile.data.tables[link.table]:
            return {"as_of": time, "time": time}
        return {"as_of": time} if profile.data.kinds[time] == "date" else {}
