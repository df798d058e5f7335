"""The default models as a proposer: each gets a share of the free time that follows its expected gain."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby

from medalist.ensemble.selection.quick import paired_losses
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.keys import content_key
from medalist.scheduling.budget import Budget
from medalist.scheduling.default_models import Entry, default_models
from medalist.scheduling.findings import Findings
from medalist.scheduling.members import LEAST_WEIGHT, settled_places
from medalist.scheduling.probes import probe_splits, whole_or_probe
from medalist.scheduling.proposer import FIRST, Action, Proposer, RunState

LARGE_GAIN = 0.02
"""A larger one earns no larger share of the time."""
LEAST_SHARE, MOST_SHARE = 0.35, 0.6
"""Of the free time, for one model."""
LAST_SHARE = 0.85
"""For a model that was passed over, once the others of some promise have run."""
MINOR_GAIN = 0.001
"""Models that promise no more wait until no other fits into the time."""
FAR_BEHIND = 0.2
"""Of the best smooth loss. The other presets of a family that trails by more go to the end of the list."""
WARM_UP_SHARE = 0.04
WARM_UP_ROWS = 50_000
LONG_WAIT = 60
"""Seconds without a submission, from which a tall table first gets a trial on a sample of its rows."""


class Portfolio(Proposer):
    """Offers the default models in order, each at the most effort that its share of the time allows.

    Args:
        runner: Has the data and the features.
        probes: Whether a model may start on few splits.
    """

    def __init__(self, runner: TrialRunner, probes: bool = True) -> None:
        self.runner, self.probes = runner, probes
        self.entries = default_models(runner)
        self._has_findings = False
        self._places: dict[Entry, str] = {}
        self._losses: dict[Trial, float] = {}

    def propose(self, state: RunState) -> Iterator[Action]:
        if not self._has_findings and (findings := Findings.of(self.runner)):
            self.entries, self._has_findings = default_models(self.runner, findings), True
        if not state.started and not self.runner.trials.usable() and (warm_up := self._warm_up(state)):
            yield warm_up
            return
        done = settled_places(state)
        waiting = [entry for entry in self.entries if self._place(entry) not in done]
        for entry, share in _shares(waiting, self._families_behind(state)):
            allowance, is_first = share * state.budget.free, entry is waiting[0] and len(waiting) == len(self.entries)
            if is_first and not state.budget.affordable(entry.model, allowance):
                allowance = MOST_SHARE * state.budget.free
            if is_first:
                model: Model | None = self._first_version(state.budget, entry.model, allowance)
            else:
                model = whole_or_probe(state.budget, entry.model, allowance, self._probe_splits)
            if model:
                effort = state.budget.cost(model) / state.budget.cost(model.replace(learner=entry.model.learner))
                gain = entry.gain if entry.gain >= FIRST else entry.gain * effort**0.25
                action = state.fit(model, gain, allowance, self._place(entry))
                yield replace(action, cost=0.0) if is_first and action.cost > state.budget.free else action
                return

    def _families_behind(self, state: RunState) -> set[str]:
        """The learners whose every trial is far behind the best, and of no use to the ensemble."""
        for trial in self.runner.trials.usable():
            if trial.search.startswith("portfolio") and trial not in self._losses:
                self._losses[trial] = paired_losses(self.runner, [trial])[0]
        best = min(self._losses.values(), default=0.0)
        near = {trial.learner for trial, loss in self._losses.items() if loss <= best + FAR_BEHIND * abs(best)}
        useful = {trial.learner for trial, weight in state.weights.items() if weight >= LEAST_WEIGHT}
        return {trial.learner for trial in self._losses} - near - useful

    def _first_version(self, budget: Budget, model: Model, allowance: float) -> Model:
        """The first model must run, if only at its quickest and on a sample."""
        runner, splits = self.runner, self._probe_splits
        version = whole_or_probe(budget, model, allowance, splits)
        if version:
            return version
        quickest = model.replace(learner=model.learner.efforts(runner.size(model))[-1], splits=splits)
        if not splits:
            return quickest
        rows = runner.size(model).rows
        sample = max(WARM_UP_ROWS, int(rows * allowance / budget.cost(quickest)))
        return quickest.replace(sample=sample if sample < rows else None)

    @cached_property
    def _probe_splits(self) -> int | None:
        return probe_splits(self.runner, self.entries[0].model) if self.probes else None

    def _warm_up(self, state: RunState) -> Action | None:
        """In a long run, a quick first trial puts a submission on disk and shows what boosting costs here."""
        budget, first = state.budget, self.entries[0].model
        if not first.learner.can_boost_from or budget.cost(first) < 0.01 * budget.free:
            return None
        quick = first.replace(learner=first.learner.replace(learning_rate=0.2))
        if budget.cost(quick) > WARM_UP_SHARE * budget.free:
            wait = min(budget.cost(first), MOST_SHARE * budget.free) / self.runner.executor.slots
            if wait < LONG_WAIT or self.runner.size(first).rows < 10 * WARM_UP_ROWS:
                return None
            rough = LightGBM(learning_rate=0.3, num_leaves=15, max_bin=63, rounds=40)
            quick = first.replace(learner=rough, sample=WARM_UP_ROWS, splits=1)
        elif self._probe_splits or budget.whole < LONG_WAIT * self.runner.executor.slots * 2:
            return None
        return state.fit(quick, FIRST, 2 * WARM_UP_SHARE * budget.free, "warm-up")

    def _place(self, entry: Entry) -> str:
        if entry not in self._places:
            self._places[entry] = f"portfolio {content_key(self.runner.key(self.runner.resolve(entry.model)))}"
        return self._places[entry]


def _shares(waiting: list[Entry], behind: set[str]) -> Iterator[tuple[Entry, float]]:
    """The entries in the order to try them, with their shares of the free time. Each comes again with a larger one."""

    def rank(entry: Entry) -> tuple[bool, bool]:
        return entry.gain < FIRST and entry.model.learner.name in behind, entry.gain <= MINOR_GAIN

    to_come = sum(min(entry.gain, LARGE_GAIN) for entry in waiting)
    for _, alike in groupby(sorted(waiting, key=rank), key=rank):
        entries = list(alike)
        for entry in entries:
            gain = min(entry.gain, LARGE_GAIN)
            yield entry, min(max(gain / max(to_come, gain), LEAST_SHARE), MOST_SHARE)
            to_come -= gain
        yield from ((entry, LAST_SHARE) for entry in entries)
