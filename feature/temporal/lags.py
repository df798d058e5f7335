"""The target's own history per key: lags, rolling statistics, the same season and a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.ranges import Ranges
from medalist.feature.tabular.encoders import KeyEncoder
from medalist.feature.tabular.levels import Keys, label_columns, table_of
from medalist.feature.temporal.history import History, Past
from medalist.feature.temporal.series import Steps, series_key, time_parts


@dataclass(frozen=True, eq=False)
class _Known:
    steps: Steps
    encoder: KeyEncoder
    histories: dict[str, dict[str, History]]
    """By key, and then by target."""

    @property
    def carries(self) -> str:
        return f"the label history of {sum(self.encoder.sizes.values()):,} series"


class Lags(SupervisedFeature):
    """Statistics of each key's known, earlier labels, averaged per time step first.

    Under time folds the known labels end where a block as long as the test begins, so a training row's history is
    as stale as a test row's. A time step is the usual distance between consecutive times.

    Args:
        keys: The columns that name a series, each a key of its own; a list among them is one key. Empty for all rows.
        time: The column of dates or numbers; or several numbers, the coarsest first, such as ["year", "month"].
        lags: Which of a key's known steps to give, counting back from the latest.
        windows: Over how many of the latest known steps to take the statistics.
        statistics: Any of sum, mean, min, max, std and last.
        seasons: Lengths of cycles in time steps: 7 and 364 for daily data, 52 for weekly.
        relative: Give levels as distances from the forecast, in which a tree can compare them.
        horizon: How many steps ahead the forecast must reach, for the backtest that decides on its trend. By default
            a third of a series.

    Example:
        Lags([("store", "item")], "date", lags=[1, 7], seasons=[7, 364])
    """

    keys: Keys
    time: str | Sequence[str]
    lags: Sequence[int] = (1,)
    windows: Sequence[int] = (4, 13)
    statistics: Sequence[str] = ("mean",)
    seasons: Sequence[int] = ()
    relative: bool = False
    horizon: int | None = None

    def fit(self, known: Data, labels: Labels) -> _Known:  # type: ignore[override]
        scale = known.once(Steps, lambda rows: Steps.fit(time_parts(rows, self.time)))
        state = _Known(scale, KeyEncoder.fit(known, self.keys or [()]), {})
        for key, (cells, series, steps) in self._cells(state, known).items():
            dated = ~np.isnan(steps[cells])
            counts = np.bincount(cells[dated], minlength=len(steps))
            past, state.histories[key] = counts > 0, {}
            for title, values in label_columns(labels).items():
                means = np.bincount(cells[dated], values[dated], len(steps))[past] / counts[past]
                history = History(series[past], steps[past], means).with_pooling(self.seasons)
                state.histories[key][title] = history.with_best_trend(self.seasons, self.horizon)
        return state

    def transform(self, state: _Known, wanted: Data) -> pd.DataFrame:
        output = {}
        for key, (cells, series, steps) in self._cells(state, wanted).items():
            asked = np.flatnonzero(np.bincount(cells))
            places = np.searchsorted(asked, cells)
            for title, history in state.histories[key].items():
                for name, column in self._describe(history.at(series[asked], steps[asked])).items():
                    output[f"{key} {title} {name}"] = column[places]
        return table_of(output, wanted)

    def _cells(self, state: _Known, data: Data) -> dict[str, tuple[np.ndarray, ...]]:
        """By key: each row's cell, and each cell's series and step. Rows of a cell share all their history."""

        def of_all(rows: Data) -> dict[str, tuple[np.ndarray, ...]]:
            steps = state.steps.read(time_parts(rows, self.time))
            ranks = np.unique(steps, return_inverse=True)[1]
            found: dict[str, tuple[np.ndarray, ...]] = {}
            for key, codes in state.encoder.codes(rows, self.keys or [()]).items():
                _, firsts, cells = np.unique(codes * len(rows) + ranks, return_index=True, return_inverse=True)
                found[key] = cells, codes[firsts].astype(np.int32), steps[firsts]
            return found

        return {key: (cells[data.positions], *rest) for key, (cells, *rest) in data.once("cells", of_all).items()}

    def _forecast(self, past: Past) -> np.ndarray:
        return past.forecasts(self.seasons, [past.history.trend])[0]

    def _describe(self, past: Past) -> dict[str, np.ndarray]:
        ranges, values, forecast = past.ranges, past.history.values, self._forecast(past)
        output = {"forecast": forecast, "steps since": past.now - past.latest}
        levels = {"mean so far": past.mean(ranges)}
        for lag in self.lags:
            shortened = Ranges(ranges.start, np.maximum(ranges.stop - lag + 1, ranges.start))
            levels[f"lag {lag}"] = shortened.statistic("last", values)
        for window, name in product(self.windows, self.statistics):
            group = output if name in ("std", "sum") else levels
            group[f"{name} of last {window}"] = ranges.last(window).statistic(name, values)
        for season in self.seasons:
            shifts = {"same step": 0, "step before": -1, "step after": 1}
            levels |= {f"{name}, season {season}": past.in_season(season, n, n) for name, n in shifts.items()}
            levels[f"same step mean, season {season}"] = past.over_seasons(season)
            output[f"growth, season {season}"] = past.growth(season)
        if self.relative:
            levels = {f"{name} - forecast": values - forecast for name, values in levels.items()}
        return output | levels

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence["Lags"]:
        kind, data, width = profile.fold_kind, profile.data, profile.task.width
        names = list(kind.time_columns)
        if not names or not set(names) <= data.kinds.keys() or profile.room(30_000_000) < 5 * width or width > 5:
            return []
        series = profile.once(series_key)
        if series is None and cls.default:
            return []
        parts = time_parts(data, names)
        steps = Steps.fit(parts)
        horizon = round(sum(kind.lengths()) / steps.length) or None
        time = names if kind.finer else names[0]
        return [cls([series or []], time, seasons=steps.seasons(parts, data.n_train), relative=True, horizon=horizon)]


class Forecast(Lags):
    """Only the forecast of `Lags`, one column a target and key: a start for boosting, and a baseline to beat.

    It is the value at this point of the latest seasons, drawn towards that of like series, or else the recent mean.
    Each series' own slope is carried on where that would have forecast the latest known labels better.

    Args:
        keys: The columns that name a series, as for `Lags`.
        time: The column or columns that give the time.
        seasons: Lengths of cycles in time steps.
        horizon: How many steps ahead it must reach.
        lags: Not used, nor are `windows`, `statistics` and `relative`.

    Example:
        Model(LightGBM(), boost_from=Forecast([("store", "item")], "date", seasons=[7]))
    """

    default: ClassVar[bool] = False

    def _describe(self, past: Past) -> dict[str, np.ndarray]:
        return {"forecast": self._forecast(past)}
