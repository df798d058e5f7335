"""What a learner is asked, and what it answers."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from medalist.competition.groups import whole_groups
from medalist.competition.losses import Loss
from medalist.competition.task import Task
from medalist.feature.engine.matrix import Form, Matrices, Part, assemble
from medalist.model.training.predictors import Joined, Mapped, MappedStart, OnMatrix, Predictor, Transform
from medalist.runtime.keys import content_key
from medalist.splitter.folds import Folds


@dataclass(frozen=True, eq=False)
class Rows:
    """Some labelled rows.

    Args:
        positions: Their places among all of the competition's rows.
        labels: Rows x targets, in log space if the metric is.
        weights: One for each row, or None for even weights.
    """

    positions: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def relative_weights(self) -> np.ndarray:
        """Each row's weight over the mean weight."""
        return np.ones(len(self)) if self.weights is None else self.weights / (self.weights.mean() or 1.0)

    def take(self, chosen: np.ndarray) -> Self:
        """Return some of the rows.

        Args:
            chosen: Places among these rows.
        """
        weights = None if self.weights is None else self.weights[chosen]
        return type(self)(self.positions[chosen], self.labels[chosen], weights)

    def sample(self, count: int, seed: int, groups: np.ndarray | None = None) -> Self:
        """Return about `count` rows, spread evenly over the sorted labels so that each class keeps its share.

        Args:
            count: How many rows to draw.
            seed: For the draw.
            groups: The group of each of the competition's rows. If given, whole groups are drawn instead.
        """
        if groups is not None:
            return self.take(whole_groups(groups[self.positions], count, seed))
        shuffled = np.random.default_rng(seed).permutation(len(self))
        ranked = shuffled[np.argsort(self.labels[shuffled, 0], kind="stable")]
        return self.take(np.sort(ranked[((np.arange(count) + 0.5) * len(self) / count).astype(int)]))

    def weighted(self, factors: np.ndarray) -> Self:
        """Return the rows with their weights multiplied.

        Args:
            factors: One for each row.
        """
        return replace(self, weights=factors if self.weights is None else self.weights * factors)


