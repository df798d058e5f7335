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
from medalist.feature.tabular.levels import Keys, key_codes, label_columns, listed, table_of
from medalist.feature.temporal.lags import Lags
from medalist.runtime.errors import unknown

_STATISTICS = ("mean", "std", "median", "min", "max")


class TargetEncoding(SupervisedFeature):
    """The target's statistics for each key, and each cross of up to `degree` keys.

    The mean is given as a distance from the overall mean, shrunk as if `smoothing` average rows were added, so a new
    level gets 0. The other statistics (std, median, min, max, or a quantile such as 0.9) are blank for a new level.
    """

    # Beside a key's one-hot columns, a linear model could work each training row's own label out of its encoding.
    forms = ("trees", "scaled")

    keys: Keys
    degree: int = 1
    limit: int | None = None
    smoothing: float = 5.0
    statistics: Sequence[str | float] = ("mean",)

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        keys = known.once("keys", lambda data: key_codes(data, self.keys, self.degree, self.limit))
        weights = None if labels.weights is None else labels.weights / labels.weights.mean()
        targets = label_columns(labels)
        excess = {
            title: (values - np.average(values, weights=weights)) * (1 if weights is None else weights)
            for title, values in targets.items()
        }
        output = {}
        for name, codes in keys.items():
            ours, theirs, n_levels = codes[known.positions], codes[wanted.positions], codes.max() + 1
            mass = np.maximum(np.bincount(ours, weights, n_levels)[theirs] + self.smoothing, 1e-12)
            for title, values in targets.items():
                for statistic in self.statistics:
                    if statistic == "mean":
                        encoded = np.bincount(ours, excess[title], n_levels)[theirs] / mass
                    else:
                        encoded = _per_level(values, ours, statistic).reindex(theirs).to_numpy()
                    output[f"{name} {title} {statistic}"] = encoded.astype(np.float32)
        return table_of(output, wanted)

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
