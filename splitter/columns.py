"""A competition's columns as the splitters need them: groups, strata and times."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError

Names: TypeAlias = str | Sequence[str]
Span: TypeAlias = str | float | pd.Timedelta
"""A length of time: such as "28D" for a date column, or a number in a number column's own units."""

DAY = 86400.0


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def column(competition: Competition, name: str) -> pd.Series:
    return competition.column(name, "split")


def is_date(competition: Competition, name: str) -> bool:
    return column(competition, name).dtype.kind == "M"


def times_of(competition: Competition, name: str) -> np.ndarray:
    """Every row's time as a float, in seconds for dates; NaN where blank."""
    values = column(competition, name)
    if is_date(competition, name):
        return (values.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    try:
        times = values.astype(np.float64).to_numpy()
    except (TypeError, ValueError):
        raise InputError(f"The column {name!r} holds neither dates nor numbers. Split time by one that does.") from None
    return np.where(np.isfinite(times), times, np.nan)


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
        return pd.factorize(np.floor(times_of(competition, name) / (days * DAY)))[0]
    return pd.factorize(values)[0]


def groups_of(competition: Competition, names: Names, days: int = 1) -> np.ndarray:
    """Each training row's group. A row that is blank in all the columns is a group by itself."""
    rows = competition.n_train
    groups, blank = np.zeros(rows, np.intp), np.ones(rows, bool)
    for name in as_names(names):
        levels = levels_of(competition, name, days)[:rows]
        groups = pd.factorize(groups * (levels.max() + 2) + levels + 1)[0]
        blank &= levels < 0
    groups[blank] = rows + np.arange(blank.sum())
    return pd.factorize(groups)[0]


def target_strata(competition: Competition) -> np.ndarray:
    """Quantile bins of a continuous target, or else classes, numbered so that the rarest comes last."""
    labels = competition.labels
    if competition.task.kind == "regression":
        return quantile_bins(labels[:, 0])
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