@dataclass(frozen=True, eq=False)
class Problem:
    """One split of one trial, as a learner sees it. No validation row's label may reach its own prediction.

    Args:
        task: What is to be predicted.
        loss: What to minimise.
        train: The rows to learn from.
        valid: The rows to predict out of fold; empty in a refit. `Stopper` uses their labels safely.
        test: The positions of the test rows.
        parts: The outputs of the model's features, for all rows.
        folds: For inner splits.
        stopping: Which validation rows may stop training for which; see `Folds.stopping_parts`.
        columns: Keep only the output columns, and the whole features, of these names.
        start: Raw scores to boost from, for all of the competition's rows.
        seed: For everything random.
        deadline: On the monotonic clock: a learner that works in rounds stops here with what it has.
        round_limits: For a refit or a rerun: the last round of each fit to come. Each `Stopper` takes one.
        groups: The query of each of the competition's rows, numbered from 0, under a grouped metric.
        model_bytes: A fitted model larger than this will not be kept, so a learner need not build it.
        test_may_use_valid: Whether the test predictions may learn from the validation rows too.
        assembly_seconds: Collects the time spent on matrices, which is not the learner's own.
    """

    task: Task
    loss: Loss
    train: Rows
    valid: Rows
    test: np.ndarray
    parts: Sequence[Part]
    folds: Folds
    stopping: tuple[np.ndarray, np.ndarray]
    columns: Sequence[str] | None = None
    start: np.ndarray | None = None
    seed: int = 0
    deadline: float = math.inf
    round_limits: list[int] = field(default_factory=list)
    groups: np.ndarray | None = None
    model_bytes: float = math.inf
    test_may_use_valid: bool = False
    assembly_seconds: list[float] = field(default_factory=list)

    def matrices(self, form: Form) -> Matrices:
        """Build the training, validation and test matrices, which are the result's `values`.

        Args:
            form: "trees", "scaled", "sparse" or "raw".
        """
        started = time.monotonic()
        matrices = assemble(self.parts, form, [self.train.positions, self.valid.positions, self.test], self.columns)
        self.assembly_seconds.append(time.monotonic() - started)
        return matrices

    def groups_of(self, rows: Rows) -> np.ndarray | None:
        """Return the group of each of some rows, or None if there are no groups.

        Args:
            rows: Such as `train`.
        """
        return None if self.groups is None else self.groups[rows.positions]

    def matrices_key(self) -> str:
        """Return a key that is equal for problems with equal matrices."""
        rows = [self.train.positions, self.valid.positions, self.test]
        return content_key([part.key for part in self.parts], self.columns, rows)

    def holdout(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Return places among the training rows to fit on and to hold back, cut as the folds' kind demands.

        Rows from outside the training file always fit, and copies of a row stay together.

        Args:
            share: About how much to hold back.
        """
        own = np.unique(self.train.positions[self.train.positions < self.folds.roles.shape[1]])
        fit, held = self.folds.holdout(own, share, self.seed)
        fits = np.isin(self.train.positions, own[fit]) | ~np.isin(self.train.positions, own)
        return np.flatnonzero(fits), np.flatnonzero(np.isin(self.train.positions, own[held]))

    def relabelled(self, transform: Transform, **changes: Any) -> Self:
        """Return the problem with other labels.

        Args:
            transform: Takes the training labels, and then the validation labels.
            **changes: Other fields to replace.
        """
        train, valid = (replace(rows, labels=transform(rows.labels)) for rows in (self.train, self.valid))
        return replace(self, train=train, valid=valid, **changes)

    def sharing_time(self, fits_left: int) -> Self:
        """Return the problem with an even share of the time left.

        Args:
            fits_left: How many fits must still be made, this one included.
        """
        now = time.monotonic()
        return replace(self, deadline=now + (self.deadline - now) / fits_left)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model, with its predictions for the problem's rows.

    Args:
        valid: Validation rows x `task.width`.
        test: Test rows x `task.width`.
        rounds: The best round of each fit.
        last_rounds: The last round that each fit trained.
        was_cut: Whether the deadline stopped a fit.
        importances: Shares by column name.
        predictor: Gives `test` again, and scores new rows. Without one, the trial cannot be packaged.
    """

    valid: np.ndarray
    test: np.ndarray
    rounds: list[int] = field(default_factory=list)
    last_rounds: list[int] = field(default_factory=list)
    was_cut: bool = False
    importances: dict[str, float] = field(default_factory=dict)
    predictor: Predictor | None = None

    @classmethod
    def of(cls, predict: Callable[[Any], np.ndarray], matrices: Matrices, **fields: Any) -> Self:
        """Predict the validation and test rows with a fitted model.

        Args:
            predict: Takes a matrix of one row or more. It is saved, so it should pickle.
            matrices: The problem's matrices.
            **fields: Other fields, such as `importances`.
        """
        _, valid, test = matrices.values
        answers = np.asarray(predict(test)).reshape(test.shape[0], -1)
        held_out = np.asarray(predict(valid)).reshape(valid.shape[0], -1) if valid.shape[0] else answers[:0]
        return cls(held_out, answers, predictor=OnMatrix(matrices.encoder, predict), **fields)

    @classmethod
    def joined(cls, fits: Sequence["Fitted"], join: Callable[[list[np.ndarray]], np.ndarray]) -> Self:
        """Make one fit of several.

        Args:
            fits: Fits for the same rows.
            join: Takes a list of their predictions, as `numpy.hstack` does.
        """
        predictors = [fit.predictor for fit in fits if fit.predictor]
        return cls(
            join([fit.valid for fit in fits]),
            join([fit.test for fit in fits]),
            [count for fit in fits for count in fit.rounds],
            [count for fit in fits for count in fit.last_rounds],
            any(fit.was_cut for fit in fits),
            mean_importances(fits),
            Joined(predictors, join) if len(predictors) == len(fits) else None,
        )

    def mapped(self, transform: Transform) -> Self:
        """Return the fit with all its predictions transformed, those for new rows included.

        Args:
            transform: Takes predictions.
        """
        predictor = self.predictor and Mapped(self.predictor, transform)
        return replace(self, valid=transform(self.valid), test=transform(self.test), predictor=predictor)

    def with_start(self, transform: Transform) -> Self:
        """Return the fit with new rows' starting scores transformed as the problem's were.

        Args:
            transform: Takes raw scores.
        """
        return replace(self, predictor=self.predictor and MappedStart(self.predictor, transform))


def mean_importances(fits: Sequence[Fitted]) -> dict[str, float]:
    """Average the importances of several fits.

    Args:
        fits: The fits.
    """
    importances: dict[str, float] = {}
    for fit in fits:
        for name, value in fit.importances.items():
            importances[name] = importances.get(name, 0.0) + value / len(fits)
    return importances


def shares(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    """Return importances that sum to one, added up over the matrix columns of one name.

    Args:
        names: The name of each matrix column.
        values: The importance of each.
    """
    places, distinct = pd.factorize(np.asarray(names, dtype=object))
    totals = np.bincount(places, values)
    return dict(zip(distinct.tolist(), (totals / (totals.sum() or 1.0)).tolist(), strict=True))
