"""Principal components of dense numbers."""

from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.scaling import standardise
from medalist.feature.tabular.levels import Columns, numbers_of


class PCA(Feature):
    """The leading principal components of the standardised columns; by default of all number columns."""

    default: ClassVar[bool] = False
    columns: "Columns | None" = None
    components: int = 8

    def compute(self, data: Data) -> pd.DataFrame:
        from sklearn.utils.extmath import randomized_svd

        columns = (
            [name for name, kind in data.kinds.items() if kind == "number"] if self.columns is None else self.columns
        )
        scaled = standardise(numbers_of(data, columns).to_numpy())[0]
        scaled -= scaled.mean(axis=0)
        sample = scaled[:: len(scaled) // 100_000 + 1]
        axes = randomized_svd(sample, min(self.components, *sample.shape), random_state=0)[2]
        return pd.DataFrame(scaled @ axes.T, columns=[f"component {n}" for n in np.arange(len(axes)) + 1])
