"""Giving the ensemble's members more: rows, splits, time, effort or seeds."""

from collections.abc import Iterator

from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.scheduling.members import is_tried, members
from medalist.scheduling.proposer import Action, Proposer, RunState

TIME_SHARE = 0.75
"""Of the free time, for one trial."""
MOST_SEEDS = 9
LONGER = 2.5
"""A trial that the clock cut short is offered again with this multiple of its time."""
# What each step should gain for a member that has all of the ensemble's weight.
ROWS_GAIN, SPLITS_GAIN, UNCUT_GAIN, SEEDS_GAIN = 0.03, 0.01, 0.01, 0.002


class Improvements(Proposer):
    """Offers each member again, one step more thorough, for as long as the ensemble takes the result."""

    def propose(self, state: RunState) -> Iterator[Action]:
        budget, allowance = state.budget, TIME_SHARE * state.budget.free
        for trial, model, weight in members(state):
            if is_tried(state, place := f"improved {trial.key}"):
                continue
            for better, gain in _steps_up(state, trial, model):
                cost = trial.seconds * (LONGER if better is model else budget.cost(better) / budget.cost(model))
                if cost <= allowance and budget.can_afford(better, allowance * budget.cost(better) / max(cost, 1e-3)):
                    yield state.fit(better, weight * gain, min(allowance, 2 * cost + 2), place, cost)
                    break


def _steps_up(state: RunState, trial: Trial, model: Model) -> Iterator[tuple[Model, float]]:
    """More thorough versions of a model, in order of preference, each with its expected gain."""
    runner = state.runner
    if model.sample:
        rows = runner.size(model.replace(sample=None)).rows
        for count in (rows, *(model.sample * factor for factor in (8, 4, 2) if model.sample * factor < 0.7 * rows)):
            yield model.replace(sample=count if count < rows else None), ROWS_GAIN
        return
    if (done := len(runner.splits_of(model))) < runner.folds.n_splits:
        yield model.replace(splits=None), SPLITS_GAIN
        if done + 1 < runner.folds.n_splits:
            yield model.replace(splits=done + 1), SPLITS_GAIN / 2
    if trial.cut_at:
        yield model, UNCUT_GAIN
        return
    stronger = model.learner.stronger(runner.size(model), max((fit[0] for fit in trial.rounds if fit), default=0))
    yield from ((model.replace(learner=learner), gain) for learner, gain in stronger)
    if not stronger and model.learner.varies_by_seed and model.seeds < MOST_SEEDS:
        yield model.replace(seeds=3 * model.seeds), SEEDS_GAIN / model.seeds
