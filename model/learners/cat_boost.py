import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import Booster, from_raw, starting_scores
from medalist.model.training.predictors import Boosted, OnMatrix
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Dimension, Integer, Uniform

OBJECTIVES = {"squared": "RMSE", "absolute": "MAE", "binary": "Logloss", "multiclass": "MultiClass"}


class CatBoost(Booster):
    """`categorical=True` has the library encode categories and their crosses itself, at several times the cost."""

    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.08,
        "depth": 6,
        "l2_leaf_reg": 3.0,
        "rsm": 0.4,
        "border_count": 128,
        "leaf_estimation_iterations": 1,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "depth": Integer(3, 8),
        "l2_leaf_reg": Uniform(0.5, 30, log=True),
        "random_strength": Uniform(0.1, 10, log=True),
        "rsm": Uniform(0.15, 1.0, log=True),
    }

    def round_cost(self, size: Size) -> float:
        depth, columns = self.params["depth"], size.columns * self.params["rsm"]
        seconds = 2e-4 + depth * size.rows * (2.5e-10 * columns + 8e-9) + 6e-7 * 2**depth * columns
        # Its symmetric trees take more rounds than the other libraries' do.
        return 4 * seconds * (4 if self.params.get("categorical") else 1)

    def fit_predict(self, problem: Problem) -> Fitted:
        import catboost

        params, stopper, stages = self.prepare(problem)
        matrices = problem.matrices("trees")
        categories = matrices.categories if params.pop("categorical", False) else []
        starts = starting_scores(problem)
        # The library knows only the classes that it trains on.
        is_multiclass = problem.task.kind == "multiclass"
        present = np.unique(problem.train.labels).astype(int) if is_multiclass else np.arange(1)

        pool = partial(_pool, categories)

        def scored(raw: np.ndarray, side: int) -> np.ndarray:
            scores = _for_all_classes(raw, present, problem.task.width)
            return from_raw(scores + starts[side] if starts else scores, problem)

        train, valid, test = matrices.values
        labels, baseline = problem.train.labels[:, 0], starts[0][:, present] if starts else None
        known = np.flatnonzero(np.isin(problem.valid.labels, present) | (not is_multiclass))
        watched = None
        if len(known):
            rows, start = problem.valid.take(known), starts[1][known][:, present] if starts else None
            watched = pool(valid[known], label=rows.labels[:, 0], weight=rows.weights, baseline=start)
        fixed = {"loss_function": params.pop("objective", OBJECTIVES[problem.loss.name]), "random_seed": problem.seed}
        fixed |= {"thread_count": 1, "logging_level": "Silent", "allow_writing_files": False, "use_best_model": False}
        model = catboost.CatBoost(fixed | params | {"iterations": stopper.max_rounds})
        brake = _Brake(stopper, stages[0])
        model.fit(
            pool(train, label=labels, weight=problem.train.weights, baseline=baseline),
            eval_set=watched,
            callbacks=None if params.get("task_type") == "GPU" else [brake],
        )
        # The library shows no predictions while it trains, so the stopper goes over the rounds afterwards.
        stopper.problem, stopper.max_rounds = replace(problem, deadline=np.inf), model.tree_count_
        if len(valid):
            staged = model.staged_predict(pool(valid), "RawFormulaVal", eval_period=stages[0], thread_count=1)
            for stage, raw in zip(stopper.stages(stages[0]), staged, strict=True):
                if not stopper.report(stage, lambda: scored(raw, 1)):  # noqa: B023
                    break
        else:
            stopper.report(model.tree_count_, lambda: valid)
        importances = shares(matrices.names, np.nan_to_num(model.feature_importances_))
        trees = _Trees(model, int(stopper.best_rounds[-1]), categories, present, problem.task.width)
        predictor = Boosted(OnMatrix(matrices.encoder, trees), problem.loss.from_raw)
        answer = from_raw(trees(test) + (starts[2] if starts else 0), problem)
        return replace(stopper.fitted(answer, importances, predictor), was_cut=brake.was_cut)


@dataclass(frozen=True, eq=False)
class _Trees:
    model: Any
    rounds: int
    categories: list[int]
    present: np.ndarray
    width: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        raw = self.model.predict(_pool(self.categories, values), "RawFormulaVal", ntree_end=self.rounds, thread_count=1)
        return _for_all_classes(raw, self.present, self.width)


def _pool(categories: list[int], values: np.ndarray, **given: Any) -> Any:
    import catboost

    table = pd.DataFrame(values).astype(dict.fromkeys(categories, int)) if categories else values
    return catboost.Pool(table, cat_features=categories, thread_count=1, **given)


def _for_all_classes(raw: np.ndarray, present: np.ndarray, width: int) -> np.ndarray:
    scores = np.full((len(raw), width), -30.0)
    scores[:, present] = raw.reshape(len(raw), -1)
    return scores


class _Brake:
    """Ends training at the deadline, or once the validation loss has long stopped falling."""

    def __init__(self, stopper: Stopper, step: int) -> None:
        self.stopper, self.step = stopper, step
        self.was_cut = False

    def after_iteration(self, info: Any) -> bool:
        if info.iteration % self.step:
            return True
        if "validation" in info.metrics:
            best = int(np.argmin(next(iter(info.metrics["validation"].values()))))
            if info.iteration - best > 1.3 * self.stopper.patience(best):
                return False
        self.was_cut = time.monotonic() > self.stopper.problem.deadline
        return not self.was_cut
