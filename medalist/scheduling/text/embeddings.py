"""Offering a text's frozen embeddings to quick learners."""

from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache, partial

from medalist.feature.text.hub import download
from medalist.model.learners.base import Learner
from medalist.model.learners.kernel import SVM
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.learners.transformer.costs import STARTUP_SECONDS, Speed
from medalist.model.model import Model
from medalist.runtime.errors import InputError
from medalist.runtime.machine import slowness
from medalist.runtime.threads import in_thread
from medalist.scheduling.members import settled_places
from medalist.scheduling.probes import probe_splits, whole_or_probe
from medalist.scheduling.proposer import Action, RunState
from medalist.scheduling.text.encoders import WALL_SHARE, Encoders, files_to_fetch

EMBEDDING_SHARE = 0.35
"""Of the free time, where text is all that matters."""
EMBEDDING_BYTES = 16
"""For each value of an embedding, with the copies that computing and storing it make."""
STATIC_SECONDS = 2.2e-6
"""For one token."""
ON_EMBEDDINGS = (
    Linear(form="scaled"),
    LightGBM(learning_rate=0.03, num_leaves=12, colsample_bytree=0.25, max_bin=63),
    SVM(gamma=0.25, C=2.0),
)


class Embeddings:
    """Offers to compute a model's embeddings, and then the trials that take them.

    Args:
        encoders: The run's.
    """

    def __init__(self, encoders: Encoders) -> None:
        self.encoders, self.runner = encoders, encoders.runner
        self.reading, self.share = encoders.reading, encoders.share
        # Keys and sizes are remembered by object, so every proposal must use the same features.
        self._features = cache(self.reading.embeddings)
        self._embedded: dict[str, Future[bool]] = {}

    def static(self, state: RunState, name: str, gain: float) -> Iterator[Action]:
        """Offer the next steps for a table of token vectors. It takes a second or two, so it is never timed.

        Args:
            state: The run so far.
            name: On the hub, or a folder.
            gain: The share of the loss that it should save where text is all that matters.
        """

        def start() -> Future[bool]:
            self.encoders.first_download = self._embed(state, name)
            return self.encoders.first_download

        cost = slowness() * (0.2 + STATIC_SECONDS * self.encoders.hoped.tokens * self.reading.distinct_rows)
        if self._can_embed(state, name, cost, width=256):
            yield Action(gain * self.share, cost, start)
        yield from self._on_embeddings(state, name, gain)

    def frozen(self, state: RunState, name: str, hoped: Speed, gain: float) -> Iterator[Action]:
        """Offer the next steps for an encoder.

        Args:
            state: The run so far.
            name: On the hub, or a folder.
            hoped: Its speed until it is timed.
            gain: As for `static`.
        """
        speed = self.encoders.speed(name) or hoped
        cost = STARTUP_SECONDS + speed.forward(self.reading.distinct_rows)
        if self._can_embed(state, name, cost, speed.width):
            action = Action(gain * self.share, cost, partial(self._embed, state, name))
            yield from self.encoders.once_timed(state, name, action)
        yield from self._on_embeddings(state, name, gain)

    def _can_embed(self, state: RunState, name: str, cost: float, width: int) -> bool:
        runner = self.runner
        memory = EMBEDDING_BYTES * width * len(self.reading.columns) * len(runner.competition.rows)
        return (
            name not in self._embedded
            and cost <= min(EMBEDDING_SHARE * self.share * state.budget.free, WALL_SHARE * runner.clock.left)
            and memory <= runner.executor.memory_per_slot()
            and bool(self._open_learners(state, name))
        )

    def _on_embeddings(self, state: RunState, name: str, gain: float) -> Iterator[Action]:
        if not (name in self._embedded and self._embedded[name].done() and self._embedded[name].result()):
            return
        allowance = EMBEDDING_SHARE * self.share * state.budget.free
        for place, learner in self._open_learners(state, name).items():
            features = [*(self.runner.feature_set(Model(learner)).features or ()), *self._features(name)]
            whole = Model(learner, features=features)
            if model := whole_or_probe(state.budget, whole, allowance, probe_splits(self.runner, whole)):
                start = partial(self.encoders.start, state, place, model, state.budget.bounds(allowance))
                yield Action(gain * self.share / len(ON_EMBEDDINGS), state.budget.cost(model), start)

    def _open_learners(self, state: RunState, name: str) -> dict[str, Learner]:
        places = {f"embedded {name} {learner.name}": learner for learner in ON_EMBEDDINGS}
        settled = settled_places(state)
        return {place: learner for place, learner in places.items() if place not in settled}

    def _embed(self, state: RunState, name: str) -> Future[bool]:
        def compute() -> bool:
            try:
                if files := files_to_fetch(state, name):
                    download(name, files)
                return bool(self.runner.blocks(self._features(name), 0))
            except InputError as error:
                state.say(f"Going on without text embeddings. {error}")
                return False

        self._embedded[name] = in_thread(compute)
        return self._embedded[name]
