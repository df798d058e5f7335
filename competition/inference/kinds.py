"""Each column's kind, from its values alone: no column is judged by its name or by the target."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from medalist.competition.competition import Kind
from medalist.competition.strings import mean_count

_SAMPLED_ROWS = 200_000
_MOST_CATEGORIES = 64
_MOST_COMPARED = 30
_WORD = r"\S*\pL\pL\S*"
_UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


def infer_kinds(columns: Mapping[str, pd.Series], joining: Collection[str]) -> dict[str, tuple[Kind, str]]:
    """The kind and the reason. `joining` columns link tables or make up the id."""
    kinds = {name: _own_kind(column) for name, column in columns.items()}
    step = max((len(column) // _SAMPLED_ROWS + 1 for column in columns.values()), default=1)
    whole = {
        name: counted
        for name, (kind, _) in kinds.items()
        if kind == "number" and (counted := _count_whole(columns[name].to_numpy()[::step])) is not None
    }
    for name, reason in _id_like(columns, kinds, whole, joining, step):
        kinds[name] = "key", reason
    return kinds


def _own_kind(column: pd.Series) -> tuple[Kind, str]:
    if column.dtype.kind == "f":
        return "number", "numbers or True/False"
    if column.dtype.kind == "M":
        return "date", "spelt as dates"
    levels = column.cat.categories
    many = len(levels) > max(10, len(column) / 2)
    if (many or len(levels) >= 20) and _is_language(pd.Series(levels[:: len(levels) // 1000 + 1])):
        return "text", "phrases or sentences"
    return ("key", "many short values") if many or len(levels) > _MOST_CATEGORIES else ("category", "few values")


def _is_language(levels: pd.Series) -> bool:
    """Sentences and search queries are; names of two capitalised words and codes like `B/0/P` are not."""
    if mean_count(levels, _UNSPACED_SCRIPTS) >= 4:
        return True
    words = mean_count(levels, _WORD)
    return bool(words >= 3 or (words >= 1.5 and (levels == levels.str.lower()).mean() > 0.5))


def _count_whole(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The levels and their counts, if these are more than two whole numbers from zero up."""
    if (values[:50] % 1 > 0).any():
        return None
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return (levels, counts) if len(levels) > 2 and levels[0] >= 0 and not (levels % 1).any() else None


def _id_like(
    columns: Mapping[str, pd.Series],
    kinds: Mapping[str, tuple[Kind, str]],
    whole: Mapping[str, tuple[np.ndarray, np.ndarray]],
    joining: Collection[str],
    step: int,
) -> Iterator[tuple[str, str]]:
    """Whole numbers that name things. A quantity taken for a key loses its order, so each rule wants real evidence."""
    reasons = {name: "whole numbers that link tables or make up the id" for name in whole if name in joining}
    for date in [name for name, (kind, _) in kinds.items() if kind == "date"][:3]:
        for name in _series_names(columns, kinds, whole, date):
            reasons.setdefault(name, f"whole numbers that, with {date}, tell the rows apart")
    repeated = [name for name, (levels, counts) in whole.items() if 20 <= len(levels) <= 0.8 * counts.sum()]
    for name in repeated:
        if _are_serial_numbers(*whole[name]):
            reasons.setdefault(name, "large whole numbers from a narrow range, repeated like ids")
    described = [name for name, (kind, _) in kinds.items() if kind != "number" or name in reasons][:_MOST_COMPARED]
    for name in [name for name in repeated if name not in reasons and len(whole[name][0]) >= 50][:_MOST_COMPARED]:
        if _names_a_thing(columns[name].to_numpy()[::step], [columns[other].iloc[::step] for other in described]):
            reasons[name] = "whole numbers that fix another column's value"
    if len(reasons) >= max(2, len(columns) / 2):
        for name in repeated:
            if _is_lumpy(*whole[name]):
                reasons.setdefault(name, "unevenly repeated whole numbers, in a table of ids")
    yield from reasons.items()


def _is_lumpy(levels: np.ndarray, counts: np.ndarray) -> bool:
    """A quantity is about as frequent as the next one, save at round numbers. Ids are not."""
    roughness = np.mean(np.diff(counts) ** 2 / (counts[1:] + counts[:-1]))  # 1 by chance alone
    return bool(roughness > 2 and counts[levels % 5 == 0].sum() < 0.7 * counts.sum())


def _are_serial_numbers(levels: np.ndarray, counts: np.ndarray) -> bool:
    low, middle, high = levels[np.searchsorted(counts.cumsum(), counts.sum() * np.array([0.25, 0.5, 0.75]))]
    if not 10_000 <= middle < 1e9 or high - low > 0.1 * middle:  # From 1e9 on they may be seconds since 1970.
        return False
    is_flat = high - low > 0.4 * (levels[-1] - levels[0]) and np.median(np.diff(levels)) == 1
    return bool(is_flat) or _is_lumpy(levels, counts)


def _names_a_thing(values: np.ndarray, others: list[pd.Series]) -> bool:
    """Whether equal values share another column, as a product's title, while neighbouring values do not."""
    if not others:
        return False
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    same = np.diff(values[order]) == 0
    for other in others:
        agrees = np.diff(pd.factorize(other)[0][order]) == 0
        if agrees[same].mean() > 0.98 and agrees[~same].mean() < 0.6:
            return True
    return False


def _series_names(
    columns: Mapping[str, pd.Series],
    kinds: Mapping[str, tuple[Kind, str]],
    whole: Mapping[str, tuple[np.ndarray, np.ndarray]],
    date: str,
) -> list[str]:
    """In a panel, such as stores x departments x weeks, the whole-number columns that span the grid."""
    rows, n_dates = len(columns[date]), columns[date].nunique()
    sizes = {name: len(levels) for name, (levels, _) in whole.items()}
    sizes |= {
        name: len(columns[name].cat.categories) for name, (kind, _) in kinds.items() if kind in ("category", "key")
    }
    few = [name for name in columns if name in sizes and sizes[name] * n_dates <= 3 * rows][:8]
    for names in (names for count in (1, 2, 3) for names in combinations(few, count)):
        if rows <= n_dates * np.prod([float(sizes[name]) for name in names]) <= 3 * rows:
            grid = pd.DataFrame({name: columns[name] for name in (date, *names)})
            if not grid.iloc[:5000].duplicated().any() and not grid.duplicated().any():
                return [name for name in names if name in whole]
    return []
