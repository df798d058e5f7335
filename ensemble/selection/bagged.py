"""Bagged ensemble selection, over trials or over plain arrays."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from medalist.ensemble.base import Combination, Weighing
from medalist.ensemble.selection.greedy import best_alone, select
from medalist.ensemble.selection.library import Library, Truth
from medalist.ensemble.selection.refinement import refine_on_metric
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


class Selection(Combination):
    """Greedy weights: bags of trials climb a smooth loss, then the metric itself takes the steps that it is sure of."""

    steps: int = 40
    bags: int = 20
    bag_share: float = 0.5
    """The chance that a trial is in a bag."""
    shortlist: int = 4
    """How many trials the metric itself weighs up at each of its steps."""
    margin: float = 2.5
    """The standard errors by which such a step must improve the metric. Zero takes any gain."""

    def __post_init__(self) -> None:
        if min(self.steps, self.bags, self.shortlist) < 1 or not 0 < self.bag_share <= 1 or self.margin < 0:
            raise InputError(
                f"{self!r} needs steps, bags and shortlist of at least 1, a bag_share above 0 and at most 1, "
                "and a margin of at least 0."
            )

    def choose(self, library: Library, seed: int) -> np.ndarray:
        return self.finish(library, select(library, self.steps, self.bags, self.bag_share, seed))

    def finish(self, library: Library, weights: np.ndarray) -> np.ndarray:
        return refine_on_metric(library, weights, self.steps, self.shortlist, self.margin)

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        library = library_of(runner, members)
        valid = held_back_blend(runner, members, library, lambda part: self.choose(part, runner.seed))
        return Weighing(self.choose(library, runner.seed), valid)


class Best(Combination):
    """The trial with the least loss. Unlike that trial's own, this one's score allows for the luck in being chosen."""

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        library = library_of(runner, members)
        return Weighing(best_alone(library), held_back_blend(runner, members, library, best_alone))


def library_of(runner: "TrialRunner", members: Sequence[Trial]) -> Library:
    truth = Truth.of(runner.competition).take(runner.folds.scored_rows)
    return Library.gather((member.predictions.valid for member in members), len(members), truth, runner.seed)


def held_back_blend(
    runner: "TrialRunner", members: Sequence[Trial], library: Library, choose: Callable[[Library], np.ndarray]
) -> np.ndarray:
    """Validation predictions in which each part is blended with weights chosen on the others."""
    metric, parts = runner.competition.metric, runner.folds.held_back()
    weights, part_of = np.zeros((len(parts), len(members))), np.empty(len(library.truth.labels), np.intp)
    for part, (choosing, scored) in enumerate(parts):
        part_of[scored] = part
        if (known := library.within(choosing)).row_weights.any():
            weights[part] = choose(known)
    valid = np.zeros((len(part_of), runner.competition.task.width))
    for member in np.flatnonzero(weights.any(axis=0)).tolist():
        valid += weights[:, member][part_of, None] * metric.to_working(members[member].predictions.valid)
    # The earliest rows of time folds have nothing to choose on, and a median is safe from the worst trials.
    if len(first := np.flatnonzero(weights.sum(axis=1)[part_of] == 0)):
        spread = members[:: len(members) // 50 + 1]
        valid[first] = metric.to_working(np.median([member.predictions.valid[first] for member in spread], axis=0))
    return metric.from_working(valid)
