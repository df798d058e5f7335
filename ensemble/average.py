"""Averages and votes, with even weights or the user's."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.task import Task
from medalist.ensemble.base import Combination, weighted_sum
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, unknown

_TINY = 1e-12
_TIE_BREAK = 1e-5


class Weighted(Combination):
    weights: Sequence[float] | None = None
    """One for each member, in the order of `of`."""

    def fixed_weights(self, members: Sequence[Trial]) -> np.ndarray:
        weights = np.ones(len(members)) if self.weights is None else np.array(self.weights, np.float64)
        if weights.shape != (len(members),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError(
                f"{self!r} needs one weight for each of {', '.join(member.name for member in members)}: "
                "none negative, and not all zero."
            )
        return weights / weights.sum()


class Average(Weighted):
    """The mean of the members' predictions, of their ranks or of their logarithms."""

    kind: Literal["plain", "rank", "geometric"] = "plain"

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, competition: Competition, rows: np.ndarray
    ) -> np.ndarray:
        match self.kind:
            case "plain":
                return super().combine(answers, weights, competition, rows)
            case "rank":
                mean = _rank_mean(answers, weights)
            case "geometric":
                mean = _geometric_mean(answers, weights, competition)
            case _:
                raise unknown("kind of average", self.kind, ["plain", "rank", "geometric"])
        if competition.task.kind != "multiclass":
            return mean
        mean = np.maximum(mean, _TINY)
        return mean / mean.sum(axis=1, keepdims=True)


class Vote(Weighted):
    """Hard: each member backs one class, and the prediction is the share of votes. Soft: the mean probability.

    For a number or an ordinal class, a hard vote is the weighted median, which beats any other value by a majority.
    """

    kind: Literal["hard", "soft"] = "hard"

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, competition: Competition, rows: np.ndarray
    ) -> np.ndarray:
        if self.kind not in ("hard", "soft"):
            raise unknown("kind of vote", self.kind, ["hard", "soft"])
        if self.kind == "soft":
            return super().combine(answers, weights, competition, rows)
        if competition.task.predicts_probabilities:
            return weighted_sum((_ballot(answer, competition.task) for answer in answers), weights)
        return np.quantile(np.stack(list(answers)), 0.5, axis=0, weights=weights, method="inverted_cdf")


def _ballot(probabilities: np.ndarray, task: Task) -> np.ndarray:
    """A vote for the likeliest class, with a trace of the probabilities to settle ties."""
    vote = probabilities > 0.5 if task.kind == "binary" else task.ideal(probabilities.argmax(axis=1)[:, None])
    return (1 - _TIE_BREAK) * vote + _TIE_BREAK * probabilities


def _rank_mean(answers: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """The mean rank, read back off the members' mean distribution so that it suits any metric. Ties share a rank."""
    both = (np.stack([pd.DataFrame(answer).rank().to_numpy(), np.sort(answer, axis=0)]) for answer in answers)
    ranks, values = weighted_sum(both, weights)
    places = np.arange(1, len(ranks) + 1)
    return np.column_stack([np.interp(rank, places, value) for rank, value in zip(ranks.T, values.T, strict=True)])


def _geometric_mean(answers: Iterable[np.ndarray], weights: np.ndarray, competition: Competition) -> np.ndarray:
    if competition.task.kind == "binary":
        clipped = (np.clip(answer.astype(np.float64), _TINY, 1 - _TINY) for answer in answers)
        return 1 / (1 + np.exp(weighted_sum((np.log((1 - p) / p) for p in clipped), weights)))
    if (lowest := competition.labels.min()) < 0:
        raise InputError(
            f"A geometric average needs a target that is never negative, but {', '.join(competition.task.targets)} "
            f"goes down to {lowest:g}. Use a plain or a rank average."
        )
    floor = max(lowest, _TINY) if competition.task.kind == "regression" else _TINY
    logs = (np.log(np.where(answer > 0, answer, floor)) for answer in answers)
    return np.exp(weighted_sum(logs, weights))
