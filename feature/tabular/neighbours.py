"""The labels of the nearest known rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.engine.scaling import Standardiser
from medalist.feature.tabular.arithmetic import Arithmetic
from medalist.feature.tabular.coordinates import coordinate_pairs
from medalist.feature.tabular.levels import Columns, label_columns, numbers_of, table_of

_TREE_DIMENSIONS = 12


@dataclass(frozen=True, eq=False)
class _Scales:
    title: str
    points: Standardiser | None
    traits: Standardiser


@dataclass(frozen=True, eq=False)
class _Known:
    scales: _Scales
    search: Any
    n_rows: int
    targets: dict[str, np.ndarray]
    slopes: dict[str, np.ndarray]
    residuals: dict[str, np.ndarray]

    @property
    def carries(self) -> str:
        return f"the training rows' labels, and their places by {self.scales.title}"


class Neighbours(SupervisedFeature):
    """The mean label of the nearest known rows, the nearer weighing more, and the distance to them.

    Args:
        columns: The columns and features that place a row.
        counts: How many neighbours to average; an output column for each.
        scale: Standardise the columns. Turn it off if they share a unit.
        adjust_for: Also give the neighbours' labels as they would be with this row's values in these columns, by a
            linear fit: the price of the house next door, corrected for its size.

    Example:
        Neighbours(["latitude", "longitude"], scale=False, adjust_for="rooms")
    """

    columns: Columns
    counts: Sequence[int] = (3, 10, 30)
    scale: bool = True
    adjust_for: Columns = ()

    def fit(self, known: Data, labels: Labels) -> _Known | None:  # type: ignore[override]
        scales = known.once("scales", self._scales)
        points, traits = self._coordinates(known, scales)
        if not (located := ~np.isnan(points).any(axis=1)).any():
            return None
        points, traits, search = points[located], traits[located], _search_among(points[located])
        targets = {name: values[located] for name, values in label_columns(labels).items()}
        slopes = {name: _local_slopes(search, points, traits, y) for name, y in targets.items() if self.adjust_for}
        residuals = {name: targets[name] - traits @ slopes[name] for name in slopes}
        return _Known(scales, search, len(points), targets, slopes, residuals)

    def transform(self, state: _Known | None, data: Data) -> pd.DataFrame:
        if state is None:
            return table_of({}, data)
        points, traits = self._coordinates(data, state.scales)
        if not (located := ~np.isnan(points).any(axis=1)).any():
            return table_of({}, data)
        distances, nearest = _nearest(state.search, points[located], min(max(self.counts), state.n_rows))
        # Distances are measured against the row's farthest neighbour, so town and country are treated alike.
        closeness = 1 / (distances + 0.1 * distances[:, -1:] + 1e-12)
        title = state.scales.title
        output = {f"distance to nearest by {title}": distances.mean(axis=1)}
        for name, values in state.targets.items():
            for count in self.counts:
                output[f"{name} of {count} nearest by {title}"] = _blend(values, nearest, closeness, count)
        for name, residuals in state.residuals.items():
            output[f"{name} of nearest by {title}, unexplained"] = near = _blend(residuals, nearest, closeness, None)
            output[f"{name} of nearest by {title}, adjusted"] = near + traits[located] @ state.slopes[name]
        return pd.DataFrame(output, index=np.flatnonzero(located)).reindex(pd.RangeIndex(len(data)))

    def _scales(self, data: Data) -> _Scales:
        numbers = numbers_of(data, self.columns)
        title = ", ".join(numbers) if numbers.shape[1] <= 3 else f"{numbers.shape[1]} columns"
        points = Standardiser.fit(numbers.to_numpy()) if self.scale else None
        return _Scales(title, points, Standardiser.fit(numbers_of(data, self.adjust_for).to_numpy()))

    def _coordinates(self, data: Data, scales: _Scales) -> tuple[np.ndarray, np.ndarray]:
        """The rows' places, and their values in the columns to adjust for."""

        def scaled(rows: Data) -> tuple[np.ndarray, np.ndarray]:
            points, traits = (numbers_of(rows, columns).to_numpy() for columns in (self.columns, self.adjust_for))
            return scales.points.transform(points) if scales.points else points, scales.traits.transform(traits)

        points, traits = data.once("coordinates", scaled)
        return points[data.positions], traits[data.positions]

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        if profile.room(2_000_000) < 4 * profile.task.width or profile.task.width > 10:
            return []
        features = []
        for pair in profile.once(coordinate_pairs):
            others = [name for name in profile.columns("number") if name not in pair][:30]
            features.append(cls(pair, scale=False, adjust_for=[*others, *profile.once(Arithmetic.suggest)]))
        return features


def _search_among(points: np.ndarray) -> Any:
    if points.shape[1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        return KDTree(points, balanced_tree=False)
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(algorithm="brute").fit(points)


def _nearest(search: Any, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if points.shape[1] <= _TREE_DIMENSIONS:
        return search.query(points, range(1, count + 1))
    return search.kneighbors(points, count)


def _blend(values: np.ndarray, nearest: np.ndarray, closeness: np.ndarray, count: int | None) -> np.ndarray:
    weights = closeness[:, :count] if count else closeness**2
    return (values[nearest[:, :count]] * weights).sum(axis=1) / weights.sum(axis=1)


def _local_slopes(search: Any, points: np.ndarray, traits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A ridge fit on the differences between rows and their neighbours, in which the place itself cancels."""
    rows = np.arange(0, len(points), len(points) // 3000 + 1)
    nearest = _nearest(search, points[rows], min(5, len(points)))[1]
    x = (traits[rows, None] - traits[nearest]).reshape(-1, traits.shape[1]).astype(float)
    y = (values[rows, None] - values[nearest]).ravel()
    return np.linalg.solve(x.T @ x + 1e-3 * len(x) * np.eye(x.shape[1]), x.T @ y)
