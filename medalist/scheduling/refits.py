"""Ending a run with refits on all rows."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.scheduling.members import is_running, members
from medalist.scheduling.proposer import Action, Proposer, RunState

ROWS_GAIN, MODEL_GAIN = 0.01, 0.02
"""For a member with all of the ensemble's weight: from the further rows, and from a second model to average.

Out-of-fold predictions cannot show either.
"""
DUE_SHARE = 0.4
"""A refit that would take this share of the time left cannot wait for the end, nor for the next free core."""


class Refits(Proposer):
    """Offers each member one more fit, on all rows, which then shares the test rows with its splits' models."""

    closes = True

    def propose(self, state: RunState) -> Iterator[Action]:
        runner = state.runner
        for trial, model, weight in members(state):
            is_open = f"refitted {trial.key}" not in state.started and not is_running(state, f"improved {trial.key}")
            if gains_from_refit(model) and is_open:
                size, fits = runner.size(model), len(runner.splits_of(model))
                cost = runner.competition.n_train / size.rows * trial.seconds / fits
                wall = cost / runner.executor.grant(model.learner.resources(size, runner.executor.gpus)).cores
                if wall < runner.clock.left:
                    gain = weight * (ROWS_GAIN + MODEL_GAIN / (fits * (fits + 1)))
                    is_due = wall > DUE_SHARE * runner.clock.left
                    yield Action(gain, cost, partial(_start, state, trial, model), is_due)


def gains_from_refit(model: Model) -> bool:
    """Return whether a fit on all rows would tell a model's test predictions anything new.

    Args:
        model: Resolved.
    """
    return model.test_mode == "average" and not (model.sample or model.learner.learns_from_valid)


def _start(state: RunState, trial: Trial, model: Model) -> Future[Trial]:
    """A refit has no early stopping to fall back on, so it is never cut short: it finishes or is dropped."""
    state.started.add(f"refitted {trial.key}")
    notes: dict[str, Any] = {"search": trial.search, "step": trial.step, "point": trial.point}
    return state.runner.start(model.replace(test_mode="both"), extends=trial, **notes)
