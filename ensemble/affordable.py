"""The best ensemble that fits a budget, such as a limit on the time to predict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

import numpy as np

from medalist.ensemble.automatic import Automatic
from medalist.ensemble.selection.greedy import climb, quadratic_near_best
from medalist.ensemble.selection.judging import is_better
from medalist.ensemble.selection.library import Library
from medalist.ensemble.selection.out_of_fold import OutOfFold
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner


class Affordable(Automatic):
    """`Automatic`, over the best set of trials whose costs add up to at most a limit.

    A stacker also costs what its inputs cost, and an input that several members share is paid for once.

    Args:
        of: The trials to choose from; see `Ensemble`. The other arguments of `Selection` apply too.
        costs: Each trial's own cost by its key, in any unit. A trial that has none cannot be a member.
        needs: By trial key, further keys of `costs` that it needs, such as its features. Each is paid for once.
        limit: The most that the members may cost together.

    Example:
        >>> Affordable(costs={fast.key: 2.0, slow.key: 90.0}, limit=60).build(runner, [fast, slow])
    """

    _: KW_ONLY
    costs: Mapping[str, float]
    needs: Mapping[str, Sequence[str]] | None = None
    limit: float

    def members(self, runner: "TrialRunner", trials: Sequence[Trial]) -> list[Trial]:
        members = super().members(runner, trials)
        alone = self._pricing(runner, members)(np.eye(len(members), dtype=bool))
        if alone.min() > self.limit:
            raise InputError(
                f"No trial fits a limit of {self.limit:g}: the cheapest needs {alone.min():.3g}. Raise it."
            )
        return [member for member, cost in zip(members, alone, strict=True) if cost <= self.limit]

    def admit(self, runner: "TrialRunner", pool: OutOfFold, known: np.ndarray) -> np.ndarray:
        libraries = (library.within(known) for _, library in reversed(pool.tiers))
        usable = [library for library in libraries if library.row_weights.any()]
        admitted = np.zeros(len(pool.members), bool)
        if usable:
            library = max(usable, key=len).aligned()[0]
            price = self._pricing(runner, [pool.members[member] for member in library.members])
            admitted[library.members] = self._within_limit(library, price)
        return admitted

    @np.errstate(over="ignore", invalid="ignore")
    def _within_limit(self, library: Library, price: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A mask of trials. From each of the best few, it adds the trial that gains most for its cost."""
        linear, gram, ranked, _ = quadratic_near_best(library, self.steps)
        alone = np.eye(len(library), dtype=bool)

        def losses(sets: np.ndarray) -> np.ndarray:
            weights = climb(linear, gram, ranked, sets, self.steps)
            return weights @ linear + (weights @ gram * weights).sum(axis=1)

        def grown(chosen: np.ndarray) -> np.ndarray:
            while True:
                larger = alone[ranked[~chosen[ranked]]] | chosen
                if not len(larger := larger[price(larger) <= self.limit]):
                    return chosen
                gains = losses(chosen[None]) - losses(larger)
                if gains.max() <= 0:
                    return chosen
                chosen = larger[(gains / (price(larger) - price(chosen[None]) + 1e-3 * self.limit + 1e-12)).argmax()]

        judge, sets = library.judge, np.array([grown(alone[start]) for start in ranked[:8]])
        best, leader = sets[losses(sets).argmin()], judge.ranking()[0]
        blend = judge.decode(climb(linear, gram, ranked, best[None], self.steps)[0])
        misleads = not best[leader] and is_better(judge.rows, judge.decode(alone[leader] * 1.0), blend, margin=1.0)
        return alone[leader] if misleads else best

    def _pricing(self, runner: "TrialRunner", members: Sequence[Trial]) -> Callable[[np.ndarray], np.ndarray]:
        """A function from masks of the members, sets x members, to each set's cost."""

        def needed(trial: Trial) -> set[str]:
            below = (needed(found) if (found := runner.trials.get(key)) else {key} for key in trial.members)
            return {trial.key, *(self.needs or {}).get(trial.key, ())}.union(*below)

        needs = [needed(member) for member in members]
        keys = sorted(set().union(*needs))
        uses = np.array([[key in each for key in keys] for each in needs])
        costs = np.array([self.costs.get(key, np.inf) for key in keys])
        return lambda sets: np.where(sets @ uses, costs, 0).sum(axis=1)
