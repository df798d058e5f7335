"""Principal components of dense numbers."""

from typing import Any, ClassVar

import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.scaling import Standardiser
from medalist.feature.tabular.levels import Columns, columns_of_kind, numbers_of


class PCA(Feature):
    """The leading principal components of standardised columns.

    Args:
        columns: Columns and features; by default all number columns.
        components: The number of components.
    """

    default: ClassVar[bool] = False
    columns: "Columns | None" = None
    components: int = 8

    def fit(self, data: Data) -> tuple[Standardiser, Any]:
        from sklearn import decomposition

        sample = self._numbers(data)[:: len(data) // 100_000 + 1]
        standardiser = Standardiser.fit(sample)
        scaled = standardiser.transform(sample)
        return standardiser, decomposition.PCA(min(self.components, *scaled.shape), random_state=0).fit(scaled)

    def transform(self, state: tuple[Standardiser, Any], data: Data) -> pd.DataFrame:
        standardiser, projection = state
        scores = projection.transform(standardiser.transform(self._numbers(data)))
        return pd.DataFrame(scores, columns=[f"component {n + 1}" for n in range(scores.shape[1])])

    def _numbers(self, data: Data) -> Any:
        return numbers_of(data, columns_of_kind(data, "number") if self.columns is None else self.columns).to_numpy()
