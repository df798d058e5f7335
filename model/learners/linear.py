"""Linear and logistic regression, discriminant analysis and naive Bayes."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from medalist.competition.task import Task
from medalist.feature.engine.matrix import Matrices
from medalist.model.learners.base import Size
from medalist.model.learners.parameters import LibraryLearner, make_estimator, signature_names
from medalist.model.learners.scikit import fit_estimator, importances_of
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Dimension, Uniform
from medalist.runtime.errors import InputError


def fit_penalised(problem: Problem, matrices: Matrices, alpha: float | None = None, **params: Any) -> Fitted:
    """Fit ridge or logistic regression.

    Args:
        problem: One split.
        matrices: Its rows, dense or sparse.
        alpha: The penalty. If None, it is weakened until validation stops improving.
        **params: Those of `Ridge` or `LogisticRegression`.
    """
    from sklearn.linear_model import LogisticRegression, Ridge

    train, valid, test = matrices.values
    is_sparse, classifies = sparse.issparse(train), problem.task.predicts_probabilities
    if "solver" in params:
        solver: dict[str, Any] = {}
    elif not classifies:
        solver = {"solver": "sparse_cg", "tol": 2e-3} if is_sparse and not params.get("positive") else {}
    elif params.get("penalty") in ("l1", "elasticnet") or params.get("l1_ratio"):
        solver = {"solver": "saga"}
    else:
        solver = {"solver": "newton-cg", "max_iter": 30}
    kind = LogisticRegression if classifies else Ridge
    model = make_estimator(kind, params, warm_start=True, random_state=problem.seed, **solver)
    strongest = (9.0 if is_sparse else 300.0) * (1 if classifies else 10)
    path = [strongest / 3**step for step in range(12)] if alpha is None else [alpha]
    # On standardised columns, a penalty near the number of rows would halve every coefficient.
    usual = 3 if is_sparse else max(3, 1 + sum(penalty > len(problem.train) / 20 for penalty in path))
    stopper = Stopper(problem, len(path), patience=lambda best: 1, usual_round=usual, least_gain=1e-3)
    for step in stopper.stages():
        model.set_params(**{"C": 1 / max(path[step - 1], 1e-12)} if classifies else {"alpha": path[step - 1]})
        if classifies and not {"solver", "tol"} & params.keys():  # A weak penalty leaves small gradients to follow.
            model.set_params(tol=2e-4 * float(np.clip(path[step - 1], 1e-3, 1 if is_sparse else 5)))
        predict = fit_estimator(model, train, problem.train, problem)
        goes_on = stopper.report(step, partial(predict, valid))
        if stopper.is_best:
            best = copy.deepcopy(predict)
        if not goes_on:
            break
    return stopper.fitted(best(test), importances_of(best.estimator, matrices.names), OnMatrix(matrices.encoder, best))


class Linear(LibraryLearner):
    """Ridge regression for values, and logistic regression for classes.

    Args:
        alpha: The penalty. If neither it nor `C` is set, it is found as a booster's stopping round is.
        C: One over the penalty.
        form: "scaled" learns from the dense outputs, target encodings included, in place of the sparse ones.
        **params: Those of scikit-learn's `Ridge` or `LogisticRegression`.

    Example:
        >>> Linear(C=4.0)
    """

    form: ClassVar = "sparse"
    space: ClassVar[Mapping[str, Dimension]] = {"alpha": Uniform(0.01, 3000, log=True)}
    usual: ClassVar = ("form", "C", "class_weight", "random_state")
    unused: ClassVar = ("verbose", "n_jobs")
    needs_standard_target: ClassVar[bool] = True

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.linear_model import LogisticRegression, Ridge

        return signature_names(LogisticRegression, Ridge)

    def check(self) -> None:
        super().check()
        if {"alpha", "C"} <= self.arguments().keys():
            raise InputError(f"{self!r} sets the penalty twice, since C is 1 / alpha. Remove one of the two.")

    def cost(self, size: Size) -> float:
        entries = size.sparse_entries if self.form == "sparse" else 0
        return 0.05 + size.rows * size.outputs**0.7 * (1e-7 * size.columns + 5e-7 * entries)

    def fit_predict(self, problem: Problem) -> Fitted:
        problem, params = self.unpack(problem)
        if "C" in params:
            params["alpha"] = 1 / params.pop("C")
        matrices = problem.matrices(params.pop("form", self.form))
        return fit_penalised(problem, matrices, **params)


class Discriminant(LibraryLearner):
    """Linear discriminant analysis: each class is a Gaussian, and all share one covariance.

    With many classes of few rows each, it blends well with logistic regression. Values are predicted through bins.

    Args:
        shrinkage: From 0 to 1, how far the covariance is drawn towards a sphere.
        temperature: Divides the log odds, which are too sure. If unset, it is found as a stopping round is.

    Example:
        >>> Discriminant(shrinkage=0.1)
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {"shrinkage": 0.02}
    space: ClassVar[Mapping[str, Dimension]] = {"shrinkage": Uniform(0.001, 0.5, log=True)}
    usual: ClassVar = ("temperature",)
    needs_classes: ClassVar[bool] = True

    def cost(self, size: Size) -> float:
        return 0.03 + size.columns**2 * (1e-10 * size.rows + 3e-10 * size.columns + 1e-8 * size.outputs)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        params, matrices = self.params, problem.matrices(self.form)
        train, valid, _ = matrices.values
        analysis = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=params["shrinkage"])
        model = fit_estimator(analysis, train, problem.train, problem).estimator
        path = [params["temperature"]] if "temperature" in params else [1.4**power for power in range(12, -2, -1)]
        stopper = Stopper(problem, len(path), patience=lambda best: 2, usual_round=len(path) - 1, sharpens=True)
        for step in stopper.stages():
            predict = partial(_tempered, model, _discriminant_scores, path[step - 1], problem.task)
            goes_on = stopper.report(step, partial(predict, valid))
            if stopper.is_best:
                best = predict
            if not goes_on:
                break
        return stopper.fitted(best(matrices.values[2]), predictor=OnMatrix(matrices.encoder, best))


