"""scikit-learn's tree ensembles."""

import copy
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import OWN_ARGUMENTS, Booster
from medalist.model.learners.categories import Categories
from medalist.model.learners.hardware import cores_for
from medalist.model.learners.parameters import LibraryLearner, make_estimator, signature_names
from medalist.model.learners.scikit import FittedEstimator, fit_estimator
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.tuning.space import Dimension, Integer, Uniform
from medalist.runtime.errors import InputError
from medalist.runtime.resources import granted

TREES_AT_ONCE = 20
NODE_BYTES = 64
BLANK = -1e31


class RandomForest(LibraryLearner):
    """scikit-learn's random forest, grown a few trees at a time so that it can stop at the deadline.

    Args:
        **params: Those of `RandomForestRegressor` or `RandomForestClassifier`. Classes are split by Gini impurity.

    Example:
        >>> RandomForest(n_estimators=500, min_samples_leaf=5)
    """

    defaults: ClassVar[Mapping[str, Any]] = {"n_estimators": 300, "max_features": 0.2, "min_samples_leaf": 3}
    space: ClassVar[Mapping[str, Dimension]] = {
        "max_features": Uniform(0.05, 0.8, log=True),
        "min_samples_leaf": Integer(1, 30, log=True),
    }
    usual: ClassVar = ("max_depth", "max_samples", "bootstrap", "class_weight", "random_state", "n_jobs")
    unused: ClassVar = ("verbose", "oob_score", "warm_start")
    takes_several_targets: ClassVar[bool] = True
    seconds_per_visit: ClassVar[float] = 2.5e-8

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        return signature_names(cls.forest())

    @staticmethod
    def forest() -> type:
        """Return scikit-learn's class."""
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor

    def check(self) -> None:
        super().check()
        if (criterion := self.params.get("criterion")) in ("entropy", "log_loss"):
            kind = type(self).__name__
            raise InputError(f"{kind} splits by Gini impurity. For {criterion!r}, list a {kind}Classifier itself.")

    def cores(self, size: Size) -> int:
        return min(cores_for(size.rows), TREES_AT_ONCE)

    def cost(self, size: Size) -> float:
        share = self.params["max_features"] if isinstance(self.params["max_features"], float) else 0.2
        visits = size.rows * np.log2(2 + size.rows / self.params["min_samples_leaf"]) * (3 + share * size.columns)
        return self.params["n_estimators"] * (5e-4 + self.seconds_per_visit * visits * (1 + size.outputs / 10))

    def efforts(self, size: Size) -> list[Any]:
        return [self, *(self.replace(n_estimators=n) for n in (160, 80) if n < self.params["n_estimators"])]

    def fit_predict(self, problem: Problem) -> Fitted:
        problem, params = self.unpack(problem)
        matrices = problem.matrices("trees")
        n_trees = problem.round_limits.pop(0) if problem.round_limits else params["n_estimators"]
        # Blanks go below every value: the libraries' own handling of them is several times slower.
        train, *others = (np.nan_to_num(values, nan=BLANK, copy=False) for values in matrices.values)
        predicted = np.ascontiguousarray(np.vstack(others))
        # Squared error on class indicators is the Gini criterion, so one regressor serves every task.
        targets = problem.task.ideal(problem.train.labels)
        if params.get("criterion") == "gini":
            del params["criterion"]
        total, importances, grown = np.zeros((len(predicted), problem.task.width)), np.zeros(train.shape[1]), 0
        kept, size = list[Any](), 0
        while grown < n_trees and not (grown and time.monotonic() > problem.deadline):
            count = min(TREES_AT_ONCE, n_trees - grown)
            seed = (problem.seed * 10_000 + grown) % 2**32
            forest = self.forest()(**params | {"n_estimators": count, "random_state": seed, "n_jobs": granted().cores})
            forest.fit(train, targets[:, 0] if targets.shape[1] == 1 else targets, problem.train.weights)
            total += count * forest.predict(predicted).reshape(total.shape)
            importances += forest.feature_importances_
            grown += count
            size += sum(tree.tree_.node_count for tree in forest.estimators_) * (NODE_BYTES + 8 * problem.task.width)
            kept = [*kept, *forest.estimators_] if size <= problem.model_bytes else []
        valid, test = np.split(total / grown, [len(problem.valid)])
        predictor = OnMatrix(matrices.encoder, partial(_mean_of_trees, kept)) if kept else None
        return Fitted(valid, test, [grown], [grown], grown < n_trees, shares(matrices.names, importances), predictor)


