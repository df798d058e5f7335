"""Giving the ensemble's members more: rows, splits, time, effort or seeds."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from medalist.ensemble.selection.quick import paired_losses
from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.scheduling.members import is_tried, members
from medalist.scheduling.probes import probe_splits
from medalist.scheduling.proposer import Action, Proposer, RunState
from medalist.scheduling.refits import gains_from_refit

TIME_SHARE = 0.75
"""Of the free time, for one trial."""
SPLITS_SHARE = 0.4
"""Of the free time, for several further splits at once."""
MOST_SEEDS = 9
PLANNED_FITS = 3
"""What a member should end with, such as two splits and a refit."""
PLANNED_SHARE = 0.3
"""Of the free time, for the present members to share by weight. The rest is for families that are still to be tried."""
LONGER = 2.5
"""A trial that the clock cut short is offered again with this multiple of its time."""
# What each step should gain for a member that has all of the ensemble's weight.
ROWS_GAIN, SPLITS_GAIN, UNCUT_GAIN, SEEDS_GAIN = 0.03, 0.03, 0.01, 0.002

MEASURED_SHARE, NEXT_STEP = 0.7, 0.6
"""How far a step of effort is judged by the step before it, and the share of that one's gain that it should repeat."""

_Steps: TypeAlias = Iterator[tuple[Model, float]]
"""More thorough versions of a model, in order of preference, each with its expected gain."""


class Improvements(Proposer):
    """Offers each member again, one step more thorough, for as long as the ensemble takes the result.

    More effort repeats every split, so it comes first for as long as the member's share of the time bears it.
    """

    def __init__(self) -> None:
        self._last_gains: dict[Trial, float | None] = {}

    def propose(self, state: RunState) -> Iterator[Action]:
        for trial, model, weight in members(state):
            if model.test_mode == "both":  # A better version gets a refit of its own when the run ends.
                model = model.replace(test_mode="average")
            if is_tried(state, f"improved {trial.key}") or _is_closed(state, trial):
                continue
            if trial not in self._last_gains:
                self._last_gains[trial] = _last_gain(state, trial)
            efforts = list(_more_effort(state, trial, model, self._last_gains[trial]))
            ways = [_more_rows(state, trial, model), _more_splits(state, trial, model), iter(efforts)]
            if probes := list(_effort_first(state, trial, model, weight, efforts)):
                ways = [iter(probes)]
            for steps in ways:
                yield from islice(filter(None, (_offer(state, trial, model, *step, weight) for step in steps)), 1)


def _is_closed(state: RunState, trial: Trial) -> bool:
    """Whether this run has begun a member's refit. More splits would then drop that."""
    return any(f"refitted {key}" in state.started for key in (trial.key, trial.extends))


def _seconds(state: RunState, trial: Trial, model: Model, better: Model) -> float:
    """What a better version should take in all, going by the trial's own time."""
    return trial.seconds * (LONGER if better is model else state.budget.cost(better) / state.budget.cost(model))


def _offer(state: RunState, trial: Trial, model: Model, better: Model, gain: float, weight: float) -> Action | None:
    budget, allowance = state.budget, TIME_SHARE * state.budget.free
    whole = _seconds(state, trial, model, better)
    extends = better.learner is model.learner and better.splits != model.splits and not state.runner.refits
    kept = trial.seconds if extends else 0.0
    if whole - kept > allowance or not budget.can_afford(better, math.inf, done=kept / max(whole, 1e-3)):
        return None
    limit = min(allowance + kept, 2 * whole + 2)
    return state.fit(better, weight * gain, limit, f"improved {trial.key}", whole - kept, kept)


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


def _more_effort(state: RunState, trial: Trial, model: Model, last_gain: float | None) -> _Steps:
    if model.sample:
        return
    if trial.cut_at:
        yield model, UNCUT_GAIN
        return
    stronger = model.learner.stronger(state.runner.size(model), trial.best_round)
    scale = 1.0
    if stronger and last_gain is not None:
        scale += MEASURED_SHARE * (NEXT_STEP * max(last_gain, 0.0) / stronger[0][1] - 1)
    yield from ((model.replace(learner=learner), scale * gain) for learner, gain in stronger)
    if not stronger and model.learner.varies_by_seed and model.seeds < MOST_SEEDS and not model.splits:
        yield model.replace(seeds=3 * model.seeds), SEEDS_GAIN / model.seeds


def _effort_first(
    state: RunState, trial: Trial, model: Model, weight: float, efforts: list[tuple[Model, float]]
) -> _Steps:
    """The stronger versions, on few splits, whose later fits too the member's share of the free time would bear."""
    if not (splits := probe_splits(state.runner, model)):
        return
    fits = 1 if model.learner.learns_from_valid else PLANNED_FITS
    for better, gain in efforts:
        probe = better.replace(splits=splits)
        planned = _seconds(state, trial, model, probe) * (1 + (fits - 1) / splits)
        if better.learner is not model.learner and planned <= PLANNED_SHARE * weight * state.budget.free:
            yield probe, gain


def _last_gain(state: RunState, trial: Trial) -> float | None:
    """The share of its loss that a member saved by its latest step of effort, if it has taken one."""
    trials, lineage = state.runner.trials, [trial]
    while (parent := trials.get(lineage[-1].search.removeprefix("improved "))) and parent not in lineage:
        lineage.append(parent)
    earlier = next((each for each in lineage if each.recipe["learner"] != trial.recipe["learner"]), None)
    if not earlier or earlier.outdated:
        return None
    before, after = paired_losses(state.runner, [earlier, trial])
    return float(1 - after / before) if before > 0 else None
