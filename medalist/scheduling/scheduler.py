"""The one loop that decides what runs next: it starts the action with the most expected gain per second."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from medalist.ensemble.selection.quick import quick_blend
from medalist.model.trials.trial import Trial
from medalist.runtime.machine import slowness
from medalist.scheduling.proposer import FIRST, Action, Proposer, RunState

PRIOR_GAIN = 0.02
"""A proposer's record starts as if it had promised and delivered this much."""
TOO_LATE = 0.7
"""Seconds before the end, from which only closing actions are started."""
MOST_HELD_BACK = 0.25
"""Of the whole budget, for the closing actions."""
WEIGHING_SHARE = 0.05
"""Of the time, for blending the trials: the coordinator's core is taken from the workers."""


class Scheduler:
    """Keeps the workers busy with the best that its proposers offer, until they, the count or the time run out.

    Args:
        state: The runner and the budget.
        proposers: Where actions come from.
        count: The most actions to start.
    """

    def __init__(self, state: RunState, proposers: Sequence[Proposer], count: int | None = None) -> None:
        self.state, self.proposers, self.count = state, proposers, math.inf if count is None else count
        self._pending: dict[Future[Any], tuple[int, Action]] = {}
        self._unweighed: dict[Trial, tuple[int, Action]] = {}
        self._promised, self._delivered = [PRIOR_GAIN] * len(proposers), [PRIOR_GAIN] * len(proposers)
        self._weigh_after = -math.inf

    def run(self) -> None:
        """Return when the work is done, or raise `TimeoutError` if the runner's clock runs out first."""
        runner = self.state.runner
        self._weigh()
        while True:
            runner.wait_for_room()
            self._collect()
            if self.count > 0 and (chosen := self._choose()):
                self._start(*chosen)
            elif self._unweighed:
                self._weigh()
            elif self._pending:
                runner.wait_for_change()
            else:
                return

    def _collect(self) -> None:
        for work in [work for work in self._pending if work.done()]:
            offer = self._pending.pop(work)
            # A fault of the coordinator's, such as a full disk, is raised here and ends the run at once.
            if isinstance(trial := work.result(), Trial):
                self._unweighed[trial] = offer
        if self._unweighed and time.monotonic() > self._weigh_after:
            self._weigh()

    def _choose(self) -> tuple[int, Action] | None:
        budget = self.state.budget
        budget.held_back, offers = 0.0, []
        unknown = (*self._pending.values(), *self._unweighed.values())
        self.state.is_opening = any(action.gain >= FIRST for _, action in unknown)
        is_late = bool(self.state.weights) and self.state.runner.clock.left < TOO_LATE * slowness()
        # Closing actions are sized first, with all the free time, and the others then get what those leave.
        for place, proposer in sorted(enumerate(self.proposers), key=lambda item: not item[1].closes):
            closes, free = proposer.closes, budget.free + budget.held_back
            if is_late and not closes:
                continue
            actions = [
                a for a in proposer.propose(self.state) if a.cost <= (free if closes else budget.free) or not a.cost
            ]
            offers += [(closes and not action.is_due, place, action) for action in actions]
            if closes:
                held = budget.held_back + sum(action.cost for action in actions)
                budget.held_back = min(held, MOST_HELD_BACK * budget.whole)
        if not is_late and self._pending and budget.free > 2 * budget.held_back:
            offers = [offer for offer in offers if not offer[0]]  # What is under way may yet lead to more.
        best = max(offers, key=lambda offer: (not offer[0], self._gain_per_second(*offer[1:])), default=None)
        return best and best[1:]

    def _gain_per_second(self, place: int, action: Action) -> float:
        trust = self._delivered[place] / self._promised[place]
        return min(trust, 3.0) * action.gain / max(action.cost, 1e-3)

    def _start(self, place: int, action: Action) -> None:
        if (work := action.start()) is not None:
            self.count -= 1
            self._pending[work] = place, action
            self.state.budget.charge(work, action.cost)
            work.add_done_callback(lambda _: self.state.runner.changed.set())

    def _weigh(self) -> None:
        """Blend the trials so far, and credit the fall in the loss to the proposers of those that are new."""
        state, started, news = self.state, time.monotonic(), self._unweighed
        self._unweighed = {}
        trials = [trial for trial in state.runner.trials.usable() if trial.kind in ("model", "imported")]
        if not trials or not any(proposer.reads_weights for proposer in self.proposers):
            return
        blend = quick_blend(state.runner, trials)
        gain = max(0.0, 1 - blend.loss / state.loss) if 0 < state.loss < math.inf else 0.0
        state.weights = {trial: blend.weights[trial.key] for trial in trials if trial.key in blend.weights}
        state.valid, state.loss = blend.valid, blend.loss
        new_weight = sum(state.weights.get(trial, 0.0) for trial in news) or 1.0
        for trial, (place, action) in news.items():
            if action.gain < FIRST and not self.proposers[place].closes:
                # A trial lowers the loss only on the splits that it has.
                self._promised[place] += action.gain / (1 + trial.split_scores.count(None))
                self._delivered[place] += gain * state.weights.get(trial, 0.0) / new_weight
        seconds = time.monotonic() - started
        # Near the end, the last actions must be chosen by fresh weights.
        self._weigh_after = started + min(seconds / WEIGHING_SHARE, max(3 * seconds, 0.1 * state.runner.clock.left))
