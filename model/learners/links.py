"""What a boosting objective's raw scores stand for, whichever library names it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from medalist.competition import losses
from medalist.model.training.problem import Problem

_NAMES = {
    "log": "poisson count:poisson gamma reg:gamma tweedie reg:tweedie",
    "binary": "binary binary:logistic binary:logitraw binary:hinge reg:logistic logloss crossentropy cross_entropy "
    "xentropy focal multilogloss multicrossentropy",
    "multiclass": "multiclass softmax multi:softprob multi:softmax",
    "one-vs-all": "multiclassova multiclass_ova ova ovr multiclassonevsall",
    "listwise": "lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart rank:ndcg rank:map rank:pairwise "
    "yetirank yetirankpairwise pairlogit pairlogitpairwise querysoftmax queryrmse querycrossentropy lambdamart "
    "stochasticrank stochasticfilter",
    "cox": "survival:cox cox",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_SCALES: dict[str, losses.Loss] = {
    "log": losses.PoissonDeviance(),
    "binary": losses.BinaryLogLoss(),
    "multiclass": losses.CrossEntropy(),
    "one-vs-all": losses.BinaryLogLoss(),
}


def kind_of(objective: Any, problem: Problem) -> str:
    """Return "values", "log", "binary", "multiclass", "one-vs-all", "listwise" or "cox".

    Args:
        objective: A library's name for one. Anything else is taken to be of the task's own kind.
        problem: Has the task's loss.
    """
    if not isinstance(objective, str) or objective == "log_loss":  # scikit-learn's, for any number of classes.
        return "listwise" if problem.loss.name == "listwise" else _KINDS.get(problem.loss.name, "values")
    # CatBoost writes a loss's parameters after its name, as in "Tweedie:variance_power=1.5".
    return _KINDS.get((objective.partition(":")[0] if "=" in objective else objective).lower(), "values")


@dataclass(frozen=True)
class Link:
    """Goes between an objective's raw scores and the task's predictions.

    Args:
        scale: The loss whose raw scores the objective has.
        task_scale: The task's own loss, whose raw scores `boost_from` gives.
        is_probability: Whether predictions are probabilities.
        level: The raw score to start from.
        floor: The least raw score to start from.
    """

    scale: losses.Loss
    task_scale: losses.Loss
    is_probability: bool
    level: float
    floor: float = -np.inf

    @classmethod
    def of(cls, kind: str, problem: Problem) -> "Link":
        """Make the link for one fit.

        Args:
            kind: From `kind_of`.
            problem: The split.
        """
        mean = float(problem.train.labels.mean())
        # Scores that only rank have no scale of their own, so a binary task reads them as log odds.
        scale = problem.loss if kind == "listwise" else _SCALES.get(kind, losses.SquaredError())
        if kind == "log":  # A start near zero would make the first steps explode.
            lowest = max(mean / 100, np.quantile(problem.train.labels, 0.01))
            level, floor = np.log(np.maximum([mean, lowest], 1e-12)).tolist()
            return cls(scale, problem.loss, problem.task.predicts_probabilities, level, floor)
        return cls(scale, problem.loss, problem.task.predicts_probabilities, mean if kind == "values" else 0.0)

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        """Return the predictions that raw scores stand for.

        Args:
            raw: Rows x the task's width.
        """
        return self.bounded(self.scale.from_raw(raw))

    def bounded(self, outputs: np.ndarray) -> np.ndarray:
        """Make probabilities of an objective's outputs, where the task needs them and the objective gives none.

        Args:
            outputs: Rows x the task's width.
        """
        if not self.is_probability or self.scale == self.task_scale:
            return outputs
        chances = outputs.clip(losses.SUREST, 1 - losses.SUREST)
        return chances if chances.shape[1] == 1 else chances / chances.sum(axis=1, keepdims=True)

    def from_start(self, start: np.ndarray) -> np.ndarray:
        """Turn the scores that `boost_from` gives into the objective's raw scores.

        Args:
            start: Rows x the task's width.
        """
        raw = start if self.scale == self.task_scale else self.scale.to_raw(self.task_scale.from_raw(start))
        return np.maximum(raw, self.floor)
