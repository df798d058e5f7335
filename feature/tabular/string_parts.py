"""The parts of structured strings, such as `B/0/P`, `0001_01` or `location 118`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.strings import STRING
from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.levels import codes_of, cross, table_of

_PART = re.compile(r"\d+|[^\W\d_]+")
_MAX_PARTS = 6
_MAX_COLUMNS = 10


def split_parts(
    strings: pd.Series, parts: Sequence[int], numbers: Collection[int] | None = None
) -> dict[int, pd.Series]:
    """Return runs of letters or of digits, as categories or numbers.

    Args:
        strings: The values to split.
        parts: Which runs to return, counted from 1.
        numbers: The parts to return as numbers; by default those that are digits in nearly all strings.
    """
    codes, distinct = pd.factorize(strings)
    pattern = "^" + "".join(rf"[^\pL\d]*(?P<p{part}>\d+|\pL+)?" for part in range(1, max(parts) + 1))
    found = pc.extract_regex(pa.array(distinct.astype(STRING), pa.large_string()), pattern)
    output = {}
    for part in parts:
        values = pc.struct_field(found, part - 1).to_pandas().astype(STRING)
        values = values.where(values != "")
        digits = values.str.fullmatch(r"\d{1,15}", na=False)
        is_number = digits.sum() >= 0.95 * values.count() if numbers is None else part in numbers
        typed = values.where(digits).astype(float) if is_number else values.astype("category")
        output[part] = typed.reindex(codes).set_axis(strings.index)
    return output


def number_parts(split: dict[int, pd.Series]) -> list[int]:
    """Return which of the results of `split_parts` are numbers."""
    return [part for part, values in split.items() if values.dtype.kind == "f"]


def varying_parts(strings: pd.Series) -> list[int]:
    """The parts that differ between strings, if nearly all of a sample have the same few."""
    distinct = strings.iloc[:: len(strings) // 2000 + 1].dropna().unique()[:300]
    split = [_PART.findall(str(value)[:200]) for value in distinct]
    if len(split) < 10:
        return []
    count, agreeing = Counter(map(len, split)).most_common(1)[0]
    if not 2 <= count <= _MAX_PARTS or agreeing < 0.9 * len(split):
        return []
    columns = zip(*(parts for parts in split if len(parts) == count), strict=True)
    return [part for part, values in enumerate(columns, 1) if len(set(values)) > 1]


class StringParts(Feature):
    """The runs of letters and of digits in a column. Digits become numbers, but the id's parts are always categories.

    Args:
        column: A column, a feature with one output column, or the id's name.
        parts: Which runs to return, counted from 1.

    Example:
        StringParts("Cabin", parts=[1, 3])  # B and P from B/0/P
    """

    column: Column
    parts: Sequence[int] = (1, 2, 3)

    def fit_transform(self, data: Data) -> tuple[list[int], pd.DataFrame]:
        return self._split(data, None)

    def transform(self, state: list[int], data: Data) -> pd.DataFrame:
        return self._split(data, state)[1]

    def _split(self, data: Data, numbers: list[int] | None) -> tuple[list[int], pd.DataFrame]:
        is_id = self.column == data.id_name and self.column not in data.kinds
        strings = data.ids if is_id else data[self.column]
        split = split_parts(strings, self.parts, () if is_id else numbers)
        if is_id:
            split = {part: _without_order(values) for part, values in split.items()}
        output = {f"{strings.name} part {part}": values.array for part, values in split.items()}
        return number_parts(split), table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        """Suggest the parts that are numbers or have few levels. Others, such as surnames, serve only as keys."""
        features = []
        for column, parts in profile.once(structured_columns).items():
            if plain := [part for part, sample in parts.items() if sample.dtype.kind == "f" or sample.nunique() < 50]:
                features.append(cls(column, plain))
        return features


def structured_columns(profile: DataProfile) -> dict[str, dict[int, pd.Series]]:
    """A sample of each varying part of each structured column, the id among them."""
    found = {}
    if profile.data.ids.name not in profile.data.kinds:
        found[str(profile.data.ids.name)] = _informative_id_parts(profile)
    for name in profile.columns("key", "text", "category")[: 5 * _MAX_COLUMNS]:
        sample = profile.sample[name].iloc[:: len(profile.sample) // 2000 + 1]
        if parts := varying_parts(sample):
            found[name] = split_parts(sample, parts)
    structured = [(name, parts) for name, parts in found.items() if parts]
    return dict(structured[: min(_MAX_COLUMNS, profile.room(10_000_000))])


def _without_order(values: pd.Series) -> pd.Series:
    """Codes in the order of a serial number would hand trees the row order, which may follow the target."""
    levels = values.cat.categories
    return values.cat.reorder_categories(levels[np.argsort(pd.util.hash_array(levels.to_numpy(object)))])


def _informative_id_parts(profile: DataProfile) -> dict[int, pd.Series]:
    """The parts that recur among training rows and that no input column already gives. A serial number does not."""
    n_train = profile.data.n_train
    rows = np.union1d(np.arange(min(n_train, 2000)), np.arange(0, n_train, n_train // 2000 + 1))
    ids = profile.data.ids.take(rows)
    if not (parts := varying_parts(ids)):
        return {}
    inputs = (codes_of(column) for _, column in profile.data.all_rows.iloc[:, :100].take(rows).items())
    coarse = [codes for codes in inputs if codes.max() < len(rows) / 10]

    def is_informative(codes: np.ndarray) -> bool:
        return codes.max() < 0.9 * len(rows) and all(cross([c, codes], len(rows)).max() > c.max() for c in coarse)

    split = split_parts(ids, parts, numbers=())
    return {part: values for part, values in split.items() if is_informative(codes_of(values))}
