"""How a side table's rows belong to the competition's rows: finding the keys, and matching their values."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from medalist.competition.strings import STRING
from medalist.feature.data import Data
from medalist.feature.tabular.levels import codes_of, cross
from medalist.runtime.errors import InputError, unknown

On: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
"""Key columns: names that both tables use, a mapping from ours to the side table's, or None to infer them."""


def rows_with_id(data: Data) -> pd.DataFrame:
    """Return every column that could be a key: the id and the input columns."""
    rows, ids = data.frame(), data.ids
    return rows if ids.name in rows else pd.concat([ids, rows], axis=1)


def side_table(data: Data, name: str) -> pd.DataFrame:
    """Return a side table, with text that keeps repeating as categories."""
    if name not in data.tables:
        raise unknown("side table", name, data.tables)
    return data.once(("side table", name), lambda _: _with_labels_as_categories(data.tables[name]))


def text_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of a table's columns of free text."""
    return [str(name) for name, dtype in table.dtypes.items() if isinstance(dtype, pd.StringDtype) or dtype == "O"]


def _with_labels_as_categories(table: pd.DataFrame) -> pd.DataFrame:
    """Text that keeps repeating, such as an event's name, is counted rather than read."""
    return table.astype({name: "category" for name in text_columns(table) if table[name].nunique() <= len(table) / 20})


def settle_keys(left: Data | pd.DataFrame, right: pd.DataFrame, table: str, on: On) -> dict[str, str]:
    """Return the key columns of the rows, or of a table in between, mapped to the side table's: given or inferred."""
    if on is None:
        keys = infer_keys(rows_with_id(left) if isinstance(left, Data) else left, right, table)
    else:
        keys = dict(on) if isinstance(on, Mapping) else {name: name for name in ([on] if isinstance(on, str) else on)}
    if not keys:
        raise InputError(f"no key links the table {table!r}. Name one with on={{'our column': 'its column'}}.")
    columns = [left.id_name, *left.kinds] if isinstance(left, Data) else list(left)
    for ours, theirs in keys.items():
        if ours not in columns:
            raise unknown("key column", ours, columns)
        if theirs not in right:
            raise unknown(f"key column in {table!r} called", theirs, right.columns)
    return keys


def match(left: pd.DataFrame, right: pd.DataFrame, keys: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Codes for both tables' rows, equal where all keys are. A row with a blank key gets a code of its own."""
    parts = [_joint_codes(left[ours], right[theirs]) for ours, theirs in keys.items()]
    codes = cross([part + 1 for part in parts], len(left) + len(right))
    blank = np.any([part < 0 for part in parts], axis=0)
    codes[blank] = codes.max(initial=0) + 1 + np.arange(blank.sum())
    return codes[: len(left)], codes[len(left) :]


def is_unique(codes: np.ndarray) -> bool:
    """Return whether no code occurs twice."""
    return bool(np.bincount(codes).max(initial=0) <= 1)


def _joint_codes(left: pd.Series, right: pd.Series) -> np.ndarray:
    (left_codes, ours), (right_codes, theirs) = pd.factorize(left), pd.factorize(right)
    levels = [pd.Series(np.asarray(side)) for side in (ours, theirs)]
    kinds = {side.dtype.kind for side in levels}
    if "M" in kinds:
        levels = [pd.to_datetime(side.astype(STRING), errors="coerce", format="ISO8601") for side in levels]
    elif kinds & set("fb"):
        levels = [pd.to_numeric(side, errors="coerce").astype(float) for side in levels]
    elif kinds != {"i"}:
        # One file may spell 007 or 7.0 where the other spells 7, unless a file itself tells those apart.
        plain = [side.astype(STRING).str.replace(r"^0*(\d+)(?:\.0*)?$", r"\1", regex=True) for side in levels]
        levels = plain if all(side.is_unique for side in plain) else levels
    joint = pd.factorize(pd.concat(levels))[0]
    return np.concatenate(
        [np.append(joint[: len(ours)], -1)[left_codes], np.append(joint[len(ours) :], -1)[right_codes]]
    )


def infer_keys(left: pd.DataFrame, right: pd.DataFrame, table: str) -> dict[str, str]:
    """Columns with matching names, finest first, for as long as they narrow the match and most rows keep one."""
    left = left.iloc[:: len(left) // 200_000 + 1]
    keys: dict[str, str] = {}
    found, n_groups = 0.0, 0
    for ours, theirs in _candidates(left, right, table):
        is_date = right[theirs].dtype.kind == "M"
        our_codes, their_codes = match(left, right, keys | {ours: theirs})
        share, groups = np.isin(our_codes, their_codes).mean(), codes_of(their_codes).max() + 1
        # A date that leaves several rows per key dates events, and is better used to cut off their future.
        dates_events = is_date and keys and not is_unique(their_codes)
        if share > 0 and share >= 0.8 * found and groups > n_groups and not dates_events:
            keys[ours], found, n_groups = theirs, share, groups
            if is_unique(their_codes):
                break
    for ours in reversed(list(keys)):  # A flag that the later keys imply could only lose matches.
        fewer = {name: theirs for name, theirs in keys.items() if name != ours}
        if fewer and codes_of(match(left.iloc[:0], right, fewer)[1]).max() + 1 == n_groups:
            keys = fewer
    return keys


def _candidates(left: pd.DataFrame, right: pd.DataFrame, table: str) -> list[tuple[str, str]]:
    if right.empty:
        return []
    ours = {_bare(name): name for name in left}
    stem = _bare(table).removesuffix("s")
    # `id` in customers.csv is the `customer_id` here, rather than the `id`.
    pairs = [
        (name, theirs)
        for theirs in right
        if (name := ours.get(stem + _bare(theirs)) or ours.get(_bare(theirs))) and _could_be_key(right[theirs])
    ]
    pairs = pairs or [(a, b) for b in _named_levels(right) for a in _named_levels(left) if _overlap(left[a], right[b])]
    return sorted(pairs, key=lambda pair: (right[pair[1]].dtype.kind == "M", -left[pair[0]].nunique()))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()


def _could_be_key(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _named_levels(table: pd.DataFrame) -> list[str]:
    """Columns whose values could identify a key under another name. Small integers match anything, so they cannot."""
    head = table.iloc[:1000, :50]
    strings = head[[*head.select_dtypes("category"), *text_columns(head)]]
    return [
        str(name)
        for name, column in strings.items()
        if column.nunique() >= 10 and not column.dropna().astype(STRING).str.fullmatch(r"[\d.]+").all()
    ]


def _overlap(ours: pd.Series, theirs: pd.Series) -> bool:
    return bool(ours.iloc[:1000].dropna().isin(theirs.unique()).mean() >= 0.5)
