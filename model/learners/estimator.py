"""Any scikit-learn-compatible estimator as a learner."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from medalist.feature.engine.matrix import Form, Matrices
from medalist.feature.engine.outputs import distinct
from medalist.model.learners.base import Learner, Size
from medalist.model.learners.hardware import THREAD_ARGUMENTS, ending_in, requested
from medalist.model.learners.scikit import fit_estimator, importances_of
from medalist.model.training.problem import Fitted, Problem
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.resources import Resources, granted
from medalist.runtime.spec import Spec


class Estimator(Learner):
    """A scikit-learn estimator or pipeline. A bare one in the `models` setting is wrapped in this for you.

    Args:
        estimator: It is cloned for each fit.
        form: The matrix that it gets. By default "scaled", or "raw" for a pipeline that reads text or picks columns
            by name. A pipeline that starts with a text vectorizer gets each row's text columns joined.
        frame: Give it a dense matrix as a DataFrame.
        **params: Set on the clone.

    Example:
        >>> Estimator(SVR(), C=Uniform(0.1, 10, log=True))
        >>> Estimator(make_pipeline(TfidfVectorizer(), LogisticRegression()))
    """

    def __init__(self, estimator: Any, form: Form | None = None, frame: bool = False, **params: Any) -> None:
        form = form or ("raw" if _reads_text(estimator) or (_picks_names(estimator) and not frame) else "scaled")
        if form not in get_args(Form):
            raise unknown("matrix form", form, get_args(Form))
        self.estimator, self.frame = estimator, frame
        super().__init__(form=form, **params)

    @property
    def name(self) -> str:
        final = self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator
        return type(final).__name__.lower()

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments().items() if name not in ("estimator", "form", "frame")}

    def check(self) -> None:
        if not self.params:
            return
        from sklearn.base import clone

        estimator = clone(self.estimator)
        try:
            estimator.set_params(**self.params)
        except ValueError:
            if wrong := [name for name in self.params if name not in estimator.get_params()]:
                raise unknown(f"{type(estimator).__name__} argument", wrong[0], estimator.get_params()) from None
            raise

    def resources(self, size: Size, gpus: int) -> Resources:
        params = getattr(self.estimator, "get_params", dict)() | self.params
        return requested(type(self.estimator).__name__, params, gpus, super().resources(size, gpus))

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.base import clone, is_classifier
        from sklearn.calibration import CalibratedClassifierCV

        estimator = clone(self.estimator).set_params(**self.params)
        if is_classifier(estimator) != problem.task.predicts_probabilities:
            if is_classifier(estimator) and problem.task.classes:
                return self.solve_as_classes(problem)
            needed = "classifier" if problem.task.predicts_probabilities else "regressor"
            raise InputError(f"A {problem.task.kind} task needs a {needed}, which {self.name} is not.")
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: problem.seed for name in unseeded if name.endswith("random_state")})
        if threads := [name for name in ending_in(THREAD_ARGUMENTS, estimator.get_params()) if name not in unseeded]:
            estimator.set_params(**dict.fromkeys(threads, granted().cores))
        if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
            estimator = CalibratedClassifierCV(estimator, cv=[problem.holdout(0.2)])
        matrices = problem.matrices(self.form)
        prepare = self._preparation(matrices)
        model = fit_estimator(estimator, prepare(matrices.values[0]), problem.train, problem)
        fit = Fitted.of(partial(_predict, model, prepare), matrices)
        return replace(fit, importances=importances_of(model.estimator, matrices.names))

    def _preparation(self, matrices: Matrices) -> Callable[[Any], Any]:
        if self.form != "raw":
            return partial(pd.DataFrame, columns=distinct(matrices.names)) if self.frame else _unchanged
        if not _starts_with_text(self.estimator):
            return _unchanged
        rows: pd.DataFrame = matrices.values[0]
        words = rows.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"])
        if not (columns := list(words.select_dtypes(exclude="category").columns) or list(words.columns)):
            raise InputError(f"{self.name} starts with a text vectorizer, but it is given no column of text.")
        return partial(_joined_text, columns)


def as_learner(learner: Any) -> Learner:
    """Return a learner as it is, an instance of a learner class, or an estimator wrapped in `Estimator`.

    Args:
        learner: What the user gave.
    """
    if isinstance(learner, type) and issubclass(learner, Learner):
        return learner()
    if isinstance(learner, Spec):
        return learner  # type: ignore[return-value]
    if not hasattr(learner, "fit"):
        raise InputError(f"{learner!r} is not a learner. Give one such as LightGBM(), or a scikit-learn estimator.")
    return Estimator(learner)


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *estimator.get_params().values()] if hasattr(estimator, "get_params") else []


def _reads_text(estimator: Any) -> bool:
    return any(hasattr(part, "build_analyzer") for part in _parts(estimator))


def _picks_names(estimator: Any) -> bool:
    chosen = [columns for part in _parts(estimator) for *_, columns in getattr(part, "transformers", [])]
    return any(callable(columns) or any(isinstance(name, str) for name in np.ravel(columns)) for columns in chosen)


def _starts_with_text(estimator: Any) -> bool:
    inner = getattr(estimator, "steps", None) or getattr(estimator, "transformer_list", None)
    return _starts_with_text(inner[0][1]) if inner else hasattr(estimator, "build_analyzer")


def _joined_text(columns: list[str], rows: pd.DataFrame) -> pd.Series:
    first, *others = (rows[name].astype("string").fillna("") for name in columns)
    return first.str.cat(others, sep=" ") if others else first


def _unchanged(values: Any) -> Any:
    return values


def _predict(model: Callable[[Any], np.ndarray], prepare: Callable[[Any], Any], values: Any) -> np.ndarray:
    return model(prepare(values))