def _mean_of_trees(trees: list[Any], values: np.ndarray) -> np.ndarray:
    filled = np.ascontiguousarray(np.nan_to_num(values, nan=BLANK))
    return np.divide(sum(tree.predict(filled, check_input=False) for tree in trees), len(trees))


class ExtraTrees(RandomForest):
    """scikit-learn's extremely randomised trees: smoother than a random forest, and several times faster.

    Args:
        **params: Those of `ExtraTreesRegressor` or `ExtraTreesClassifier`. Classes are split by Gini impurity.
    """

    defaults: ClassVar[Mapping[str, Any]] = {"n_estimators": 300, "max_features": 0.3, "min_samples_leaf": 3}
    seconds_per_visit: ClassVar[float] = 6e-9

    @staticmethod
    def forest() -> type:
        """Return scikit-learn's class."""
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor


class GradientBoosting(Booster):
    """scikit-learn's histogram gradient boosting.

    Args:
        rounds: The most that it boosts; early stopping picks the count.
        categorical: True for the library's own splits on categories of up to 254 levels; or column names.
        **params: Those of `HistGradientBoostingRegressor` or `HistGradientBoostingClassifier`.
    """

    defaults: ClassVar[Mapping[str, Any]] = {"learning_rate": 0.08, "max_leaf_nodes": 31, "max_features": 0.4}
    space: ClassVar[Mapping[str, Dimension]] = {
        "max_leaf_nodes": Integer(4, 128, log=True),
        "min_samples_leaf": Integer(3, 100, log=True),
        "max_features": Uniform(0.1, 1.0),
        "l2_regularization": Uniform(0.01, 30, log=True),
    }
    usual: ClassVar = (*OWN_ARGUMENTS, "n_jobs")
    aliases: ClassVar = {
        "max_iter": "rounds",
        "n_estimators": "rounds",
        "n_iter_no_change": "early_stopping_rounds",
        "categorical_features": "categorical",
        "loss": "objective",
        "scoring": "eval_metric",
    }
    unused: ClassVar = ("verbose", "warm_start", "early_stopping", "validation_fraction", "tol")
    losses: ClassVar = ("squared", "absolute", "binary", "multiclass", "quantile", "poisson")
    can_boost_from: ClassVar[bool] = False
    share_argument: ClassVar[str] = "max_features"

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        return signature_names(HistGradientBoostingClassifier, HistGradientBoostingRegressor)

    @property
    def params(self) -> dict[str, Any]:
        """Its arguments over its defaults. Here `max_leaf_nodes=None` means no limit."""
        return super().params | {name: value for name, value in self.arguments().items() if name == "max_leaf_nodes"}

    def round_cost(self, size: Size) -> float:
        leaves = self.params["max_leaf_nodes"] or 256
        by_row = np.log2(leaves) * size.rows * (4e-10 * size.columns + 1e-8)
        return size.outputs * (by_row + leaves * (4e-5 + 1e-6 * size.columns))

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        plan = self.prepare(problem)
        problem, loss = plan.problem, plan.problem.loss
        matrices = problem.matrices("trees")
        categories = Categories.of(plan.categorical, matrices, problem)
        train, valid, test = matrices.values
        train[:, np.isnan(train).all(axis=0)] = 0
        params = {name: value for name, value in plan.params.items() if name != "eval_metric"}
        classifies = problem.task.predicts_probabilities
        names = {"squared": "squared_error", "absolute": "absolute_error"}
        model = make_estimator(
            HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor,
            params | {"max_features": self.share(train.shape[1])},
            loss=plan.objective or ("log_loss" if classifies else names.get(loss.name, loss.name)),
            quantile=getattr(loss, "levels", [None])[0],
            categorical_features=categories.places or None,
            random_state=problem.seed,
            early_stopping=False,
            warm_start=True,
        )
        fits: list[FittedEstimator] = []

        def grow(rounds: range) -> None:
            fits[:] = [fit_estimator(model.set_params(max_iter=rounds.stop), train, problem.train, problem)]

        # Each warm start bins and predicts anew.
        best = plan.boost(grow, lambda: fits[0](valid), lambda: copy.deepcopy(fits[0]), widening=True)
        return plan.stopper.fitted(best(test), predictor=OnMatrix(matrices.encoder, partial(_coded, categories, best)))


def _coded(categories: Categories, model: FittedEstimator, values: np.ndarray) -> np.ndarray:
    return model(categories.coded(values))
