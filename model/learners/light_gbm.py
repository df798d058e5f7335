import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.boosting import Booster, boosted_predictor, from_raw, starting_scores, weighted_objective
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem, shares
from medalist.model.tuning.space import Choice, Dimension, Integer, Uniform
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember
from medalist.runtime.resources import granted

OBJECTIVES = {"squared": "l2", "absolute": "l1", "binary": "binary", "multiclass": "multiclass"}
BINNING = ("max_bin", "min_data_in_bin", "linear_tree", "zero_as_missing", "use_missing", "categorical")


class LightGBM(Booster):
    """`categorical=True` uses the library's own splits on categories, in place of their codes' order."""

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

    def round_cost(self, size: Size) -> float:
        leaves = min(self.params["num_leaves"], 2 + size.rows / self.params["min_child_samples"] / 2)
        columns, depth = size.columns * self.params["colsample_bytree"], np.log2(leaves)
        return (
            depth * (size.rows * (4.5e-10 * columns + 9e-9) + size.predicted_rows * 9e-9)
            + 4e-9 * self.params["max_bin"] * leaves * columns
        )

    def fit_predict(self, problem: Problem) -> Fitted:
        import lightgbm

        params, stopper, stages = self.prepare(problem)
        objective = params.get("objective", OBJECTIVES[problem.loss.name])
        is_custom = callable(objective)
        binning = {name: params.pop(name) for name in BINNING if name in params}
        binning["blank_bins"] = bool(params.get("extra_trees"))
        starts = starting_scores(problem, objective)
        names, encoder, train, valid, test = _datasets(problem, binning, starts)
        params = {
            "seed": problem.seed,
            "num_threads": granted().cores,
            "verbosity": -1,
            "force_col_wise": True,
        } | params
        params |= {"objective": "none" if is_custom else objective, "metric": "none", "num_class": problem.task.width}
        booster = lightgbm.Booster(params | train.params | {"num_threads": params["num_threads"]}, train)
        # Test rows are scored as each tree is added, so that the deadline covers their prediction too.
        for rows in (valid, test):
            if rows is not None:
                booster.add_valid(rows, "scored")

        def predict(rows: Any) -> np.ndarray:
            seen: list[np.ndarray] = []

            def look(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
                seen.append(from_raw(scores, problem).copy() if is_custom else scores.copy())
                return "", 0.0, False

            booster.eval(rows, "scored", look)
            return seen[0]

        derivatives = weighted_objective(objective, problem) if is_custom else None
        for stage in stages:
            for _ in range(stage - stopper.round):
                booster.update(fobj=derivatives)
            goes_on = stopper.report(stage, lambda: predict(valid))
            if stopper.is_best:
                answer = predict(test)
            if not goes_on:
                break
        trees = _Trees(booster.model_to_string(int(stopper.best_rounds[-1])), raw=starts is not None)
        predictor = boosted_predictor(problem, encoder, trees) if starts else OnMatrix(encoder, trees)
        return stopper.fitted(answer, shares(names, booster.feature_importance("gain")), predictor)


@dataclass(frozen=True, eq=False)
class _Trees:
    text: str
    raw: bool

    def __call__(self, values: np.ndarray) -> np.ndarray:
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=self.text).predict(values, raw_score=self.raw))


def _datasets(problem: Problem, binning: dict[str, Any], starts: list[Any] | None) -> tuple[Any, ...]:
    """The column names and the binned training, validation and test rows, kept for later trials on this split."""
    import lightgbm

    def make() -> tuple[Any, ...]:
        matrices = problem.matrices("trees")
        categories = matrices.categories if binning.pop("categorical", False) else []
        blank_bins = binning.pop("blank_bins")
        params = binning | {"feature_pre_filter": False, "num_threads": 1, "verbosity": -1, "data_random_seed": 1}
        # Sparse bins and bundles save a little memory, but slow each tree down, and the binning of a wide table.
        params |= {"is_enable_sparse": False, "enable_bundle": False}
        params["bin_construct_sample_cnt"] = int(np.clip(1e7 / len(matrices.names), 1000, 50_000))
        sets: list[Any] = []
        bins = None
        if blank_bins:
            # Random splits never fall just below a column's last bin, which can hide a flag altogether.
            # With a blank in every column, the last bin is the blanks'.
            sample = matrices.values[0][:: 1 + len(problem.train) // params["bin_construct_sample_cnt"]]
            sample = np.vstack([sample, np.full(sample[:1].shape, np.nan, np.float32)])
            bins = lightgbm.Dataset(sample, categorical_feature=categories, params=params).construct()
        for start in starts or [None] * 3:
            values = matrices.values.pop(0)  # Freed as soon as it is binned.
            rows = lightgbm.Dataset(
                values,
                label=np.zeros(len(values)),
                reference=sets[0] if sets else bins,
                init_score=start if start is None or start.shape[1] > 1 else start[:, 0],
                categorical_feature=categories,
                params=params,
            )
            sets.append(rows.construct() if len(values) else None)
        return matrices.names, matrices.encoder, *sets

    # A cluster's worker may run tasks on several threads, and each sets its own labels.
    key = content_key("lightgbm", threading.get_ident(), problem.matrices_key(), binning, starts, problem.train.weights)
    n_rows = len(problem.train) + len(problem.valid) + len(problem.test)
    names, encoder, train, valid, test = remember(key, make, lambda made: n_rows * (len(made[0]) + 16))
    train.set_label(problem.train.labels[:, 0]).set_weight(problem.train.weights)
    return names, encoder, train, valid, test
