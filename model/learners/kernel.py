"""Learners that work by distance between rows: support vector machines and nearest neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from medalist.feature.engine.matrix import Matrices
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.linear import fit_penalised
from medalist.model.learners.scikit import FittedEstimator, fit_estimator
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.tuning.space import Choice, Dimension, Integer, Uniform


class SVM(Learner):
    """With an RBF kernel; `gamma` multiplies scikit-learn's "scale".

    Above `exact_rows` training rows it is a linear model on Nyström's approximation with `landmarks` rows.
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {"C": 1.0, "gamma": 0.5, "exact_rows": 9000, "landmarks": 1000}
    space: ClassVar[Mapping[str, Dimension]] = {
        "C": Uniform(0.2, 20, log=True),
        "gamma": Uniform(0.05, 2, log=True),
    }
    needs_standard_target: ClassVar[bool] = True

    def cost(self, size: Size) -> float:
        n_rows, landmarks = size.rows + size.predicted_rows, self.params["landmarks"]
        if size.rows > self.params["exact_rows"]:
            return 0.5 + n_rows * landmarks * (5e-11 * (size.columns + landmarks) + 4e-8 * size.outputs**0.7)
        return 0.03 + size.rows * (n_rows * (1e-8 + 4e-11 * size.columns) + size.rows * 1.5e-8 * size.outputs**0.5)

    def memory(self, size: Size) -> float:
        is_exact = size.rows <= self.params["exact_rows"]
        kernel = 20 * size.rows**2 if is_exact else 10 * (size.rows + size.predicted_rows) * self.params["landmarks"]
        return super().memory(size) + kernel

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.kernel_approximation import Nystroem

        params, matrices = self.params, problem.matrices(self.form)
        values = matrices.values
        gamma = params.pop("gamma") / max(float(values[0].var(axis=0).sum()), 1e-9)
        exact_rows, landmarks = params.pop("exact_rows"), params.pop("landmarks")
        if len(problem.train) <= exact_rows:
            return _fit_exactly(problem, matrices, gamma, params)
        mapping = Nystroem(gamma=gamma, n_components=landmarks, random_state=problem.seed).fit(values[0])
        mapped = [mapping.transform(rows) if len(rows) else rows for rows in values]
        fit = fit_penalised(problem, replace(matrices, values=mapped, names=[]), alpha=0.3 / params["C"])
        assert isinstance(fit.predictor, OnMatrix)
        return replace(fit, predictor=OnMatrix(matrices.encoder, partial(_on_mapped, mapping, fit.predictor.predict)))


def _on_mapped(mapping: Any, predict: Any, values: np.ndarray) -> np.ndarray:
    return predict(mapping.transform(values))


def _fit_exactly(problem: Problem, matrices: Matrices, gamma: float, params: dict[str, Any]) -> Fitted:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC, SVR

    # BLAS computes the kernel many times faster than libsvm does.
    train, rows, calibration = matrices.values[0], problem.train, None
    kernel = rbf_kernel(train, gamma=gamma).astype(np.float64)
    if problem.task.predicts_probabilities:
        machine = SVC(kernel="precomputed", decision_function_shape="ovo", **params)
        # Margins become probabilities through a holdout, which must know every class for its margins to match.
        fit, held = problem.holdout(0.25)
        fit = np.union1d(fit, np.unique(rows.labels, return_index=True)[1])
        if len(np.unique(rows.labels[held])) < len(np.unique(rows.labels)):
            held = np.union1d(held, np.unique(rows.labels, return_index=True)[1])
        fit_estimator(machine, kernel[np.ix_(fit, fit)], rows.take(fit), problem)
        margins = machine.decision_function(kernel[np.ix_(held, fit)]).reshape(len(held), -1)
        calibration = fit_estimator(LogisticRegression(), margins, rows.take(held), problem)
    else:
        machine = SVR(kernel="precomputed", **params)
    fit_estimator(machine, kernel, rows, problem)
    return Fitted.of(_Machine(machine, train, gamma, calibration), matrices)


@dataclass(frozen=True, eq=False)
class _Machine:
    machine: Any
    train: np.ndarray
    gamma: float
    calibration: FittedEstimator | None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([self._predict(chunk) for chunk in np.array_split(values, 1 + len(values) // 2000)])

    def _predict(self, chunk: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        near, machine = rbf_kernel(chunk, self.train, gamma=self.gamma), self.machine
        if self.calibration is None:
            return (near[:, machine.support_] @ machine.dual_coef_.T) + machine.intercept_
        return self.calibration(machine.decision_function(near).reshape(len(chunk), -1))


class KNN(Learner):
    """Neighbours are sought among at most `max_rows` training rows."""

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {"n_neighbors": 25, "weights": "distance", "max_rows": 100_000}
    space: ClassVar[Mapping[str, Dimension]] = {
        "n_neighbors": Integer(3, 200, log=True),
        "weights": Choice(["uniform", "distance"]),
    }

    def cost(self, size: Size) -> float:
        return 0.03 + min(size.rows, self.params["max_rows"]) * size.predicted_rows * (2e-9 + 5e-11 * size.columns)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        params = self.params
        matrices = problem.matrices(self.form)
        train = matrices.values[0]
        kept = np.sort(np.random.default_rng(problem.seed).permutation(len(train))[: params.pop("max_rows")])
        params["n_neighbors"] = max(1, min(params["n_neighbors"], len(kept) // 2))
        kind = KNeighborsClassifier if problem.task.predicts_probabilities else KNeighborsRegressor
        model = fit_estimator(kind(**params), train[kept], problem.train.take(kept), problem)
        return Fitted.of(model, matrices)
