"""The target's mean in each period of time, over all training rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from medalist.report.data.sample import Sample
from medalist.report.measures import to_bins
from medalist.report.parts import Card, Chart, Layer, listed, number, shorten
from medalist.report.plots import mean_line
from medalist.splitter.clock import DAY, without_outliers
from medalist.splitter.columns import is_date, times_of

MOST_PERIODS = 400
ROWS_A_PERIOD = 5
"""Scattered times are gathered into periods of at least about this many rows, or the line would be all noise."""
_MONDAY = 4 * DAY


def _floor(length: float, origin: float = 0.0) -> Callable[[np.ndarray], np.ndarray]:
    return lambda times: np.floor((times - origin) / length) * length + origin


def _floor_months(count: int) -> Callable[[np.ndarray], np.ndarray]:
    def floor(seconds: np.ndarray) -> np.ndarray:
        months = seconds.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64) // count * count
        return months.astype("M8[M]").astype("M8[s]").astype(np.float64)

    return floor


# Each period's length in seconds, how a time is moved to its start, and the unit to which that is spelt.
CALENDAR = {
    "second": (1, _floor(1), "s"),
    "minute": (60, _floor(60), "m"),
    "hour": (3600, _floor(3600), "m"),
    "day": (DAY, _floor(DAY), "D"),
    "week": (7 * DAY, _floor(7 * DAY, _MONDAY), "D"),
    "month": (30 * DAY, _floor_months(1), "M"),
    "quarter": (91 * DAY, _floor_months(3), "M"),
    "year": (365 * DAY, _floor_months(12), "Y"),
}


def time_cards(sample: Sample) -> list[Card]:
    """Draw the target over the folds' time, or else over the first date column.

    Args:
        sample: It only chooses the outcome to draw; the means are those of all training rows.
    """
    c = sample.competition
    if not (names := sample.folds.kind.time_columns or c.columns("date")[:1]):
        return []
    times, dated = without_outliers(times_of(c, names)[: c.n_train]), is_date(c, names)
    if not (known := ~np.isnan(times)).any():
        return []
    outcome = sample.strength(to_bins(times[sample.train], sample.bin_count))[1]
    values = sample.outcome(outcome, c.labels)[known]
    period, starts = _periods(times[known], dated)
    bins, x = pd.factorize(starts, sort=True)
    sizes = np.bincount(bins)
    name = listed(names)
    if dated:
        unit = CALENDAR[period][2] if period else "s" if (x % DAY).any() else "D"
        spans = [
            text.replace("T", " ") for text in x.astype(np.int64).astype("M8[s]").astype(f"M8[{unit}]").astype(str)
        ]
    elif len(names) > 1:
        firsts = np.flatnonzero(known)[pd.Series(times[known]).groupby(bins).idxmin()]
        spans = [
            ", ".join(map(_plain, row)) for row in zip(*(c.column(n, "draw").take(firsts) for n in names), strict=True)
        ]
        x = np.asarray(x) - x[0]
    else:
        spans = [number(start, 6) for start in x]
    label = f"{period} from" if period else name
    line = mean_line(x * (1000 if dated else 1), np.bincount(bins, values) / sizes, sizes, spans, (label, outcome))
    overall = Layer("rule", np.asarray(line.x)[[0, -1]], [values.mean()] * 2, "grey")
    x_title = f"steps of {shorten(names[-1])} from {spans[0]}" if len(names) > 1 and not dated else ""
    chart = Chart([overall, line], x_title, shorten(outcome), "datetime" if dated else "linear")
    note = f"The mean for each {period or name}, over all {len(bins):,} training rows"
    note += f" that have a time; {c.n_train - len(bins):,} have a blank or stray one" * (len(bins) < c.n_train)
    return [Card(f"Over {name}", [chart], note, size="full")]


def _periods(times: np.ndarray, dated: bool) -> tuple[str, np.ndarray]:
    """The shortest period that gives few enough points, and each time's start; no period if the times are few."""
    most = min(MOST_PERIODS, max(len(times) // ROWS_A_PERIOD, 30))
    if len(pd.unique(times[:100_000])) <= MOST_PERIODS:  # Hashing millions of distinct times would take a second.
        moments = np.sort(pd.unique(times))
        is_regular = len(moments) <= MOST_PERIODS and len(np.unique(np.diff(moments))) <= 4
        if is_regular or len(moments) <= most:
            return "", times
    least = np.ptp(times) / most
    if dated:
        period = next((name for name, (length, *_) in CALENDAR.items() if length >= least), "year")
        return period, CALENDAR[period][1](times)
    length = next(step for factor in (1, 2, 5, 10) if (step := factor * 10 ** np.floor(np.log10(least))) >= least)
    return f"span of {number(length, 1)}", _floor(length)(times)


def _plain(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
