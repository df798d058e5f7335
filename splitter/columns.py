"""A competition's columns as the splitters need them: groups, strata and times."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.clock import DAY, Clock, as_times
from medalist.splitter.timeline import latest_of_each

Names: TypeAlias = str | Sequence[str]
Span: TypeAlias = str | float | pd.Timedelta
"""A length of time: such as "28D" for a date column, or a number in a number column's own units."""


def as_names(names: Names) -> tuple[str, ...]:
    """Return one name, or several, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


def column(competition: Competition, name: str) -> pd.Series:
    """Return a column to split by, which need not be an input."""
    return competition.column(name, "split")


def is_date(competition: Competition, names: Names) -> bool:
    """Tell whether a column, or several together, give dates."""
    return Clock.fit([column(competition, name) for name in as_names(names)]).dated


def times_of(competition: Competition, names: Names) -> np.ndarray:
    """Return every row's time as a float, in seconds for dates; NaN where blank."""
    parts = [column(competition, name) for name in as_names(names)]
    return Clock.fit(parts).read(parts)


def to_length(span: Span, dated: bool) -> float:
    """A span in the units of `times_of`. On a date column a bare number counts days."""
    try:
        if isinstance(span, int | float) or not dated:
            return float(span) * (DAY if dated else 1)
        return pd.Timedelta(span.replace("d", "D") if isinstance(span, str) else span).total_seconds()
    except (TypeError, ValueError):
        wanted = "such as 28D or 12h" if dated else "as a number, since the column holds numbers"
        raise InputError(f"{span!r} is not a length of time. Write one {wanted}.") from None


def to_span(length: float, dated: bool) -> pd.Timedelta | float:
    """Undo `to_length`."""
    return pd.Timedelta(seconds=length) if dated else float(length)


def spell(length: float, dated: bool) -> str | float:
    """A length as a user would write it."""
    if not dated:
        return float(length)
    unit, seconds = next(pair for pair in (("D", DAY), ("h", 3600), ("s", 0)) if not pair[1] or length % pair[1] == 0)
    return f"{length / (seconds or 1):.12g}{unit}"


def levels_of(competition: Competition, name: str, days: int = 1) -> np.ndarray:
    """Every row's value as a code, and -1 where blank. Dates count as the same within a block of `days`."""
    values = column(competition, name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy(np.intp)
    if is_date(competition, name):
        return pd.factorize(np.floor(as_times(values) / (days * DAY)))[0]
    return pd.factorize(values)[0]


def groups_of(competition: Competition, names: Names, days: int = 1, rows: int | None = None) -> np.ndarray:
    """The group of each training row, or of the first `rows`. A row blank in all the columns is a group by itself."""
    rows = rows or competition.n_train
    groups, blank = np.zeros(rows, np.intp), np.ones(rows, bool)
    for name in as_names(names):
        levels = levels_of(competition, name, days)[:rows]
        groups = pd.factorize(groups * (levels.max() + 2) + levels + 1)[0]
        blank &= levels < 0
    groups[blank] = rows + np.arange(blank.sum())
    return pd.factorize(groups)[0]


def linked_groups(firsts: np.ndarray, seconds: np.ndarray, rows: int) -> np.ndarray:
    """Each row's group, where the row `firsts[i]` belongs with the row `seconds[i]`."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    links = coo_matrix((np.ones(len(firsts), bool), (firsts, seconds)), shape=(rows, rows))
    return connected_components(links, directed=False)[1].astype(np.intp)


def with_whole_queries(competition: Competition, groups: np.ndarray | None = None) -> np.ndarray:
    """The smallest groups of training rows that cut neither `groups` nor those of the competition's metric."""
    assert competition.group
    queries = groups_of(competition, competition.group)
    if groups is None:
        return queries
    rows = np.arange(len(groups))
    firsts = [np.unique(codes, return_index=True, return_inverse=True)[1:] for codes in (groups, queries)]
    return linked_groups(np.r_[rows, rows], np.concatenate([first[code] for first, code in firsts]), len(rows))


def latest_of_query(competition: Competition, times: np.ndarray) -> np.ndarray:
    """Each training row's time as the latest in its group of the metric, so that no cut in time divides one."""
    if not competition.group:
        return times
    queries = with_whole_queries(competition)
    return latest_of_each(times, queries, queries.max() + 1)[queries]


def target_strata(competition: Competition) -> np.ndarray:
    """Quantile bins of a continuous target, or else classes, numbered so that the rarest comes last."""
    labels = competition.labels
    if not competition.task.has_classes:
        return quantile_bins(competition.task.plain_labels(labels)[:, 0])
    if labels.shape[1] == 1:
        classes = labels[:, 0].astype(np.intp)
        return np.argsort(np.argsort(-np.bincount(classes), kind="stable"))[classes]
    strata = np.zeros(len(labels), np.intp)
    for rank, target in enumerate(np.argsort(-labels.sum(axis=0), kind="stable"), 1):
        strata[labels[:, target] > 0] = rank
    return strata


def quantile_bins(values: np.ndarray) -> np.ndarray:
    """Up to 20 bins of like size. A value that fills a bin alone, as zero often does, shares it with no other."""
    known = np.sort(values[~np.isnan(values)])
    bins = int(np.clip(len(known) // 30, 2, 20))
    edges = known[np.arange(1, bins) * len(known) // bins] if len(known) else known
    heavy = edges[1:][edges[1:] == edges[:-1]]
    return np.unique(edges).searchsorted(values, "right") + np.unique(heavy).searchsorted(values, "left")
