"""Statistics of the target per key, from other rows' labels alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.candidates import (
    MANY_LEVELS,
    SOME_LEVELS,
    categories,
    crossing_degree,
    daily_rhythms,
    id_keys,
    mostly_ids,
)
from medalist.feature.tabular.encoders import KeyEncoder, look_up
from medalist.feature.tabular.levels import Keys, label_columns, listed, table_of
from medalist.feature.temporal.lags import Lags
from medalist.runtime.errors import unknown

_STATISTICS = ("mean", "std", "median", "min", "max")
_Fitted = tuple[KeyEncoder, list[tuple[str, str, str | float, np.ndarray]]]
"""The keys' levels, and for each key, target and statistic a value for each level."""


class TargetEncoding(SupervisedFeature):
    """The target's statistics for each key, from other rows' labels.

    The mean is given as a distance from the overall mean, so a new level gets 0. The other statistics are blank for it.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        degree: Also cross up to this many keys.
        limit: The most keys and crosses in all.
        smoothing: Shrink each mean as if this many average rows were added to its level.
        statistics: Any of mean, std, median, min and max, and quantiles such as 0.9.

    Example:
        TargetEncoding(["shop", ("shop", "weekday")], statistics=["mean", 0.9])
    """

    # Beside a key's one-hot columns, a linear model could work each training row's own label out of its encoding.
    forms = ("trees", "scaled")

    keys: Keys
    degree: int = 1
    limit: int | None = None
    smoothing: float = 5.0
    statistics: Sequence[str | float] = ("mean",)

    def fit(self, known: Data, labels: Labels) -> _Fitted:  # type: ignore[override]
        encoder = KeyEncoder.fit(known, self.keys, self.degree, self.limit)
        weights = None if labels.weights is None else labels.weights / labels.weights.mean()
        targets, sizes = label_columns(labels), encoder.sizes
        excess = {
            title: (values - np.average(values, weights=weights)) * (1 if weights is None else weights)
            for title, values in targets.items()
        }
        tables = []
        for name, codes in encoder.codes(known, self.keys).items():
            mass = np.maximum(np.bincount(codes, weights, sizes[name]) + self.smoothing, 1e-12)
            for title, values in targets.items():
                for statistic in self.statistics:
                    if statistic == "mean":
                        table = np.bincount(codes, excess[title], sizes[name]) / mass
                    else:
                        table = _per_level(values, codes, statistic).reindex(range(sizes[name])).to_numpy()
                    tables.append((name, title, statistic, table.astype(np.float32)))
        return encoder, tables

    def transform(self, state: _Fitted, data: Data) -> pd.DataFrame:
        encoder, tables = state
        codes = encoder.codes(data, self.keys)
        output = {
            f"{name} {title} {statistic}": look_up(table, codes[name], 0 if statistic == "mean" else np.nan)
            for name, title, statistic, table in tables
        }
        return table_of(output, data)

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        limit = min(70, max(3, profile.room(2_500_000))) // profile.task.width
        levels = profile.once(categories)
        if mostly_ids(profile):
            return [cls(list(levels)[:12], 3, max(limit, 1))]
        with_history = [name for lags in profile.once(Lags.suggest) for key in listed(lags.keys) for name in key]
        ids = [key for key in profile.once(id_keys) if key not in with_history]
        middling = [name for name in levels if SOME_LEVELS <= levels[name] < MANY_LEVELS and name not in with_history]
        others = [*daily_rhythms(profile), *middling]
        if len(ids) > 1 and crossing_degree(profile) > 1:
            features = [cls(ids, 2, limit), cls(others, 1, limit // 4)]
        else:
            features = [cls([*ids, *others], 1, limit)]
        return [feature for feature in features if feature.keys and feature.limit]


def _per_level(values: np.ndarray, codes: np.ndarray, statistic: str | float) -> pd.Series:
    groups = pd.Series(values).groupby(codes)
    if not isinstance(statistic, str):
        return groups.quantile(statistic)
    if statistic not in _STATISTICS:
        raise unknown("statistic", statistic, [*_STATISTICS, "a quantile such as 0.9"])
    return groups.agg(statistic)
