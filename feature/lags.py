"""The target's own history per key: lags, rolling statistics and the same season."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.dates import as_days
from medalist.feature.levels import Keys, codes_of, cross, key_codes, label_columns, seen_share, table_of
from medalist.feature.ranges import Ranges, Timeline
from medalist.feature.survey import Survey

_MONTH = 365.2425 / 12


class Lags(SupervisedFeature):
    """Statistics of each key's known, earlier labels, averaged per time step first.

    Under time folds the known labels end where a block as long as the test begins, so a training row's history is
    as stale as a test row's. Lags and windows count a key's known steps back from there.
    """

    keys: Keys
    time: str
    lags: Sequence[int] = (1,)
    windows: Sequence[int] = (4, 13)
    statistics: Sequence[str] = ("mean",)
    seasons: Sequence[int] = ()
    """Lengths of cycles in time steps: 7 and 364 for daily data, 52 for weekly."""

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        steps = known.once("steps", lambda data: _as_steps(data[self.time]))
        keys = known.once("keys", lambda data: key_codes(data, self.keys or [()]))
        dated = ~np.isnan(steps[known.positions])
        ours, output = known.positions[dated], {}
        for key, codes in keys.items():
            # Rows that share a key and a step share all their history, so each pair is worked out once.
            cells, firsts = known.once(("cells", key), lambda _, codes=codes: _cells(codes, steps))
            counts = np.bincount(cells[ours], minlength=len(firsts))
            past, asked = firsts[counts > 0], np.flatnonzero(np.bincount(cells[wanted.positions]))
            places = np.searchsorted(asked, cells[wanted.positions])
            for title, values in label_columns(labels).items():
                means = np.bincount(cells[ours], values[dated], len(firsts))[counts > 0] / counts[counts > 0]
                history = _History(codes[past], steps[past], means, codes[firsts[asked]], steps[firsts[asked]])
                for name, column in self._describe(history).items():
                    output[f"{key} {title} {name}"] = column[places]
        return table_of(output, wanted)

    def _describe(self, history: "_History") -> dict[str, np.ndarray]:
        past = history.between(-np.inf, history.now - 1)
        latest = past.statistic("last", history.steps)
        output = {"steps since": history.now - latest, "mean so far": history.mean(past)}
        for lag in self.lags:
            shortened = Ranges(past.start, np.maximum(past.stop - lag + 1, past.start))
            output[f"lag {lag}"] = shortened.statistic("last", history.values)
        for window in self.windows:
            output |= {f"{s} of last {window}": past.last(window).statistic(s, history.values) for s in self.statistics}
        for season in self.seasons:
            output |= history.same_season(season, latest)
        return output

    @classmethod
    def suggest(cls, survey: Survey) -> Sequence[Feature]:
        time = survey.fold_kind.time
        if survey.fold_kind.name != "time" or survey.data.kinds.get(time or "") not in ("date", "number"):
            return []
        assert time is not None
        room = survey.room(30_000_000) // survey.task.width
        series = series_key(survey, time)
        if series is None or room < 5 or survey.task.width > 5:
            return []
        features = [
            cls([series], time, seasons=_seasons(survey.data.all_rows[time], survey.data.n_train) if room > 10 else ())
        ]
        return features


class _History:
    """A series of values for each key, asked about at some (key, step) pairs."""

    def __init__(self, keys: np.ndarray, steps: np.ndarray, values: np.ndarray, asked: np.ndarray, now: np.ndarray):
        self.timeline = Timeline(keys, steps)
        self.keys, self.steps, self.values = (column[self.timeline.order] for column in (keys, steps, values))
        self.asked, self.now = asked, now

    def between(self, after: np.ndarray | float, until: np.ndarray) -> Ranges:
        return self.timeline.between(self.asked, after, until)

    def mean(self, ranges: Ranges) -> np.ndarray:
        return ranges.statistic("mean", self.values)

    def same_season(self, season: int, latest: np.ndarray) -> dict[str, np.ndarray]:
        """The latest known value at this point of the cycle, and what it becomes given the growth since."""
        back = np.ceil((self.now - latest) / season) * season
        then = self.now - back
        cycles = np.array([self.mean(self.between(then - n * season - 1, then - n * season)) for n in range(4)])
        same = cycles[0]
        output = {"same step": same, "same step mean": pd.DataFrame(cycles.T).mean(axis=1).to_numpy()}
        if season >= 12:
            span = season // 4
            before, after = (self.mean(self.between(then + n - 1, then + n)) for n in (-1, 1))
            growth = self.mean(self.between(latest - span, latest))
            growth = growth - self.mean(self.between(latest - season - span, latest - season))
            around = self.mean(self.between(then - 3, then + 2))
            output |= {"step before": before, "step after": after, "around": around, "growth": growth}
            output["forecast"] = (same + around) / 2 + np.nan_to_num(growth) * 0.7
        return {f"{name}, season {season}": values for name, values in output.items()}


def _cells(codes: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row's (key, step), in that order since sorted searches are quick, and each code's first row."""
    ranks = np.unique(steps, return_inverse=True)[1]
    _, firsts, cells = np.unique(codes * (ranks.max() + 1) + ranks, return_index=True, return_inverse=True)
    return cells, firsts


