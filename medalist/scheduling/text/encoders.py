"""Fetching and timing the pretrained encoders of one run, and keeping track of the trials that use them."""

import math
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass

from medalist.feature.text.hub import announcement, hub_files, local_model
from medalist.feature.text.reading import Reading
from medalist.model.learners.transformer.costs import STARTUP_SECONDS, Speed
from medalist.model.learners.transformer.timing import measure_speed
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, TaskError
from medalist.runtime.resources import Resources
from medalist.runtime.threads import in_thread
from medalist.scheduling.proposer import Action, RunState

LEAST_SECONDS = 45
"""With less time left, no encoder is downloaded or imported."""
WALL_SHARE = 0.7
"""Of the time left, for one step from start to end."""
BYTES_PER_TOKEN = 4.5
MAX_TOKENS, GPU_MAX_TOKENS = 128, 256


@dataclass(eq=False)
class Encoders:
    """What embeddings and fine-tuning share. A trial's `search` names its place, so that no later run repeats it.

    Args:
        runner: Has the data and the workers.
        reading: The text that the encoders read.
        share: Of the models' importances that the text has.
    """

    runner: TrialRunner
    reading: Reading
    share: float

    def __post_init__(self) -> None:
        gpus = self.runner.executor.gpus
        self.max_tokens = GPU_MAX_TOKENS if gpus else MAX_TOKENS
        lengths = self.reading.sample.map(str.encode).map(len).sum(axis=1)
        tokens = (lengths / BYTES_PER_TOKEN + 2).clip(upper=self.max_tokens).mean()
        self.hoped = Speed(6 if self.reading.is_english else 12, 384, tokens, 5e-7 if gpus else 1.2e-5)
        """Until a model is timed, it is taken for a small one on quick hardware."""
        self.started: dict[str, Future[Trial]] = {}
        self.first_download: Future[bool] | None = None
        """Some work that shows whether the hub can be reached."""
        self._timings: dict[str, Future[Speed | None]] = {}

    def speed(self, name: str) -> Speed | None:
        """Return a model's speed, if it has been timed.

        Args:
            name: On the hub, or a folder.
        """
        return timing.result() if (timing := self._timings.get(name)) and timing.done() else None

    def once_timed(self, state: RunState, name: str, action: Action) -> Iterator[Action]:
        """Offer an action, or the timing of its model if that is still to do, with the same gain per second.

        Args:
            state: The run so far.
            name: The action's model.
            action: What it would be used for.
        """
        if self.speed(name):
            yield action
        elif name not in self._timings and self.runner.clock.left >= LEAST_SECONDS and self._may_fetch(name):
            gain = action.gain * STARTUP_SECONDS / action.cost
            yield Action(
                gain, STARTUP_SECONDS, lambda: self._timings.setdefault(name, in_thread(self._time, state, name))
            )

    def start(self, state: RunState, place: str, model: Model, bounds: Bounds, extends: str = "") -> Future[Trial]:
        """Begin a trial.

        Args:
            state: The run so far.
            place: The trial's `search`.
            model: What to fit.
            bounds: What it may spend.
            extends: The key of the same model's trial on fewer splits, if any.
        """
        state.started.add(place)
        self.started[extends or place] = self.runner.start(model, bounds, search=place, step=state.budget.step)
        return self.started[extends or place]

    def _may_fetch(self, name: str) -> bool:
        """One model is fetched at a time, and after a failure none that needs a download."""
        first = self.first_download
        is_online = first is None or (first.done() and first.result())
        return all(map(self.speed, self._timings)) and bool(is_online or local_model(name))

    def _time(self, state: RunState, name: str) -> Speed | None:
        try:
            arguments = name, files_to_fetch(state, name), self.reading.sample, self.max_tokens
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


def files_to_fetch(state: RunState, name: str) -> list[str]:
    """List the files of a model that is not on this machine, and announce their download.

    Args:
        state: The run so far.
        name: On the hub, or a folder.
    """
    files = {} if local_model(name) else hub_files(name)
    if files:
        state.say(announcement(name, files))
    return list(files)
