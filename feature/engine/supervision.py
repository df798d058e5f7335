"""The labels and folds from which supervised features learn."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Block, Data, Labels
from medalist.feature.engine.compute import Computed, fit_feature
from medalist.splitter.folds import Folds


@dataclass(frozen=True, eq=False)
class Supervision:
    """The labels and folds, kept apart from the data so that a plain feature's task never holds them.

    Args:
        labels: The labels of all training rows.
        folds: The splits.
    """

    labels: Labels
    folds: Folds

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "Supervision":
        """Return a competition's labels as features see them.

        Args:
            competition: The loaded competition.
            folds: Its splits.
        """
        c, working = competition, competition.metric.to_working
        # Quantiles and ranks are of one number, whose statistics are those of a regression.
        task = c.task.plain if c.task.plain.targets == c.task.targets else c.task
        extra = None if c.extra_labels is None else Labels(working(c.extra_labels), task, c.extra_rows)
        return cls(Labels(working(c.labels), task, np.arange(c.n_train), c.weights, extra), folds)

    def fit(self, feature: Feature, data: Data, upstream: Mapping[Feature, Block], split: int) -> Computed:
        """Fit a feature on a split. Training rows learn from each other, and all other rows from all of them.

        Args:
            feature: A plain or supervised feature.
            data: All rows.
            upstream: The outputs of the features that it builds on.
            split: The split's number.
        """
        if not isinstance(feature, SupervisedFeature):
            return fit_feature(feature, data, upstream)
        outside = np.concatenate([self.folds.valid(split), np.arange(len(self.labels.values), len(data))])
        pairs = [*self.folds.cross_fit(split), (self.folds.train(split), outside)]
        return fit_feature(feature, data, upstream, self.labels, pairs)

    def known(self, feature: Feature, split: int) -> Labels | None:
        """Return the labels from which a feature describes test rows, or None for a plain feature.

        Args:
            feature: The feature.
            split: The split's number.
        """
        return self.labels.take(self.folds.train(split)) if isinstance(feature, SupervisedFeature) else None
