"""What makes a table a set of time series: its time step, its seasons and the columns that name a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.candidates import MANY_LEVELS, categories, with_levels
from medalist.feature.tabular.levels import codes_of, cross, listed
from medalist.splitter.clock import DAY, Clock, without_outliers
from medalist.splitter.timeline import moments_of

_MONTH = 365.2425 / 12 * DAY


def time_parts(data: Data, time: str | Sequence[str]) -> list[pd.Series]:
    """Return the columns that give the time.

    Args:
        data: The rows.
        time: One name, or several with the coarsest first.
    """
    return [data[name] for name in listed(time)]


@dataclass(frozen=True)
class Steps:
    """Counts time in steps of the usual distance between consecutive times.

    Args:
        clock: Reads the time from its columns.
        origin: The time of step 0.
        length: Of a step, in the clock's units. Months differ in length, so they count as the average one.
    """

    clock: Clock
    origin: float
    length: float

    @classmethod
    def fit(cls, parts: Sequence[pd.Series]) -> "Steps":
        """Learn the step.

        Args:
            parts: The columns that give the time, the coarsest first.
        """
        clock = Clock.fit(parts)
        moments = moments_of(without_outliers(pd.unique(clock.read(parts))))
        length = float(np.median(np.diff(moments))) if len(moments) > 1 else 1.0
        months = round(length / _MONTH)
        if clock.dated and months and abs(length / _MONTH - months) < 0.1:
            length = months * _MONTH
        return cls(clock, float(moments[0]) if len(moments) else 0.0, length)

    def read(self, parts: Sequence[pd.Series]) -> np.ndarray:
        """Return each row's step, or NaN where its time is blank.

        Args:
            parts: The columns that were given to `fit`, of any rows.
        """
        return np.round((self.clock.read(parts) - self.origin) / self.length)

    def seasons(self, parts: Sequence[pd.Series], n_train: int) -> list[int]:
        """Return the two longest cycles that hold a whole number of steps and that training covers.

        For dates they are among the day, week and year. For a time in several columns, the last one's range is a cycle.

        Args:
            parts: The columns that were given to `fit`.
            n_train: How many of their rows are training rows.
        """
        span = np.nanmax(without_outliers(self.clock.read(parts)[:n_train])) - self.origin
        cycles = [length for _, length in self.clock.cycles[-1:]]
        if self.clock.dated:
            cycles = [DAY, 7 * DAY, 364 * DAY if self.length < 28 * DAY else 12 * _MONTH]
        lengths = [cycle / self.length for cycle in cycles if span > 1.2 * cycle]
        return [round(length) for length in lengths if length > 1.5 and abs(length - round(length)) < 0.01][-2:]


def series_key(profile: DataProfile) -> list[str] | None:
    """Return the columns that name a series under time folds: a panel's, or for events the key with most levels.

    Args:
        profile: The competition's rows and kind of folds.
    """
    panel = panel_key(profile)
    return (with_levels(profile, MANY_LEVELS)[:1] or None) if panel is None else panel


def panel_key(profile: DataProfile, time: str | None = None) -> list[str] | None:
    """Return the columns that name a series, if the rows form a panel of series and are not events.

    Args:
        profile: The competition's rows and kind of folds.
        time: The time column; by default that of the folds.
    """
    kind, kinds = profile.fold_kind, profile.data.kinds
    names = kind.time_columns if time in (None, kind.time) else (str(time),)
    dense, within = _dense_key(profile, names), [name for name in kind.within if name in kinds]
    return list(dict.fromkeys([*within, *(dense or ())])) if within else dense


def _dense_key(profile: DataProfile, time: Sequence[str]) -> list[str] | None:
    """The fewest columns that leave one row per time, while each series has a row at a good share of the times."""
    parts = time_parts(profile.data, time)
    days = Clock.fit(parts).read(parts)
    ordered = np.sort(days[~np.isnan(days)])
    recent = np.flatnonzero(days >= min(ordered[-20_000:].min(), np.unique(ordered)[-8:].min()))
    times, n_rows = codes_of(days[recent]), len(recent)
    columns = [name for name in [*profile.once(categories), *profile.columns("number")][:50] if name not in time]
    coded = {name: codes_of(profile.data.all_rows[name].take(recent)) for name in columns}
    columns = [name for name in columns if 0 < coded[name].max() < n_rows / 3][:10]
    for size in range(4):
        n_series = {}
        for names in combinations(columns, size):
            series = cross([coded[name] for name in names], n_rows)
            is_dense = 0.98 * n_rows <= (series.max() + 1) * (times.max() + 1) <= 4 * n_rows
            if is_dense and cross([series, times], n_rows).max() + 1 >= 0.98 * n_rows:
                n_series[names] = series.max()
        if n_series:
            return list(min(n_series, key=lambda names: n_series[names]))
    return None
