"""The ensembles that choose their weights by greedy selection."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from medalist.ensemble.base import Combination, Weighing
from medalist.ensemble.selection.greedy import best_alone, select
from medalist.ensemble.selection.judging import is_better
from medalist.ensemble.selection.library import Library
from medalist.ensemble.selection.out_of_fold import OutOfFold
from medalist.ensemble.selection.refinement import UNTRACKED_MARGIN, refine_on_metric
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


class Selection(Combination):
    """Bagged greedy selection of weights on a smooth loss, followed by greedy steps on the metric itself.

    Args:
        of: The members; see `Ensemble`.
        steps: How many trials are added to each bag, with replacement.
        bags: How many random subsets of the trials are selected from and averaged. 1 switches bagging off.
        bag_share: The chance that a trial is in a bag.
        shortlist: How many trials the metric itself weighs up at each of its steps.
        margin: The standard errors by which such a step must improve the metric. Zero takes any gain.

    Example:
        >>> Settings(ensemble=Selection(bags=50))
    """

    steps: int = 40
    bags: int = 20
    bag_share: float = 0.5
    shortlist: int = 4
    margin: float = 2.5

    def __post_init__(self) -> None:
        if min(self.steps, self.bags, self.shortlist) < 1 or not 0 < self.bag_share <= 1 or self.margin < 0:
            raise InputError(
                f"{self!r} needs steps, bags and shortlist of at least 1, a bag_share above 0 and at most 1, "
                "and a margin of at least 0."
            )

    def choose(self, library: Library, seed: int) -> np.ndarray:
        """Return a weight for each of a library's trials.

        Args:
            library: The trials, on the rows to choose by.
            seed: For the bags.
        """
        return self.refine(library, select(library, self.steps, self.bags, self.bag_share, seed))

    def refine(self, library: Library, weights: np.ndarray) -> np.ndarray:
        """Return weights after the metric's own steps.

        Args:
            library: The trials, on the rows to choose by.
            weights: Chosen by the smooth loss.
        """
        return refine_on_metric(library, weights, self.steps, self.shortlist, self.margin)

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        return OutOfFold(runner, members).weigh(lambda library: self.choose(library, runner.seed))


class Best(Combination):
    """The one best trial. Unlike that trial's own score, this one's allows for the luck in being chosen.

    It is the trial with the least smooth loss, unless another is better by the metric by more than noise.

    Args:
        of: The trials to choose from; see `Ensemble`.
    """

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        return OutOfFold(runner, members).weigh(_best)


def _best(library: Library) -> np.ndarray:
    smooth, judge = best_alone(library), library.judge
    leader = (np.arange(len(library)) == judge.ranking()[0]) * 1.0
    return leader if is_better(judge.rows, judge.decode(leader), judge.decode(smooth), UNTRACKED_MARGIN) else smooth
