"""Which columns, given or derived, the default features use as keys. Nothing here sees a label."""

import numpy as np
import pandas as pd

from medalist.feature.base import Column
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.links import side_table
from medalist.feature.relational.tables import Join
from medalist.feature.tabular.string_parts import StringParts, structured_columns
from medalist.feature.temporal.dates import DateParts, recurring_parts

MANY_LEVELS = 50
SOME_LEVELS = 10
_MAX_COLUMNS = 200


def categories(profile: DataProfile) -> dict[str, int]:
    """The number of levels of each category and key that reaches the test rows, the largest first."""
    columns = [name for name in profile.columns("key", "category")[:_MAX_COLUMNS] if profile.seen(name) >= 0.25]
    return dict(sorted(((name, profile.sample[name].nunique()) for name in columns), key=lambda item: -item[1]))


def with_levels(profile: DataProfile, at_least: int) -> list[str]:
    """The categories and keys that have at least so many levels."""
    return [name for name, levels in profile.once(categories).items() if levels >= at_least]


def mostly_ids(profile: DataProfile) -> bool:
    """Whether id-like columns are the bulk of the table, so that their crosses are most of what can be known."""
    return len(with_levels(profile, MANY_LEVELS)) >= max(3, len(profile.data.kinds) / 2)


def id_keys(profile: DataProfile) -> list[Column]:
    """Everything with many recurring levels: ids, parts of strings, joined categories and spiky numbers."""
    ids = with_levels(profile, MANY_LEVELS)
    # Do not target-encode repeated numbers in small tables.
    numbers = _spiky_numbers(profile) if ids or len(profile.data) >= 100_000 else []
    return [*ids, *_string_keys(profile), *_joined_keys(profile), *numbers[:4]]


def crossing_degree(profile: DataProfile) -> int:
    """How many ids to cross. Pairs recur often enough to learn from only in a large table."""
    return 2 if mostly_ids(profile) or len(profile.data) >= 20_000 else 1


def daily_rhythms(profile: DataProfile) -> list[tuple[Column, Column]]:
    """The hour, or else the weekday, crossed with columns of a few levels: a workday has its own peak hours."""
    dates = profile.columns("date")
    parts = [part for part in ("hour", "weekday") if dates and part in recurring_parts(profile, dates[0])]
    if not parts:
        return []
    finest, *coarser = (DateParts(dates[0], [part]) for part in parts)
    columns = profile.columns("category", "number")[:_MAX_COLUMNS]
    few = [name for name in columns if 2 <= profile.sample[name].nunique() < SOME_LEVELS]
    others: list[Column] = [*coarser, *few]
    return [(finest, other) for other in others[:6]]


def _string_keys(profile: DataProfile) -> list[Column]:
    keys: list[Column] = []
    for column, parts in profile.once(structured_columns).items():
        many = [part for part, sample in parts.items() if sample.nunique() >= MANY_LEVELS]
        if many and (len(parts) > 1 or column not in profile.data.kinds):  # A lone part is its column over again.
            keys.append(StringParts(column, many))
    return keys


def _joined_keys(profile: DataProfile) -> list[Column]:
    keys: list[Column] = []
    for join in profile.once(Join.suggest):
        table = side_table(profile.data, join.table).select_dtypes("category")
        columns = [str(name) for name in table if MANY_LEVELS <= table[name].nunique() < len(table) / 2]
        if join.via is None and (columns := [name for name in columns if name not in profile.data.kinds]):
            keys.append(join.replace(columns=columns))
    return keys


def _spiky_numbers(profile: DataProfile) -> list[str]:
    """Numbers that are also categories: some exact values recur far more often than the values beside them."""
    columns = profile.columns("number")
    if len(columns) > min(_MAX_COLUMNS, profile.room(20_000_000)):
        return []
    spikiness = {name: _spikiness(profile.sample[name]) for name in columns}
    spiky = [name for name in columns if spikiness[name] > 1.5 and profile.seen(name) >= 0.25]
    return sorted(spiky, key=lambda name: -spikiness[name])


def _spikiness(column: pd.Series) -> float:
    """About 1 if the counts of neighbouring values differ by chance alone."""
    counts = np.unique(column.dropna(), return_counts=True)[1]
    if len(counts) < 200:
        return 0.0
    jumps = np.diff(counts) ** 2 / (counts[1:] + counts[:-1])
    return float(np.minimum(jumps, 50).mean())
