"""Competitions with no test file, whose rows to predict are named in the sample submission."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from medalist.competition.files.inputs import Inputs
from medalist.competition.files.pieces import hash_rows
from medalist.competition.files.table import UNNAMED, Table, as_cells, listed
from medalist.competition.inference.cells import is_blank
from medalist.competition.inference.dates import looks_like_date
from medalist.competition.inference.events import fixed_columns
from medalist.competition.inference.ids import Identity, has_index_column, match_rows, pieces_of, splits_of
from medalist.competition.inference.wide import melt
from medalist.competition.source import Source
from medalist.competition.strings import STRING, contains, extract, fullmatch
from medalist.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Forecast:
    """Makes the rows to predict from a sample submission.

    Args:
        identity: The sample's id columns, and the training columns that they stand for.
        pattern: Splits a joined id into those columns.
        times: The time of each of the sample's other columns, if it has one for each period. The id's last column
            holds them.
        series: The columns that name a series.
        attributes: A row for each series, with the columns that never vary within it.
        dayfirst: The user's setting.
        was_wide: Whether the training table had a column for each period.
    """

    identity: Identity
    pattern: str | None = None
    times: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    attributes: Table | None = None
    dayfirst: bool | None = None
    was_wide: bool = False

    def rows(self, sample: Table) -> Table:
        """Return the rows that `sample` asks for."""
        rows, columns = sample.only(self.identity.in_sample), self.identity.columns
        if self.pattern is not None:
            ids = sample.strings(self.identity.name).str.strip()
            parts = extract(ids, self.pattern).set_axis(list(columns), axis=1)
            if (odd := ids[parts.isna().any(axis=1)]).size:
                spelling = self.identity.joiner.join(columns)
                raise InputError(f"{sample.name}: the id {odd.iloc[0]!r} is not spelt as {spelling}. Mend it.")
            rows = replace(rows, columns={name: as_cells(parts[name]) for name in columns})
        if self.times:
            times = as_cells(pd.Series(self.times)).take(np.tile(np.arange(len(self.times)), sample.n_rows))
            rows = rows.take(np.arange(sample.n_rows).repeat(len(self.times))).with_columns({columns[-1]: times})
        if self.attributes is None:
            return rows
        found = _find(rows, self.attributes, self.series, self.dayfirst)
        return rows.with_columns(self.attributes.without(self.series).take(found).columns)


def rows_from_sample(inputs: Inputs, source: Source, notes: list[str], doubts: list[str]) -> Forecast:
    """Make `inputs.test` from the sample submission, and `inputs.train` one row for each period if it is wide."""
    sample = inputs.sample or inputs.test
    names = list(sample.columns)[has_index_column(sample, inputs.train) :]
    if len(names) < 2:
        raise InputError(f"There is no test file, and {sample.name} has no id to say what to predict. Set --test FILE.")
    wanted = [source.target] if isinstance(source.target, str) else list(source.target or names[-1:])
    targets = list(inputs.train.named_like(wanted).only(wanted).columns)
    periods = None
    if not targets or len(names) > 4:
        is_wide = sum(name not in inputs.train for name in names[1:]) > 1 or len(names) > 4
        target = wanted[0] if source.target is not None or not is_wide else "value"
        if periods := melt(inputs, target, source.dayfirst, notes):
            targets = [target]
    train = inputs.train
    key = tuple(name for name in names[:-1] if name in train and name not in targets and not _is_filler(sample, name))
    outputs = [name for name in names if name not in key]
    reason = f"in {sample.name}"
    if key and periods and periods.time not in key:
        identity = Identity("_".join((*key, periods.time)), (*key, periods.time), reason, in_sample=key)
        forecast = Forecast(identity, times=tuple(periods.future(outputs)))
    elif key:
        forecast = Forecast(Identity("_".join(key), key, reason, in_sample=key))
        found, target = _find(sample, train, key, source.dayfirst), (targets or list(train.columns))[-1]
        if (found >= 0).all():
            return _take_unlabelled(inputs, forecast, found, target, notes)
    else:
        forecast = _split_ids(sample, names[0], train.without([*targets, *names[1:]]))
    rows, columns = forecast.rows(sample), forecast.identity.columns
    known = {name: _find(rows, train, [name], source.dayfirst) >= 0 for name in columns}
    series = tuple(name for name in columns if known[name].mean() >= 0.5)
    others = [name for name in train.columns if name not in (*columns, *targets, *outputs)]
    if series and (fixed := fixed_columns(train, series, [name for name in others if not name.startswith(UNNAMED)])):
        first = np.unique(hash_rows(train, series), return_index=True)[1]
        forecast = replace(forecast, series=series, attributes=train.only([*series, *fixed]).take(first))
    forecast = replace(forecast, dayfirst=source.dayfirst, was_wide=periods is not None)
    inputs.test = forecast.rows(sample)
    notes.append(f"No test file: {inputs.test.n_rows:,} rows to predict, made from {sample.name}")
    for name in series or columns[:1] * (len(columns) > 1):
        if known[name].mean() < 0.9:
            unseen = rows.strings(name)[~known[name]]
            doubts.append(
                f"{len(unseen) / rows.n_rows:.0%} of the rows to predict have a {name} with no training rows, "
                f"such as {unseen.iloc[0]!r}"
            )
    return forecast


def _take_unlabelled(inputs: Inputs, forecast: Forecast, rows: np.ndarray, target: str, notes: list[str]) -> Forecast:
    """One file holds all the rows, and leaves the target blank on those that the sample lists."""
    train, sample = inputs.train, inputs.sample or inputs.test
    test = train.take(pd.unique(rows))
    if not any(is_blank(test.strings(name)).all() for name in (target, *train.columns)):
        raise InputError(f"There is no test file, and {sample.name} lists only training rows. Set --test FILE.")
    inputs.train, inputs.test = train.keep(~np.isin(np.arange(train.n_rows), rows)), test
    notes.append(f"No test file: the {test.n_rows:,} rows of {train.name} that {sample.name} lists are predicted")
    return forecast


def _split_ids(sample: Table, name: str, train: Table) -> Forecast:
    """The columns that the ids join: they tell the training rows apart, and know the most of the ids' parts."""
    ids = sample.strings(name).str.strip()
    ids, best, most_known = ids.iloc[:: len(ids) // 2000 + 1], None, -1.0
    for columns, joiner in dict.fromkeys(
        split for text in ids.iloc[[0, len(ids) // 2, -1]] for split in _splits(text, train)
    ):
        cells = [train.strings(column).drop_duplicates().dropna().str.strip() for column in columns]
        pattern = re.escape(joiner).join(f"(?P<p{at}>{_part(values, joiner)})" for at, values in enumerate(cells))
        parts = extract(ids, f"^{pattern}$")
        pairs = [(parts.iloc[:, at], values) for at, values in enumerate(cells)]
        # Shop 1 on day 40 could be read as day 1 of a shop 40, but the ids name all shops and not all days.
        known = sum(part.isin(values).mean() + 0.1 * values.isin(part).mean() for part, values in pairs)
        if known > most_known and parts.notna().all(axis=None) and pd.Index(hash_rows(train, columns)).is_unique:
            reason = f"{sample.name} spells it {joiner.join(columns)}"
            best, most_known = Forecast(Identity(name, columns, reason, joiner or "_", (name,)), f"^{pattern}$"), known
    if best is None or most_known < (len(best.identity.columns) - 1) / 2:
        raise InputError(
            f"There is no test file, and the ids in {sample.name}, such as {ids.iloc[0]!r}, are not made of the "
            f"columns of {train.name} ({listed(train.columns)}). Set --test FILE."
        )
    return best


def _splits(text: str, train: Table) -> Iterator[tuple[tuple[str, ...], str]]:
    """A date or a whole number in the id may be one that training has not reached."""
    spans = [text[start:end] for start in range(len(text[:100])) for end in range(start + 6, len(text[:100]) + 1)]
    dates = [
        span for span, is_date in zip(spans, looks_like_date(pd.Series(spans, dtype=STRING)), strict=True) if is_date
    ]
    parts = {}
    for column in list(train.columns)[:200]:
        head = train.strings(column)[:200].dropna()
        later = dates if looks_like_date(head).all() else re.findall(r"\d+", text) * bool(fullmatch(head, r"\d+").all())
        if values := list(dict.fromkeys([*pieces_of(text, [train], column), *later])):
            parts[column] = values
    return islice(((columns, joiner) for columns, joiner in splits_of(text, parts) if joiner or len(columns) == 1), 200)


def _part(values: pd.Series, joiner: str) -> str:
    """The pattern of one part of the id, which may itself contain the joiner."""
    if not joiner or not contains(values, re.escape(joiner)).any():
        return ".+?" if len(joiner) != 1 else f"[^{re.escape(joiner)}]+"
    counts = values.str.count(re.escape(joiner))
    return f".*?(?:{re.escape(joiner)}.*?){{{counts.iloc[0]}}}" if counts.nunique() == 1 else ".+"


def _find(rows: Table, known: Table, key: Sequence[str], dayfirst: bool | None) -> np.ndarray:
    asked, held = ([table.strings(name).str.strip() for name in key] for table in (rows, known))
    return match_rows(asked, held, dayfirst)


def _is_filler(sample: Table, name: str) -> bool:
    return bool(sample.n_rows > 1 and fullmatch(sample.strings(name), r"0(\.\d+)?").all())
