"""Pretrained text models in the default run: frozen embeddings first, then fine-tuning, as far as the time allows."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal

from medalist.feature.base import Feature
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.input_columns import InputColumns
from medalist.feature.text.hub import announcement, download, hub_files, local_model
from medalist.feature.text.reading import STATIC_ENGLISH, Reading
from medalist.feature.text.tokens import source
from medalist.model.learners.base import Learner
from medalist.model.learners.kernel import SVM
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.learners.transformer.costs import STARTUP_SECONDS, Speed
from medalist.model.learners.transformer.learner import Transformer
from medalist.model.learners.transformer.plans import Plan, Workload
from medalist.model.learners.transformer.timing import measure_speed
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.machine import slowness
from medalist.runtime.resources import Resources
from medalist.runtime.spec import revive
from medalist.runtime.threads import in_thread
from medalist.scheduling.probes import probe_splits, whole_or_probe
from medalist.scheduling.proposer import Action, Proposer, RunState

LEAST_SECONDS, LEAST_STATIC_SECONDS = 45, 8
"""With less time left, no encoder is downloaded or imported, and no static embeddings are."""
LEAST_TEXT_SHARE = 0.3
"""Of the models' importances. Below it, the text is a side issue."""
LEAST_WEIGHT = 0.1
"""In the ensemble, for a fine-tuned model to earn more splits or a larger successor."""

# Where text is all that matters: the share of the loss that each step saves, and of the free time that it may take.
EMBEDDING_GAIN, EMBEDDING_SHARE = 0.04, 0.35
STATIC_GAIN = 0.03
TUNING_GAIN, TUNING_SHARE = 0.08, 0.65
WALL_SHARE = 0.7
"""Of the time left, for one step from start to end."""
EMBEDDING_BYTES = 16
"""For each value of an embedding, with the copies that computing and storing it make."""
BYTES_PER_TOKEN = 4.5
STATIC_SECONDS = 2.2e-6
"""For one token."""
MAX_TOKENS, GPU_MAX_TOKENS = 128, 256
ON_EMBEDDINGS = (
    Linear(form="scaled"),
    LightGBM(learning_rate=0.03, num_leaves=12, colsample_bytree=0.25, max_bin=63),
    SVM(gamma=0.25, C=2.0),
)


@dataclass(eq=False)
class PretrainedText(Proposer):
    """Offers the text's embeddings to quick learners, and fine-tunes encoders on it.

    A model is fetched and timed only when its work could fit, and all later costs follow from that timing. A run
    that is bounded by count is offered nothing, so it stays reproducible and uses no network.

    Args:
        model: A name on the Hugging Face hub or a folder; None for models that suit the text; False for none at all.
    """

    model: str | Path | Literal[False] | None = None

    def __post_init__(self) -> None:
        if self.model:
            local_model(self.model)  # It raises for a wrong folder, which the user should hear of at once.
        self._work: _Work | None = None
        self._has_looked = self.model is False

    def propose(self, state: RunState) -> Iterator[Action]:
        """Offer the next steps, once a first model has shown that the text matters.

        Args:
            state: The run so far.
        """
        runner = state.runner
        if not self._has_looked and LEAST_STATIC_SECONDS <= runner.clock.left < math.inf:
            if (share := text_share(runner)) is None:
                return
            self._has_looked = True
            if share >= LEAST_TEXT_SHARE and (reading := Reading.of(DataProfile.of(runner.competition, runner.folds))):
                self._work = _Work(runner, reading, share, str(self.model) if self.model else None)
        if self._work:
            yield from self._work.actions(state)


def text_share(runner: TrialRunner) -> float | None:
    """Return the largest share of a trial's importances that text features have, or None while no trial has any.

    Args:
        runner: Has the features and the trials.
    """
    features = runner.feature_sets["default"].for_form("trees").features or ()
    if not (textual := [f for f in features if type(f).__module__.startswith("medalist.feature.text.")]):
        return 0.0
    keys = set(map(runner.features.key, textual))
    if not (trials := [t for t in runner.trials.usable() if t.importances and keys <= set(t.feature_keys)]):
        return None
    names = {name for block in runner.blocks(textual, 0) for name in getattr(block.load(block.path), "columns", ())}
    return max(sum(share for name, share in trial.importances.items() if name in names) for trial in trials)


