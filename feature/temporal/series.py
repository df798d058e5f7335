"""What makes a table a set of time series: its time step, its seasons and the columns that name a series."""

from itertools import combinations

import numpy as np
import pandas as pd

from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.candidates import MANY_LEVELS, categories, with_levels
from medalist.feature.tabular.levels import codes_of, cross
from medalist.feature.temporal.dates import as_days

_MONTH = 365.2425 / 12


def _step(times: pd.Series) -> float:
    """The usual distance between consecutive times. Months differ in length, so they count as the average one."""
    gaps = np.diff(np.unique(as_days(pd.Series(times.dropna().unique()))))
    step = float(np.median(gaps)) if len(gaps) else 1.0
    months = round(step / _MONTH)
    return months * _MONTH if times.dtype.kind == "M" and months and abs(step / _MONTH - months) < 0.1 else step


def as_steps(times: pd.Series) -> np.ndarray:
    days = as_days(times)
    return np.round((days - pd.Series(days).min()) / _step(times))


def seasons_of(times: pd.Series, n_train: int) -> list[int]:
    """The two longest of day, week and year that hold a whole number of steps and that training covers."""
    if times.dtype.kind != "M":
        return []
    step, span = _step(times), (times.iloc[:n_train].max() - times.min()) / pd.Timedelta(days=1)
    lengths = [days / step for days in (1, 7, 364 if step < 28 else 12 * _MONTH) if span > 1.2 * days]
    return [round(length) for length in lengths if length > 1.5 and abs(length - round(length)) < 0.01][-2:]


def series_key(profile: DataProfile, time: str) -> list[str] | None:
    """Events form no panel. Their history is that of the key with most levels, if there is one."""
    panel = panel_key(profile, time)
    return (with_levels(profile, MANY_LEVELS)[:1] or None) if panel is None else panel


def panel_key(profile: DataProfile, time: str) -> list[str] | None:
    """The fewest columns that leave one row per time, while each series has a row at a good share of the times."""
    days = as_days(profile.data.all_rows[time])
    ordered = np.sort(days[~np.isnan(days)])
    recent = np.flatnonzero(days >= min(ordered[-20_000:].min(), np.unique(ordered)[-8:].min()))
    times, n_rows = codes_of(days[recent]), len(recent)
    columns = [name for name in [*profile.once(categories), *profile.columns("number")][:50] if name != time]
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
