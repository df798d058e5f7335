"""A training table with a row for each series and a column for each period, turned into a row for each of both."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from medalist.competition.files.inputs import Inputs
from medalist.competition.files.table import Table, as_cells, join_chunks, listed
from medalist.competition.inference.dates import looks_like_date, parse_dates
from medalist.competition.strings import STRING
from medalist.runtime.errors import InputError

_FEWEST_PERIODS = 6


@dataclass(frozen=True)
class Periods:
    """The columns that are periods.

    Args:
        names: The columns, earliest first.
        time: The name of the column that takes their place.
        calendar: The date of each period's name, if a side table gives them.
        dayfirst: The user's setting.
    """

    names: tuple[str, ...]
    time: str
    calendar: dict[str, str]
    dayfirst: bool | None

    def times(self, names: Sequence[str]) -> list[str]:
        """Return the dates or numbers that `names` stand for."""
        if _are_dates(names):
            return list(names)
        if missing := [name for name in names if name not in self.calendar] if self.calendar else []:
            raise InputError(f"The calendar has no date for {listed(missing)}. Add them, or move it out of the input.")
        return [self.calendar.get(name) or str(_number(name)) for name in names]

    def future(self, outputs: Sequence[str]) -> list[str]:
        """Return the times that the sample's `outputs` ask for: those that they name, or else the next ones."""
        last = self.names[-1]
        if _are_dates(self.names) and not _are_dates(outputs):
            dates = pd.DatetimeIndex(parse_dates(pd.Series(self.names, dtype=STRING), self.dayfirst, "The header"))
            step = dates[-1] - dates[-2]
            if dates.is_month_end.all() or (step.days >= 28 and dates.day.nunique() == 1):
                months = round(step.days / 30.4)
                step = pd.offsets.MonthEnd(months) if dates.is_month_end.all() else pd.DateOffset(months=months)
            return pd.Series([dates[-1] + step * (at + 1) for at in range(len(outputs))]).astype(str).tolist()
        if not _are_dates(outputs) and any(_stem(name) != _stem(last) or name in self.names for name in outputs):
            outputs = [_stem(last).replace("#", str(_number(last) + 1 + step)) for step in range(len(outputs))]
        return self.times(outputs)


def only_names_series(inputs: Inputs, dayfirst: bool | None) -> bool:
    """Whether the test file has none of a wide training table's periods, and the sample asks for its series."""
    train, sample = inputs.train, inputs.sample
    if sample is None or len(inputs.test.columns) > len(train.columns) / 2:
        return False
    key, names = next(iter(sample.columns)), _period_columns(train, dayfirst)
    if not names or key not in train or any(name in inputs.test or name in sample for name in names):
        return False
    return bool(sample.strings(key).isin(train.strings(key)).all() and train.n_rows == sample.n_rows)


def melt(inputs: Inputs, target: str, dayfirst: bool | None, notes: list[str]) -> Periods | None:
    """If the training table has a column for each period, give it a row for each, with the value in `target`."""
    train = inputs.train
    if not (names := _period_columns(train, dayfirst)):
        return None
    periods = Periods(tuple(names), "date" if _are_dates(names) else "period", {}, dayfirst)
    for side_name, side in list(inputs.side.items()):
        heads = {name: side.strings(name) for name in list(side.columns)[:20]}
        named = next((name for name, cells in heads.items() if set(names) <= set(cells[:100_000])), None)
        dated = next((name for name, cells in heads.items() if _are_dates(cells[:50].tolist())), None)
        if named and dated and named != dated:
            periods = replace(periods, time=dated, calendar=dict(zip(heads[named], heads[dated], strict=True)))
            inputs.side[side_name] = side.without([named])
    series = train.without(names).take(np.tile(np.arange(train.n_rows), len(names)))
    times = as_cells(pd.Series(periods.times(names))).take(np.arange(len(names)).repeat(train.n_rows))
    values = join_chunks([chunk for name in names for chunk in train.columns[name].chunks])
    inputs.train = series.with_columns({periods.time: times, target: values})
    notes.append(f"{train.name} has a column for each {periods.time}, {names[0]} to {names[-1]}: read as rows")
    return periods


def _period_columns(train: Table, dayfirst: bool | None) -> list[str]:
    """Most of the columns, if they are named by dates or by one word and evenly rising numbers."""
    header = pd.Series(list(train.columns), dtype=STRING)
    if (dated := header[looks_like_date(header)]).size >= _FEWEST_PERIODS:
        names = dated.iloc[np.argsort(parse_dates(dated, dayfirst, f"The header of {train.name}"))].tolist()
    else:
        stem = Counter(map(_stem, header)).most_common(1)[0][0]
        names = sorted((name for name in header if _stem(name) == stem and "#" in stem), key=_number)
        names = names if (np.diff(list(map(_number, names))) == 1).all() else []
    return names if len(names) >= max(_FEWEST_PERIODS, len(header) / 2) else []


def _are_dates(names: Sequence[str]) -> bool:
    return bool(looks_like_date(pd.Series(names, dtype=STRING)).all())


def _stem(name: str) -> str:
    return re.sub(r"\d+(?=\D*$)", "#", name.replace("#", ""))


def _number(name: str) -> int:
    return int(re.findall(r"\d+", name)[-1])
