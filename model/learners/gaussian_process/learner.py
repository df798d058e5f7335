"""The Gaussian process as a learner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from medalist.competition.losses import Loss
from medalist.model.learners.base import Size
from medalist.model.learners.gaussian_process.hyperparameters import learn
from medalist.model.learners.gaussian_process.kernel import Kernel
from medalist.model.learners.gaussian_process.likelihood import observe
from medalist.model.learners.gaussian_process.posterior import Posterior, condition_by_experts, condition_exactly
from medalist.model.learners.parameters import LibraryLearner
from medalist.model.training.predictors import OnMatrix, Transform
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Choice, Dimension, Uniform

SHARPER = 1.15
"""From one sharpness of the probabilities to the next that is tried."""
MOST_RAMPS = 1000
LARGEST_BATCH = 1200


class GaussianProcess(LibraryLearner):
    """A Gaussian process that learns a length scale, a warp and an additive curve for each column.

    It is often the best single model on small tables and wherever the target is a smooth function of several columns.
    Its hyperparameters are learnt anew on each split's training rows. The test rows are predicted from the
    validation rows too, which costs almost nothing more.

    Args:
        **params: Any of these.
            steps: Of gradient descent on the hyperparameters.
            batch_size: The rows of each step.
            shrinkage: How strongly the columns' length scales are drawn together.
            bins: The pieces of each column's warp and curve.
            rotates: Also learn a linear mix of the columns. It suits many rows of a few numbers.
            exact_rows: With more labelled rows, it is Nyström's approximation corrected by local experts.
            landmarks: The rank of that approximation.
            expert_rows: The rows of each local expert, or 0 for none.

    Example:
        >>> GaussianProcess(steps=150, rotates=True)
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {
        "steps": 80,
        "batch_size": 400,
        "shrinkage": 1.0,
        "bins": 8,
        "rotates": False,
        "exact_rows": 5000,
        "landmarks": 600,
        "expert_rows": 500,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "shrinkage": Uniform(0.2, 10, log=True),
        "bins": Choice([1, 4, 8, 20]),
        "rotates": Choice([False, True]),
    }
    needs_standard_target: ClassVar[bool] = True
    learns_from_valid: ClassVar[bool] = True
    losses: ClassVar = ("squared", "binary", "multiclass")

    def cost(self, size: Size) -> float:
        return 0.6 * size.targets * self._cost_of_one_target(size)

    def _cost_of_one_target(self, size: Size) -> float:
        p, rows = self.params, size.rows
        columns = 1.3 * size.columns
        ramps, batch = columns * self._bins(size.columns) * 0.6, min(rows, p["batch_size"])
        pair = 5e-9 + 5e-11 * (2 * columns + size.outputs)
        learning = p["steps"] * (1.2e-3 + batch**2 * (1.6e-8 + 3e-11 * batch + 5e-11 * (ramps + 4 * columns)))
        encoding = (rows + size.predicted_rows) * ramps * 2.5e-8
        if rows <= 0.8 * p["exact_rows"]:
            return 0.03 + learning + encoding + rows * (1.5 * rows + size.predicted_rows) * pair + 1.5e-11 * rows**3
        spanning = 1.25 * rows * (p["landmarks"] * pair + 3e-11 * (p["landmarks"] + ramps) ** 2)
        local = p["expert_rows"] * (5 * rows * (pair + 1.5e-11 * p["expert_rows"]) + 2 * size.predicted_rows * pair)
        return 0.03 + learning + encoding + spanning + local + size.predicted_rows * p["landmarks"] * pair

    def memory(self, size: Size) -> float:
        p, rows = self.params, 1.25 * size.rows
        ramps = size.columns * self._bins(size.columns)
        return super().memory(size) + 8 * rows * (2 * ramps + (rows if rows <= p["exact_rows"] else p["landmarks"]))

    def efforts(self, size: Size) -> list[Self]:
        quicker = self.replace(steps=50, batch_size=300, exact_rows=3000, landmarks=400, expert_rows=300)
        return [self, quicker, quicker.replace(steps=35, batch_size=250, landmarks=250, expert_rows=0, bins=4)]

    def stronger(self, size: Size, rounds: int) -> list[tuple[Self, float]]:
        p = self.params
        if p["batch_size"] >= min(size.rows, LARGEST_BATCH):
            return []
        larger = {
            name: round(1.6 * p[name]) for name in ("steps", "batch_size", "exact_rows", "landmarks", "expert_rows")
        }
        return [(self.replace(**larger), 2.5 / p["batch_size"])]

    def fit_predict(self, problem: Problem) -> Fitted:
        params, matrices = self.params, problem.matrices(self.form)
        train, valid, test = matrices.values
        labelled = [problem.train, *[problem.valid] * problem.test_may_use_valid]
        rows = np.vstack([train, valid][: len(labelled)])
        labels = np.vstack([part.labels for part in labelled])
        weights = np.concatenate([part.relative_weights for part in labelled])
        observed = observe(problem.task, rows, labels, weights, len(train))
        sources, names = pd.factorize(np.array(matrices.names))
        signal = observed.signal / (max(1.0, params["shrinkage"]) ** 0.5 if observed.prior else 1.0)
        kernel = Kernel(train, sources, self._bins(len(names)), params["rotates"], signal)
        learn(kernel, train, observed, params["steps"], params["batch_size"], params["shrinkage"], problem.seed)

        given = kernel, kernel.embed(rows), observed.values, kernel.variances[2] * observed.noise_factors
        sizes = sorted({len(train), len(rows)})
        if len(rows) <= params["exact_rows"]:
            posteriors = condition_exactly(*given, sizes)
        else:
            posteriors = condition_by_experts(*given, sizes, params["landmarks"], params["expert_rows"], problem.seed)

        predict = partial(_predictions, problem.loss, observed.to_raw, observed.prior)
        mean = posteriors[0](valid) if len(valid) else observed.values[:0]
        most = 20 if problem.task.predicts_probabilities else 1
        stopper = Stopper(
            replace(problem, deadline=np.inf), most, lambda best: 2, usual_round=1, least_gain=4e-3, sharpens=True
        )
        for step in stopper.stages():
            if not stopper.report(step, partial(predict, valid, mean, step)):
                break
        model = _Model(posteriors[-1], predict, int(stopper.best_rounds[-1]))
        importances = shares(list(names), kernel.relevance())
        return stopper.fitted(model(test), importances, OnMatrix(matrices.encoder, model))

    def _bins(self, columns: int) -> int:
        return max(1, min(self.params["bins"], MOST_RAMPS // max(columns, 1)))


@dataclass(frozen=True, eq=False)
class _Model:
    posterior: Posterior
    predict: Callable[[np.ndarray, np.ndarray, int], np.ndarray]
    step: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.predict(values, self.posterior(values), self.step)


def _predictions(
    loss: Loss,
    to_raw: Callable[..., np.ndarray],
    prior: Transform | None,
    rows: np.ndarray,
    mean: np.ndarray,
    step: int,
) -> np.ndarray:
    return loss.from_raw(to_raw(mean, SHARPER ** (step - 1)) + (prior(rows) if prior else 0.0))
