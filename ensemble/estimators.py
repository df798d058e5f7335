"""Stacking as scikit-learn estimators, for plain arrays and DataFrames."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, _safe_indexing, check_array, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from medalist.competition.groups import mean_by_row
from medalist.runtime.errors import InputError, unknown


class _Stacking(TransformerMixin, BaseEstimator):
    """Unlike scikit-learn's own stacking, it keeps the fold models and the out-of-fold matrix, and takes any splits."""

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]],
        final_estimator: Any = None,
        *,
        cv: Any = 5,
        test_mode: Literal["average", "refit"] = "average",
        passthrough: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.cv = cv
        self.test_mode = test_mode
        self.passthrough = passthrough
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the estimators on each split, and the final one on their out-of-fold predictions, which become `oof_`.

        Args:
            X: Passed to the estimators as it is.
            y: One target.
            sample_weight: A weight for each row.
            groups: For `cv`.
        """
        if self.test_mode not in ("average", "refit"):
            raise unknown("test_mode", self.test_mode, ["average", "refit"])
        if not 0 < len(self.estimators) == len(self._named()):
            raise InputError("`estimators` must be one or more (name, estimator) pairs, each with a name of its own.")
        X, y = validate_data(self, X, y, skip_check_array=True)
        X, y = indexable(X, self._encode(column_or_1d(check_array(y, ensure_2d=False, dtype=None), warn=True)))
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        if weights is not None and weights.shape != y.shape:
            raise InputError(f"sample_weight has shape {weights.shape}; give one weight for each of {len(y)} rows.")
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        by_split = self._fit_all(X, y, weights, [train for train, _ in splits])
        held_out = np.concatenate([valid for _, valid in splits])
        blocks = [
            self._columns(models, _safe_indexing(X, valid)) for models, (_, valid) in zip(by_split, splits, strict=True)
        ]
        self.oof_ = mean_by_row(np.concatenate(blocks), held_out, len(y))
        self.estimators_ = (
            by_split if self.test_mode == "average" else self._fit_all(X, y, weights, [np.arange(len(y))])
        )
        self.final_estimator_ = _fit(self._final(), self._beside(self.oof_, X), y, weights, np.unique(held_out))
        return self

    def transform(self, X: Any) -> Any:
        """Return the final estimator's input for new rows: the same columns as `oof_`.

        Args:
            X: Like the training rows.
        """
        check_is_fitted(self)
        # The models check X themselves, so pipelines receive DataFrames and text as they were given.
        return self._beside(np.mean([self._columns(models, X) for models in self.estimators_], axis=0), X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Args:
            deep: Whether to add each estimator's own, as `name__parameter`.
        """
        params = super().get_params(deep)
        for name, estimator in self._named().items() if deep else ():
            params |= {name: estimator} | {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Args:
            **params: Any that `get_params` lists. An estimator's name replaces that estimator.
        """
        self.estimators = params.pop("estimators", self.estimators)
        if self._named().keys() & params.keys():
            self.estimators = [(name, params.pop(name, estimator)) for name, estimator in self.estimators]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        readers = [*self._named().values(), *([self._final()] if self.passthrough else [])]
        tags.input_tags.sparse = all(get_tags(reader).input_tags.sparse for reader in readers)
        tags.input_tags.allow_nan = all(get_tags(reader).input_tags.allow_nan for reader in readers)
        return tags

    def _named(self) -> dict[str, Any]:
        """Empty if `estimators` is malformed, which only `fit` may complain of."""
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}

    def _fit_all(
        self, X: Any, y: np.ndarray, weights: np.ndarray | None, row_sets: list[np.ndarray]
    ) -> list[list[Any]]:
        jobs = (delayed(_fit)(estimator, X, y, weights, rows) for rows in row_sets for _, estimator in self.estimators)
        fitted, count = Parallel(self.n_jobs)(jobs), len(self.estimators)
        return [fitted[start : start + count] for start in range(0, len(fitted), count)]

    def _columns(self, models: list[Any], X: Any) -> np.ndarray:
        return np.column_stack([self._answer(model, X) for model in models])

    def _beside(self, predictions: np.ndarray, X: Any) -> Any:
        if not self.passthrough:
            return predictions
        return sp.hstack([predictions, X], format="csr") if sp.issparse(X) else np.hstack([predictions, X])

    def _encode(self, y: np.ndarray) -> np.ndarray:
        return y

    def _answer(self, model: Any, X: Any) -> np.ndarray:
        return model.predict(X)

    def _final(self) -> Any:
        if self.final_estimator is not None:
            return self.final_estimator
        return LogisticRegression(max_iter=1000) if isinstance(self, ClassifierMixin) else RidgeCV()


class StackingRegressor(RegressorMixin, _Stacking):
    """A final estimator on the out-of-fold predictions of several others.

    Args:
        estimators: (name, estimator) pairs, whose parameters are set as `name__parameter`.
        final_estimator: By default, ridge regression.
        cv: Any scikit-learn splitter, or a number of folds. Rows that no split validates are NaN in `oof_`, and unused.
        test_mode: New rows get the "average" of the fold models, or the answer of a "refit" on all rows.
        passthrough: Whether the final estimator sees `X` too.
        n_jobs: How many fits run at once.

    Example:
        >>> StackingRegressor([("ridge", Ridge()), ("forest", RandomForestRegressor())]).fit(X, y).predict(new)
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return a value for each row.

        Args:
            X: Like the training rows.
        """
        columns = self.transform(X)
        return self.final_estimator_.predict(columns)


class StackingClassifier(ClassifierMixin, _Stacking):
    """A final estimator on the out-of-fold probabilities of several others.

    Two classes give one column for each estimator. One without probabilities gives its decision function or labels.

    Args:
        estimators: (name, estimator) pairs, whose parameters are set as `name__parameter`.
        final_estimator: By default, logistic regression.
        cv: Any scikit-learn splitter, or a number of folds. Rows that no split validates are NaN in `oof_`, and unused.
        test_mode: New rows get the "average" of the fold models, or the answer of a "refit" on all rows.
        passthrough: Whether the final estimator sees `X` too.
        n_jobs: How many fits run at once.
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class.

        Args:
            X: Like the training rows.
        """
        columns = self.transform(X)
        return self.classes_[self.final_estimator_.predict(columns)]

    @available_if(lambda self: hasattr(self._final(), "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a probability for each of `classes_`.

        Args:
            X: Like the training rows.
        """
        columns = self.transform(X)
        return self._for_every_class(self.final_estimator_, self.final_estimator_.predict_proba(columns), 0)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        return positions

    def _answer(self, model: Any, X: Any) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            answer = self._for_every_class(model, model.predict_proba(X), 0)
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(X)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            answer = self._for_every_class(model, scores, scores.min(axis=1, keepdims=True))
        else:
            return model.predict(X)
        return answer[:, 1:] if len(self.classes_) == 2 else answer

    def _for_every_class(self, model: Any, answer: np.ndarray, unseen: Any) -> np.ndarray:
        """A class that was missing from the model's training rows still has its column."""
        full = np.full((len(answer), len(self.classes_)), unseen, np.float64)
        full[:, model.classes_] = answer
        return full


def _fit(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray) -> Any:
    weighting = {} if weights is None else {"sample_weight": weights[rows]}
    return clone(estimator).fit(_safe_indexing(X, rows), y[rows], **weighting)
