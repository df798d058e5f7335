"""LightGBM as a learner."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import OWN_ARGUMENTS, Booster, Plan, trees_per_round
from medalist.model.learners.categories import Categories
from medalist.model.training.predictors import Mapped, OnMatrix, Predictor
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.tuning.space import Choice, Dimension, Integer, Uniform
from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember
from medalist.runtime.resources import granted

OBJECTIVES = {
    "squared": "l2",
    "absolute": "l1",
    "quantile": "quantile",
    "poisson": "poisson",
    "binary": "binary",
    "multiclass": "multiclass",
}
LEAST_HESSIAN = {"binary": 0.2, "multiclass": 1.0}
"""With the library's own 0.001, trees go on splitting rows that they are already sure of."""
LONGEST_GROUP = 10_000
"""The most rows that lambdarank takes in a group."""
FILE_ARGUMENTS = ("config", "data", "valid", "input_model", "label_column", "weight_column", "group_column")
"""With `ignore_column`, they describe files that only LightGBM's command line reads."""


class LightGBM(Booster):
    """LightGBM's gradient boosting. It takes the arguments of `lightgbm.train` and of `LGBMClassifier`.

    Args:
        rounds: The most that it boosts; early stopping picks the count.
        categorical: True for the library's own splits on categories, in place of their codes' order; or column names.
        objective: One of the library's, or a function `(labels, raw scores) -> (gradient, hessian)`.
        **params: The library's arguments, under any of its names for them.

    Example:
        >>> LightGBM(eta=0.02, num_leaves=63, feature_fraction=0.5)
        LightGBM(learning_rate=0.02, num_leaves=63, colsample_bytree=0.5)
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.05,
        "num_leaves": 31,
        "min_child_samples": 20,
        "colsample_bytree": 0.4,
        "subsample": 0.8,
        "subsample_freq": 1,
        "reg_lambda": 1.0,
        "max_bin": 255,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "num_leaves": Integer(4, 200, log=True),
        "min_child_samples": Integer(3, 200, log=True),
        "colsample_bytree": Uniform(0.1, 0.9, log=True),
        "subsample": Uniform(0.5, 1.0),
        "reg_lambda": Uniform(0.01, 50, log=True),
        "extra_trees": Choice([False, True]),
    }
    usual: ClassVar = (
        *OWN_ARGUMENTS,
        *("n_jobs", "device", "class_weight", "max_depth", "min_child_weight", "reg_alpha", "colsample_bynode"),
        *("path_smooth", "linear_tree", "cat_smooth", "cat_l2", "min_data_per_group", "max_cat_to_onehot"),
    )
    aliases: ClassVar = {"num_iterations": "rounds", "categorical_feature": "categorical", "metric": "eval_metric"}
    unused: ClassVar = ("verbosity", "silent", "importance_type", "num_class", "task", "gpu_device_id")

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from lightgbm.basic import _ConfigAliases

        table = _ConfigAliases._get_all_param_aliases()
        return {name: main for main in table if main not in (*FILE_ARGUMENTS, "ignore_column") for name in table[main]}

    def round_cost(self, size: Size) -> float:
        params = self.params
        leaves = min(params["num_leaves"], 2 + size.rows / max(params["min_child_samples"], 1) / 2)
        columns, depth = size.columns * self.share(size.columns), np.log2(max(leaves, 2))
        return trees_per_round(size) * (
            depth * (size.rows * (4.5e-10 * columns + 9e-9) + size.predicted_rows * 9e-9)
            + 4e-9 * params["max_bin"] * leaves * columns
        )

    def fit_predict(self, problem: Problem) -> Fitted:
        import lightgbm

        groups = problem.groups_of(problem.train)
        # Longer groups are left to the task's own listwise loss.
        can_rank = problem.loss.name == "listwise" and groups is not None and np.bincount(groups).max() <= LONGEST_GROUP
        learner = self.replace(objective="lambdarank") if can_rank and "objective" not in self.params else self
        plan = learner.prepare(problem)
        problem, derivatives = plan.problem, plan.derivatives(OBJECTIVES)
        starts = plan.starts(needs_level=bool(derivatives))
        binned = _binned(plan, starts)
        train, valid, test = binned.sets
        params = self._library_params(plan, binned.names) | _set_labels(train, plan)
        booster = lightgbm.Booster(train.params | params | ({"objective": "none"} if derivatives else {}), train)
        # Test rows are scored as each tree is added, so that the deadline covers their prediction too.
        for rows in (valid, test):
            if rows is not None:
                booster.add_valid(rows, "scored")
        # The library shows its scores only after its own link.
        finish = plan.link.from_raw if derivatives or plan.kind == "listwise" else plan.link.bounded

        def predict(rows: Any) -> np.ndarray:
            seen: list[np.ndarray] = []

            def look(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
                seen.append(scores.reshape(-1, problem.task.width).copy())
                return "", 0.0, False

            booster.eval(rows, "scored", look)
            return finish(seen[0])

        is_dart = params.get("boosting") == "dart"  # Later rounds rescale the earlier trees.
        # A round that finds no split adds no tree, so the library's count can fall behind the stopper's.
        answer, grown, text = plan.boost(
            lambda rounds: [booster.update(fobj=derivatives) for _ in rounds],
            lambda: predict(valid),
            lambda: (predict(test), booster.current_iteration(), booster.model_to_string() if is_dart else ""),
            widening=is_dart,
        )
        predictor: Predictor | None = None
        if problem.model_bytes:
            text = text or booster.model_to_string(grown)
            trees = _Trees(text, binned.categories, raw=starts[0] is not None)
            own_link = Mapped(OnMatrix(binned.encoder, trees), finish)
            predictor = plan.predictor(binned.encoder, trees, has_starts=True) if trees.raw else own_link
        return plan.stopper.fitted(answer, shares(binned.names, booster.feature_importance("gain")), predictor)

    def _library_params(self, plan: Plan, columns: list[str]) -> dict[str, Any]:
        problem, params = plan.problem, plan.params | plan.named_columns(columns)
        params.pop("eval_metric", None)
        if problem.start is not None and (params.get("reg_sqrt") or params.get("sigmoid", 1) != 1):
            raise InputError("boost_from does not combine with reg_sqrt or sigmoid, which rescale the raw scores.")
        if "goss" in (params.get("boosting"), params.get("data_sample_strategy")):  # It samples the rows itself.
            params["subsample_freq"] = self.arguments().get("subsample_freq") or 0
        objective = plan.objective or OBJECTIVES.get(problem.loss.name)
        levels = getattr(problem.loss, "levels", ()) if objective == "quantile" else ()
        return {
            "seed": problem.seed,
            "force_col_wise": not params.get("force_row_wise"),
            "min_child_weight": 1e-3 if callable(objective) else LEAST_HESSIAN.get(plan.kind, 1e-3),
            **({"alpha": levels[0]} if levels else {}),
            **params,
            "colsample_bytree": self.share(len(columns)),
            "objective": objective,
            "metric": "none",
            "num_class": problem.task.width,
            "num_threads": granted().cores,
            "verbosity": -1,
        }


@dataclass(frozen=True, eq=False)
class _Trees:
    text: str
    categories: Categories
    raw: bool

    def __call__(self, values: np.ndarray) -> np.ndarray:
        import lightgbm

        booster = lightgbm.Booster(model_str=self.text)
        return np.asarray(booster.predict(self.categories.coded(values), raw_score=self.raw))


@dataclass(frozen=True, eq=False)
class _Binned:
    names: list[str]
    encoder: Any
    categories: Categories
    sets: list[Any]
    """The training, validation and test rows; None where there are none."""


def _binned(plan: Plan, starts: list[Any]) -> _Binned:
    """The rows in the library's bins, which are kept for later trials on this split."""
    import lightgbm

    problem, blank_bins = plan.problem, bool(plan.params.get("extra_trees"))
    binning = lightgbm.Dataset(None, params=plan.params).get_params()

    def make() -> _Binned:
        matrices = problem.matrices("trees")
        categories = Categories.of(plan.categorical, matrices, problem)
        # Sparse bins and bundles save a little memory, but slow each tree down, and the binning of a wide table.
        params = {"is_enable_sparse": False, "enable_bundle": False, "data_random_seed": 1}
        params["bin_construct_sample_cnt"] = int(np.clip(1e7 / len(matrices.names), 1000, 50_000))
        params |= binning | {"feature_pre_filter": False, "num_threads": granted().cores, "verbosity": -1}
        sets: list[Any] = []
        bins = None
        if blank_bins:
            # Random splits never fall just below a column's last bin, which can hide a flag altogether.
            # With a blank in every column, the last bin is the blanks'.
            sample = matrices.values[0][:: 1 + len(problem.train) // params["bin_construct_sample_cnt"]]
            sample = np.vstack([sample, np.full(sample[:1].shape, np.nan, np.float32)])
            bins = lightgbm.Dataset(sample, categorical_feature=categories.places, params=params).construct()
        for start in starts:
            values = matrices.values.pop(0)  # Freed as soon as it is binned.
            rows = lightgbm.Dataset(
                values,
                label=np.zeros(len(values)),
                reference=sets[0] if sets else bins,
                init_score=start if start is None or start.shape[1] > 1 else start[:, 0],
                categorical_feature=categories.places,
                params=params,
            )
            sets.append(rows.construct() if len(values) else None)
        return _Binned(matrices.names, matrices.encoder, categories, sets)

    # A cluster's worker may run tasks on several threads, and each sets its own labels.
    rows_key = threading.get_ident(), problem.matrices_key(), starts, problem.train.weights, plan.groups(problem.train)
    n_rows = len(problem.train) + len(problem.valid) + len(problem.test)
    key = content_key("lightgbm", rows_key, binning, blank_bins, plan.categorical)
    return remember(key, make, lambda made: n_rows * (len(made.names) + 16))


def _set_labels(train: Any, plan: Plan) -> dict[str, Any]:
    """Give the binned rows their labels, weights and groups, and return the parameters that those need."""
    rows, params = plan.problem.train, {}
    labels, groups = plan.labels(rows), plan.groups(rows)
    if groups is not None:
        train.set_group(np.bincount(groups))
    elif plan.kind == "listwise" and isinstance(plan.objective, str):
        raise InputError(f"The objective {plan.objective!r} ranks the rows of a group. Name its column with --group.")
    if plan.objective == "lambdarank" and "label_gain" not in plan.params:
        # It takes only small whole numbers, each with its gain.
        grades, labels = np.unique(labels.clip(0), return_inverse=True)
        params["label_gain"] = (np.exp2(grades) - 1 if grades[-1] <= 30 else grades).tolist()
    train.set_label(labels).set_weight(rows.weights)
    return params
