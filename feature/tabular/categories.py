"""Encodings of categories that need no labels."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.competition.strings import STRING
from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.candidates import categories, crossing_degree, id_keys, mostly_ids
from medalist.feature.tabular.encoders import KeyEncoder, look_up
from medalist.feature.tabular.levels import Columns, Keys, frame_of, listed, table_of

_Fitted = tuple[KeyEncoder, dict[str, np.ndarray]]
"""The keys' levels, and a value for each level of each key."""


class Counts(Feature):
    """How many rows, training and test together, share each key.

    A new row counts itself and the run's rows of its level. A level that the run never saw is counted among the new
    rows.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        degree: Also cross up to this many keys.
        limit: The most keys and crosses in all.

    Example:
        Counts(["shop", ("shop", "weekday")])
    """

    keys: Keys
    degree: int = 1
    limit: int | None = None

    def fit(self, data: Data) -> _Fitted:
        encoder = KeyEncoder.fit(data, self.keys, self.degree, self.limit)
        return encoder, {name: np.bincount(c).astype(np.float32) for name, c in encoder.codes(data, self.keys).items()}

    def transform(self, state: _Fitted, data: Data) -> pd.DataFrame:
        encoder, counts = state
        is_new, output = data.is_new, {}
        for name, codes in encoder.codes(data, self.keys).items():
            # Adding all new rows to a known level would move its count past the thresholds that trees have learnt.
            found = look_up(counts[name], codes) + is_new
            if (is_unseen := np.isnan(found)).any():
                found[is_unseen] = np.bincount(codes)[codes[is_unseen]]
            output[f"{name} count"] = found
        return table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        keys, room = profile.once(id_keys), profile.room(2_500_000)
        if not keys or profile.fold_kind.name == "time":  # There a count would tell how long a key lives on.
            return []
        return [cls(keys, crossing_degree(profile), min(40, max(3, room)))]


class Cross(Feature):
    """One category for each combination of the columns' values.

    Args:
        columns: Columns, and features that stand for their outputs.
    """

    default: ClassVar[bool] = False
    columns: Columns

    def fit(self, data: Data) -> KeyEncoder:
        return KeyEncoder.fit(data, [listed(self.columns)])

    def transform(self, state: KeyEncoder, data: Data) -> dict[str, pd.Categorical]:
        return {name: pd.Categorical(codes) for name, codes in state.codes(data, [listed(self.columns)]).items()}


class TopLevels(Feature):
    """Categories with their rare levels merged into `(other)`.

    Args:
        columns: Columns, and features that stand for their outputs.
        top: Keep at most this many of the commonest levels.
        min_count: Keep only levels with at least this many rows.
    """

    default: ClassVar[bool] = False
    columns: Columns
    top: int | None = None
    min_count: int = 5

    def fit(self, data: Data) -> dict[str, list]:
        counts = {str(name): column.value_counts() for name, column in frame_of(data, self.columns).items()}
        return {name: list(count.index[count >= self.min_count][: self.top]) for name, count in counts.items()}

    def transform(self, state: dict[str, list], data: Data) -> dict[str, pd.Series]:
        output = {}
        for name, column in frame_of(data, self.columns).items():
            words = column.astype(STRING).where(column.isin(state[str(name)]), "(other)")
            output[f"{name} top levels"] = words.where(column.notna()).astype("category")
        return output


class OneHot(Feature):
    """A sparse indicator for each level of each key.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        degree: Also cross up to this many keys.
        limit: The most keys and crosses in all.
        min_count: Leave out levels with fewer rows.
    """

    forms: ClassVar[tuple[str, ...]] = ("sparse",)
    keys: Keys
    degree: int = 1
    limit: int | None = None
    min_count: int = 2

    def fit(self, data: Data) -> _Fitted:
        encoder = KeyEncoder.fit(data, self.keys, self.degree, self.limit)
        return encoder, {name: np.bincount(c) >= self.min_count for name, c in encoder.codes(data, self.keys).items()}

    def transform(self, state: _Fitted, data: Data) -> sparse.csr_matrix:
        encoder, kept = state
        blocks = [sparse.csr_matrix((len(data), 0), dtype=np.float32)]
        for name, codes in encoder.codes(data, self.keys).items():
            has_column = look_up(kept[name], codes, False)
            places, ends = (np.cumsum(kept[name]) - 1)[codes[has_column]], np.append(0, np.cumsum(has_column))
            entries = np.ones(len(places), np.float32), places, ends
            blocks.append(sparse.csr_matrix(entries, (len(data), kept[name].sum())))
        return sparse.hstack(blocks, format="csr")

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        limit = min(100, profile.room(3_000_000))
        columns = list(profile.once(categories))[:12]
        return [cls(columns, 3, limit)] if mostly_ids(profile) and limit > len(columns) else []
