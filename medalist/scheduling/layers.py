"""Models that build on other trials: stackers, boosting on residuals, and pseudo-labels."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from medalist.ensemble.stack import default_stackers
from medalist.model.learners.boosting import Booster
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.threads import in_thread
from medalist.scheduling.members import is_tried, members
from medalist.scheduling.proposer import Action, Proposer, RunState

LEAST_ROWS = 3000
"""With fewer, a second layer mostly learns the first one's noise."""
STACK_GAIN, RESIDUAL_GAIN, PSEUDO_LABEL_GAIN = 0.001, 0.001, 0.001
STACK_SHARE = 0.05
"""Of the whole budget, for a stacker."""
LEADING_WEIGHT = 0.25


class Layers(Proposer):
    """Offers a non-linear stacker each time the library has doubled, and a second layer on the leading members.

    Args:
        closes: Offer only the stacker that ends a run.
    """

    def __init__(self, closes: bool = False) -> None:
        self.closes = closes
        self._has_closed = False

    def propose(self, state: RunState) -> Iterator[Action]:
        runner = state.runner
        if runner.folds.n_splits < 3 or runner.refits or runner.competition.n_train < LEAST_ROWS:
            return
        trials = [trial for trial in runner.trials.usable() if trial.kind in ("model", "imported")]
        if self.closes and not self._has_closed and len(trials) > 2:
            yield from self._stack(state, trials, f"stack of {len(trials)}")
        elif not self.closes:
            if len(trials) >= 32:
                yield from self._stack(state, trials, f"stack of {1 << len(trials).bit_length() - 1} or more")
            for trial, model, weight in members(state):
                if weight >= LEADING_WEIGHT and not model.sources() and runner.trials.is_complete(trial):
                    yield from _on_residuals(state, trial, model, weight)
                    yield from _with_pseudo_labels(state, trial, model, weight)

    def _stack(self, state: RunState, trials: list[Trial], place: str) -> Iterator[Action]:
        if is_tried(state, place):
            return
        allowance = STACK_SHARE * state.budget.whole
        for stacker in default_stackers(trials, state.runner.competition):
            # The automatic ensemble is itself a linear stack.
            if isinstance(stacker.learner, Booster) and state.budget.can_afford(stacker, 2.5 * allowance):
                # What the inputs leave unexplained is soon learnt, so it stops far earlier than a booster on its own.
                action = state.fit(stacker, STACK_GAIN, 3 * allowance, place, state.budget.cost(stacker) / 2.5)
                yield Action(action.gain, action.cost, partial(self._start, action))

    def _start(self, action: Action) -> Future[Trial] | None:
        self._has_closed = self.closes
        return action.start()


def _on_residuals(state: RunState, trial: Trial, model: Model, weight: float) -> Iterator[Action]:
    if isinstance(model.learner, Booster) or is_tried(state, place := f"residuals {model.learner.name}"):
        return
    trees = LightGBM(learning_rate=0.03, num_leaves=16, min_child_samples=40, colsample_bytree=0.5)
    if version := state.budget.affordable(Model(trees, boost_from=trial.key), allowance := state.budget.free / 2):
        yield state.fit(version, RESIDUAL_GAIN * weight, allowance, place, state.budget.cost(version) / 2)


def _with_pseudo_labels(state: RunState, trial: Trial, model: Model, weight: float) -> Iterator[Action]:
    """The teacher must be fitted again without its validation labels, so the two trials cost over twice the first."""
    c, place = state.runner.competition, f"pseudo-labels {model.learner.name}"
    if c.task.plain is not c.task or not c.task.predicts_probabilities or c.n_test < c.n_train / 2:
        return
    cost = trial.seconds * (2 + c.n_test / c.n_train)
    if cost < state.budget.free / 2 and not trial.cut_at and not is_tried(state, place):
        action = state.fit(model.replace(pseudo_labels=model), PSEUDO_LABEL_GAIN * weight, cost, place, cost)
        yield Action(action.gain, cost, partial(_after_teacher, state, place, action))


def _after_teacher(state: RunState, place: str, action: Action) -> Future[Trial | None]:
    def run() -> Trial | None:
        with suppress(InputError):  # The teacher failed, which its own trial reports.
            return student.result() if (student := action.start()) else None
        return None

    state.started.add(place)
    return in_thread(run)
