"""Statistics of the target in an outside data set, such as the one that a Playground competition was made from."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.rescaling import Bins
from medalist.feature.tabular.target import TargetEncoding
from medalist.runtime.errors import InputError

_MOST_COLUMNS = 40
_FEW_LEVELS = 32


class OriginalEncoding(TargetEncoding):
    """The target's statistics for each key among the rows of the `extra_train` file. Those rows themselves get blanks.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        degree: Also cross up to this many keys.
        limit: The most keys and crosses in all.
        smoothing: Shrink each mean as if this many average rows were added to its level.
        statistics: Any of mean, std, median, min and max, and quantiles such as 0.9.

    Example:
        OriginalEncoding(["age", "job", ("age", "job")])
    """

    default: ClassVar[bool] = False

    def fit(self, known: Data, labels: Labels) -> Any:  # type: ignore[override]
        if (extra := labels.extra) is None:
            raise InputError("it needs outside rows. Name their file in the extra_train setting.")
        return known.once("original", lambda rows: TargetEncoding.fit(self, rows.take(extra.positions), extra))

    def transform(self, state: Any, data: Data) -> pd.DataFrame:
        output = super().transform(state, data).add_suffix(" in original")
        output.loc[data.positions >= data.n_train + data.n_test] = np.nan
        return output

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        """Suggest each column whose values occur in the outside rows, bins of the numbers, and pairs of those."""
        data, keys = profile.data, list[Column]()
        rows = data.frame(profile.columns("category", "key", "number")[:_MOST_COLUMNS])
        own, outside = rows.iloc[: data.n_train], rows.iloc[data.n_train + data.n_test :]
        for name in map(str, outside.dropna(axis=1, how="all")):
            keys += [name] if own[name].isin(outside[name].unique()).mean() > 0.5 else []
            keys += [Bins(name, 8)] if data.kinds[name] == "number" and profile.levels[name] > _FEW_LEVELS else []
        limit = max(len(keys), min(60, profile.room(5_000_000)) // profile.task.width)
        return [cls(keys, 2, limit, smoothing=1.0)] if keys else []
