from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import Booster, boosted_predictor, from_raw, starting_scores, weighted_objective
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.tuning.space import Dimension, Integer, Uniform
from medalist.runtime.resources import granted

OBJECTIVES = {
    "squared": "reg:squarederror",
    "absolute": "reg:absoluteerror",
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
}


class XGBoost(Booster):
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

    def round_cost(self, size: Size) -> float:
        depth = self.params["max_depth"] or 8
        nodes = min(2**depth, size.rows / 20)
        by_row = size.rows * (2.5e-10 * size.columns + 5e-9) + size.predicted_rows * 4e-9
        return 1e-4 + depth * by_row + 3e-7 * nodes * size.columns

    def fit_predict(self, problem: Problem) -> Fitted:
        import xgboost

        params, stopper, stages = self.prepare(problem)
        objective = params.get("objective", OBJECTIVES[problem.loss.name])
        is_custom = callable(objective)
        matrices = problem.matrices("trees")
        starts = starting_scores(problem, objective) or [None] * 3
        train = xgboost.QuantileDMatrix(
            matrices.values[0],
            problem.train.labels[:, 0],
            weight=problem.train.weights,
            base_margin=starts[0],
            max_bin=params["max_bin"],
            nthread=1,
        )
        valid, test = (
            xgboost.DMatrix(np.ascontiguousarray(values), base_margin=start, nthread=1) if len(values) else None
            for values, start in zip(matrices.values[1:], starts[1:], strict=True)
        )
        params = {"seed": problem.seed, "nthread": granted().cores, "verbosity": 0} | params
        params["objective"] = OBJECTIVES[problem.loss.name] if is_custom else objective
        if problem.task.kind == "multiclass":
            params["num_class"] = problem.task.width
        # Rows in the booster's cache are scored by the new trees alone.
        booster = xgboost.Booster(params, [rows for rows in (train, valid, test) if rows is not None])

        def predict(rows: Any) -> np.ndarray:
            return from_raw(booster.predict(rows, output_margin=True), problem) if is_custom else booster.predict(rows)

        derivatives = weighted_objective(objective, problem) if is_custom else None
        for stage in stages:
            for round_number in range(stopper.round, stage):
                booster.update(train, round_number, derivatives)
            goes_on = stopper.report(stage, lambda: predict(valid))
            if stopper.is_best:
                answer = predict(test)
            if not goes_on:
                break
        gains = booster.get_score(importance_type="total_gain")
        by_column = np.array([gains.get(f"f{place}", 0.0) for place in range(len(matrices.names))])
        is_raw = starts[0] is not None
        trees = _Trees(booster.save_raw(), int(stopper.best_rounds[-1]), problem.task.width if is_raw else 0)
        predictor = boosted_predictor(problem, matrices.encoder, trees) if is_raw else OnMatrix(matrices.encoder, trees)
        return stopper.fitted(answer, shares(matrices.names, by_column), predictor)


@dataclass(frozen=True, eq=False)
class _Trees:
    saved: bytearray
    rounds: int
    raw_width: int
    """If not 0, it gives this many raw scores, from the trees alone."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        import xgboost

        margin = np.zeros((len(values), self.raw_width), np.float32) if self.raw_width else None
        rows, booster = xgboost.DMatrix(values, base_margin=margin), xgboost.Booster(model_file=self.saved)
        return booster.predict(rows, output_margin=bool(self.raw_width), iteration_range=(0, self.rounds))
