"""Averages and votes, with even weights or the user's."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from medalist.competition.losses import log_odds
from medalist.competition.task import Task
from medalist.ensemble.base import Combination, Setting, weighted_sum
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, unknown

_TINY = 1e-12
_TIE_BREAK = 1e-5


class _Weighted(Combination):
    weights: Sequence[float] | None = None

    def fixed_weights(self, members: Sequence[Trial]) -> np.ndarray:
        weights = np.ones(len(members)) if self.weights is None else np.array(self.weights, np.float64)
        if weights.shape != (len(members),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError(
                f"{self!r} needs one weight for each of {', '.join(member.name for member in members)}: "
                "none negative, and not all zero."
            )
        return weights / weights.sum()


class Average(_Weighted):
    """The mean of the members' predictions, of their ranks or of their logarithms.

    Args:
        of: The members; see `Ensemble`.
        weights: One for each member, in the order of `of`. By default they are even.
        kind: "plain", "rank" or "geometric".

    Example:
        >>> Average([LightGBM(), Linear()], weights=[3, 1], kind="rank")
    """

    kind: Literal["plain", "rank", "geometric"] = "plain"

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, setting: Setting, rows: pd.DataFrame | None
    ) -> np.ndarray:
        match self.kind:
            case "plain":
                return super().combine(answers, weights, setting, rows)
            case "rank":
                mean = _rank_mean(answers, weights)
            case "geometric":
                mean = _geometric_mean(answers, weights, setting)
            case _:
                raise unknown("kind of average", self.kind, ["plain", "rank", "geometric"])
        if not setting.task.has_class_columns:
            return mean
        mean = np.maximum(mean, _TINY)
        return mean / mean.sum(axis=1, keepdims=True)


class Vote(_Weighted):
    """A vote among the members.

    Args:
        of: The members; see `Ensemble`.
        weights: One for each member, in the order of `of`. By default they are even.
        kind: In a "hard" vote each member backs one class, and the prediction is the share of the votes; for a number
            or an ordinal class it is the weighted median. A "soft" vote is the mean probability.
    """

    kind: Literal["hard", "soft"] = "hard"

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, setting: Setting, rows: pd.DataFrame | None
    ) -> np.ndarray:
        if self.kind not in ("hard", "soft"):
            raise unknown("kind of vote", self.kind, ["hard", "soft"])
        if self.kind == "soft":
            return super().combine(answers, weights, setting, rows)
        if setting.task.predicts_probabilities:
            return weighted_sum((_ballot(answer, setting.task) for answer in answers), weights)
        return np.quantile(np.stack(list(answers)), 0.5, axis=0, weights=weights, method="inverted_cdf")


def _ballot(probabilities: np.ndarray, task: Task) -> np.ndarray:
    """A vote for the likeliest class, with a trace of the probabilities to settle ties."""
    vote = task.ideal(probabilities.argmax(axis=1)[:, None]) if task.has_class_columns else probabilities > 0.5
    return (1 - _TIE_BREAK) * vote + _TIE_BREAK * probabilities


def _rank_mean(answers: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """The mean rank, read back off the members' mean distribution so that it suits any metric. Ties share a rank."""
    both = (np.stack([pd.DataFrame(answer).rank().to_numpy(), np.sort(answer, axis=0)]) for answer in answers)
    ranks, values = weighted_sum(both, weights)
    places = np.arange(1, len(ranks) + 1)
    return np.column_stack([np.interp(rank, places, value) for rank, value in zip(ranks.T, values.T, strict=True)])


def _geometric_mean(answers: Iterable[np.ndarray], weights: np.ndarray, setting: Setting) -> np.ndarray:
    task = setting.task
    if task.is_binary:
        return expit(weighted_sum((log_odds(answer, _TINY) for answer in answers), weights))
    if task.predicts_order:
        raise InputError(f"A geometric average does not suit the scores of a {task.kind} task. Use a rank average.")
    if setting.lowest < 0:
        raise InputError(
            f"A geometric average needs a target that is never negative, but {', '.join(task.targets)} "
            f"goes down to {setting.lowest:g}. Use a plain or a rank average."
        )
    floor = _TINY if task.has_classes else max(setting.lowest, _TINY)
    logs = (np.log(np.where(answer > 0, answer, floor)) for answer in answers)
    return np.exp(weighted_sum(logs, weights))
