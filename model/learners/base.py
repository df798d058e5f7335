"""What every learner is, and the handling of targets that they all share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from medalist.competition.task import Task
from medalist.feature.engine.matrix import Form
from medalist.model.training.problem import Fitted, Problem
from medalist.model.tuning.space import Dimension
from medalist.runtime.spec import Spec


@dataclass(frozen=True)
class Size:
    """One split of a trial, as far as its cost goes."""

    rows: int
    predicted_rows: int
    columns: int
    """Of the dense outputs."""
    sparse_entries: float
    """Per row, of the sparse outputs."""
    outputs: int


class Learner(Spec):
    """A way to fit. Keyword arguments go to the library behind it, over `defaults`.

    A subclass writes `fit_predict`; everything else calls `solve`.
    """

    form: ClassVar[Form] = "trees"
    defaults: ClassVar[Mapping[str, Any]] = {}
    space: ClassVar[Mapping[str, Dimension]] = {}
    """What a tuner searches when it is given no dimension."""
    takes_several_targets: ClassVar[bool] = False
    needs_standard_target: ClassVar[bool] = False
    needs_classes: ClassVar[bool] = False
    can_boost_from: ClassVar[bool] = False
    obeys_deadline: ClassVar[bool] = False

    def __init__(self, **params: Any) -> None:
        vars(self).update(params)

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def params(self) -> dict[str, Any]:
        return {**self.defaults, **self.arguments()}

    def fit_predict(self, problem: Problem) -> Fitted:
        raise NotImplementedError(f"{type(self).__name__} must define fit_predict")

    def cost(self, size: Size) -> float:
        """Rough seconds for one split on one core. The schedule corrects it by what it sees."""
        return 0.05 + 1e-6 * size.rows * size.columns * size.outputs

    def memory(self, size: Size) -> float:
        """Rough peak bytes for one split."""
        cells = size.columns + (2 * size.sparse_entries if self.form == "sparse" else 0)
        return (size.rows + size.predicted_rows) * cells * (6 if self.form == "trees" else 24)

    def efforts(self, size: Size) -> list[Self]:
        """Versions of itself from the most thorough to the quickest, for the schedule to choose from."""
        return [self]

    def solve(self, problem: Problem) -> Fitted:
        """`fit_predict`, on a problem recast into what this learner can take."""
        labels, task = problem.train.labels, problem.task
        if len(task.targets) > 1 and not self.takes_several_targets:
            return self._solve_each_target(problem)
        if (labels == labels[0]).all():
            constant = task.ideal(labels[:1])
            return Fitted(constant.repeat(len(problem.valid), axis=0), constant.repeat(len(problem.test), axis=0))
        if task.predicts_probabilities:
            return self.fit_predict(problem)
        if self.needs_classes:
            return self.solve_as_classes(problem)
        centre, spread = labels.mean(axis=0), labels.std(axis=0) + 1e-300
        # Libraries hold labels in single precision, which a large offset or scale would defeat.
        is_extreme = (np.abs(centre) > 1e3 * spread) | (spread > 1e12) | (spread < 1e-4)
        if not (self.needs_standard_target or is_extreme.any()):
            return self.fit_predict(problem)
        train, valid = (
            replace(rows, labels=(rows.labels - centre) / spread) for rows in (problem.train, problem.valid)
        )
        start = None if problem.start is None else (problem.start - centre) / spread
        fit = self.fit_predict(replace(problem, train=train, valid=valid, start=start))
        return replace(fit, valid=fit.valid * spread + centre, test=fit.test * spread + centre)

    def solve_as_classes(self, problem: Problem, most: int = 12) -> Fitted:
        """Classify one ordered target into bins, and predict the expected value."""
        values = problem.train.labels[:, 0]
        floors = np.unique(values)
        if len(floors) > most:
            floors = np.unique([*np.quantile(values, np.arange(most) / most, method="lower"), floors[1]])
        train, valid = (
            replace(rows, labels=np.searchsorted(floors[1:], rows.labels, side="right").astype(float))
            for rows in (problem.train, problem.valid)
        )
        bins = train.labels[:, 0].astype(int)
        means = (np.bincount(bins, values) / np.bincount(bins))[:, None]
        task = Task.of("multiclass", problem.task.targets, tuple(map(str, floors)))
        fit = self.solve(replace(problem, task=task, loss="multiclass", train=train, valid=valid, start=None))
        return replace(fit, valid=fit.valid @ means, test=fit.test @ means)

    def _solve_each_target(self, problem: Problem) -> Fitted:
        fits, targets = [], problem.task.targets
        for place, target in enumerate(targets):
            train, valid = (replace(rows, labels=rows.labels[:, [place]]) for rows in (problem.train, problem.valid))
            start = None if problem.start is None else problem.start[:, [place]]
            one = replace(problem, task=replace(problem.task, targets=(target,)), train=train, valid=valid, start=start)
            fits.append(self.solve(one.sharing_time(len(targets) - place)))
        return Fitted.joined(fits, np.hstack([fit.valid for fit in fits]), np.hstack([fit.test for fit in fits]))
