"""XGBoost as a learner."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import OWN_ARGUMENTS, Booster, Plan, group_weights, trees_per_round
from medalist.model.learners.categories import Categories
from medalist.model.learners.hardware import gpu_arguments
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.tuning.space import Dimension, Integer, Uniform
from medalist.runtime.resources import granted

OBJECTIVES = {
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "quantile": "reg:quantileerror",
    "poisson": "count:poisson",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}
_WITH_OWN_ARGUMENTS = (
    {"booster": "dart", "objective": "reg:tweedie"},
    {"booster": "gblinear", "objective": "reg:pseudohubererror"},
    {"objective": "rank:ndcg"},
    {"objective": "count:poisson"},
    {"objective": "binary:logistic", "base_score": 0.5},
    {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
)
"""The library lists its arguments only in the configuration of a booster that uses them."""


class XGBoost(Booster):
    """XGBoost's gradient boosting. It takes the arguments of `xgboost.train` and of `XGBClassifier`.

    Args:
        rounds: The most that it boosts; early stopping picks the count.
        categorical: True for the library's own splits on categories, in place of their codes' order; or column names.
        objective: One of the library's, or a function `(labels, raw scores) -> (gradient, hessian)`.
        **params: The library's arguments, under any of its names for them.

    Example:
        >>> XGBoost(eta=0.02, max_depth=8, n_estimators=3000)
        XGBoost(learning_rate=0.02, max_depth=8, rounds=3000)
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.05,
        "max_depth": 6,
        "min_child_weight": 2.0,
        "colsample_bytree": 0.5,
        "subsample": 0.8,
        "reg_lambda": 2.0,
        "max_bin": 128,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "max_depth": Integer(2, 11),
        "min_child_weight": Uniform(0.3, 60, log=True),
        "colsample_bytree": Uniform(0.15, 1.0, log=True),
        "subsample": Uniform(0.5, 1.0),
        "reg_lambda": Uniform(0.1, 50, log=True),
    }
    usual: ClassVar = (
        *OWN_ARGUMENTS,
        *("n_jobs", "device", "reg_alpha", "gamma", "max_leaves", "grow_policy", "multi_strategy"),
        *("colsample_bylevel", "colsample_bynode", "max_cat_to_onehot"),
    )
    aliases: ClassVar = {
        "eta": "learning_rate",
        "lambda": "reg_lambda",
        "alpha": "reg_alpha",
        "min_split_loss": "gamma",
        "seed": "random_state",
        "nthread": "n_jobs",
        "n_estimators": "rounds",
        "num_boost_round": "rounds",
        "num_round": "rounds",
        "enable_categorical": "categorical",
    }
    unused: ClassVar = (
        *("verbosity", "verbose", "silent", "importance_type", "num_class"),
        *("use_label_encoder", "predictor", "gpu_id"),
    )

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        import xgboost

        rows, names = xgboost.DMatrix(np.eye(2), np.ones(2), nthread=1), ["missing", "top_k"]
        for params in _WITH_OWN_ARGUMENTS:
            booster = xgboost.train(params | {"nthread": 1, "verbosity": 0}, rows, 1)
            names += _setting_names(json.loads(booster.save_config()))
        return {name: name for name in names if name not in ("name", "num_feature", "num_target", "num_trees")}

    def round_cost(self, size: Size) -> float:
        depth = self.params["max_depth"] or 8
        nodes = min(2**depth, size.rows / 20)
        by_row = size.rows * (2.5e-10 * size.columns + 5e-9) + size.predicted_rows * 4e-9
        levels = sum(size.levels) if self.params.get("categorical") else 0  # They are sorted at every node.
        return trees_per_round(size) * (1e-4 + depth * by_row + nodes * (3e-7 * size.columns + 8e-10 * levels))

    def fit_predict(self, problem: Problem) -> Fitted:
        import xgboost

        plan = self.prepare(problem)
        problem, derivatives = plan.problem, plan.derivatives(OBJECTIVES)
        is_linear = plan.params.get("booster") == "gblinear"
        # Before version 3 its own starting level under a log link can be far too high.
        starts = plan.starts(needs_level=bool(derivatives) or plan.kind == "log")
        matrices = problem.matrices("scaled" if is_linear else "trees")
        categories = Categories.of(plan.categorical, matrices, problem)
        params = self._library_params(plan, matrices.names, bool(derivatives))
        reader = _Reader(categories, params.pop("missing", np.nan))
        train = _training_matrix(plan, params, reader, matrices.values[0], starts[0], bool(derivatives))
        valid, test = (  # The quantile objective counts the targets by every matrix's labels.
            reader.matrix(values, label=np.zeros(len(values)), base_margin=start) if len(values) else None
            for values, start in zip(map(np.ascontiguousarray, matrices.values[1:]), starts[1:], strict=True)
        )
        # Rows in the booster's cache are scored by the new trees alone.
        booster = xgboost.Booster(params, [rows for rows in (train, valid, test) if rows is not None])

        def predict(rows: Any) -> np.ndarray:
            raw = booster.predict(rows, output_margin=True, validate_features=False)
            return plan.link.from_raw(raw.reshape(-1, problem.task.width))

        def grow(rounds: range) -> None:
            for number in rounds:
                booster.update(train, number, derivatives)

        revises = is_linear or params.get("booster") == "dart"  # Later rounds change what the earlier ones fitted.
        answer, saved = plan.boost(
            grow,
            lambda: predict(valid),
            lambda: (predict(test), booster.save_raw() if revises else None),
            widening=revises,
        )
        has_gains = not is_linear and params.get("multi_strategy") != "multi_output_tree"
        gains = booster.get_score(importance_type="total_gain") if has_gains else {}
        by_column = np.array([gains.get(f"f{place}", 0.0) for place in range(len(matrices.names))])
        predictor, has_starts = None, starts[0] is not None
        if problem.model_bytes:
            saved = saved or booster[: int(plan.stopper.best_rounds[-1])].save_raw()
            trees = _Trees(saved, reader, problem.task.width if has_starts else 0)
            predictor = plan.predictor(matrices.encoder, trees, has_starts)
        return plan.stopper.fitted(answer, shares(matrices.names, by_column), predictor)

    def _library_params(self, plan: Plan, columns: list[str], is_custom: bool) -> dict[str, Any]:
        problem, params = plan.problem, plan.params | plan.named_columns(columns)
        params.pop("eval_metric", None)
        params["colsample_bytree"] = self.share(len(columns))
        if params.get("booster") == "gblinear":  # The defaults are for trees.
            params = {name: value for name, value in params.items() if name in (*self.arguments(), "learning_rate")}
        if gpu_arguments(params):  # The task sees only its own GPU, as number 0.
            params |= {"device": "cuda", "tree_method": params.get("tree_method", "hist").removeprefix("gpu_")}
        if "interaction_constraints" in params and not isinstance(params["interaction_constraints"], str):
            params["interaction_constraints"] = json.dumps(params["interaction_constraints"])
        if isinstance(params.get("monotone_constraints"), list):
            params["monotone_constraints"] = tuple(params["monotone_constraints"])
        own = "multi:softprob" if problem.task.has_class_columns else "reg:squarederror"
        params["objective"] = own if is_custom else plan.objective or OBJECTIVES[problem.loss.name]
        if params["objective"] == "reg:quantileerror" and hasattr(problem.loss, "levels"):
            params.setdefault("quantile_alpha", problem.loss.levels[0])
        if params["objective"] == "rank:ndcg":  # Exponential gains take only small whole numbers.
            labels = problem.train.labels
            params.setdefault("ndcg_exp_gain", bool(labels.max() <= 31 and not (labels % 1).any()))
        if problem.task.has_class_columns:
            params["num_class"] = problem.task.width
        return params | {"seed": problem.seed, "nthread": granted().cores, "verbosity": 0}


