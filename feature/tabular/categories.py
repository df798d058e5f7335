"""Encodings of categories that need no labels."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.candidates import categories, crossing_degree, id_keys, mostly_ids
from medalist.feature.tabular.levels import Columns, Keys, frame_of, key_codes, listed, table_of


class Counts(Feature):
    """How many rows, training and test together, share each key or each cross of up to `degree` keys."""

    keys: Keys
    degree: int = 1
    limit: int | None = None

    def compute(self, data: Data) -> pd.DataFrame:
        keys = key_codes(data, self.keys, self.degree, self.limit)
        return table_of({f"{name} count": np.bincount(c)[c].astype(np.float32) for name, c in keys.items()}, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        keys, room = profile.once(id_keys), profile.room(2_500_000)
        if not keys or profile.fold_kind.name == "time":  # There a count would tell how long a key lives on.
            return []
        return [cls(keys, crossing_degree(profile), min(40, max(3, room)))]


class Cross(Feature):
    """One category for each combination of the columns' values."""

    default: ClassVar[bool] = False
    columns: Columns

    def compute(self, data: Data) -> dict[str, pd.Categorical]:
        return {name: pd.Categorical(codes) for name, codes in key_codes(data, [listed(self.columns)]).items()}


class TopLevels(Feature):
    """Categories with all but the `top` commonest levels, and those with under `min_count` rows, merged into one."""

    default: ClassVar[bool] = False
    columns: Columns
    top: int | None = None
    min_count: int = 5

    def compute(self, data: Data) -> dict[str, pd.Series]:
        output = {}
        for name, column in frame_of(data, self.columns).items():
            counts = column.value_counts().iloc[: self.top]
            kept = column.isin(counts.index[counts >= self.min_count]) | column.isna()
            output[f"{name} top levels"] = column.astype("str").where(kept, "(other)").astype("category")
        return output


class OneHot(Feature):
    """A sparse indicator for each level, with at least `min_count` rows, of each key and cross of up to `degree`."""

    forms: ClassVar[tuple[str, ...]] = ("sparse",)
    keys: Keys
    degree: int = 1
    limit: int | None = None
    min_count: int = 2

    def compute(self, data: Data) -> sparse.csr_matrix:
        blocks = [sparse.csr_matrix((len(data), 0), dtype=np.float32)]
        for codes in key_codes(data, self.keys, self.degree, self.limit).values():
            block = sparse.csr_matrix((np.ones(len(codes), np.float32), codes, np.arange(len(codes) + 1)))
            blocks.append(block[:, np.bincount(codes) >= self.min_count])
        return sparse.hstack(blocks, format="csr")

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        limit = min(100, profile.room(3_000_000))
        columns = list(profile.once(categories))[:12]
        return [cls(columns, 3, limit)] if mostly_ids(profile) and limit > len(columns) else []
