"""Offering to fine-tune encoders, as thoroughly as the time allows."""

import time
from collections.abc import Iterator
from functools import partial

from medalist.feature.base import Feature
from medalist.feature.tabular.input_columns import InputColumns
from medalist.feature.text.tokens import source
from medalist.model.learners.transformer.costs import Speed
from medalist.model.learners.transformer.learner import Transformer
from medalist.model.learners.transformer.plans import Plan, Workload
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.trials.trial import Trial
from medalist.runtime.spec import revive
from medalist.scheduling.members import settled_places
from medalist.scheduling.proposer import Action, RunState
from medalist.scheduling.text.encoders import WALL_SHARE, Encoders

TUNING_SHARE = 0.65
"""Of the free time, where text is all that matters."""


class FineTuning:
    """Offers a model's first trial, and further splits for one that has earned them.

    Args:
        encoders: The run's.
    """

    def __init__(self, encoders: Encoders) -> None:
        self.encoders, self.runner = encoders, encoders.runner
        self.reading, self.share = encoders.reading, encoders.share
        runner, folds, last = self.runner, self.runner.folds, self.runner.folds.n_splits - 1
        rows = len(folds.train(last)), len(folds.valid(last)), runner.competition.n_test
        side_by_side = runner.executor.gpus or runner.executor.slots
        self.workload = Workload(*rows, folds.n_splits, runner.refits, side_by_side, self.reading.is_pair)

    def first(self, state: RunState, name: str, hoped: Speed, gain: float, thorough: bool = False) -> Iterator[Action]:
        """Offer a model's first trial.

        Args:
            state: The run so far.
            name: On the hub, or a folder.
            hoped: Its speed until it is timed.
            gain: The share of the loss that it should save where text is all that matters.
            thorough: Offer it only if it gets all the rows and several epochs.
        """
        if (place := f"tuned {name}") in settled_places(state):
            return
        plan = self.workload.best_plan(self.encoders.speed(name) or hoped, *self._limits(state))
        if plan and (not thorough or (plan.epochs > 1 and not plan.sample)):
            start = partial(self.encoders.start, state, place, self._model(name, plan), self._bounds(plan.longest_fit))
            yield from self.encoders.once_timed(state, name, Action(gain * self.share, plan.cost, start))

    def further(self, state: RunState, trial: Trial, gain: float) -> Iterator[Action]:
        """Offer a fine-tuned model further splits, which also averages more models for the test rows.

        Args:
            state: The run so far.
            trial: The model's trial.
            gain: As for `first`.
        """
        done = trial.recipe["splits"] or self.workload.splits
        started = self.encoders.started
        if trial.origin or trial.key in started or not all(step.done() for step in started.values()):
            return
        each, (cost, wall) = trial.seconds / (done + self.workload.refits), self._limits(state)
        fits = min(cost // each, wall // each * self.workload.side_by_side) - self.workload.refits
        if (more := int(min(self.workload.splits - done, fits))) > 0:
            model = revive(trial.recipe).replace(splits=self._splits(done + more))
            start = partial(self.encoders.start, state, trial.search, model, self._bounds(each), trial.key)
            yield Action(gain * self.share * more / (done + more), each * more, start)

    def _model(self, name: str, plan: Plan) -> Model:
        columns = self.reading.columns
        joins = [column for column in columns if isinstance(column, Feature)]
        text, pair = source(columns[0]), source(columns[1]) if len(columns) > 1 else None
        learner = Transformer(text, pair, name, plan.layers, plan.epochs, max_tokens=self.encoders.max_tokens)
        features = [InputColumns(), *joins] if joins else None
        return Model(learner, features, sample=plan.sample, splits=self._splits(plan.splits))

    def _splits(self, count: int) -> int | None:
        return count if count < self.workload.splits else None

    def _limits(self, state: RunState) -> tuple[float, float]:
        return TUNING_SHARE * self.share * state.budget.free, WALL_SHARE * self.runner.clock.left

    def _bounds(self, longest_fit: float) -> Bounds:
        """A fit that runs late takes fewer steps. Its model is kept even if large, as a refit would be slow."""
        not_after, most_bytes = time.time() + 0.95 * self.runner.clock.left, self.runner.trials.models.budget / 2
        return Bounds(1.5 * longest_fit, not_after, timeout=4 * longest_fit + 60, model_bytes=most_bytes)
