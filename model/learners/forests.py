"""scikit-learn's tree ensembles."""

import copy
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Learner, Size
from medalist.model.learners.boosting import Booster
from medalist.model.learners.scikit import fit_estimator
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Dimension, Integer, Uniform

TREES_AT_ONCE = 20
NODE_BYTES = 64
BLANK = -1e31


class RandomForest(Learner):
    """Grown a few trees at a time, so that it can stop at the deadline, and let go of a forest too large to keep."""

    defaults: ClassVar[Mapping[str, Any]] = {"n_estimators": 300, "max_features": 0.2, "min_samples_leaf": 3}
    space: ClassVar[Mapping[str, Dimension]] = {
        "max_features": Uniform(0.05, 0.8, log=True),
        "min_samples_leaf": Integer(1, 30, log=True),
    }
    takes_several_targets: ClassVar[bool] = True
    seconds_per_visit: ClassVar[float] = 2.5e-8

    def cost(self, size: Size) -> float:
        share = self.params["max_features"] if isinstance(self.params["max_features"], float) else 0.2
        visits = size.rows * np.log2(2 + size.rows / self.params["min_samples_leaf"]) * (3 + share * size.columns)
        return self.params["n_estimators"] * (5e-4 + self.seconds_per_visit * visits * (1 + size.outputs / 10))

    def efforts(self, size: Size) -> list[Any]:
        return [self, *(self.replace(n_estimators=n) for n in (160, 80) if n < self.params["n_estimators"])]

    def forest(self, **params: Any) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(**params)

    def fit_predict(self, problem: Problem) -> Fitted:
        params, matrices = self.params, problem.matrices("trees")
        n_trees = problem.round_limits.pop(0) if problem.round_limits else params["n_estimators"]
        # Blanks go below every value: the libraries' own handling of them is several times slower.
        train, *others = (np.nan_to_num(values, nan=BLANK, copy=False) for values in matrices.values)
        predicted = np.ascontiguousarray(np.vstack(others))
        # Squared error on class indicators is the Gini criterion, so one regressor serves every task.
        targets = problem.task.ideal(problem.train.labels)
        total, importances, grown = np.zeros((len(predicted), problem.task.width)), np.zeros(train.shape[1]), 0
        kept, size = [], 0
        while grown < n_trees and not (grown and time.monotonic() > problem.deadline):
            count = min(TREES_AT_ONCE, n_trees - grown)
            forest = self.forest(**params | {"n_estimators": count, "random_state": problem.seed * 10_000 + grown})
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
    return sum(tree.predict(filled, check_input=False) for tree in trees) / len(trees)


class ExtraTrees(RandomForest):
    defaults: ClassVar[Mapping[str, Any]] = {"n_estimators": 300, "max_features": 0.3, "min_samples_leaf": 3}
    seconds_per_visit: ClassVar[float] = 6e-9

    def forest(self, **params: Any) -> Any:
        from sklearn.ensemble import ExtraTreesRegressor

        return ExtraTreesRegressor(**params)


class GradientBoosting(Booster):
    """scikit-learn's histogram gradient boosting."""

    defaults: ClassVar[Mapping[str, Any]] = {"learning_rate": 0.08, "max_leaf_nodes": 31, "max_features": 0.4}
    space: ClassVar[Mapping[str, Dimension]] = {
        "max_leaf_nodes": Integer(4, 128, log=True),
        "min_samples_leaf": Integer(3, 100, log=True),
        "max_features": Uniform(0.1, 1.0),
        "l2_regularization": Uniform(0.01, 30, log=True),
    }
    can_boost_from: ClassVar[bool] = False

    def round_cost(self, size: Size) -> float:
        leaves = self.params["max_leaf_nodes"]
        return np.log2(leaves) * size.rows * (4e-10 * size.columns + 1e-8) + leaves * (4e-5 + 1e-6 * size.columns)

    def fit_predict(self, problem: Problem) -> Fitted:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        params, stopper, _ = self.prepare(problem)
        params = {"random_state": problem.seed, "early_stopping": False, "warm_start": True} | params
        if problem.task.predicts_probabilities:
            model = HistGradientBoostingClassifier(**params)
        else:
            model = HistGradientBoostingRegressor(**{"loss": f"{problem.loss.name}_error"} | params)
        matrices = problem.matrices("trees")
        train, valid, test = matrices.values
        train[:, np.isnan(train).all(axis=0)] = 0
        for stage in _widening_stages(stopper, first=max(1, round(1 / self.rate))):
            predict = fit_estimator(model.set_params(max_iter=stage), train, problem.train, problem)
            goes_on = stopper.report(stage, partial(predict, valid))
            if stopper.is_best:
                best = copy.deepcopy(predict)
            if not goes_on:
                break
        return stopper.fitted(best(test), predictor=OnMatrix(matrices.encoder, best))


def _widening_stages(stopper: Stopper, first: int) -> list[int]:
    """Each warm start bins and predicts anew, so reports grow further apart."""
    stages = {min(stopper.max_rounds, round(first * 1.4**step)) for step in range(40)}
    return sorted(stages)
