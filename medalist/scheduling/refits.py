"""Ending a run with refits on all rows."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.scheduling.members import members
from medalist.scheduling.proposer import Action, Proposer, RunState

GAIN = 0.01
"""For a member with all of the ensemble's weight. Out-of-fold predictions cannot show it."""


class Refits(Proposer):
    """Offers each member one more fit, on all rows, which then shares the test rows with its splits' models."""

    closes = True

    def propose(self, state: RunState) -> Iterator[Action]:
        runner = state.runner
        for trial, model, weight in members(state):
            # A member that lacks splits gains as much from one of those, which is validated too.
            is_whole = not (model.sample or model.splits)
            gains = model.test_mode == "average" and is_whole and not model.learner.learns_from_valid
            if gains and f"refitted {trial.key}" not in state.started:
                more_rows = runner.competition.n_train / runner.size(model).rows
                cost = 1.1 * more_rows * trial.seconds / len(trial.rounds)
                if cost / model.learner.resources(runner.size(model), runner.executor.gpus).cores < runner.clock.left:
                    yield Action(GAIN * weight, cost, partial(_start, state, trial, model))


def _start(state: RunState, trial: Trial, model: Model) -> Future[Trial]:
    """A refit has no early stopping to fall back on, so it is never cut short: it finishes or is dropped."""
    state.started.add(f"refitted {trial.key}")
    notes: dict[str, Any] = {"search": trial.search, "step": trial.step, "point": trial.point}
    return state.runner.start(model.replace(test_mode="both"), extends=trial, **notes)
