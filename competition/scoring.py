"""Some labelled rows of a competition, and how predictions for them are decoded and scored."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from medalist.competition.groups import numbered, whole_groups
from medalist.competition.metrics.decoding import Decoder
from medalist.competition.task import Task

if TYPE_CHECKING:
    from medalist.competition.competition import Competition
    from medalist.competition.metrics.base import Metric


def group_codes(competition: "Competition") -> np.ndarray | None:
    """Return a number for the group of each of the competition's rows, or None if it has no group column."""
    if competition.group is None:
        return None
    return pd.factorize(competition.column(competition.group, "group"), use_na_sentinel=False)[0]


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows, with all that a metric may ask about them.

    Args:
        task: What is predicted.
        metric: What scores it.
        labels: Rows x targets.
        weights: A weight for each row, or None for even ones.
        groups: A number for each row's group, for a metric that is taken within groups.
        competition: Where the rows' other columns are found.
        positions: Of the rows in that competition.
        units: A number for each row, which rows that are not independent share, as in a block of time.

    Example:
        >>> rows = ScoredRows.of(competition, folds.scored_rows, folds.scored_splits)
        >>> rows.evaluate(trial.predictions.valid)
    """

    task: Task
    metric: "Metric"
    labels: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    competition: "Competition | None" = None
    positions: np.ndarray | None = None
    units: np.ndarray | None = None

    @classmethod
    def of(
        cls, competition: "Competition", positions: np.ndarray | None = None, splits: np.ndarray | None = None
    ) -> Self:
        """Take a competition's training rows.

        Args:
            competition: Whose task, metric, labels, weights and groups they have.
            positions: Which rows, if not all.
            splits: The split that validates each of them. A group that several splits validate counts once in each.
        """
        c = competition
        rows = cls(c.task, c.metric, c.labels, c.weights, group_codes(c), c, np.arange(c.n_train))
        rows = rows.take(np.arange(c.n_train) if positions is None else positions)
        return rows if splits is None else rows.apart(splits)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: np.ndarray) -> Self:
        """Return some of the rows.

        Args:
            chosen: Positions among these rows, or a mask.
        """
        arrays = {name: value[chosen] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

    def apart(self, parts: np.ndarray) -> Self:
        """Return the same rows, with a group that occurs in several parts made into a group for each.

        Args:
            parts: A number from 0 for each row.
        """
        if self.groups is None:
            return self
        return replace(self, groups=self.groups.astype(np.int64) * (int(parts.max(initial=0)) + 1) + parts)

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Return the sorted positions of about `count` of the rows, in whole groups.

        Args:
            count: The rows wanted.
            seed: For the draw. With one seed, a smaller sample is a part of a larger one.
        """
        if count >= len(self):
            return np.arange(len(self))
        if self.groups is None:
            return np.sort(np.random.default_rng(seed).permutation(len(self))[:count])
        return whole_groups(self.groups, count, seed)

    def slices(self, count: int) -> list[np.ndarray]:
        """Deal the rows into like parts: whole groups or units, or else an even share of each label.

        Args:
            count: The parts wanted. There are fewer if the groups are.
        """
        parts = numbered(self.units if self.groups is None else self.groups, len(self))
        if self.groups is None and not count // 2 <= parts.max(initial=0) < len(self) - 1:
            order = np.argsort(self.labels[:, 0], kind="stable")
            return [order[start::count] for start in range(min(count, len(self)))]
        parts %= count
        return [np.flatnonzero(parts == part) for part in np.unique(parts)]

    @property
    def is_empty(self) -> bool:
        """Whether no row has any weight."""
        return not len(self) or (self.weights is not None and not self.weights.any())

    def fit_decoder(self, predictions: np.ndarray) -> Decoder:
        """Fit the metric's decoder. With no rows it is the usual one: 0.5, rounding, or the likeliest class.

        Args:
            predictions: Out of fold, for these rows.
        """
        if self.is_empty:
            return self.metric.decoder_for(self.take(np.arange(0)), predictions[:0])
        return self.metric.decoder_for(self, predictions)

    def score(self, decoded: np.ndarray) -> float:
        """Return the metric, or NaN where it is undefined.

        Args:
            decoded: A decoder's output for these rows.
        """
        if self.is_empty or not np.isfinite(decoded).all():
            return np.nan
        with np.errstate(all="ignore"):
            return float(self.metric.score_rows(self, decoded))

    def loss(self, decoded: np.ndarray) -> float:
        """Return the score turned so that lower is better, and infinity where it is undefined.

        Args:
            decoded: A decoder's output for these rows.
        """
        return float(np.fmin(self.metric.loss(self.score(decoded)), np.inf))

    def decode(self, predictions: np.ndarray) -> np.ndarray:
        """Decode predictions with a decoder that is fitted on them.

        Args:
            predictions: Out of fold, for these rows.
        """
        return self.fit_decoder(predictions)(predictions) if np.isfinite(predictions).all() else predictions

    def evaluate(self, predictions: np.ndarray) -> float:
        """Fit a decoder on these rows, and score them with it.

        Args:
            predictions: Out of fold, for these rows.
        """
        return self.score(self.decode(predictions))