@dataclass(frozen=True, eq=False)
class _Reader:
    """Makes the library's matrices from rows whose categories are coded."""

    categories: Categories
    missing: float

    def matrix(self, values: np.ndarray, kind: str = "DMatrix", **given: Any) -> Any:
        import xgboost

        if self.categories.levels:
            types = ["c" if place in self.categories.levels else "q" for place in range(values.shape[1])]
            given |= {"feature_types": types, "enable_categorical": True}
        return getattr(xgboost, kind)(values, missing=self.missing, nthread=granted().cores, **given)


@dataclass(frozen=True, eq=False)
class _Trees:
    saved: bytearray
    reader: _Reader
    start_width: int
    """If not 0, the booster was given starting scores, so its own level must be left out."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        import xgboost

        margin = np.zeros((len(values), self.start_width), np.float32) if self.start_width else None
        rows = self.reader.matrix(self.reader.categories.coded(values), base_margin=margin)
        return xgboost.Booster(model_file=self.saved).predict(rows, output_margin=True)


def _training_matrix(
    plan: Plan, params: Mapping[str, Any], reader: _Reader, values: np.ndarray, start: Any, is_custom: bool
) -> Any:
    rows = plan.problem.train
    given = {"label": plan.labels(rows), "weight": rows.weights, "base_margin": start}
    if not is_custom and (groups := plan.groups(rows)) is not None:
        given |= {"qid": groups, "weight": group_weights(groups, rows.weights)}
    if params.get("booster") == "gblinear" or params.get("tree_method") in ("exact", "approx") or "updater" in params:
        return reader.matrix(values, **given)
    return reader.matrix(values, "QuantileDMatrix", max_bin=params["max_bin"], **given)


def _setting_names(config: Any) -> Iterator[str]:
    for name, value in config.items() if isinstance(config, dict) else enumerate(config):
        if isinstance(value, dict | list):
            yield from _setting_names(value)
        elif isinstance(name, str):
            yield name
