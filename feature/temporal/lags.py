"""The target's own history per key: lags, rolling statistics and the same season."""

from collections.abc import Sequence
from itertools import product
from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.ranges import Ranges, Timeline
from medalist.feature.tabular.levels import Keys, key_codes, label_columns, table_of
from medalist.feature.temporal.series import as_steps, seasons_of, series_key

_DAMPING = 0.6
_SMOOTHING = 0.3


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
    relative: bool = False
    """Give levels as distances from the forecast, in which a tree can compare them."""

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        steps = known.once("steps", lambda data: as_steps(data[self.time]))
        keys = known.once("keys", lambda data: key_codes(data, self.keys or [()]))
        cells_of = known.once("cells", lambda _: {key: _cells(codes, steps) for key, codes in keys.items()})
        dated = ~np.isnan(steps[known.positions])
        ours, output = known.positions[dated], {}
        for key, codes in keys.items():
            # Rows that share a key and a step share all their history, so each pair is worked out once.
            cells, firsts = cells_of[key]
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
        past, forecast = history.past, history.forecast(self.seasons)
        output = {"forecast": forecast, "steps since": history.now - history.latest}
        levels = {"mean so far": history.mean(past)}
        for lag in self.lags:
            shortened = Ranges(past.start, np.maximum(past.stop - lag + 1, past.start))
            levels[f"lag {lag}"] = shortened.statistic("last", history.values)
        for window, name in product(self.windows, self.statistics):
            group = output if name in ("std", "sum") else levels
            group[f"{name} of last {window}"] = past.last(window).statistic(name, history.values)
        for season in self.seasons:
            shifts = {"same step": 0, "step before": -1, "step after": 1}
            levels |= {f"{name}, season {season}": history.in_season(season, n, n) for name, n in shifts.items()}
            levels[f"same step mean, season {season}"] = history.over_seasons(season)
            output[f"growth, season {season}"] = history.growth(season)
        if self.relative:
            levels = {f"{name} - forecast": values - forecast for name, values in levels.items()}
        return output | levels

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence["Lags"]:
        time, data = profile.fold_kind.time, profile.data
        room = profile.room(30_000_000) // profile.task.width
        if time is None or data.kinds.get(time) not in ("date", "number") or room < 5 or profile.task.width > 5:
            return []
        if (series := series_key(profile, time)) is None:
            return []
        return [cls([series], time, seasons=seasons_of(data.all_rows[time], data.n_train), relative=True)]


class Forecast(Lags):
    """Only the forecast of `Lags`, one column a target and key: a start for boosting, and a baseline to beat."""

    default: ClassVar[bool] = False

    def _describe(self, history: "_History") -> dict[str, np.ndarray]:
        return {"forecast": history.forecast(self.seasons)}


class _History:
    """A series of values for each key, asked about at some (key, step) pairs."""

    def __init__(self, keys: np.ndarray, steps: np.ndarray, values: np.ndarray, asked: np.ndarray, now: np.ndarray):
        self.timeline = Timeline(keys, steps)
        self.values, self.asked, self.now = values[self.timeline.order], asked, now
        self.past = self.timeline.between(asked, -np.inf, now - 1)
        self.latest = self.past.statistic("last", steps[self.timeline.order])

    def mean(self, ranges: Ranges) -> np.ndarray:
        return ranges.statistic("mean", self.values)

    def mean_of_steps(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        return self.mean(self.timeline.between(self.asked, first - 1, np.minimum(last, self.latest)))

    def in_season(self, season: int, first: int, last: int) -> np.ndarray:
        """The mean from `first` to `last` steps after this point of the latest cycle in which it is known."""
        then = self.now - np.ceil((self.now - self.latest) / season) * season
        return self.mean_of_steps(then + first, then + last)

    def over_seasons(self, season: int) -> np.ndarray:
        return _mean_of_known([self.in_season(season, -n * season, -n * season) for n in range(4)])

    def growth(self, season: int) -> np.ndarray:
        """The latest steps against the same steps a cycle before."""
        first, last = self.latest - max(season // 4, min(season, 7)) + 1, self.latest
        return self.mean_of_steps(first, last) - self.mean_of_steps(first - season, last - season)

    def forecast(self, seasons: Sequence[int]) -> np.ndarray:
        """The mean of the seasons' views, or the recent mean where none has one.

        A short cycle offers its mean over a few rounds. A long one offers its last round, smoothed, plus damped growth.
        """
        views = []
        for season in seasons:
            if season < 12:
                views.append(self.over_seasons(season))
            else:
                same, around = self.in_season(season, 0, 0), self.in_season(season, -2, 2)
                views.append(same + _SMOOTHING * (around - same) + _DAMPING * np.nan_to_num(self.growth(season)))
        seasonal = _mean_of_known(views)
        return np.where(np.isnan(seasonal), self.mean(self.past.last(4)), seasonal)


def _mean_of_known(columns: list[np.ndarray]) -> np.ndarray:
    count = (~np.isnan(columns)).sum(axis=0)
    return np.nansum(columns, axis=0) / np.where(count, count, np.nan)


def _cells(codes: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row's (key, step), in that order since sorted searches are quick, and each code's first row."""
    ranks = np.unique(steps, return_inverse=True)[1]
    _, firsts, cells = np.unique(codes * (ranks.max() + 1) + ranks, return_index=True, return_inverse=True)
    return cells, firsts
