"""Closeness by distance: whether test rows are as near to training rows as those are to each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.splitter.clock import as_times
from medalist.splitter.columns import linked_groups
from medalist.splitter.copies import ColumnSample
from medalist.splitter.evidence import is_significant, sample_rows, twin_evidence

_MOST_COLUMNS = 40
_CELL = 6000
_QUERIES = 500
_LEAF = 256
_TREES = 6


@dataclass(frozen=True)
class Nearness:
    """How often rows have a training row within some distance.

    Args:
        by: The columns in which distance is measured, each scaled by its spread.
        radius: The distance.
        train: The share of training rows that have another one that near.
        test: The share of test rows that have a training row that near.
    """

    by: tuple[str, ...]
    radius: float
    train: float
    test: float

    @property
    def excess(self) -> float:
        """How much more often a training row has a near neighbour than a test row has."""
        return self.train - self.test

    @property
    def shows_copies(self) -> bool:
        """Whether few test rows come that near, and not just fewer, as they would from a wider distribution."""
        return self.test <= self.train / 4


def find_nearness(competition: Competition, sample: ColumnSample) -> Nearness | None:
    """Return the distance at which train and test differ most, if the difference is beyond chance.

    It is tried in all columns, and in those alone that seem to describe an entity.

    Args:
        competition: Whose rows to compare.
        sample: Tells which columns to use.
    """
    kinds, few = competition.kinds, len(sample.is_test) / 2
    measured = [name for name in sample.alike if kinds[name] in ("number", "date")]
    if not measured:
        return None
    names = measured + [n for n in sample.alike if kinds[n] in ("category", "key") and sample.codes[n].max() < few]
    clumped = [name for name in names if sample.clumping(sample.bins[name]) > 3]
    choices = dict.fromkeys(tuple(by[:: -(-len(by) // _MOST_COLUMNS)]) for by in (names, clumped) if by)
    found = [nearness for by in choices if (nearness := _nearness(competition, by))]
    return max(found, key=lambda nearness: (nearness.shows_copies, nearness.excess), default=None)


def near_copies(competition: Competition, nearness: Nearness) -> np.ndarray:
    """Return each training row's cluster: the rows that a chain of short distances joins.

    Rows are compared within the leaves of a few random-projection trees, so the cost is about linear in the rows.

    Args:
        competition: Whose training rows to cluster.
        nearness: The columns and the distance.
    """
    rows = competition.id_order
    points, rng = _Space(competition, nearness.by).points(rows), np.random.default_rng(0)
    firsts, seconds = [], []
    for _ in range(_TREES):
        for leaf in _leaves(points, np.arange(len(rows)), rng):
            is_near = _squared_distances(points[leaf], points[leaf]) <= nearness.radius**2
            np.fill_diagonal(is_near, True)
            linked = is_near.argmax(axis=1)
            moved = linked != np.arange(len(leaf))
            firsts.append(rows[leaf[moved]])
            seconds.append(rows[leaf[linked[moved]]])
    return linked_groups(np.concatenate(firsts), np.concatenate(seconds), len(rows))


class _Space:
    """Rows as points. A number is scaled by its spread, with long tails drawn in, and a category is a random value."""

    def __init__(self, competition: Competition, names: Sequence[str]) -> None:
        self.competition, self.names = competition, names
        known = np.concatenate(sample_rows(competition, 2000))
        self.values, self.scales = {}, {}
        for name in names:
            values = competition.rows[name]
            if isinstance(values.dtype, pd.CategoricalDtype):
                self.values[name] = values.cat.codes.to_numpy()
                continue
            self.values[name] = as_times(values)
            given = np.sort(self.values[name][known])
            given = given[~np.isnan(given)] if not np.isnan(given[0]) else np.zeros(1)
            low, middle, high = given[len(given) * np.array([1, 5, 9]) // 10]
            self.scales[name] = middle, (high - low) / 2 or given.std() or 1.0

    def axis(self, name: str, rows: np.ndarray) -> np.ndarray:
        values = self.values[name][rows]
        if name not in self.scales:
            return (values * 0.6180339887 % 1) * 2 - 1
        middle, spread = self.scales[name]
        return np.nan_to_num(np.arcsinh((values - middle) / spread))

    def points(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([self.axis(name, rows).astype(np.float32) for name in self.names], axis=1)

    def cell(self) -> np.ndarray:
        """A few thousand rows that lie together, so that near copies stay in the sample however tall the table."""
        rows = np.r_[self.competition.id_order, self.competition.test_rows]
        for turn in range(60):
            if np.count_nonzero(rows < self.competition.n_train) <= _CELL:
                break
            values = self.axis(self.names[turn % len(self.names)], rows)
            upper = values > np.median(values)
            if upper.mean() >= 0.2:
                rows = rows[upper if turn // len(self.names) % 2 else ~upper]
        return rows


def _nearness(competition: Competition, by: tuple[str, ...]) -> Nearness | None:
    space = _Space(competition, by)
    rows = np.random.default_rng(0).permutation(space.cell())
    train, test = rows[rows < competition.n_train][:_CELL], rows[rows >= competition.n_train][:_QUERIES]
    if len(train) < 2 or not len(test):
        return None
    points = space.points(np.r_[train, test])
    known = points[: len(train)]
    distances: list[np.ndarray] = []
    for asked in (known[:_QUERIES], points[len(train) :]):
        squares = _squared_distances(asked, known)
        if not distances:
            np.fill_diagonal(squares, np.inf)
        distances.append(np.sort(np.linalg.norm(asked - known[squares.argmin(axis=1)], axis=1)))
    radii = distances[0] + 1e-5
    near_train, near_test = (side.searchsorted(radii, "right") / len(side) for side in distances)

    found = []
    for allowed in (near_test <= near_train / 4, near_test <= 1):
        gaps = np.where(allowed, near_train - near_test, 0)
        at = np.flatnonzero(gaps >= gaps.max() - 0.005)[-1]
        evidence = twin_evidence(near_train[at], len(distances[0]), near_test[at], len(test))
        if gaps[at] >= 0.08 and is_significant(evidence, comparisons=10):
            # Two members of a cluster may be further apart than any row is from its nearest, so reach on to the test.
            further = distances[1][min(int((near_test[at] + 0.01) * len(test)), len(test) - 1)]
            radius = max(radii[at], min(further, 2 * radii[at]))
            found.append(Nearness(by, float(radius), float(near_train[at]), float(near_test[at])))
    return found[0] if found and found[0].excess >= found[-1].excess / 2 else next(reversed(found), None)


def _squared_distances(asked: np.ndarray, known: np.ndarray) -> np.ndarray:
    asked, known = asked.astype(np.float64), known.astype(np.float64)  # Single precision loses the small distances.
    left = np.c_[-2 * asked, (asked**2).sum(axis=1), np.ones(len(asked))]
    return left @ np.c_[known, np.ones(len(known)), (known**2).sum(axis=1)].T


def _leaves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _LEAF:
        yield rng.permutation(rows)
        return
    direction = rng.standard_normal(points.shape[1], np.float32)
    for half in np.array_split(rows[np.argpartition(points[rows] @ direction, len(rows) // 2)], 2):
        yield from _leaves(points, half, rng)
