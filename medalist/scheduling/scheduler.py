"""The default schedule under a time limit: each second goes where it should improve the ensemble most."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace

import numpy as np

from medalist.ensemble.selection.bagged import library_of
from medalist.ensemble.selection.greedy import select
from medalist.ensemble.stack import default_stackers
from medalist.model.learners.boosting import Booster
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.model.tuning.search import Search
from medalist.model.tuning.tuners import TPE
from medalist.runtime.keys import content_key
from medalist.scheduling.budget import Budget
from medalist.scheduling.portfolio import Entry, portfolio

SCOUT_SHARE = 0.04
LONG_WAIT = 60
"""Seconds without a submission, from which a table too tall for a quick trial gets one on a sample of its rows."""
SCOUT_ROWS = 50_000
STACKING_SHARE = 0.04
SEARCH_TRIAL_SHARE = 0.1
"""Of the whole budget, for one trial of a search."""
NOT_SEARCHED = ("learning_rate", "max_bin")
STALLED_AFTER = 40
"""Search trials without a gain in the ensemble, after which the run ends early."""


@dataclass(eq=False)
class Family:
    search: Search
    model: Model
    """A typical member, for estimating cost."""
    seconds: float = 0.0
    weight: float = 0.0

    def promise(self, cost: float) -> float:
        """The next trial's expected gain per second: as the family's weight, and falling with each trial tried."""
        return (self.weight + 0.02) / (self.seconds + cost) / (1 + len(self.search.steps) / 10)


class Scheduler:
    def __init__(self, runner: TrialRunner, prunes: bool) -> None:
        self.runner, self.prunes = runner, prunes
        self.budget = Budget(runner)
        self.entries = portfolio(runner)

    def steps(self) -> Iterator[Future[Trial]]:
        yield from self._scout()
        stackers = self._stacking_seconds()
        self.budget.held_back = stackers
        passed_over = []
        for entry in self.entries:
            if step := self._enter(entry, must_run=entry is self.entries[0]):
                yield step
            else:
                passed_over.append(replace(entry, share=0.7))
        # A family that is missing adds more than a search of those that are there.
        yield from filter(None, (self._enter(entry, must_run=False) for entry in passed_over))
        yield from self._search()
        self.budget.held_back = 0.0
        if stackers:
            yield from self._stack()

    def _scout(self) -> Iterator[Future[Trial]]:
        """In a long run, a quick first trial puts a submission on disk and shows what boosting costs here."""
        budget, first = self.budget, self.entries[0]
        if self.runner.trials.usable() or budget.cost(first.model) < 0.01 * budget.free:
            return
        quick = first.model.replace(learner=first.model.learner.replace(learning_rate=0.2))
        if budget.cost(quick) < SCOUT_SHARE * budget.free:
            step = budget.start(quick, 2 * SCOUT_SHARE * budget.free, search="scout")
        elif self._is_long_wait_on_tall_table(first):
            rough = LightGBM(learning_rate=0.3, num_leaves=15, max_bin=63, rounds=40)
            sampled = first.model.replace(learner=rough, sample=SCOUT_ROWS)
            # Its time goes on predicting, which says little about the cost of a whole fit.
            step = budget.start(sampled, 2 * SCOUT_SHARE * budget.free, learns=False, search="scout")
        else:
            return
        wait([step], self.runner.clock.timeout())  # Or the next trial's fits could get into the queue first.
        yield step

    def _is_long_wait_on_tall_table(self, first: Entry) -> bool:
        seconds = min(self.budget.cost(first.model), first.share * self.budget.free) / self.runner.executor.slots
        return seconds > LONG_WAIT and self.runner.size(first.model).rows >= 10 * SCOUT_ROWS

    def _enter(self, entry: Entry, must_run: bool) -> Future[Trial] | None:
        """Start the most thorough version that fits its share, unless a run at least as long has been here before."""
        runner, budget = self.runner, self.budget
        place = f"portfolio {content_key(runner.key(runner.resolve(entry.model)))}"
        earlier = [trial for trial in runner.trials.usable() if trial.search == place]
        if any(trial.step >= budget.step for trial in earlier):
            return None
        allowance = entry.share * budget.free
        model = budget.affordable(entry.model, allowance, must_run)
        return None if model is None else budget.start(model, allowance, search=place, step=budget.step)

    def _search(self) -> Iterator[Future[Trial]]:
        families: dict[str, Family] = {}
        best_loss, stalled, weighed_at = math.inf, 0, -math.inf
        while stalled < STALLED_AFTER:
            # Weighing runs on the coordinator, which takes a core from the workers.
            if (started := time.monotonic()) > weighed_at:
                loss = self._weigh(families)
                weighed_at = time.monotonic() + 15 * (time.monotonic() - started)
                if loss < best_loss - 1e-3 * abs(loss):
                    best_loss, stalled = loss, 0
            affordable = [f for f in families.values() if self.budget.cost(f.model) < 0.7 * self.budget.free]
            if not affordable:
                if not (running := self.runner.running()):
                    return
                if wait(running, self.runner.clock.timeout(), "FIRST_COMPLETED").done:
                    weighed_at = -math.inf
                    continue
                return
            family = max(affordable, key=lambda f: f.promise(self.budget.cost(f.model)))
            while family.search.is_resuming:
                family.search.advance()
            cost = self.budget.cost(family.model)
            if step := family.search.advance(self.budget.bounds(min(2 * cost, 0.6 * self.budget.free))):
                self.budget.commit(step, family.model, cost, learns=False)
                family.seconds += cost
                stalled += 1
                yield step
            else:
                family.seconds = math.inf
                stalled += 1

    def _weigh(self, families: dict[str, Family]) -> float:
        """Set each family's weight in a quick greedy ensemble, and return that ensemble's loss."""
        trials = [trial for trial in self.runner.trials.usable() if trial.kind == "model"]
        if not trials:
            return math.inf
        library = library_of(self.runner, trials)
        weights = select(library, 20, 1, 1.0, self.runner.seed)
        finished = {trial.learner for trial in trials}
        for entry in self.entries:
            name = entry.model.learner.name
            if name in finished and name not in families and name != "linear":
                families[name] = self._family(entry.model)
        for name, family in families.items():
            family.weight = float(sum(w for trial, w in zip(trials, weights, strict=True) if trial.learner == name))
        return float(np.dot(library.cell_losses(weights), library.shares))

    def _family(self, entered: Model) -> Family:
        """The search keeps the rate fixed, at one that lets many trials fit."""
        typical = self.budget.affordable(entered, SEARCH_TRIAL_SHARE * self.budget.whole, must_run=True) or entered
        kind = type(entered.learner)
        fixed = {name: value for name, value in typical.learner.params.items() if name in NOT_SEARCHED}
        learner = kind(**fixed) if isinstance(typical.learner, Booster) else kind()
        return Family(Search(self.runner, TPE(entered.replace(learner=learner), trials=None), self.prunes), typical)

    def _stacking_seconds(self) -> float:
        """What to hold back for stackers: nothing where they could not pay for themselves."""
        runner = self.runner
        if runner.folds.n_splits < 3 or runner.refits or runner.competition.n_train < 3000:
            return 0.0
        return STACKING_SHARE * self.budget.whole if self.budget.whole > 30 else 0.0

    def _stack(self) -> Iterator[Future[Trial]]:
        wait(self.runner.running(), self.runner.clock.timeout())
        trials = [trial for trial in self.runner.trials.usable() if trial.kind in ("model", "imported")]
        for stacker in default_stackers(trials, self.runner.competition) if len(trials) > 2 else []:
            if model := self.budget.affordable(stacker, 0.8 * self.budget.free):
                yield self.budget.start(model, 0.8 * self.budget.free)
