"""The default ensemble: a non-negative ridge stack of the trials, checked against the metric itself."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from medalist.competition.losses import SquaredError
from medalist.ensemble.base import Weighing
from medalist.ensemble.selection.bagged import Selection
from medalist.ensemble.selection.greedy import select
from medalist.ensemble.selection.library import Library
from medalist.ensemble.selection.out_of_fold import OutOfFold
from medalist.ensemble.selection.ridge import ridge_weights
from medalist.ensemble.space import Space
from medalist.model.trials.trial import Trial

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


class Automatic(Selection):
    """Non-negative weights with a ridge penalty, on log odds for classes, followed by steps on the metric itself.

    Args:
        of: The members; see `Ensemble`. The other arguments are those of `Selection`, which shortlists among very many.

    Example:
        >>> Settings(ensemble=Automatic(10))  # of the ten best trials
    """

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        pool = OutOfFold(runner, members, _space(runner, members))
        screen = partial(select, steps=self.steps, bags=self.bags, bag_share=self.bag_share, seed=runner.seed)

        def choose(library: Library) -> np.ndarray:
            return self.refine(library, ridge_weights(library, pool.units, screen))

        return pool.weigh(choose, partial(self.admit, runner, pool))

    def admit(self, runner: "TrialRunner", pool: OutOfFold, known: np.ndarray) -> np.ndarray:
        """Return a mask of the members that may take part: here, all.

        Args:
            runner: Has the trial store.
            pool: The members' predictions.
            known: The positions of the rows whose labels may decide it.
        """
        return np.ones(len(pool.members), bool)


def _space(runner: "TrialRunner", members: Sequence[Trial]) -> Space:
    task, metric = runner.competition.task, runner.competition.metric
    plain = Space(task, metric)
    if len(members) == 1 or plain.only_order_counts:
        return plain
    if task.predicts_probabilities:
        return Space(task, metric, log_odds=not isinstance(plain.loss, SquaredError))
    # A mean of diverse models is too timid, and gains from a stretch. In time, the level itself may move.
    if metric.objective != "squared" or task.plain is not task or runner.folds.kind.name == "time":
        return plain
    some = members[:: len(members) // 9 + 1]
    means = [np.nanmean(plain.forward(member.predictions.valid), axis=0) for member in some]
    return Space(task, metric, centre=np.quantile(means, 0.5, axis=0, method="lower").tolist())
