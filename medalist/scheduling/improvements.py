"""Giving the ensemble's members more: rows, splits, time, effort or seeds."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.scheduling.members import is_tried, members
from medalist.scheduling.proposer import Action, Proposer, RunState
from medalist.scheduling.refits import gains_from_refit

TIME_SHARE = 0.75
"""Of the free time, for one trial."""
SPLITS_SHARE = 0.4
"""Of the free time, for several further splits at once."""
MOST_SEEDS = 9
LONGER = 2.5
"""A trial that the clock cut short is offered again with this multiple of its time."""
# What each step should gain for a member that has all of the ensemble's weight.
ROWS_GAIN, SPLITS_GAIN, UNCUT_GAIN, SEEDS_GAIN = 0.03, 0.03, 0.01, 0.002

_Steps: TypeAlias = Iterator[tuple[Model, float]]
"""More thorough versions of a model, in order of preference, each with its expected gain."""


class Improvements(Proposer):
    """Offers each member again, one step more thorough, for as long as the ensemble takes the result."""

    def propose(self, state: RunState) -> Iterator[Action]:
        for trial, model, weight in members(state):
            if model.test_mode == "both":  # A better version gets a refit of its own when the run ends.
                model = model.replace(test_mode="average")
            if not is_tried(state, place := f"improved {trial.key}") and not _is_closed(state, trial):
                for steps in (_more_rows, _more_splits, _more_effort):
                    offers = (_offer(state, trial, model, *step, weight, place) for step in steps(state, trial, model))
                    yield from islice(filter(None, offers), 1)


def _is_closed(state: RunState, trial: Trial) -> bool:
    """Whether this run has begun a member's refit. More splits would then drop that."""
    return any(f"refitted {key}" in state.started for key in (trial.key, trial.extends))


def _offer(
    state: RunState, trial: Trial, model: Model, better: Model, gain: float, weight: float, place: str
) -> Action | None:
    budget, allowance = state.budget, TIME_SHARE * state.budget.free
    whole = trial.seconds * (LONGER if better is model else budget.cost(better) / budget.cost(model))
    kept = trial.seconds if better.splits != model.splits and not state.runner.refits else 0.0
    if whole - kept > allowance or not budget.can_afford(better, math.inf, done=kept / max(whole, 1e-3)):
        return None
    return state.fit(better, weight * gain, min(allowance + kept, 2 * whole + 2), place, whole - kept, kept)


def _more_rows(state: RunState, trial: Trial, model: Model) -> _Steps:
    if model.sample:
        rows = state.runner.size(model.replace(sample=None)).rows
        for count in (rows, *(model.sample * factor for factor in (8, 4, 2) if model.sample * factor < 0.7 * rows)):
            yield model.replace(sample=count if count < rows else None), ROWS_GAIN


def _more_splits(state: RunState, trial: Trial, model: Model) -> _Steps:
    """Each further split averages one more model for the test rows, and so gains less than the one before."""
    done, every = len(state.runner.splits_of(model)), state.runner.folds.n_splits
    gain, refit = SPLITS_GAIN * (1.0 if model.learner.varies_by_seed else 0.3), int(gains_from_refit(model))
    for count in range(every, every if model.sample else done, -1):
        if count == done + 1 or trial.seconds * (count / done - 1) <= SPLITS_SHARE * state.budget.free:
            more = model.replace(splits=count if count < every else None)
            yield more, gain * (1 / (done + refit) - 1 / (count + refit))


def _more_effort(state: RunState, trial: Trial, model: Model) -> _Steps:
    if model.sample:
        return
    if trial.cut_at:
        yield model, UNCUT_GAIN
        return
    size = state.runner.size(model)
    stronger = model.learner.stronger(size, max((fit[0] for fit in trial.rounds if fit), default=0))
    yield from ((model.replace(learner=learner), gain) for learner, gain in stronger)
    if not stronger and model.learner.varies_by_seed and model.seeds < MOST_SEEDS and not model.splits:
        yield model.replace(seeds=3 * model.seeds), SEEDS_GAIN / model.seeds
