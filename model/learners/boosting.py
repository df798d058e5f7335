"""What the gradient boosting libraries have in common."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from medalist.competition.groups import numbered
from medalist.competition.order_losses import OrderLoss
from medalist.feature.engine.matrix import MatrixEncoder
from medalist.model.learners.base import Size
from medalist.model.learners.categories import column_places
from medalist.model.learners.hardware import cores_for
from medalist.model.learners.links import Link, kind_of
from medalist.model.learners.parameters import LibraryLearner
from medalist.model.training.predictors import Boosted, MappedStart, OnMatrix, Predictor
from medalist.model.training.problem import Fitted, Problem, Rows
from medalist.model.training.stopping import Stopper
from medalist.runtime.errors import InputError

T = TypeVar("T")

RATES = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2, 0.3)
"""A few fixed steps, so that a rerun with a like budget finds its trials again."""
ROUNDS_TIMES_RATE = 20
"""About where boosting converges, whatever the rate."""
GAIN_PER_RATE = 0.12
"""About the share of the loss that is saved for each unit by which the learning rate falls."""
FEWEST_COLUMNS = 4
"""A tree that sees fewer seldom sees both columns of an interaction."""
OWN_ARGUMENTS = ("rounds", "categorical", "objective", "eval_metric", "early_stopping_rounds", "random_state")


def column_share(share: float, columns: int) -> float:
    """Raise the share of the columns that each tree sees, so that a narrow table shows it at least four.

    Args:
        share: What suits a wider table.
        columns: How many the table has.
    """
    return min(1.0, max(share, math.ceil(100 * FEWEST_COLUMNS / max(columns, 1)) / 100))


def trees_per_round(size: Size) -> float:
    """Return what a tree for each output costs, in whole trees. A class with few rows gets a small one.

    Args:
        size: Of the split.
    """
    return max(1.0, min(size.outputs, math.sqrt(size.outputs * size.rows / 100)))


class Booster(LibraryLearner):
    """Gradient boosting, with early stopping that does not flatter the score.

    Args:
        rounds: The most that it boosts; early stopping picks the count.
        early_stopping_rounds: The rounds to wait after the best one. By default it follows the learning rate.
        categorical: True for the library's own handling of the category columns, or the names of such columns.
        objective: One of the library's, in place of the one that suits the metric.
        eval_metric: What early stopping follows, if that is an error of values, AUC or NDCG.
        **params: The library's arguments, under any of its names for them.
    """

    losses: ClassVar[tuple[str, ...]] = (*LibraryLearner.losses, "quantile", "poisson", "listwise", "cox")
    can_boost_from: ClassVar[bool] = True
    varies_by_seed: ClassVar[bool] = True
    share_argument: ClassVar[str] = "colsample_bytree"
    """The argument that gives the share of the columns."""
    rounds_times_rate: ClassVar[float] = ROUNDS_TIMES_RATE

    @property
    def params(self) -> dict[str, Any]:
        """Its arguments over its defaults. As in the libraries, None leaves an argument unset."""
        return {**self.defaults, **{name: value for name, value in self.arguments().items() if value is not None}}

    @property
    def rate(self) -> float:
        """The learning rate."""
        return self.params["learning_rate"]

    def check(self) -> None:
        super().check()
        for name in ("learning_rate", "rounds"):
            if not isinstance(value := self.params.get(name, 1), int | float | np.number) or not value > 0:
                raise InputError(f"{name} is {value!r} in {type(self).__name__}. Give a number above zero.")

    def share(self, columns: int) -> float:
        """Return the share of the columns that a tree sees: the user's, or the default raised by `column_share`.

        Args:
            columns: How many the matrix has.
        """
        return self.arguments().get(self.share_argument) or column_share(self.defaults[self.share_argument], columns)

    def round_cost(self, size: Size) -> float:
        """Estimate the seconds for one round, of all the outputs.

        Args:
            size: Of the split.
        """
        raise NotImplementedError

    def cost(self, size: Size) -> float:
        rounds = min(self.rounds_times_rate / self.rate, self.params.get("rounds", np.inf))
        return 0.02 + 6e-8 * size.rows * size.columns + rounds * self.round_cost(size)

    def cores(self, size: Size) -> int:
        return cores_for(size.rows)

    def efforts(self, size: Size) -> list[Self]:
        return [self.replace(learning_rate=rate) for rate in RATES if rate >= self.rate] or [self]

    def stronger(self, size: Size, rounds: int) -> list[tuple[Self, float]]:
        rates = [rate for rate in RATES if self.rate / 5 <= rate <= self.rate / 2 and "rounds" not in self.arguments()]
        return [(self.replace(learning_rate=rate), GAIN_PER_RATE * (self.rate - rate)) for rate in rates]

    def solve(self, problem: Problem) -> Fitted:
        """Recast the problem for the user's objective, if there is one, and then solve it.

        Args:
            problem: One split.
        """
        objective, task, labels = self.params.get("objective"), problem.task, problem.train.labels
        kind, own_kind = kind_of(objective, problem), kind_of(None, problem)
        if task.plain is not task and (kind != own_kind or (callable(objective) and labels.shape[1] > 1)):
            return self._solve_plain(problem)
        for_classes = kind in ("multiclass", "one-vs-all")
        if for_classes and own_kind == "binary":  # The same loss, with one tree a round in place of two.
            return self.replace(objective=None).solve(problem)
        if for_classes and task.has_classes and not task.predicts_probabilities:
            return self.solve_as_classes(problem, len(task.classes))
        is_out_of_range = (kind in ("log", "binary") and labels.min() < 0) or (kind == "binary" and labels.max() > 1)
        if for_classes != task.has_class_columns or (kind == "cox") != (own_kind == "cox") or is_out_of_range:
            raise InputError(
                f"The objective {objective!r} does not suit the labels of this {task.kind} task. "
                "Remove it, and the objective follows the metric."
            )
        return super().solve(problem)

    def prepare(self, problem: Problem) -> "Plan":
        """Work out all about one fit that does not depend on the library.

        Args:
            problem: One split.
        """
        problem, params = self.unpack(problem)
        kind = kind_of(params.get("objective"), problem)
        if kind == "listwise":
            problem = replace(problem, train=problem.train.take(by_group(problem, problem.train)))
        wait = params.pop("early_stopping_rounds", 0)
        # A library's ranking objectives have scales of their own, so only the order of their scores is judged.
        ranks = kind == "listwise" and isinstance(params.get("objective"), str)
        # With little noise, the loss creeps down for thousands of rounds by less than a row's worth.
        creeps = not callable(params.get("objective"))
        stopper = Stopper(
            problem,
            max_rounds=int(params.pop("rounds", 400 / self.rate)),
            patience=lambda best: wait if wait > 0 else 5 + 1.2 / self.rate + 0.12 * best,
            usual_round=int(ROUNDS_TIMES_RATE / 2 / self.rate),
            least_gain=0.2 / max(len(problem.valid), 100) if creeps else 0.0,
            params=params | ({"eval_metric": "ndcg"} if ranks else {}),
        )
        objective, categorical = params.pop("objective", None), params.pop("categorical", False)
        step = int(np.clip(0.25 / self.rate, 1, 20))
        return Plan(problem, params, objective, kind, Link.of(kind, problem), categorical, stopper, step)

    def _solve_standardised(self, problem: Problem) -> Fitted:
        objective = self.params.get("objective")
        if callable(objective) or kind_of(objective, problem) != "values":  # These need the labels as they are.
            return self.fit_predict(problem)
        return super()._solve_standardised(problem)


@dataclass(frozen=True, eq=False)
class Plan:
    """One fit of a booster.

    Args:
        problem: The split, with the training rows sorted by group if the objective ranks.
        params: The arguments that are left for the library.
        objective: The user's: a name, a function from labels and raw scores to gradient and hessian, or None.
        kind: Of the objective; see `kind_of`.
        link: Between its raw scores and the predictions.
        categorical: The learner's argument.
        stopper: Follows the fit.
        step: The rounds from one report to the next.
    """

    problem: Problem
    params: dict[str, Any]
    objective: Any
    kind: str
    link: Link
    categorical: Any
    stopper: Stopper
    step: int

    def labels(self, rows: Rows) -> np.ndarray:
        """Return some rows' labels as one column. A survival time is given by its rank, negative if censored.

        Args:
            rows: Such as the training rows.
        """
        if self.kind != "cox":
            return rows.labels[:, 0]
        return (1 + np.unique(rows.labels[:, 1], return_inverse=True)[1]) * (2 * rows.labels[:, 0] - 1)

    def groups(self, rows: Rows) -> np.ndarray | None:
        """Return some rows' groups numbered from 0, if the objective ranks and there is a group column.

        Args:
            rows: Such as the training rows.
        """
        groups = self.problem.groups_of(rows)
        return numbered(groups, len(rows)) if self.kind == "listwise" and groups is not None else None

    def starts(self, needs_level: bool) -> list[Any]:
        """Return the raw scores of the training, validation and test rows before the first tree, or three Nones.

        Args:
            needs_level: Whether the library would start from zero, and not from a level of its own.
        """
        problem = self.problem
        sides = [problem.train.positions, problem.valid.positions, problem.test]
        if problem.start is not None:
            return [self.link.from_start(problem.start[rows]) for rows in sides]
        return [np.full((len(rows), problem.task.width), self.link.level) if needs_level else None for rows in sides]

    def derivatives(self, native: Mapping[str, str]) -> Callable[[np.ndarray, Any], Any] | None:
        """Return the objective as a function that LightGBM or XGBoost can call, or None if they have it built in.

        Args:
            native: The library's objective for each loss that it has.
        """
        loss, rows, objective = self.problem.loss, self.problem.train, self.objective
        if not callable(objective) and (objective or loss.name in native):
            return None
        groups = self.groups(rows)

        def weighted(raw: np.ndarray, _: Any) -> tuple[np.ndarray, ...]:
            if objective:
                parts = objective(rows.labels[:, 0], raw)
            else:
                assert isinstance(loss, OrderLoss)
                parts = [part[:, 0] for part in loss.gradients(rows.labels, raw.reshape(-1, 1), groups)]
            return tuple(part if rows.weights is None else (part.T * rows.weights).T for part in parts)

        return weighted

    def named_columns(self, columns: Sequence[str]) -> dict[str, Any]:
        """Return the constraints that name columns, rewritten with their places.

        Args:
            columns: The matrix's.
        """
        rewritten: dict[str, Any] = {}
        if isinstance(signs := self.params.get("monotone_constraints"), Mapping):
            named = column_places(list(signs), columns, self.problem)
            rewritten["monotone_constraints"] = [int(signs[name]) if name in named else 0 for name in columns]
        sets = self.params.get("interaction_constraints")
        if isinstance(sets, list | tuple) and any(isinstance(name, str) for names in sets for name in names):
            rewritten["interaction_constraints"] = [[*column_places(s, columns, self.problem).values()] for s in sets]
        return rewritten

    def boost(
        self,
        grow: Callable[[range], Any],
        predict_valid: Callable[[], np.ndarray],
        keep: Callable[[], T],
        widening: bool = False,
    ) -> T:
        """Boost until the stopper says to stop, and return what was kept at the best round.

        Args:
            grow: Adds some rounds, which are numbered from 0.
            predict_valid: Gives the validation predictions as they now stand.
            keep: Called at each best round so far.
            widening: Report further and further apart, since a report is costly.
        """
        stopper, wide = self.stopper, {round(4 * self.step * 1.4**power) for power in range(40)}
        stages = sorted({min(stage, stopper.max_rounds) for stage in wide}) if widening else stopper.stages(self.step)
        for stage in stages:
            grow(range(stopper.round, stage))
            goes_on = stopper.report(stage, predict_valid)
            if stopper.is_best:
                kept = keep()
            if not goes_on:
                break
        return kept

    def predictor(self, encoder: MatrixEncoder, trees: Callable[[Any], np.ndarray], has_starts: bool) -> Predictor:
        """Return the fitted model.

        Args:
            encoder: Builds the matrix.
            trees: Gives the library's raw scores for a matrix, without the starting scores that it was given.
            has_starts: Whether it was given any.
        """
        level = self.link.level if has_starts else 0.0
        return MappedStart(Boosted(OnMatrix(encoder, trees), self.link.from_raw, level), self.link.from_start)


def by_group(problem: Problem, rows: Rows) -> np.ndarray:
    """Return the order that puts each group's rows together, as the libraries' ranking objectives need.

    Args:
        problem: Has the groups, if there are any.
        rows: The rows to order.
    """
    return np.argsort(numbered(problem.groups_of(rows), len(rows)), kind="stable")


def group_weights(groups: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
    """Return each group's weight, which is the mean of its rows' weights.

    Args:
        groups: Numbered from 0.
        weights: Of the rows, or None.
    """
    return None if weights is None else np.bincount(groups, weights) / np.bincount(groups)
