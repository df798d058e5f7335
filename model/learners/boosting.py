"""What the gradient boosting libraries have in common."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from medalist.feature.engine.matrix import MatrixEncoder
from medalist.model.learners.base import Learner, Size
from medalist.model.training.predictors import Boosted, OnMatrix, Predictor
from medalist.model.training.problem import Problem
from medalist.model.training.stopping import Stopper

RATES = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2, 0.3)
"""A few fixed steps, so that a rerun with a like budget finds its trials again."""
ROUNDS_TIMES_RATE = 20
"""About where boosting converges, whatever the rate."""

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A custom objective: (labels, raw scores) to (gradient, hessian)."""


class Booster(Learner):
    """`rounds` is the most that it boosts; early stopping picks the count."""

    can_boost_from: ClassVar[bool] = True

    @property
    def rate(self) -> float:
        return self.params["learning_rate"]

    def round_cost(self, size: Size) -> float:
        """Rough seconds for one round of one output."""
        raise NotImplementedError

    def cost(self, size: Size) -> float:
        rounds = min(ROUNDS_TIMES_RATE / self.rate, self.params.get("rounds", np.inf))
        return 0.02 + 6e-8 * size.rows * size.columns + rounds * size.outputs * self.round_cost(size)

    def efforts(self, size: Size) -> list[Self]:
        return [self.replace(learning_rate=rate) for rate in RATES if rate >= self.rate] or [self]

    def prepare(self, problem: Problem) -> tuple[dict[str, Any], Stopper, list[int]]:
        """The library's parameters, a stopper, and the rounds at which to report to it."""
        params = self.params
        stopper = Stopper(
            problem,
            max_rounds=params.pop("rounds", params.pop("n_estimators", int(400 / self.rate))),
            patience=lambda best: 5 + 1.2 / self.rate + 0.12 * best,
            usual_round=int(ROUNDS_TIMES_RATE / 2 / self.rate),
            params=params,
        )
        return params, stopper, stopper.stages(int(np.clip(0.25 / self.rate, 1, 20)))


def starting_scores(problem: Problem, objective: Any = None) -> list[Any] | None:
    """Raw scores of the training, validation and test rows before the first tree, if the library must be told."""
    rows = [problem.train.positions, problem.valid.positions, problem.test]
    if problem.start is not None:
        return [problem.start[positions] for positions in rows]
    if not callable(objective):
        return None
    return [np.full((len(positions), problem.task.width), _level(problem)) for positions in rows]


def _level(problem: Problem) -> float:
    return 0.0 if problem.task.predicts_probabilities else float(problem.train.labels.mean())


def boosted_predictor(problem: Problem, encoder: MatrixEncoder, trees: Callable[[Any], np.ndarray]) -> Predictor:
    """The fitted model of a booster that was given `starting_scores`; `trees` gives the trees' own raw scores."""
    return Boosted(OnMatrix(encoder, trees), problem.loss.from_raw, _level(problem))


def weighted_objective(objective: Objective, problem: Problem) -> Callable[[np.ndarray, Any], Any]:
    """A custom objective as LightGBM and XGBoost call it, which leave the sample weights to it."""
    labels, weights = problem.train.labels[:, 0], problem.train.weights

    def derivatives(raw: np.ndarray, _: Any) -> tuple[np.ndarray, ...]:
        return tuple(part if weights is None else (part.T * weights).T for part in objective(labels, raw))

    return derivatives


def from_raw(raw: np.ndarray, problem: Problem) -> np.ndarray:
    return problem.loss.from_raw(raw.reshape(-1, problem.task.width))
