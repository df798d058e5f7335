"""TabICL in the default run, where its weights can be had and the table suits it."""

from collections.abc import Iterator
from concurrent.futures import Future

from medalist.model.learners.tab_icl import TabICL, cached_checkpoint, checkpoint_bytes, download_checkpoint
from medalist.model.model import Model
from medalist.runtime.errors import InputError
from medalist.runtime.threads import in_thread
from medalist.scheduling.members import is_tried
from medalist.scheduling.proposer import Action, Proposer, RunState

GAIN = 0.015
TIME_SHARE = 0.45
"""Of the free time."""
MOST_COLUMNS, MOST_CLASSES = 200, 10


class PretrainedTables(Proposer):
    """Offers TabICL once the first trial has finished, or says in one line why not."""

    def __init__(self) -> None:
        self._weights: Future[bool] | None = None
        self._is_over = False

    def propose(self, state: RunState) -> Iterator[Action]:
        if self._is_over or not state.weights:
            return
        place, budget, model = f"tabicl {state.budget.step}", state.budget, Model(TabICL())
        size = state.runner.size(model)
        allowance = TIME_SHARE * max(budget.free, state.runner.clock.left * state.runner.executor.slots / 2)
        version = budget.affordable(model, allowance)
        if is_tried(state, place):
            self._is_over = True
        elif size.columns > MOST_COLUMNS or size.outputs > MOST_CLASSES or state.runner.folds.kind.name == "time":
            self._give_up(state, f"it suits up to {MOST_COLUMNS} columns and {MOST_CLASSES} classes, and no time folds")
        elif version is None:
            self._give_up(state, "so many rows need more time and memory, or a GPU")
        elif self._weights is None:
            yield Action(GAIN, 0.0, lambda: self._fetch(state))
        elif self._weights.done() and self._weights.result():
            yield state.fit(version, GAIN, allowance, place)

    def _fetch(self, state: RunState) -> Future[bool]:
        def fetch() -> bool:
            task = state.runner.competition.task
            try:
                if not cached_checkpoint(task):
                    state.say(f"Downloading TabICL's weights ({checkpoint_bytes(task) / 1e6:.0f} MB), once.")
                    download_checkpoint(task)
            except InputError:
                self._give_up(state, "its weights are not on this machine, and could not be downloaded")
            return not self._is_over

        self._weights = in_thread(fetch)
        return self._weights

    def _give_up(self, state: RunState, reason: str) -> None:
        self._is_over = True
        state.say(f"Going on without TabICL: {reason}.")