def _step(times: pd.Series) -> float:
    """The usual distance between consecutive times. Months differ in length, so they count as the average one."""
    gaps = np.diff(np.unique(as_days(pd.Series(times.dropna().unique()))))
    step = float(np.median(gaps)) if len(gaps) else 1.0
    months = round(step / _MONTH)
    return months * _MONTH if times.dtype.kind == "M" and months and abs(step / _MONTH - months) < 0.1 else step


def _as_steps(times: pd.Series) -> np.ndarray:
    days = as_days(times)
    return np.round((days - pd.Series(days).min()) / _step(times))


def _seasons(times: pd.Series, n_train: int) -> list[int]:
    """The two longest of day, week and year that hold a whole number of steps and that training covers."""
    if times.dtype.kind != "M":
        return []
    step, span = _step(times), (times.iloc[:n_train].max() - times.min()) / pd.Timedelta(days=1)
    lengths = [days / step for days in (1, 7, 364 if step < 28 else 12 * _MONTH) if span > 1.2 * days]
    return [round(length) for length in lengths if length > 1.5 and abs(length - round(length)) < 0.01][-2:]


def series_key(survey: Survey, time: str) -> list[str] | None:
    """The fewest columns that leave one row per time, while most series have a row at most times.

    Events form no such panel. Their history is that of the id-like column with most levels, if there is one.
    """
    data = survey.data
    days = as_days(data.all_rows[time])
    recent = data.all_rows[days >= np.nanquantile(days[:: len(days) // 50_000 + 1], max(0, 1 - 100_000 / len(days)))]
    times, n_rows = codes_of(recent[time]), len(recent)
    coded = {name: codes_of(recent[name]) for name in survey.columns("key", "category", "number")[:100] if name != time}
    coded = {name: codes for name, codes in coded.items() if 0 < codes.max() < n_rows / 3}
    chosen: list[str] = []
    series = np.zeros(n_rows, np.intp)
    while (told_apart := cross([series, times], n_rows).max() + 1) < 0.98 * n_rows:
        options = {}
        for name, codes in coded.items():
            finer = cross([series, codes], n_rows)
            cells = cross([finer, times], n_rows).max() + 1
            fill = cells / ((finer.max() + 1) * (times.max() + 1))
            if cells > told_apart and fill >= 0.25:
                options[name] = cells * fill
        if not options or len(chosen) == 4:
            keys = [name for name in survey.columns("key") if name in coded]
            keys = [name for name in keys if seen_share(codes_of(data.all_rows[name]), data) >= 0.3]
            return [max(keys, key=lambda name: coded[name].max())] if keys else None
        chosen.append(max(options, key=lambda name: options[name]))
        series = cross([series, coded[chosen[-1]]], n_rows)
    return chosen
