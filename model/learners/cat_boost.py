"""CatBoost as a learner."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import OWN_ARGUMENTS, Booster, Plan, by_group, group_weights
from medalist.model.learners.categories import Categories, column_places
from medalist.model.learners.hardware import gpu_arguments
from medalist.model.learners.parameters import signature_names
from medalist.model.training.problem import Fitted, Problem, Rows, shares
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Dimension, Integer, Uniform
from medalist.runtime.errors import InputError
from medalist.runtime.resources import granted

OBJECTIVES = {
    "squared": "RMSE",
    "absolute": "MAE",
    "quantile": "Quantile",
    "poisson": "Poisson",
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "listwise": "QuerySoftMax",
    "cox": "Cox",
}
FOR_ONE_TARGET = {"MultiRMSE": "RMSE", "MultiLogloss": "Logloss", "MultiCrossEntropy": "CrossEntropy"}
"""Each target has a fit of its own."""
NOT_TAKEN = ("text_features", "embedding_features", "class_names", "eval_fraction", "callback", "target_border")
"""They describe raw data or a validation set, which the library is not given."""


class CatBoost(Booster):
    """CatBoost's gradient boosting. It takes the arguments of `CatBoostClassifier` and its like.

    Args:
        rounds: The most that it boosts; early stopping picks the count.
        categorical: True, or column names, for the library's own handling of categories. It splits on single levels
            of a column with up to `one_hot_max_size`, and encodes larger ones and their crosses, which is slow.
        objective: One of the library's.
        **params: The library's arguments, under any of its names for them.

    Example:
        >>> CatBoost(iterations=2000, max_depth=8, cat_features=["city"])
        CatBoost(rounds=2000, depth=8, categorical=['city'])
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.08,
        "depth": 6,
        "l2_leaf_reg": 3.0,
        "rsm": 0.4,
        "border_count": 128,
        "leaf_estimation_iterations": 1,
        "one_hot_max_size": 32,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "depth": Integer(3, 8),
        "l2_leaf_reg": Uniform(0.5, 30, log=True),
        "random_strength": Uniform(0.1, 10, log=True),
        "rsm": Uniform(0.15, 1.0, log=True),
    }
    usual: ClassVar = (
        *OWN_ARGUMENTS,
        *("n_jobs", "task_type", "max_ctr_complexity", "simple_ctr", "combinations_ctr"),
        *("grow_policy", "boosting_type", "bootstrap_type", "subsample", "min_data_in_leaf"),
    )
    aliases: ClassVar = {
        "iterations": "rounds",
        "cat_features": "categorical",
        "thread_count": "n_jobs",
        "device": "task_type",
    }
    unused: ClassVar = (
        *("verbose", "verbose_eval", "silent", "logging_level", "metric_period", "allow_writing_files", "train_dir"),
        *("custom_metric", "use_best_model", "od_type", "od_pval", "classes_count", "devices"),
    )
    share_argument: ClassVar[str] = "rsm"
    rounds_times_rate: ClassVar[float] = 50  # Its symmetric trees take more rounds than the other libraries' do.

    @classmethod
    def library_names(cls) -> Mapping[str, str]:
        from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor, core

        def main_name(name: str) -> str:
            core._process_synonyms_groups(params := {name: 1})
            return next(iter(params))

        names = signature_names(CatBoostClassifier, CatBoostRegressor, CatBoostRanker)
        return {name: main_name(name) for name in names if name not in NOT_TAKEN} | {"loss_function": "objective"}

    def check(self) -> None:
        super().check()
        if callable(self.params.get("objective")):
            raise InputError("CatBoost takes no function as its objective. Name one, or use LightGBM or XGBoost.")

    def round_cost(self, size: Size) -> float:
        params, named = self.params, self.params.get("categorical")
        depth, columns = params["depth"], size.columns * self.share(size.columns)
        many = [count for count in size.levels if count > params["one_hot_max_size"]]
        encoded = len(named) if isinstance(named, list | tuple) else len(many) if named else 0
        by_row = 2.5e-10 * columns + 8e-9 + 1e-8 * encoded  # Each cross of encoded columns takes a pass over the rows.
        return 2e-4 + size.outputs * (depth * size.rows * by_row + 6e-7 * 2**depth * columns)

    def fit_predict(self, problem: Problem) -> Fitted:
        import catboost

        plan = self.prepare(problem)
        problem, stopper, width = plan.problem, plan.stopper, plan.problem.task.width
        matrices = problem.matrices("trees")
        categories = Categories.of(plan.categorical, matrices, problem)
        train, valid, test = matrices.values
        starts = plan.starts(needs_level=plan.kind == "log")
        # The library knows only the classes that it trains on.
        has_classes = problem.task.has_class_columns
        present = np.unique(problem.train.labels).astype(int) if has_classes else np.arange(1)

        def labelled(values: np.ndarray, rows: Rows, start: Any) -> Any:
            given = {"label": plan.labels(rows), "baseline": None if start is None else start[:, present]}
            if (groups := plan.groups(rows)) is None:
                return _pool(categories, values, weight=rows.weights, **given)
            weights = group_weights(groups, rows.weights)
            return _pool(categories, values, group_id=groups, group_weight=_taken(weights, groups), **given)

        def predictions(raw: np.ndarray, start: Any) -> np.ndarray:
            return plan.link.from_raw(_for_all_classes(raw, present, width) + (0 if start is None else start))

        known = by_group(problem, problem.valid)
        known = known[np.isin(problem.valid.labels[known, 0], present) | (not has_classes)]
        watched = labelled(valid[known], problem.valid.take(known), _taken(starts[1], known)) if len(known) else None
        model, brake = catboost.CatBoost(self.library_params(plan, matrices.names)), _Brake(stopper, plan.step)
        callbacks = None if gpu_arguments(plan.params) else [brake]
        model.fit(labelled(train, problem.train, starts[0]), eval_set=watched, callbacks=callbacks)
        # The library shows no predictions while it trains, so the stopper goes over the rounds afterwards.
        stopper.problem, stopper.max_rounds = replace(problem, deadline=np.inf), model.tree_count_
        if len(valid):
            options = {"eval_period": plan.step, "thread_count": granted().cores}
            staged = model.staged_predict(_pool(categories, valid), "RawFormulaVal", **options)
            for stage, raw in zip(stopper.stages(plan.step), staged, strict=True):
                if not stopper.report(stage, lambda: predictions(raw, starts[1])):  # noqa: B023
                    break
        else:
            stopper.report(model.tree_count_, lambda: valid)
        importances = np.nan_to_num(model.get_feature_importance(type="PredictionValuesChange", thread_count=1))
        trees = _Trees(model, int(stopper.best_rounds[-1]), categories, present, width)
        answer = predictions(trees.raw(test), starts[2])
        predictor = plan.predictor(matrices.encoder, trees, starts[0] is not None)
        return replace(stopper.fitted(answer, shares(matrices.names, importances), predictor), was_cut=brake.was_cut)

    def library_params(self, plan: Plan, columns: list[str]) -> dict[str, Any]:
        """Return the parameters that the library is given.

        Args:
            plan: From `prepare`.
            columns: The matrix's.
        """
        problem, stopper = plan.problem, plan.stopper
        params = plan.params | plan.named_columns(columns)
        params["rsm"] = self.share(len(columns))
        objective = plan.objective or OBJECTIVES[problem.loss.name]
        if objective == "Quantile" and hasattr(problem.loss, "levels"):
            objective = f"Quantile:alpha={problem.loss.levels[0]}"
        params["loss_function"] = objective
        if plan.kind == "listwise":
            params.setdefault("eval_metric", "NDCG" if plan.objective else objective)
        for name in {"loss_function", "eval_metric"} & params.keys():
            params[name] = FOR_ONE_TARGET.get(params[name], params[name])
        if any(isinstance(name, str) for name in params.get("ignored_features", ())):
            params["ignored_features"] = [*column_places(params["ignored_features"], columns, problem).values()]
        if problem.start is not None or plan.kind == "log":
            params.pop("boost_from_average", None)
        if gpu_arguments(params):  # There it calls no callback, and samples no columns.
            params |= {"task_type": "GPU", "rsm": self.arguments().get("rsm")}
            params["od_wait"] = int(1.3 * stopper.patience(4 * stopper.usual_round)) if len(problem.valid) else None
            params["od_type"] = params["od_wait"] and "Iter"
        else:
            params |= {"task_type": params.get("task_type", "CPU").upper(), "metric_period": plan.step}
        params |= {"iterations": stopper.max_rounds, "random_seed": problem.seed, "thread_count": granted().cores}
        params |= {"logging_level": "Silent", "allow_writing_files": False, "use_best_model": False}
        return {name: value for name, value in params.items() if value is not None}


