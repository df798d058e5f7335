"""What the labels of the nearest known rows say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.engine.scaling import standardise
from medalist.feature.tabular.arithmetic import Arithmetic
from medalist.feature.tabular.coordinates import coordinate_pairs
from medalist.feature.tabular.levels import Columns, label_columns, numbers_of, table_of

_TREE_DIMENSIONS = 12


class Neighbours(SupervisedFeature):
    """The mean label of the `counts` nearest known rows, the nearer weighing more, and the distance to them.

    With `adjust_for`, also what the neighbours' labels would be if they had this row's values in those columns, by
    a linear fit: the price of the house next door, corrected for its size.
    """

    columns: Columns
    counts: Sequence[int] = (3, 10, 30)
    scale: bool = True
    """Standardise the columns. Turn it off if they share a unit."""
    adjust_for: Columns = ()

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        title, points = known.once("points", self._points)
        located = ~np.isnan(points).any(axis=1)
        ours, theirs = located[known.positions], located[wanted.positions]
        if not ours.any() or not theirs.any():
            return table_of({}, wanted)
        known_rows, wanted_rows = known.positions[ours], wanted.positions[theirs]
        distances, nearest = _nearest(points[known_rows], points[wanted_rows], max(self.counts))
        # Distances are measured against the row's farthest neighbour, so town and country are treated alike.
        closeness = 1 / (distances + 0.1 * distances[:, -1:] + 1e-12)
        targets = {name: values[ours] for name, values in label_columns(labels).items()}
        output = {f"distance to nearest by {title}": distances.mean(axis=1)}
        for name, values in targets.items():
            for count in self.counts:
                output[f"{name} of {count} nearest by {title}"] = _blend(values, nearest, closeness, count)
        if self.adjust_for:
            traits = known.once("traits", lambda data: standardise(numbers_of(data, self.adjust_for).to_numpy())[0])
            for name, values in targets.items():
                explained = traits @ _local_slopes(points[known_rows], traits[known_rows], values)
                rest = values - explained[known_rows]
                output[f"{name} of nearest by {title}, unexplained"] = near = _blend(rest, nearest, closeness, None)
                output[f"{name} of nearest by {title}, adjusted"] = near + explained[wanted_rows]
        return pd.DataFrame(output, index=np.flatnonzero(theirs)).reindex(pd.RangeIndex(len(wanted)))

    def _points(self, data: Data) -> tuple[str, np.ndarray]:
        numbers = numbers_of(data, self.columns)
        title = ", ".join(numbers) if numbers.shape[1] <= 3 else f"{numbers.shape[1]} columns"
        return title, standardise(numbers.to_numpy())[0] if self.scale else numbers.to_numpy()

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        if profile.room(2_000_000) < 4 * profile.task.width or profile.task.width > 10:
            return []
        features = []
        for pair in profile.once(coordinate_pairs):
            others = [name for name in profile.columns("number") if name not in pair][:30]
            features.append(cls(pair, scale=False, adjust_for=[*others, *profile.once(Arithmetic.suggest)]))
        return features


def _nearest(known: np.ndarray, wanted: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    count = min(count, len(known))
    if known.shape[1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        return KDTree(known, balanced_tree=False).query(wanted, range(1, count + 1))
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(known).kneighbors(wanted)


def _blend(values: np.ndarray, nearest: np.ndarray, closeness: np.ndarray, count: int | None) -> np.ndarray:
    weights = closeness[:, :count] if count else closeness**2
    return (values[nearest[:, :count]] * weights).sum(axis=1) / weights.sum(axis=1)


def _local_slopes(points: np.ndarray, traits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A ridge fit on the differences between rows and their neighbours, in which the place itself cancels."""
    rows = np.arange(0, len(points), len(points) // 3000 + 1)
    nearest = _nearest(points, points[rows], 5)[1]
    x = (traits[rows, None] - traits[nearest]).reshape(-1, traits.shape[1]).astype(float)
    y = (values[rows, None] - values[nearest]).ravel()
    return np.linalg.solve(x.T @ x + 1e-3 * len(x) * np.eye(x.shape[1]), x.T @ y)
