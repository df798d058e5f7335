"""A list of models and tuners, run in order."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import cycle
from typing import Any

from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.model.tuning.search import Search
from medalist.model.tuning.tuners import Tuner
from medalist.scheduling.proposer import FIRST, Action, Proposer, RunState


class Listed(Proposer):
    """Offers one trial after another, whatever they cost. Without a time limit, nothing here depends on timing.

    Args:
        runner: Runs them.
        work: Learners, models and tuners.
        in_turns: Tuners that take turns after those.
        prunes: Whether a tuner drops a trial that is behind on the first split.
    """

    reads_weights = False

    def __init__(
        self, runner: TrialRunner, work: Sequence[Any], in_turns: Sequence[Tuner] = (), prunes: bool = False
    ) -> None:
        self.runner, self.prunes = runner, prunes
        self._trials: Iterator[Future[Trial]] | None = self._start_each(work, in_turns)

    def propose(self, state: RunState) -> Iterator[Action]:
        if self._trials:
            yield Action(FIRST, 0.0, self._start_next)

    def _start_next(self) -> Future[Trial] | None:
        if (trial := next(self._trials or iter(()), None)) is None:
            self._trials = None
        return trial

    def _start_each(self, work: Sequence[Any], in_turns: Sequence[Tuner]) -> Iterator[Future[Trial]]:
        for place, item in enumerate(work):
            if isinstance(item, Tuner):
                search = Search(self.runner, item, self.prunes)
                while trial := search.advance(self._bounds(is_last=False)):
                    yield trial
            else:
                yield self.runner.start(item, self._bounds(is_last=place == len(work) - 1))
        for search in cycle([Search(self.runner, tuner) for tuner in in_turns]):
            if (trial := search.advance()) is None:
                return
            yield trial

    def _bounds(self, is_last: bool) -> Bounds:
        """Under a time limit, a fit that would keep its own trial from finishing is cut short, or counts as hung."""
        runner = self.runner
        if not runner.clock.is_limited:
            return Bounds()
        turns = math.ceil(runner.folds.n_splits / runner.executor.slots) + runner.refits
        most = runner.clock.left / (turns if is_last else max(turns, 2))
        return Bounds(0.85 * most, time.time() + 0.95 * runner.clock.left, None if is_last else max(most, 5.0))
