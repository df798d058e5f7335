"""Worker time: how much is free, and what a model would cost of it."""

import math
import time
from concurrent.futures import Future
from typing import Any

from medalist.model.learners.boosting import Booster
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial

OVERRUN = 1.3
"""A trial may exceed its allowance by this factor before it is cut short."""

MEMORY_SHARE = 0.3
"""Of a worker's memory, for a model that nobody asked for."""
FULL_WORTH_RATE = 0.12


def _worth(model: Model) -> float:
    """The part of its allowance that a version deserves: below some rate, another family is worth more."""
    return min(1.0, model.learner.rate / FULL_WORTH_RATE) if isinstance(model.learner, Booster) else 1.0


class Budget:
    """All amounts are worker seconds, summed over a trial's splits."""

    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner
        self.whole = runner.clock.left * runner.executor.slots
        self.step = round(math.log2(max(1.0, runner.clock.limit * runner.executor.slots)))
        """The budget's order of magnitude. A rerun at the same step resumes rather than refits."""
        self.held_back = 0.0
        self._fits = runner.folds.n_splits + runner.refits
        self._committed: dict[Future[Trial], float] = {}
        self._overtaken: set[Future[Trial]] = set()
        self._corrections: dict[str, float] = {}
        self._last_finish = time.monotonic()

    @property
    def free(self) -> float:
        slots, running = self.runner.executor.slots, [self._unpaid(step) for step in self._committed if not step.done()]
        owed = max(0.0, sum(running) - (time.monotonic() - self._last_finish) * slots)
        return self.runner.clock.left * slots - owed - self.held_back

    def cost(self, model: Model) -> float:
        """The learner's own estimate, corrected by what its family, or else any booster, has cost so far."""
        kin = self._corrections.get("boosting", 1.0) if isinstance(model.learner, Booster) else 1.0
        return self._estimate(model) * self._corrections.get(model.learner.name, kin)

    def affordable(self, model: Model, allowance: float, must_run: bool = False) -> Model | None:
        """Its most thorough version within the allowance."""
        versions = [model.replace(learner=learner) for learner in model.learner.efforts(self.runner.size(model))]
        memory, size = MEMORY_SHARE * self.runner.executor.memory_per_slot(), self.runner.size(model)
        fitting = (v for v in versions if self.cost(v) <= allowance * _worth(v) and v.learner.memory(size) <= memory)
        return next(fitting, versions[-1] if must_run else None)

    def bounds(self, allowance: float) -> Bounds:
        seconds = OVERRUN * allowance / self._fits
        not_after = time.time() + 0.98 * self.runner.clock.left - 0.25
        return Bounds(seconds, not_after, timeout=max(3 * seconds + 3, 0.2 * self.runner.clock.left))

    def start(self, model: Model, allowance: float, learns: bool = True, **notes: Any) -> Future[Trial]:
        step = self.runner.start(model, self.bounds(allowance), **notes)
        self.commit(step, model, min(self.cost(model), OVERRUN * allowance), learns)
        return step

    def commit(self, step: Future[Trial], model: Model, cost: float, learns: bool = True) -> None:
        if not any(not other.done() for other in self._committed):
            self._last_finish = time.monotonic()
        self._committed = {other: owed for other, owed in self._committed.items() if not other.done()} | {step: cost}
        estimate, earlier, was_stored = self._estimate(model), set(self._committed) - {step}, step.done()

        def settle(_: Future[Trial]) -> None:
            self._last_finish = time.monotonic()
            if learns and not was_stored:
                self._overtaken.update(earlier)
            if learns and not step.exception() and (trial := step.result()).status == "finished":
                correction = trial.seconds * (1.3 if trial.cut_at else 1.0) / estimate
                self._corrections[model.learner.name] = correction
                if isinstance(model.learner, Booster):
                    self._corrections.setdefault("boosting", correction)

        step.add_done_callback(settle)

    def _unpaid(self, step: Future[Trial]) -> float:
        """Fits are taken about in order, so a trial that a later one has overtaken is near its last fit and refit."""
        return self._committed[step] * ((1 + self.runner.refits) / self._fits if step in self._overtaken else 1.0)

    def _estimate(self, model: Model) -> float:
        return model.learner.cost(self.runner.size(model)) * model.seeds * self._fits
