"""The ids of all rows, the order of the test rows, and rows that are no data."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from medalist.competition.files.table import Table
from medalist.competition.inference.ids import Identity, match_ids
from medalist.competition.inference.numbers import plain_numbers
from medalist.competition.inference.values import parse_column
from medalist.competition.inference.words import INTEGER, Levels
from medalist.competition.strings import STRING, as_floats, contains, extract, fullmatch
from medalist.runtime.errors import InputError

TEST_PREFIX = "test "
"""Before the test rows' ids, where the training rows have the same ids and side tables must tell them apart."""
_MOST_SUMMED = 12


def training_ids(identity: Identity, train: Table, notes: list[str]) -> pd.Series:
    """The training rows' ids, made distinct, since folds and predictions are stored by id."""
    ids = identity.spell(train)
    if ids is None:
        return numbered(0, train.n_rows)
    if ids.hasnans or not ids.is_unique:
        ids = ids.fillna("")
        repeat = ids.groupby(ids).cumcount()
        notes.append(
            f"{(repeat > 0).sum():,} training rows repeat an earlier id, and are told apart by #2, #3 and so on"
        )
        return ids.mask((repeat > 0) | (ids == ""), ids + "#" + (repeat + 1).astype(STRING))
    return ids


def numbered(start: int, count: int) -> pd.Series:
    """Ids for rows that have none."""
    return pd.Series(np.arange(start, start + count)).astype(STRING)


def are_integers(ids: pd.Series) -> bool:
    """Whether the ids can be integers without a change in spelling."""
    return bool(fullmatch(ids[:100], INTEGER).all() and fullmatch(ids, INTEGER).all())


def order_test_rows(ids: pd.Series | None, columns: Mapping[str, pd.Series], rows: slice) -> np.ndarray:
    """By id, shorter ones first so that numbers ascend; by content where ids are absent or repeated."""
    keys = [] if ids is None else [pd.factorize(ids, sort=True)[0], ids.str.len().to_numpy()]
    if ids is None or not ids.is_unique:
        content = pd.DataFrame({name: column.iloc[rows] for name, column in columns.items()})
        hashes = pd.util.hash_pandas_object(content, index=False) if columns else np.arange(rows.stop - rows.start)
        keys.insert(0, np.asarray(hashes))
    return np.lexsort(keys)


def side_ids(
    cells: pd.Series, test_start: int | None, ids: pd.Series, as_integers: bool, dayfirst: bool | None
) -> pd.Series:
    """Return a side table's id column as a category, spelt as the rows that it refers to spell theirs.

    Args:
        cells: The column.
        test_start: Where its test piece starts, if the test file uses the training file's ids again.
        ids: The rows' ids.
        as_integers: Whether those are integers.
        dayfirst: The user's setting.
    """

    def respelt(part: pd.Series, known: pd.Series) -> pd.Series:
        positions = match_ids(part, known, dayfirst)
        return part.mask(positions >= 0, known.take(positions).set_axis(part.index)) if len(known) else part

    if as_integers:
        digits = extract(cells, r"^\s*(?P<digits>-?0*\d{1,15})(?:[.,]0)?\s*$")["digits"]
        return Levels(are_integers=True).apply(pd.Series(as_floats(digits)))
    if test_start is None:
        cells = respelt(cells, ids)
    else:
        is_test = ids.str.startswith(TEST_PREFIX)
        test = respelt(cells.iloc[test_start:], ids[is_test].str.removeprefix(TEST_PREFIX))
        cells = pd.concat([respelt(cells.iloc[:test_start], ids[~is_test]), TEST_PREFIX + test])
    return cells.astype("category")


def without_sum_row(table: Table, notes: list[str]) -> Table:
    """Leave out a last or first row whose numbers are the sums of their columns, labelled or not."""
    for row in (table.n_rows - 1, 0):
        if table.n_rows >= 10 and _is_sum_row(table, row):
            notes.append(f"Left out: row {row + 1:,} of {table.name}, which holds the sums of the other rows")
            return table.keep(np.arange(table.n_rows) != row)
    return table


def without_footer(table: Table, inputs: Table, notes: list[str]) -> Table:
    """Leave out the last few rows of `table` if they are blank in all its `inputs`, the id included."""
    end = table.n_rows
    while len(inputs.columns) > 1 and end > max(table.n_rows - 5, 2):
        if any(cells[end - 1].is_valid for cells in inputs.columns.values()):
            break
        end -= 1
    if end < table.n_rows:
        notes.append(f"Left out: {table.name} from row {end + 1:,} on, which has no id and no inputs")
    return table.keep(np.arange(table.n_rows) < end)


def _is_sum_row(table: Table, row: int) -> bool:
    """Whether half of the row's numbers are sums or means. One sum must lie outside its column's range."""
    names = list(table.columns)
    names = names if len(names) <= 200 else [*names[:100], *names[-100:]]
    spelt = pd.Series([str(table.columns[name][row].as_py()) for name in names], dtype=STRING)
    names = [
        name
        for name, is_number in zip(names, contains(spelt, r"^\W{0,3}\d[\d.,' ]*\W{0,3}$"), strict=True)
        if is_number
    ]
    names = names[-_MOST_SUMMED:]
    spaced = table.take(np.r_[row, 1 : table.n_rows - 1 : table.n_rows // 1000 + 1])
    outliers = [name for name in names if _is_outlier(_numbers(spaced, name))]
    if not any(_summary(table, name, row) == "sum" for name in outliers):
        return False
    return sum(_summary(table, name, row) is not None for name in names) >= len(names) / 2


def _is_outlier(values: np.ndarray) -> bool:
    """Whether the first value lies outside the range of the others."""
    others = values[1:][np.isfinite(values[1:])]
    return bool(np.count_nonzero(others) >= 5 and not others.min() <= values[0] <= others.max())


def _summary(table: Table, column: str, row: int) -> Literal["sum", "mean"] | None:
    """What the cell in `row` is of the column's other cells, give or take rounding."""
    values = _numbers(table, column)
    if not np.isfinite(others := np.delete(values, row)).any():
        return None
    total, has_fractions = np.nansum(others), bool((others % 1 > 0).any())
    rounding = (0.005 if values[row] % 1 else 0.505) * has_fractions
    if total != 0 and abs(values[row] - total) <= rounding + 1e-4 * abs(total):
        return "sum"
    return "mean" if abs(values[row] - np.nanmean(others)) <= 0.005 * np.nanstd(others) else None


def _numbers(table: Table, column: str) -> np.ndarray:
    if (values := plain_numbers(table, column)) is not None:
        return np.where(np.abs(values) < 1e150, values, np.nan)
    try:
        return parse_column([table], column, True, "number").values.to_numpy()
    except InputError:
        return np.full(table.n_rows, np.nan)