class NaiveBayes(LibraryLearner):
    """Bernoulli naive Bayes on whether each column is above zero: a word present, or a number above its mean.

    Args:
        temperature: Divides the log odds, since correlated columns are counted many times over.
        **params: Those of scikit-learn's `BernoulliNB`.
    """

    form: ClassVar = "sparse"
    defaults: ClassVar[Mapping[str, Any]] = {"alpha": 0.3, "temperature": 3.0}
    space: ClassVar[Mapping[str, Dimension]] = {
        "alpha": Uniform(0.01, 3, log=True),
        "temperature": Uniform(1, 50, log=True),
    }
    needs_classes: ClassVar[bool] = True

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.naive_bayes import BernoulliNB

        return signature_names(BernoulliNB)

    def cost(self, size: Size) -> float:
        return 0.03 + 4e-8 * (size.rows + size.predicted_rows) * (size.columns + size.sparse_entries)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.naive_bayes import BernoulliNB

        params, matrices = self.params, problem.matrices(self.form)
        temperature = params.pop("temperature")
        model = fit_estimator(BernoulliNB(**params), matrices.values[0], problem.train, problem).estimator
        return Fitted.of(partial(_tempered, model, _bayes_scores, temperature, problem.task), matrices)


def _bayes_scores(model: Any, values: Any) -> tuple[np.ndarray, np.ndarray]:
    return model.class_log_prior_, model.predict_joint_log_proba(values)


def _discriminant_scores(model: Any, values: Any) -> tuple[np.ndarray, np.ndarray]:
    scores = model.decision_function(values)
    return np.log(model.priors_), scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])


def _tempered(model: Any, scores: Callable[..., Any], temperature: float, task: Task, values: Any) -> np.ndarray:
    """Probabilities from the classes' log priors and log posteriors, with the evidence between them weakened."""
    priors, posteriors = scores(model, values)
    chances = np.zeros((values.shape[0], len(task.classes)))
    chances[:, model.classes_] = softmax(priors + (posteriors - priors) / temperature, axis=1)
    return chances[:, -task.width :]
