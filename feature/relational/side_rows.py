"""The rows of a side table that each competition row may see."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import On, infer_keys, is_unique, match, rows_with_id
from medalist.feature.relational.ranges import Ranges, Timeline
from medalist.feature.relational.routes import Linked, Route, latest_date, own_date
from medalist.feature.tabular.levels import cross
from medalist.feature.temporal.dates import as_days
from medalist.runtime.errors import InputError, unknown


@dataclass(frozen=True)
class Link:
    """An inferred way from the competition's rows to a side table.

    Args:
        table: The side table.
        on: The rows' key columns, mapped to those of the first table on the way.
        via: The table in between, if any.
        many: Whether a row can have several rows there.
    """

    table: str
    on: dict[str, str]
    via: str | None
    many: bool


def find_links(profile: DataProfile) -> list[Link]:
    """Return `links_of` the competition, for `DataProfile.once`."""
    return links_of(profile.data)


def links_of(data: Data) -> list[Link]:
    """Return the tables that share a key with the rows, then the tables that share one with those."""
    if not (tables := dict(data.tables)):
        return []
    rows = rows_with_id(data)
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


@dataclass(frozen=True, eq=False)
class View:
    """Which side rows a row sees, as settled when the feature was fitted.

    Args:
        route: The way to the side table.
        time: The side table's time column, if it has one.
        as_of: The rows' own time column, if they have one.
    """

    route: Route
    time: str | None
    as_of: str | None


class SideRows(Feature):
    """The base of features over many side rows per key. Side rows dated after a row's own time are never seen.

    Args:
        table: The side table.
        on: The key: a column, several, or a mapping from the rows' names to the table's. By default it is inferred.
        via: The table through which this one is reached; `on` then names the keys of that table.
        where: A filter: an expression for `DataFrame.eval`, or a function from the table to a mask.
        time: The side table's time column; by default its latest date column.
        as_of: The column with each row's own time; by default the latest date column.
        window: Use only side rows less than this many days old, or units of a numeric time.
        last: Use only the last so many side rows.
    """

    table: str
    on: On = None
    _: KW_ONLY
    via: str | None = None
    where: str | Callable[[pd.DataFrame], Any] | None = None
    time: str | None = None
    as_of: str | None = None
    window: float | None = None
    last: int | None = None

    @property
    def prefix(self) -> str:
        """The start of each output column's name: the table and the limits on its rows."""
        where = getattr(self.where, "__name__", self.where)
        limits = {"where": where, "within": self.window, "last": self.last}
        return " ".join([self.table, *(f"{word} {value}" for word, value in limits.items() if value is not None)])

    def _view(self, data: Data) -> View:
        route = Route.fit(data, self.table, self.on, self.via)
        return View(route, self.time or latest_date(route.link(data).table), self.as_of or own_date(data))

    def _visible(self, view: View, data: Data) -> tuple[pd.DataFrame, Ranges, np.ndarray, np.ndarray]:
        """The side rows in order of key and time, the distinct ranges of them, and each row's range and own time."""
        return data.once(view, lambda rows: self._find_visible(view, rows))

    def _find_visible(self, view: View, data: Data) -> tuple[pd.DataFrame, Ranges, np.ndarray, np.ndarray]:
        linked = view.route.link(data)
        times, now = self._times(linked, view.time), None if view.as_of is None else as_days(data[view.as_of])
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

    def _times(self, linked: Linked, name: str | None) -> np.ndarray | None:
        if name is None:
            return linked.via_times
        if name not in linked.table:
            raise unknown(f"time column besides the keys of {self.table!r} called", name, linked.table.columns)
        times = as_days(linked.table[name])
        return times if linked.via_times is None or self.time else np.maximum(times, linked.via_times)

    @staticmethod
    def timing(profile: DataProfile, link: Link) -> dict[str, Any]:
        """Return the time arguments that time folds imply. They matter most for a numeric time, which no dtype shows.

        Args:
            profile: The competition.
            link: The way to the side table.
        """
        time = profile.fold_kind.time
        if time is None or time not in profile.data.kinds:
            return {}
        if time in link.on:
            return {}
        if time in profile.data.tables[link.table]:
            return {"as_of": time, "time": time}
        return {"as_of": time} if profile.data.kinds[time] == "date" else {}
