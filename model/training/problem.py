"""What a learner is asked, and what it answers."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from medalist.competition.task import Task
from medalist.feature.engine.matrix import Form, Matrices, Part, assemble
from medalist.feature.tabular.network import Loss
from medalist.runtime.keys import content_key
from medalist.splitter.folds import Folds


@dataclass(frozen=True, eq=False)
class Rows:
    positions: np.ndarray
    """Among all of the competition's rows."""
    labels: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[chosen]
        return type(self)(self.positions[chosen], self.labels[chosen], weights)

    def sample(self, count: int, seed: int) -> Self:
        """Evenly spaced along the sorted labels, so that each class keeps its share."""
        shuffled = np.random.default_rng(seed).permutation(len(self))
        ranked = shuffled[np.argsort(self.labels[shuffled, 0], kind="stable")]
        return self.take(np.sort(ranked[((np.arange(count) + 0.5) * len(self) / count).astype(int)]))

    def weighted(self, factors: np.ndarray) -> Self:
        return replace(self, weights=factors if self.weights is None else self.weights * factors)


@dataclass(frozen=True, eq=False)
class Problem:
    """One split of one trial. Validation labels are for `Stopper` alone, which keeps each from its own row."""

    task: Task
    loss: Loss
    train: Rows
    valid: Rows
    """Empty in a refit."""
    test: np.ndarray
    """The positions of the test rows."""
    parts: Sequence[Part]
    folds: Folds
    stopping: tuple[np.ndarray, np.ndarray]
    """See `Folds.stopping_parts`."""
    columns: Sequence[str] | None = None
    start: np.ndarray | None = None
    """Raw scores to boost from, for all of the competition's rows."""
    seed: int = 0
    deadline: float = math.inf
    """On the monotonic clock: a learner that works in rounds stops here with what it has."""
    round_limits: list[int] = field(default_factory=list)
    """For a refit or a rerun: the last round of each fit to come. Each `Stopper` takes one."""
    assembly_seconds: list[float] = field(default_factory=list)
    """Time spent on matrices, which is not the learner's own."""

    def matrices(self, form: Form) -> Matrices:
        """Its `values` are the training, validation and test matrices."""
        started = time.monotonic()
        matrices = assemble(self.parts, form, [self.train.positions, self.valid.positions, self.test], self.columns)
        self.assembly_seconds.append(time.monotonic() - started)
        return matrices

    def matrices_key(self) -> str:
        rows = [self.train.positions, self.valid.positions, self.test]
        return content_key([part.key for part in self.parts], self.columns, rows)

    def holdout(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Places among the training rows to fit on and to hold back, cut as the folds' kind demands.

        Rows from outside the training file always fit, and copies of a row stay together.
        """
        own = np.unique(self.train.positions[self.train.positions < self.folds.roles.shape[1]])
        fit, held = self.folds.holdout(own, share, self.seed)
        fits = np.isin(self.train.positions, own[fit]) | ~np.isin(self.train.positions, own)
        return np.flatnonzero(fits), np.flatnonzero(np.isin(self.train.positions, own[held]))

    def sharing_time(self, fits_left: int) -> Self:
        now = time.monotonic()
        return replace(self, deadline=now + (self.deadline - now) / fits_left)


@dataclass(frozen=True, eq=False)
class Fitted:
    valid: np.ndarray
    test: np.ndarray
    """Both are rows x `task.width`."""
    rounds: list[int] = field(default_factory=list)
    """The best round of each fit."""
    last_rounds: list[int] = field(default_factory=list)
    was_cut: bool = False
    importances: dict[str, float] = field(default_factory=dict)

    @classmethod
    def joined(cls, fits: Sequence["Fitted"], valid: np.ndarray, test: np.ndarray) -> Self:
        """Predictions that came from several fits, with the bookkeeping of all."""
        importances: dict[str, float] = {}
        for fit in fits:
            for name, value in fit.importances.items():
                importances[name] = importances.get(name, 0.0) + value / len(fits)
        rounds, last = [r for fit in fits for r in fit.rounds], [r for fit in fits for r in fit.last_rounds]
        return cls(valid, test, rounds, last, any(fit.was_cut for fit in fits), importances)


def shares(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    """Importances that sum to one, added up over the matrix columns of one name."""
    places, distinct = pd.factorize(np.asarray(names, dtype=object))
    totals = np.bincount(places, values)
    return dict(zip(distinct.tolist(), (totals / (totals.sum() or 1.0)).tolist(), strict=True))
