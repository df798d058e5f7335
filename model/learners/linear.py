"""Linear and logistic regression, and naive Bayes."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from medalist.competition.task import Task
from medalist.feature.engine.matrix import Matrices
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.scikit import fit_estimator, importances_of
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Dimension, Uniform


def fit_penalised(problem: Problem, matrices: Matrices, alpha: float | None = None, **params: Any) -> Fitted:
    """Ridge or logistic regression. With no `alpha`, it weakens the penalty until validation stops improving."""
    from sklearn.linear_model import LogisticRegression, Ridge

    train, valid, test = matrices.values
    is_sparse, classifies = sparse.issparse(train), problem.task.predicts_probabilities
    if classifies:
        model = LogisticRegression(**{"solver": "newton-cg", "tol": 2e-4, "max_iter": 30, "warm_start": True} | params)
    else:
        model = Ridge(**({"solver": "sparse_cg", "tol": 2e-3} if is_sparse else {}) | params)
    strongest = (9.0 if is_sparse else 300.0) * (1 if classifies else 10)
    path = [strongest / 3**step for step in range(9)] if alpha is None else [alpha]
    # On standardised columns, a penalty near the number of rows would halve every coefficient.
    usual = 3 if is_sparse else max(3, 1 + sum(penalty > len(problem.train) / 20 for penalty in path))
    stopper = Stopper(problem, len(path), patience=lambda best: 1, usual_round=usual, least_gain=1e-3)
    for step in stopper.stages():
        model.set_params(**{"C": 1 / path[step - 1]} if classifies else {"alpha": path[step - 1]})
        predict = fit_estimator(model, train, problem.train, problem)
        goes_on = stopper.report(step, partial(predict, valid))
        if stopper.is_best:
            best = copy.deepcopy(predict)
        if not goes_on:
            break
    return stopper.fitted(best(test), importances_of(best.estimator, matrices.names), OnMatrix(matrices.encoder, best))


class Linear(Learner):
    """Ridge for values and logistic regression for classes. `alpha` is the penalty; unset, it is found.

    With `form="scaled"` it learns from the dense outputs, label encodings included, rather than the sparse ones.
    """

    form: ClassVar = "sparse"
    space: ClassVar[Mapping[str, Dimension]] = {"alpha": Uniform(0.01, 3000, log=True)}
    needs_standard_target: ClassVar[bool] = True

    def cost(self, size: Size) -> float:
        entries = size.sparse_entries if self.form == "sparse" else 0
        return 0.05 + size.rows * size.outputs**0.7 * (1.5e-7 * size.columns + 5e-7 * entries)

    def fit_predict(self, problem: Problem) -> Fitted:
        params = self.params
        matrices = problem.matrices(params.pop("form", self.form))
        return fit_penalised(problem, matrices, **params)


class NaiveBayes(Learner):
    """Bernoulli naive Bayes on whether each column is above zero: a word present, or a number above its mean.

    It counts correlated columns many times over, so its log-odds are divided by `temperature`.
    """

    form: ClassVar = "sparse"
    defaults: ClassVar[Mapping[str, Any]] = {"alpha": 0.3, "temperature": 3.0}
    space: ClassVar[Mapping[str, Dimension]] = {
        "alpha": Uniform(0.01, 3, log=True),
        "temperature": Uniform(1, 50, log=True),
    }
    needs_classes: ClassVar[bool] = True

    def cost(self, size: Size) -> float:
        return 0.03 + 4e-8 * (size.rows + size.predicted_rows) * (size.columns + size.sparse_entries)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.naive_bayes import BernoulliNB

        params, matrices = self.params, problem.matrices(self.form)
        temperature = params.pop("temperature")
        model = fit_estimator(BernoulliNB(**params), matrices.values[0], problem.train, problem).estimator
        return Fitted.of(partial(_tempered, model, temperature, problem.task), matrices)


def _tempered(model: Any, temperature: float, task: Task, values: Any) -> np.ndarray:
    chances = np.zeros((values.shape[0], len(task.classes)))
    evidence = model.predict_joint_log_proba(values) - model.class_log_prior_
    chances[:, model.classes_] = softmax(model.class_log_prior_ + evidence / temperature, axis=1)
    return chances[:, -task.width :]
