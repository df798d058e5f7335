"""What the scheduler chooses among: proposers, and the actions that they offer."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.scheduling.budget import Budget

FIRST = 1.0
"""A gain that only puts an action before all others, and promises nothing."""


@dataclass(frozen=True, eq=False)
class Action:
    """Something that could be done next. The scheduler starts the one with the most gain per second that it can afford.

    Args:
        gain: The share by which it should lower the ensemble's loss, such as 0.005.
        cost: In core seconds.
        start: Begins the work and returns at once. The future ends with a trial, or with anything else for work
            that only prepares one. None means that there was nothing to do after all.
        is_due: For an action that ends a run: it must start now if it is to finish.
    """

    gain: float
    cost: float
    start: Callable[[], Future[Any] | None]
    is_due: bool = False


@dataclass(eq=False)
class RunState:
    """What proposers know of the run.

    Args:
        runner: Has the data, the trials and the workers.
        budget: The core seconds that are free, and what a model would cost.
        say: Prints one line for the user.
        weights: The trials of a quick greedy ensemble of all that have finished, with their weights.
        valid: That ensemble's out-of-fold predictions, in the order of `Folds.scored_rows`.
        loss: Its smooth loss.
        is_opening: Whether a model that goes before all others is still under way, so that the weights say little.
        started: The places of the trials that this run has started through `fit`.
        models: The model behind each trial that has been looked up, if it can be made again.
    """

    runner: TrialRunner
    budget: Budget
    say: Callable[[str], None] = print
    weights: Mapping[Trial, float] = field(default_factory=dict)
    valid: np.ndarray | None = None
    loss: float = math.inf
    is_opening: bool = False
    started: set[str] = field(default_factory=set)
    models: dict[Trial, Model | None] = field(default_factory=dict)

    def fit(
        self, model: Model, gain: float, allowance: float, place: str, cost: float | None = None, kept: float = 0.0
    ) -> Action:
        """Return the action that fits a model.

        Args:
            model: What to fit.
            gain: As for `Action`.
            allowance: The core seconds beyond which it is soon cut short.
            place: A name for this step, kept as the trial's `search` so that no run repeats it.
            cost: By default the budget's estimate.
            kept: The core seconds of the fits that it takes over from an earlier trial, which `cost` leaves out.
        """
        cost = self.budget.cost(model) if cost is None else cost
        return Action(gain, cost, partial(self._start, model, allowance, place, cost + kept))

    def _start(self, model: Model, allowance: float, place: str, cost: float) -> Future[Trial]:
        self.started.add(place)
        return self.budget.start(model, allowance, cost, search=place, step=self.budget.step)


class Proposer:
    """A source of actions. The scheduler scales its gains by how well its earlier actions kept their promise."""

    closes = False
    """Whether its actions end a run: time is held back for them, and they start when no other can."""
    reads_weights = True
    """Whether it needs the ensemble so far."""

    def propose(self, state: RunState) -> Iterable[Action]:
        """Offer what could start now. It is asked before every step, so it must be quick.

        An action that was not started is simply dropped, so state should change only in `Action.start`. What an
        earlier run in the same output folder has done must not be offered again.

        Args:
            state: The run so far.
        """
        raise NotImplementedError
