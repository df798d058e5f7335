"""Any scikit-learn-compatible estimator as a learner, and the helpers that the built-in ones share."""

from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.engine.compute import distinct
from medalist.feature.engine.matrix import Form
from medalist.model.learners.base import Learner
from medalist.model.training.problem import Fitted, Problem, Rows, shares
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.spec import Spec


def fit_estimator(estimator: Any, values: Any, rows: Rows, problem: Problem) -> Any:
    """Fit with the rows' weights; an estimator that takes none gets rows drawn in proportion to them."""
    from sklearn.utils.validation import has_fit_parameter

    labels = rows.labels.astype(int) if problem.task.predicts_probabilities else rows.labels
    labels = labels[:, 0] if labels.shape[1] == 1 else labels
    if rows.weights is None:
        return estimator.fit(values, labels)
    weights = rows.weights / rows.weights.mean()
    last_name, last = estimator.steps[-1] if hasattr(estimator, "steps") else ("", estimator)
    if has_fit_parameter(last, "sample_weight"):
        return estimator.fit(values, labels, **{f"{last_name}__sample_weight".lstrip("_"): weights})
    copies = np.floor(weights + np.random.default_rng(problem.seed).random(len(weights))).astype(int)
    drawn = np.repeat(np.arange(len(weights)), copies)
    return estimator.fit(values.iloc[drawn] if isinstance(values, pd.DataFrame) else values[drawn], labels[drawn])


def predict_with(estimator: Any, values: Any, problem: Problem) -> np.ndarray:
    """Rows x the task's width, with a column also for a class that the training rows lacked."""
    task, n_rows = problem.task, values.shape[0]
    if not n_rows:
        return np.empty((0, task.width))
    if not (task.predicts_probabilities and hasattr(estimator, "classes_")):
        return np.asarray(estimator.predict(values)).reshape(n_rows, -1)
    chances = np.zeros((n_rows, len(task.classes)))
    chances[:, estimator.classes_] = estimator.predict_proba(values)
    return chances[:, 1:] if task.kind == "binary" else chances


def importances_of(estimator: Any, names: list[str]) -> dict[str, float]:
    values = getattr(estimator, "feature_importances_", None)
    if values is None and hasattr(estimator, "coef_"):
        values = np.square(np.atleast_2d(estimator.coef_)).sum(axis=0)
    return shares(names, values) if values is not None and len(values) == len(names) else {}


class Estimator(Learner):
    """`Estimator(SVR(), C=Uniform(0.1, 10, log=True))`: keyword arguments are set on a clone of the estimator.

    `form` names the matrix that it gets. With `frame=True` a dense one is a DataFrame, for pipelines that pick
    columns by name.
    """

    def __init__(self, estimator: Any, form: Form = "scaled", frame: bool = False, **params: Any) -> None:
        if form not in ("trees", "scaled", "sparse"):
            raise unknown("matrix form", form, ["trees", "scaled", "sparse"])
        self.estimator, self.frame = estimator, frame
        super().__init__(form=form, **params)

    @property
    def name(self) -> str:
        final = self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator
        return type(final).__name__.lower()

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments().items() if name not in ("estimator", "form", "frame")}

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.base import clone, is_classifier
        from sklearn.calibration import CalibratedClassifierCV

        estimator = clone(self.estimator).set_params(**self.params)
        if is_classifier(estimator) != problem.task.predicts_probabilities:
            if is_classifier(estimator) and problem.task.kind == "ordinal":
                return self.solve_as_classes(problem)
            needed = "classifier" if problem.task.predicts_probabilities else "regressor"
            raise InputError(f"A {problem.task.kind} task needs a {needed}, which {self.name} is not.")
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: problem.seed for name in unseeded if name.endswith("random_state")})
        if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, cv=[problem.holdout(0.2)])
        matrices = problem.matrices(self.form)
        train, valid, test = (
            pd.DataFrame(values, columns=distinct(matrices.names)) if self.frame else values
            for values in matrices.values
        )
        estimator = fit_estimator(estimator, train, problem.train, problem)
        predictions = (predict_with(estimator, values, problem) for values in (valid, test))
        return Fitted(next(predictions), next(predictions), importances=importances_of(estimator, matrices.names))


def as_learner(learner: Any) -> Learner:
    if isinstance(learner, type) and issubclass(learner, Learner):
        return learner()
    if isinstance(learner, Spec):
        return learner  # type: ignore[return-value]
    if not hasattr(learner, "fit"):
        raise InputError(f"{learner!r} is not a learner. Give one such as LightGBM(), or a scikit-learn estimator.")
    return Estimator(learner)