@dataclass(frozen=True, eq=False)
class _Trees:
    model: Any
    rounds: int
    categories: Categories
    present: np.ndarray
    width: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return _for_all_classes(self.raw(self.categories.coded(values)), self.present, self.width)

    def raw(self, coded: np.ndarray) -> np.ndarray:
        rows = _pool(self.categories, coded)
        return self.model.predict(rows, "RawFormulaVal", ntree_end=self.rounds, thread_count=granted().cores)


def _pool(categories: Categories, values: np.ndarray, **given: Any) -> Any:
    import catboost

    places = categories.places
    table = pd.DataFrame(values).astype(dict.fromkeys(places, int)) if places else values
    return catboost.Pool(table, cat_features=places, thread_count=granted().cores, **given)


def _taken(values: np.ndarray | None, places: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[places]


def _for_all_classes(raw: np.ndarray, present: np.ndarray, width: int) -> np.ndarray:
    scores = np.full((len(raw), width), -30.0)
    scores[:, present] = raw.reshape(len(raw), -1)
    return scores


class _Brake:
    """Ends training at the deadline, or once every validation metric has long stopped improving."""

    def __init__(self, stopper: Stopper, step: int) -> None:
        self.stopper, self.step = stopper, step
        self.was_cut = False

    def after_iteration(self, info: Any) -> bool:
        if info.iteration % self.step:
            return True
        if "validation" in info.metrics:
            from catboost.core import is_maximizable_metric

            best = self.step * max(
                int(np.argmax(history) if is_maximizable_metric(name) else np.argmin(history))
                for name, history in info.metrics["validation"].items()
            )
            if info.iteration - best > 1.3 * self.stopper.patience(best) + self.step:
                return False
        self.was_cut = time.monotonic() > self.stopper.problem.deadline
        return not self.was_cut
