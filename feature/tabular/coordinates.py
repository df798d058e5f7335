"""Pairs of columns that place a row on a map."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.levels import Columns, numbers_of
from medalist.runtime.errors import InputError

_GRID = 24


class Rotations(Feature):
    """Two coordinates projected on slanted axes, so that trees can cut the map in any direction.

    Args:
        columns: The two coordinates.
        angles: The angle of each axis, in degrees.
    """

    columns: Columns
    angles: Sequence[float] = (30, 60, 120, 150)

    def transform(self, state: None, data: Data) -> dict[str, pd.Series]:
        numbers = numbers_of(data, self.columns)
        if numbers.shape[1] != 2:
            raise InputError(f"it was given {numbers.shape[1]} columns of numbers. Name exactly two.")
        (x_name, x), (y_name, y) = numbers.items()
        return {
            f"{x_name}, {y_name} at {angle:g}°": x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
            for angle in self.angles
        }

    @classmethod
    def suggest(cls, profile: DataProfile) -> Sequence[Feature]:
        return [cls(pair) for pair in profile.once(coordinate_pairs)] if profile.room(10_000_000) >= 4 else []


def coordinate_pairs(profile: DataProfile) -> list[list[str]]:
    """At most two pairs of adjacent columns whose values behave like latitude and longitude."""
    columns = profile.columns("number")[:300]
    sample = profile.sample.iloc[:: len(profile.sample) // 3000 + 1]
    degrees = {name for name in columns if _could_be_degrees(sample[name].dropna().to_numpy())}
    adjacent = [[a, b] for a, b in pairwise(columns) if {a, b} <= degrees]
    crowding = [_crowding(sample[pair].dropna().to_numpy()) for pair in adjacent]
    pairs: list[list[str]] = []
    for share, pair in sorted(zip(crowding, adjacent, strict=True), reverse=True):
        if share > 0.3 and set(pair) <= degrees:
            pairs.append(pair)
            degrees -= set(pair)
    return pairs[:2]


def _could_be_degrees(values: np.ndarray) -> bool:
    return bool(len(np.unique(values)) >= 100 and np.abs(values).max() <= 360 and (values % 1 != 0).mean() > 0.8)


def _crowding(points: np.ndarray) -> float:
    """The share of points in the busiest twentieth of the map, as people gather in towns; 0 if it is no map.

    Places lie away from the origin, spread alike both ways, and not along one line.
    """
    if len(points) < 100:
        return 0.0
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    spans = high - low
    is_even, is_far = spans.max() < 5 * spans.min(), np.abs(np.median(points, axis=0)).max() > 1.5 * spans.max()
    if not (is_even and is_far) or abs(np.corrcoef(points.T)[0, 1]) > 0.97:
        return 0.0
    cells = np.histogram2d(points[:, 0], points[:, 1], bins=_GRID, range=np.column_stack([low, high]))[0]
    return float(np.sort(cells, axis=None)[-cells.size // 20 :].sum() / cells.sum())
