"""Hyperparameter searches, one for each family of learners."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.model.tuning.search import Search
from medalist.model.tuning.tuners import TPE
from medalist.scheduling.proposer import Action, Proposer, RunState

FIRST_GAIN = 0.0003
"""For the first trial of a family that has all of the ensemble's weight."""
TRIAL_SHARE = 0.08
"""Of the whole budget, for one trial."""
SET_BY_BUDGET = ("learning_rate", "max_bin")
"""Arguments of a booster that trade time for score, and so are not searched."""
STALLED_AFTER = 40
"""Finished trials without a gain in the ensemble, after which the searches have dried up."""


@dataclass(eq=False)
class _Family:
    typical: Model
    search: Search | None = None
    is_over: bool = False


class Searches(Proposer):
    """Offers the next trial of each family's search, by that family's weight in the ensemble.

    Args:
        models: The first of each family is where its search starts.
        prunes: Whether to drop a trial that is behind on the first split.
    """

    def __init__(self, models: Sequence[Model], prunes: bool) -> None:
        self.prunes = prunes
        self._starts = {m.learner.name: m for m in reversed(models) if len(m.learner.space) > 1}
        self._families: dict[str, _Family | None] = {}
        self._started: list[Future[Trial]] = []
        self._best_loss, self._finished_then = math.inf, 0

    def propose(self, state: RunState) -> Iterator[Action]:
        finished = sum(trial.done() for trial in self._started)
        if state.loss + 1e-3 * abs(state.loss) < self._best_loss:
            self._best_loss, self._finished_then = state.loss, finished
        # While other work keeps the run going, even a search that has dried up is better than idle cores.
        if finished - self._finished_then >= STALLED_AFTER and set(state.runner.running()) <= set(self._started):
            return
        failed = {trial.learner for trial in state.runner.trials.all() if trial.status == "failed"}
        for name, model in self._starts.items():
            if name not in self._families:
                typical = state.budget.affordable(model, TRIAL_SHARE * state.budget.whole)
                self._families[name] = _Family(typical) if typical else None
            weight = sum(share for trial, share in state.weights.items() if trial.learner == name)
            if (family := self._families[name]) and not family.is_over and (weight or name not in failed):
                tried = len(family.search.steps) if family.search else 0
                if state.budget.can_afford(family.typical, 0.7 * state.budget.free):
                    gain, cost = FIRST_GAIN * (weight + 0.02) / (1 + tried / 4), state.budget.cost(family.typical)
                    yield Action(gain, cost, partial(self._start, state, family, cost))

    def _start(self, state: RunState, family: _Family, cost: float) -> Future[Trial] | None:
        if family.search is None:
            learner = family.typical.learner
            searched = learner.space.keys() - (SET_BY_BUDGET if learner.can_boost_from else ())
            searched.add("colsample_bynode")  # It would multiply the share of the columns that is searched.
            fixed = type(learner)(
                **{name: value for name, value in learner.arguments().items() if name not in searched}
            )
            family.search = Search(state.runner, TPE(family.typical.replace(learner=fixed), trials=None), self.prunes)
            while family.search.is_resuming:
                family.search.advance()
        if trial := family.search.advance(state.budget.bounds(min(2 * cost, 0.6 * state.budget.free) + 2)):
            self._started.append(trial)
        family.is_over = trial is None
        return trial