@dataclass(eq=False)
class _Work:
    """One run's progress. Each trial's `search` names its place, so that a later run does not repeat it."""

    runner: TrialRunner
    reading: Reading
    share: float
    chosen: str | None
    timings: dict[str, Future[Speed | None]] = field(default_factory=dict)
    embedded: dict[str, Future[bool]] = field(default_factory=dict)
    started: dict[str, Future[Trial]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        runner, folds = self.runner, self.runner.folds
        self.frozen, self.small, self.large = (self.chosen, self.chosen, "") if self.chosen else self.reading.models()
        # Keys and sizes are remembered by object, so every proposal must use the same features.
        self.embeddings = cache(self.reading.embeddings)
        self.gpus, last = runner.executor.gpus, folds.n_splits - 1
        self.max_tokens = GPU_MAX_TOKENS if self.gpus else MAX_TOKENS
        rows = len(folds.train(last)), len(folds.valid(last)), runner.competition.n_test
        side_by_side = self.gpus or runner.executor.slots
        self.workload = Workload(*rows, folds.n_splits, runner.refits, side_by_side, self.reading.is_pair)
        # Until a model is timed, it is taken for a small one on quick hardware.
        tokens = (self.reading.sample.map(str.encode).map(len).sum(axis=1) / BYTES_PER_TOKEN + 2).clip(
            upper=self.max_tokens
        )
        self.hoped = Speed(6 if self.reading.is_english else 12, 384, tokens.mean(), 5e-7 if self.gpus else 1.2e-5)

    def actions(self, state: RunState) -> Iterator[Action]:
        if self.reading.is_english and not self.chosen:
            yield from self._static(state)
        yield from self._embedding(state, self.frozen, self.hoped, EMBEDDING_GAIN)
        yield from self._tuning(state, self.small, self.hoped, TUNING_GAIN)
        earning = [t for t, weight in state.weights.items() if t.search.startswith("tuned ") and weight >= LEAST_WEIGHT]
        for trial in earning:
            yield from self._extending(state, trial)
        if earning and self.large:
            small = self._speed(self.small) or self.hoped
            hoped = Speed(12, 768, small.tokens, 3.5 * small.seconds)
            yield from self._embedding(state, self.large, hoped, EMBEDDING_GAIN / 2)
            yield from self._tuning(state, self.large, hoped, TUNING_GAIN / 2)

    def _static(self, state: RunState) -> Iterator[Action]:
        """Static embeddings take a second or two, so even a short run gets them."""
        cost = slowness() * (0.2 + STATIC_SECONDS * self.hoped.tokens * self.reading.distinct_rows)
        if self._can_embed(state, STATIC_ENGLISH, cost, width=256):
            yield Action(STATIC_GAIN * self.share, cost, partial(self._embed, state, STATIC_ENGLISH))
        yield from self._on_embeddings(state, STATIC_ENGLISH, STATIC_GAIN)

    def _embedding(self, state: RunState, name: str, hoped: Speed, gain: float) -> Iterator[Action]:
        speed = self._speed(name) or hoped
        cost = STARTUP_SECONDS + speed.forward(self.reading.distinct_rows)
        if self._can_embed(state, name, cost, speed.width):
            yield from self._once_timed(state, name, Action(gain * self.share, cost, partial(self._embed, state, name)))
        yield from self._on_embeddings(state, name, gain)

    def _can_embed(self, state: RunState, name: str, cost: float, width: int) -> bool:
        runner = self.runner
        memory = EMBEDDING_BYTES * width * len(self.reading.columns) * len(runner.competition.rows)
        return (
            name not in self.embedded
            and cost <= min(EMBEDDING_SHARE * self.share * state.budget.free, WALL_SHARE * runner.clock.left)
            and memory <= runner.executor.memory_per_slot()
            and bool(self._open_learners(state, name))
        )

    def _on_embeddings(self, state: RunState, name: str, gain: float) -> Iterator[Action]:
        if not (name in self.embedded and self.embedded[name].done() and self.embedded[name].result()):
            return
        allowance = EMBEDDING_SHARE * self.share * state.budget.free
        for place, learner in self._open_learners(state, name).items():
            features = [*(self.runner.feature_set(Model(learner)).features or ()), *self.embeddings(name)]
            whole = Model(learner, features=features)
            if model := whole_or_probe(state.budget, whole, allowance, probe_splits(self.runner, whole)):
                start = partial(self._start, state, place, model, state.budget.bounds(allowance))
                yield Action(gain * self.share / len(ON_EMBEDDINGS), state.budget.cost(model), start)

    def _open_learners(self, state: RunState, name: str) -> dict[str, Learner]:
        places = {f"embedded {name} {learner.name}": learner for learner in ON_EMBEDDINGS}
        return {place: learner for place, learner in places.items() if self._is_open(state, place)}

    def _tuning(self, state: RunState, name: str, hoped: Speed, gain: float) -> Iterator[Action]:
        if not self._is_open(state, place := f"tuned {name}"):
            return
        plan = self.workload.best_plan(self._speed(name) or hoped, *self._limits(state))
        if plan and (name != self.large or (plan.epochs > 1 and not plan.sample)):
            start = partial(self._start, state, place, self._model(name, plan), self._bounds(plan.longest_fit))
            yield from self._once_timed(state, name, Action(gain * self.share, plan.cost, start))

    def _extending(self, state: RunState, trial: Trial) -> Iterator[Action]:
        """Validate a fine-tuned model on further splits, which also averages more models for the test rows."""
        done = trial.recipe["splits"] or self.workload.splits
        if trial.origin or trial.key in self.started or not all(step.done() for step in self.started.values()):
            return
        each, (cost, wall) = trial.seconds / (done + self.workload.refits), self._limits(state)
        fits = min(cost // each, wall // each * self.workload.side_by_side) - self.workload.refits
        if (more := int(min(self.workload.splits - done, fits))) > 0:
            model = revive(trial.recipe).replace(splits=self._splits(done + more))
            start = partial(self._start, state, trial.search, model, self._bounds(each), trial.key)
            yield Action(TUNING_GAIN / 4 * self.share * more / (done + more), each * more, start)

    def _once_timed(self, state: RunState, name: str, action: Action) -> Iterator[Action]:
        """Offer an action, or the timing of its model if that is still to do, with the same gain per second."""
        if self._speed(name):
            yield action
        elif name not in self.timings and self.runner.clock.left >= LEAST_SECONDS and self._may_fetch(name):
            gain = action.gain * STARTUP_SECONDS / action.cost
            yield Action(
                gain, STARTUP_SECONDS, lambda: self.timings.setdefault(name, in_thread(self._time, state, name))
            )

    def _may_fetch(self, name: str) -> bool:
        """One model is fetched at a time, and after a failure none that needs a download."""
        static = self.embedded.get(STATIC_ENGLISH)
        is_online = static is None or (static.done() and static.result())
        return all(map(self._speed, self.timings)) and bool(is_online or local_model(name))

    def _speed(self, name: str) -> Speed | None:
        return timing.result() if (timing := self.timings.get(name)) and timing.done() else None

    def _time(self, state: RunState, name: str) -> Speed | None:
        try:
            arguments = name, _files_to_fetch(state, name), self.reading.sample, self.max_tokens
            return self.runner.executor.submit(
                measure_speed,
                {},
                *arguments,
                timeout=self.runner.clock.left / 2,
                resources=Resources(gpus=1),
                priority=-math.inf,
            ).result()
        except (InputError, TaskError) as error:
            state.say(f"Going on without the pretrained text model {name}: {str(error).rstrip('.')}.")
            return None

    def _embed(self, state: RunState, name: str) -> Future[bool]:
        def compute() -> bool:
            try:
                if files := _files_to_fetch(state, name):
                    download(name, files)
                return bool(self.runner.blocks(self.embeddings(name), 0))
            except InputError as error:
                state.say(f"Going on without text embeddings. {error}")
                return False

        self.embedded[name] = in_thread(compute)
        return self.embedded[name]

    def _is_open(self, state: RunState, place: str) -> bool:
        """Whether neither this run nor an earlier one that was at least as long has started a trial there."""
        earlier = (trial for trial in self.runner.trials.usable() if trial.search == place)
        return place not in self.started and not any(trial.step >= state.budget.step for trial in earlier)

    def _start(self, state: RunState, place: str, model: Model, bounds: Bounds, extends: str = "") -> Future[Trial]:
        self.started[extends or place] = self.runner.start(model, bounds, search=place, step=state.budget.step)
        return self.started[extends or place]

    def _model(self, name: str, plan: Plan) -> Model:
        columns = self.reading.columns
        joins = [column for column in columns if isinstance(column, Feature)]
        text, pair = source(columns[0]), source(columns[1]) if len(columns) > 1 else None
        learner = Transformer(text, pair, name, plan.layers, plan.epochs, max_tokens=self.max_tokens)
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


def _files_to_fetch(state: RunState, name: str) -> list[str]:
    """The files of a model that is not on this machine, whose download it announces."""
    files = {} if local_model(name) else hub_files(name)
    if files:
        state.say(announcement(name, files))
    return list(files)
