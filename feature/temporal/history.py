"""The known values of many time series, and the forecast that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from medalist.feature.relational.ranges import Ranges, Timeline
from medalist.feature.temporal.pooling import pooled

_DAMPING, _FADING = 0.7, 0.4
"""The share of the latest growth that is carried on at first, and how much less of it a whole cycle later."""
_SMOOTHING = 0.13
_CYCLE_WEIGHTS = (1.0, 0.5, 0.25)
"""Of the latest cycles of a long season."""
_LONG_SEASON = 12
_BACKTEST_VALUES = 15_000
_LEAST_GAIN = 0.1
_SHORTEST_TREND = 8
"""A series of fewer steps has no slope."""


@dataclass(frozen=True)
class Trend:
    """How a forecast carries a series' slope on. The default carries none.

    Args:
        weight: The share of the slope that is carried on.
        reach: Over how many of the latest steps the slope is measured.
        level: If set, the forecast starts from the mean of this many latest steps, and ignores the seasons.
    """

    weight: float = 0.0
    reach: float = np.inf
    level: int | None = None


@dataclass(frozen=True, eq=False)
class History:
    """One value for each known (series, step), sorted by series and then step.

    Args:
        series: The code of each value's series.
        steps: Its time step.
        values: The values.
        trend: How forecasts carry the slope on.
        pooled: The values with less noise, from which a long season's shape is taken.
    """

    series: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    trend: Trend = Trend()
    pooled: np.ndarray | None = None

    def at(self, series: np.ndarray, now: np.ndarray) -> "Past":
        """Return what was known before each of some (series, step) pairs.

        Args:
            series: Their series.
            now: Their steps.
        """
        timeline = Timeline(self.series, self.steps)
        return Past(self, timeline, series, now, timeline.between(series, -np.inf, now - 1))

    def take(self, chosen: np.ndarray) -> "History":
        """Return some of the values.

        Args:
            chosen: A mask.
        """
        return History(self.series[chosen], self.steps[chosen], self.values[chosen])

    def with_pooling(self, seasons: Sequence[int]) -> "History":
        """Return the history with `pooled` values, if it has a long season.

        Args:
            seasons: The lengths of the cycles, in steps.
        """
        if (longest := max(seasons, default=0)) < _LONG_SEASON:
            return self
        return replace(self, pooled=pooled(self.series, self.steps, self.values, len(_CYCLE_WEIGHTS) * longest))

    def with_best_trend(self, seasons: Sequence[int], horizon: int | None) -> "History":
        """Return the history with the trend that would have forecast its last two stretches best.

        A trend is taken only if it lowers the absolute error of each stretch by a tenth.

        Args:
            seasons: The lengths of the cycles, in steps.
            horizon: How many steps ahead forecasts reach. A stretch is no longer than a third of the usual series.
        """
        codes, counts = np.unique(self.series, return_counts=True)
        stride = len(self.values) // _BACKTEST_VALUES + 1
        sample, counts = self.take(np.isin(self.series, codes[::stride])), counts[::stride]
        if not len(counts):
            return self
        lasts = sample.steps[counts.cumsum() - 1]
        ages = np.repeat(lasts, counts) - sample.steps
        length = np.median(np.repeat(lasts - sample.steps[counts.cumsum() - counts] + 1, counts))
        stretch = int(min(horizon or np.inf, length // 3))
        longest = max(seasons, default=0)
        if longest >= _LONG_SEASON and (spare := int(length - 1.15 * longest) // 2) >= longest / 6:
            stretch = min(stretch, spare)  # A backtest needs a whole cycle behind it to tell a trend from the season.
        if stretch < 1 or length < _SHORTEST_TREND:
            return self
        # A backtest that knows under a year cannot tell how much the year's shape is worth.
        levels = [None] if longest >= _LONG_SEASON else [None, 4, max(stretch, 8)]
        reaches = [max(2 * stretch, 8), max(6 * stretch, 24), np.inf]
        trends = [Trend(0.0, level=level) for level in levels]
        trends += [Trend(weight, reach, level) for level, reach, weight in product(levels, reaches, (0.5, 1.0))]

        total, passes = np.zeros(len(trends)), np.ones(len(trends), bool)
        for back in (stretch, 2 * stretch):
            held = np.flatnonzero((ages < back) & (ages >= back - stretch))
            held = np.sort(np.random.default_rng(0).permutation(held)[:3000])
            past = sample.take(ages >= back).at(sample.series[held], sample.steps[held])
            errors = np.abs(past.forecasts(seasons, trends) - sample.values[held])
            errors = errors[:, ~np.isnan(errors[0])].sum(axis=1)
            passes &= errors < (1 - _LEAST_GAIN) * errors[0]
            if not passes.any():
                return self
            total += errors
        return replace(self, trend=trends[int(np.where(passes, total, np.inf).argmin())])


@dataclass(frozen=True, eq=False)
class Past:
    """A history as seen from some (series, step) pairs. Every method returns one value for each pair.

    Args:
        history: The known values.
        timeline: Finds a series' values between two steps.
        series: Each pair's series.
        now: Each pair's step.
        ranges: The positions of each pair's earlier values.
    """

    history: History
    timeline: Timeline
    series: np.ndarray
    now: np.ndarray
    ranges: Ranges

    @cached_property
    def latest(self) -> np.ndarray:
        """The last known step."""
        return self.ranges.statistic("last", self.history.steps)

    def mean(self, ranges: Ranges) -> np.ndarray:
        """Return the mean value.

        Args:
            ranges: Positions within each pair's own series.
        """
        centres, sums = self._sums
        lengths = np.where(ranges.lengths > 0, ranges.lengths, np.nan)
        return centres[ranges.start] + (sums[ranges.stop] - sums[ranges.start]) / lengths

    def in_season(self, season: int, first: int, last: int) -> np.ndarray:
        """Return the mean around this point of the latest cycle in which it is known.

        Args:
            season: The cycle's length.
            first: How many steps after that point the mean starts.
            last: How many steps after it the mean ends.
        """
        then = self.now - np.ceil((self.now - self.latest) / season) * season
        return self.mean(self._between(then + first, then + last))

    def over_seasons(self, season: int) -> np.ndarray:
        """Return the mean of this point of the latest four cycles.

        Args:
            season: The cycle's length.
        """
        return _mean_of_known([self.in_season(season, -n * season, -n * season) for n in range(4)])

    def growth(self, season: int) -> np.ndarray:
        """Return the mean of the latest steps less that of the same steps a cycle before.

        Args:
            season: The cycle's length.
        """
        return self._change(max(season // 4, min(season, 7)), season)

    def forecasts(self, seasons: Sequence[int], trends: Sequence[Trend]) -> np.ndarray:
        """Return one forecast for each trend. A history that is never negative has no negative forecast.

        Args:
            seasons: The lengths of the cycles.
            trends: How to carry the slope on.
        """
        starts = {level: self._start(seasons, level) for level in {trend.level for trend in trends}}
        moving = [trend for trend in trends if trend.weight]
        # A start is a weighted mean of values, so the same mean of their steps says how far behind it lies.
        behind = {level: self.now - self._of_steps._start(seasons, level) for level in {t.level for t in moving}}
        slopes = {reach: self._slope(seasons, reach) for reach in {trend.reach for trend in moving}}
        floor = 0.0 if (self.history.values >= 0).all() else -np.inf
        rises = (t.weight * slopes[t.reach] * behind[t.level] if t.weight else 0.0 for t in trends)
        return np.maximum([starts[t.level] + rise for t, rise in zip(trends, rises, strict=True)], floor)

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Running totals around each series' mean, so that a large series does not round a small one away."""
        series, values = self.history.series, self.history.values
        centres = np.bincount(series, values)[series] / np.bincount(series)[series]
        return np.append(centres, 0.0), np.append(0.0, np.cumsum(values - centres))

    @cached_property
    def _of_steps(self) -> "Past":
        return replace(self, history=replace(self.history, values=self.history.steps, pooled=None))

    @cached_property
    def _length(self) -> np.ndarray:
        return self.latest - np.append(self.history.steps, np.nan)[self.ranges.start] + 1

    def _change(self, window: int | np.ndarray, lag: int | np.ndarray) -> np.ndarray:
        """The mean of the latest steps less that of as many, `lag` steps before. A short series has a short window."""
        first = self.latest - np.minimum(window, self._length - lag) + 1
        return self.mean(self._between(first, self.latest)) - self.mean(self._between(first - lag, self.latest - lag))

    def _between(self, first: np.ndarray, last: np.ndarray) -> Ranges:
        return self.timeline.between(self.series, first - 1, np.minimum(last, self.latest))

    def _start(self, seasons: Sequence[int], level: int | None) -> np.ndarray:
        """The mean over the seasons of what each expects, or the recent mean where none is known yet."""
        views = [
            self.over_seasons(season) if season < _LONG_SEASON else self._in_long_season(season, seasons)
            for season in (() if level else seasons)
        ]
        seasonal = _mean_of_known(views) if views else np.nan
        return np.where(np.isnan(seasonal), self.mean(self.ranges.last(level or 4)), seasonal)

    def _in_long_season(self, season: int, seasons: Sequence[int]) -> np.ndarray:
        """This point of the latest cycles, smoothed and brought to the last one's level, plus damped growth."""
        history = self.history
        shape = self if history.pooled is None else replace(self, history=replace(history, values=history.pooled))
        # A day is smoothed with the same weekday of the weeks around it, or the week's own shape would be blurred.
        stride = max((other for other in seasons if other < season), default=1)
        cycles = []
        for lag in range(0, season * len(_CYCLE_WEIGHTS), season):
            before, same, after = (shape.in_season(season, shift - lag, shift - lag) for shift in (-stride, 0, stride))
            smoothing = _SMOOTHING * np.nan_to_num((before + after) / 2 - same)
            cycles.append(same + smoothing + (self._change(season, lag) if lag else 0.0))
        growth = np.nan_to_num(_mean_of_known([self.growth(season), self._change(max(season // 13, 1), season)]))
        damping = _DAMPING - _FADING * np.minimum((self.now - self.latest) / season, 1)
        return _mean_of_known(cycles, _CYCLE_WEIGHTS) + damping * growth

    def _slope(self, seasons: Sequence[int], reach: float) -> np.ndarray:
        """The change per step between two stretches, a whole number of cycles apart where the series allows."""
        length = self._length
        lag = half = np.minimum(reach, length) // 2
        for season in sorted(seasons):
            cycles = np.maximum(half // season, 1) * season
            lag = np.where(length - cycles > season // 8, cycles, lag)
        rise, run = (past._change(np.minimum(half, lag), lag) for past in (self, self._of_steps))
        return np.nan_to_num(rise / np.where((run > 0) & (length >= _SHORTEST_TREND), run, np.nan))


def _mean_of_known(columns: list[np.ndarray], weights: Sequence[float] = (1.0,)) -> np.ndarray:
    shares = ~np.isnan(columns) * np.reshape(weights, (-1, 1))
    total = shares.sum(axis=0)
    return np.nansum(shares * columns, axis=0) / np.where(total, total, np.nan)
