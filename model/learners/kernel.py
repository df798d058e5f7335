"""Learners that work by distance between rows: support vector machines and nearest neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from medalist.feature.engine.matrix import Matrices
from medalist.model.learners.base import Size
from medalist.model.learners.linear import fit_penalised
from medalist.model.learners.parameters import LibraryLearner, make_estimator, signature_names
from medalist.model.learners.scikit import FittedEstimator, fit_estimator
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.tuning.space import Choice, Dimension, Integer, Uniform
from medalist.runtime.errors import InputError
from medalist.runtime.resources import granted


class SVM(LibraryLearner):
    """A support vector machine, with an RBF kernel unless `kernel` names another.

    Args:
        gamma: A multiple of scikit-learn's "scale", or one of its words.
        exact_rows: Above this many training rows, it is a linear model on Nyström's approximation of the kernel.
        landmarks: The rows that the approximation keeps.
        **params: Those of scikit-learn's `SVC` or `SVR`.

    Example:
        >>> SVM(C=2.0, gamma=0.25)
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {"C": 1.0, "gamma": 0.5, "exact_rows": 9000, "landmarks": 1000}
    space: ClassVar[Mapping[str, Dimension]] = {
        "C": Uniform(0.2, 20, log=True),
        "gamma": Uniform(0.05, 2, log=True),
    }
    usual: ClassVar = ("kernel", "class_weight", "random_state")
    unused: ClassVar = ("verbose", "probability", "cache_size", "decision_function_shape", "break_ties")
    needs_standard_target: ClassVar[bool] = True

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.svm import SVC, SVR

        return signature_names(SVC, SVR)

    def cost(self, size: Size) -> float:
        n_rows, landmarks = size.rows + size.predicted_rows, self.params["landmarks"]
        if size.rows > self.params["exact_rows"]:
            return 0.5 + n_rows * landmarks * (5e-11 * (size.columns + landmarks) + 4e-8 * size.outputs**0.7)
        by_row = n_rows * (1e-8 + 4e-11 * size.columns) + size.rows * 1.5e-8 * size.outputs**0.5
        return 0.03 + size.rows * (by_row + 2e-9 * size.outputs**3)  # Calibration takes a margin for each class pair.

    def memory(self, size: Size) -> float:
        is_exact = size.rows <= self.params["exact_rows"]
        kernel = 20 * size.rows**2 if is_exact else 10 * (size.rows + size.predicted_rows) * self.params["landmarks"]
        return super().memory(size) + kernel

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.kernel_approximation import Nystroem

        problem, params = self.unpack(problem)
        matrices = problem.matrices(self.form)
        values, name = matrices.values, params.pop("kernel", "rbf")
        gamma, scale = params.pop("gamma"), 1 / max(float(values[0].var(axis=0).sum()), 1e-9)
        gamma = {"scale": scale, "auto": 1 / values[0].shape[1]}.get(gamma) or gamma * scale
        shape = {"gamma": gamma, "degree": params.pop("degree", 3), "coef0": params.pop("coef0", 0.0)}
        exact_rows, landmarks = params.pop("exact_rows"), params.pop("landmarks")
        if len(problem.train) <= exact_rows:
            return _fit_exactly(problem, matrices, shape | {"metric": name, "filter_params": True}, params)
        if extra := sorted(params.keys() - {"C"}):
            raise InputError(
                f"{extra[0]} needs an exact SVM, which is fitted on up to {exact_rows:,} rows. "
                f"Remove it, or raise exact_rows to {len(problem.train):,}."
            )
        mapping = Nystroem(name, **shape, n_components=landmarks, random_state=problem.seed).fit(values[0])
        mapped = [mapping.transform(rows) if len(rows) else rows for rows in values]
        fit = fit_penalised(problem, replace(matrices, values=mapped, names=[]), alpha=0.3 / params["C"])
        assert isinstance(fit.predictor, OnMatrix)
        return replace(fit, predictor=OnMatrix(matrices.encoder, partial(_on_mapped, mapping, fit.predictor.predict)))


def _on_mapped(mapping: Any, predict: Any, values: np.ndarray) -> np.ndarray:
    return predict(mapping.transform(values))


def _fit_exactly(problem: Problem, matrices: Matrices, shape: dict[str, Any], params: dict[str, Any]) -> Fitted:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics.pairwise import pairwise_kernels
    from sklearn.svm import SVC, SVR

    # BLAS computes the kernel many times faster than libsvm does.
    train, rows, calibration = matrices.values[0], problem.train, None
    kernel = pairwise_kernels(train, **shape).astype(np.float64)
    if problem.task.predicts_probabilities:
        machine = make_estimator(SVC, params, kernel="precomputed", decision_function_shape="ovo")
        # Margins become probabilities through a holdout, which must know every class for its margins to match.
        fit, held = problem.holdout(0.25)
        fit = np.union1d(fit, np.unique(rows.labels, return_index=True)[1])
        if len(np.unique(rows.labels[held])) < len(np.unique(rows.labels)):
            held = np.union1d(held, np.unique(rows.labels, return_index=True)[1])
        fit_estimator(machine, kernel[np.ix_(fit, fit)], rows.take(fit), problem)
        margins = machine.decision_function(kernel[np.ix_(held, fit)]).reshape(len(held), -1)
        calibration = fit_estimator(LogisticRegression(), margins, rows.take(held), problem)
    else:
        machine = make_estimator(SVR, params, kernel="precomputed")
    fit_estimator(machine, kernel, rows, problem)
    return Fitted.of(_Machine(machine, train, shape, calibration), matrices)


@dataclass(frozen=True, eq=False)
class _Machine:
    machine: Any
    train: np.ndarray
    shape: dict[str, Any]
    """The kernel, as `pairwise_kernels` takes it."""
    calibration: FittedEstimator | None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([self._predict(chunk) for chunk in np.array_split(values, 1 + len(values) // 2000)])

    def _predict(self, chunk: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import pairwise_kernels

        near, machine = pairwise_kernels(chunk, self.train, **self.shape), self.machine
        if self.calibration is None:
            return (near[:, machine.support_] @ machine.dual_coef_.T) + machine.intercept_
        return self.calibration(machine.decision_function(near).reshape(len(chunk), -1))


class KNN(LibraryLearner):
    """Nearest neighbours, weighted by distance.

    Args:
        max_rows: Neighbours are sought among at most this many training rows.
        **params: Those of scikit-learn's `KNeighborsClassifier`.

    Example:
        >>> KNN(n_neighbors=50, p=1)
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {"n_neighbors": 25, "weights": "distance", "max_rows": 100_000}
    space: ClassVar[Mapping[str, Dimension]] = {
        "n_neighbors": Integer(3, 200, log=True),
        "weights": Choice(["uniform", "distance"]),
    }

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.neighbors import KNeighborsClassifier

        return signature_names(KNeighborsClassifier)

    def cost(self, size: Size) -> float:
        return 0.03 + min(size.rows, self.params["max_rows"]) * size.predicted_rows * (2e-9 + 5e-11 * size.columns)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        params = self.params | {"n_jobs": granted().cores}
        matrices = problem.matrices(self.form)
        train = matrices.values[0]
        kept = np.sort(np.random.default_rng(problem.seed).permutation(len(train))[: params.pop("max_rows")])
        params["n_neighbors"] = max(1, min(params["n_neighbors"], len(kept) // 2))
        kind = KNeighborsClassifier if problem.task.predicts_probabilities else KNeighborsRegressor
        model = fit_estimator(kind(**params), train[kept], problem.train.take(kept), problem)
        return Fitted.of(model, matrices)
