"""What every learner is, and the handling of targets that they all share."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from medalist.competition.losses import Pinball
from medalist.competition.task import Multiclass
from medalist.feature.engine.matrix import Form
from medalist.model.learners.scikit import fit_estimator, importances_of
from medalist.model.training.predictors import Constant
from medalist.model.training.problem import Fitted, Problem
from medalist.model.tuning.space import Dimension
from medalist.runtime.errors import InputError
from medalist.runtime.resources import Resources
from medalist.runtime.spec import Spec


@dataclass(frozen=True)
class Size:
    """One split of a trial, as far as its cost goes.

    Args:
        rows: Training rows.
        predicted_rows: Validation and test rows.
        columns: Of the dense outputs.
        sparse_entries: Per row, of the sparse outputs.
        outputs: The width of the predictions.
        levels: How many each category column has.
        targets: How many fits a learner that takes one target at a time must make.
    """

    rows: int
    predicted_rows: int
    columns: int
    sparse_entries: float
    outputs: int
    levels: tuple[int, ...] = ()
    targets: int = 1


class Learner(Spec):
    """A way to fit. For one of your own, write `fit` and `predict`.

    Set `form` to choose what `X` is: "trees", "scaled", "sparse", or "raw" for a DataFrame of the input columns.
    A learner that needs the validation rows or the deadline writes `fit_predict` instead.

    Args:
        **params: They go to the library behind a built-in learner, over its `defaults`.

    Example:
        >>> class Median(Learner):
        ...     def fit(self, X, y):
        ...         self.median = np.median(y)
        ...
        ...     def predict(self, X):
        ...         return np.full(len(X), self.median)
    """

    form: ClassVar[Form] = "trees"
    defaults: ClassVar[Mapping[str, Any]] = {}
    space: ClassVar[Mapping[str, Dimension]] = {}
    """What a tuner searches when it is given no dimension."""
    losses: ClassVar[tuple[str, ...]] = ("squared", "absolute", "binary", "multiclass")
    """The losses that it can minimise. For any other it is given a regression that stands in for the task."""
    takes_several_targets: ClassVar[bool] = False
    needs_standard_target: ClassVar[bool] = False
    needs_classes: ClassVar[bool] = False
    can_boost_from: ClassVar[bool] = False
    varies_by_seed: ClassVar[bool] = False
    """Whether averaging several seeds helps."""
    learns_from_valid: ClassVar[bool] = False
    """Whether its test predictions already use the validation rows, so that a refit adds nothing."""

    imports: ClassVar[tuple[str, ...]] = ()
    """Slow modules, which a worker imports before a fit's time starts to count."""

    def __init__(self, **params: Any) -> None:
        vars(self).update(params)

    @property
    def name(self) -> str:
        """What its trials are called."""
        return type(self).__name__.lower()

    @property
    def params(self) -> dict[str, Any]:
        """Its arguments over its defaults."""
        return {**self.defaults, **self.arguments()}

    def check(self) -> None:
        """Raise `InputError` if its arguments cannot work. It is called before any fit starts."""

    def fit(self, X: Any, y: np.ndarray) -> Any:
        """Learn from one split's training rows. It runs on a copy of the learner, so it may store what it likes.

        Add a `sample_weight` argument to get the rows' weights; otherwise rows are repeated in proportion to them.

        Args:
            X: The training rows, in the learner's `form`.
            y: The target's values, or the positions of the classes.

        Returns:
            Something with a `predict` method, or None if that is the learner itself.
        """
        raise NotImplementedError(f"{type(self).__name__} must define fit and predict")

    def predict(self, X: Any) -> np.ndarray:
        """Return a value for each row, the probability of class 1, or a column of probabilities for each class.

        Args:
            X: Any rows, in the learner's `form`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict")

    def fit_predict(self, problem: Problem) -> Fitted:
        """Fit on one split, and predict its validation and test rows.

        Args:
            problem: The split's rows, features, loss and deadline.
        """
        matrices = problem.matrices(self.form)
        model = fit_estimator(copy.deepcopy(self), matrices.values[0], problem.train, problem)
        return Fitted.of(model, matrices, importances=importances_of(model.estimator, matrices.names))

    def cost(self, size: Size) -> float:
        """Estimate the seconds for one split on one core. The scheduler corrects it by what it sees.

        Args:
            size: Of the split.
        """
        return 0.05 + 1e-6 * size.rows * size.columns * size.outputs

    def gpu_cost(self, size: Size) -> float:
        """Estimate the seconds for one split, where its `resources` include a GPU.

        Args:
            size: Of the split.
        """
        return self.cost(size)

    def memory(self, size: Size) -> float:
        """Estimate the peak bytes for one split.

        Args:
            size: Of the split.
        """
        cells = size.columns + (2 * size.sparse_entries if self.form == "sparse" else 0)
        return (size.rows + size.predicted_rows) * cells * (6 if self.form == "trees" else 24)

    def resources(self, size: Size, gpus: int) -> Resources:
        """Declare what one split's fit needs.

        Args:
            size: Of the split.
            gpus: How many the workers have.
        """
        return Resources(memory=self.memory(size))

    def efforts(self, size: Size) -> list[Self]:
        """List versions of itself from the most thorough to the quickest, for the scheduler to choose from.

        Args:
            size: Of the split.
        """
        return [self]

    def stronger(self, size: Size, rounds: int) -> list[tuple[Self, float]]:
        """List costlier versions for a long run, costliest first, each with the share of its loss that it may save.

        Args:
            size: Of the split.
            rounds: The best round of a fit of this version, or 0.
        """
        return []

    def solve(self, problem: Problem) -> Fitted:
        """Run `fit_predict` on the problem, recast into what this learner can take.

        Args:
            problem: One split.
        """
        labels, task = problem.train.labels, problem.task
        if problem.loss.name not in self.losses:
            return self._solve_plain(problem)
        if len(task.plain.targets) > 1 and not self.takes_several_targets:
            return self._solve_each_target(problem)
        if isinstance(problem.loss, Pinball) and len(problem.loss.levels) > 1:
            return self._solve_each_level(problem)
        if (labels == labels[0]).all():
            row = task.ideal(labels[:1])
            return Fitted(row.repeat(len(problem.valid), 0), row.repeat(len(problem.test), 0), predictor=Constant(row))
        if problem.loss.name not in ("squared", "absolute", "quantile"):  # The others need the labels as they are.
            return self.fit_predict(problem)
        if self.needs_classes:
            return self.solve_as_classes(problem)
        return self._solve_standardised(problem)

    def solve_as_classes(self, problem: Problem, most: int = 12) -> Fitted:
        """Classify one ordered target into bins, and predict the expected value.

        Args:
            problem: One split.
            most: The most bins.
        """
        values = problem.train.labels[:, 0]
        floors = np.unique(values)
        if len(floors) > most:
            floors = np.unique([*np.quantile(values, np.arange(most) / most, method="lower"), floors[1]])
        task = Multiclass(problem.task.targets, tuple(map(str, floors)))
        binned = problem.relabelled(
            lambda labels: np.searchsorted(floors[1:], labels, side="right").astype(float),
            task=task,
            loss=task.loss(),
            start=None,
        )
        bins = binned.train.labels[:, 0].astype(int)
        return self.solve(binned).mapped(partial(_expected, np.bincount(bins, values) / np.bincount(bins)))

    def _solve_plain(self, problem: Problem) -> Fitted:
        if problem.start is not None:
            raise InputError(
                f"boost_from needs a learner that minimises the {problem.loss.name} loss, not {self.name}."
            )
        task = problem.task
        plain = problem.relabelled(task.plain_labels, task=task.plain, loss=task.plain.loss())
        return self.solve(plain).mapped(task.from_plain)

    def _solve_each_level(self, problem: Problem) -> Fitted:
        fits, levels = [], problem.task.levels
        for place, level in enumerate(levels):
            column = partial(np.take, indices=[place], axis=1)
            start = None if problem.start is None else column(problem.start)
            one = replace(problem, task=problem.task.plain, loss=Pinball((level,)), start=start)
            fits.append(self.solve(one.sharing_time(len(levels) - place)).with_start(column))
        return Fitted.joined(fits, np.hstack)

    def _solve_standardised(self, problem: Problem) -> Fitted:
        labels = problem.train.labels
        centre, spread = labels.mean(axis=0), labels.std(axis=0) + 1e-300
        if not self.needs_standard_target:
            # Libraries hold labels in single precision and ignore tiny gains, so only such targets are moved.
            centre = np.where(np.abs(centre) > 1e3 * spread, centre, 0.0)
            spread = np.where((spread > 1e12) | (spread < 1e-2), spread, 1.0)
            if not centre.any() and (spread == 1).all():
                return self.fit_predict(problem)
        forward = partial(_standardised, centre, spread)
        start = None if problem.start is None else forward(problem.start)
        fit = self.fit_predict(problem.relabelled(forward, start=start))
        return fit.mapped(partial(_restored, centre, spread)).with_start(forward)

    def _solve_each_target(self, problem: Problem) -> Fitted:
        fits, targets = [], problem.task.targets
        for place, target in enumerate(targets):
            column = partial(np.take, indices=[place], axis=1)
            start = None if problem.start is None else column(problem.start)
            one = problem.relabelled(column, task=replace(problem.task, targets=(target,)), start=start)
            fits.append(self.solve(one.sharing_time(len(targets) - place)).with_start(column))
        return Fitted.joined(fits, np.hstack)


def _standardised(centre: np.ndarray, spread: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values - centre) / spread


def _restored(centre: np.ndarray, spread: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values * spread + centre


def _expected(values: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return chances @ values[:, None]
