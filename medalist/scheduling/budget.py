"""Core seconds: how many are free, and what a model would cost of them."""

import math
import time
from concurrent.futures import Future
from typing import Any

from medalist.model.learners.boosting import Booster
from medalist.model.learners.networks.learners import NeuralNet
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.machine import slowness

OVERRUN = 1.4
"""A trial may exceed its allowance by this factor before it is cut short."""
MOST_OVER_ESTIMATE, LEEWAY_SHARE = 1.5, 0.04
"""An allowance is at most this multiple of the cost, plus this share of the whole: boosting can creep on for ever."""
PROBE_LEEWAY_SHARE = 0.01
"""For a booster on few splits. If the ensemble takes it, it is fitted again with more time."""
MEMORY_SHARE = 0.45
"""Of a worker's memory, for a model that nobody asked for."""
LEAST_SAMPLE = 200_000
FULL_WORTH_RATE = 0.12
"""A booster with a lower learning rate gets a smaller allowance, since another family would gain more from the time."""


class Budget:
    """Keeps account of the run's time. All amounts are core seconds, summed over a trial's fits.

    Args:
        runner: Has the clock and the workers.
    """

    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner
        self.whole = runner.clock.left * runner.executor.slots
        self.step = round(math.log2(min(max(1.0, runner.clock.limit * runner.executor.slots), 2**40)))
        """The budget's order of magnitude. A rerun at the same step resumes rather than refits."""
        self.held_back = 0.0
        """For the work that ends a run."""
        self._owed: dict[Future[Any], tuple[float, float]] = {}
        self._corrections: dict[str, float] = {}

    @property
    def free(self) -> float:
        """What is left once the work under way is done."""
        runner, now, left = self.runner, time.monotonic(), self.runner.clock.left
        owed = (
            # However slow a trial is, it cannot take the time of the cores that it does not use.
            min(cost - max(runner.spent(work), now - since), left * runner.cores_of(work))
            for work, (cost, since) in self._owed.copy().items()
        )
        return left * runner.executor.slots - sum(max(0, each) for each in owed) - self.held_back

    def charge(self, work: Future[Any], cost: float) -> None:
        """Count some work as owed until it ends.

        Args:
            work: Its future.
            cost: What it should take.
        """
        self._owed[work] = cost, time.monotonic()
        work.add_done_callback(lambda _: self._owed.pop(work, None))

    def cost(self, model: Model) -> float:
        """Return the learner's own estimate, corrected by what its family, or else its like, has cost so far.

        Args:
            model: To be fitted on its splits.
        """
        of_kin = self._corrections.get(_kin(model), 1.0)
        return self._estimate(model) * self._corrections.get(model.learner.name, of_kin)

    def can_afford(self, model: Model, allowance: float, done: float = 0.0) -> bool:
        """Return whether a model fits an allowance, the time left and a worker's memory.

        Args:
            model: To be fitted on its splits.
            allowance: In core seconds.
            done: The share of its splits that an earlier trial has fitted.
        """
        executor, size, cost = self.runner.executor, self.runner.size(model), self.cost(model)
        request = model.learner.resources(size, executor.gpus)
        cores = min(request.cores, executor.slots)
        splits = round((1 - done) * len(self.runner.splits_of(model)))
        turns = math.ceil(splits / executor.side_by_side(request)) + self.runner.refits
        wall = cost / self._fits(model) / cores * turns
        memory = MEMORY_SHARE * cores * executor.memory_per_slot()
        return cost <= allowance and wall <= 0.9 * self.runner.clock.left and model.learner.memory(size) <= memory

    def affordable(self, model: Model, allowance: float) -> Model | None:
        """Return a model's most thorough version within an allowance, if there is one.

        On a tall table, a careful fit on half the rows, or on a quarter, is preferred to a hasty one on all.

        Args:
            model: At its most thorough.
            allowance: In core seconds.
        """
        rows = self.runner.size(model).rows
        halved = (model.replace(sample=rows >> times) for times in range(1, (rows // LEAST_SAMPLE).bit_length()))
        hasty = None
        for sized in (model, *halved):
            version = self._most_thorough(sized, allowance)
            if version and not self.is_hasty(version, sized):
                return version
            hasty = hasty or version
        return hasty

    def is_hasty(self, version: Model, model: Model) -> bool:
        """Return whether a version is one of the two quickest of a model that has many.

        Args:
            version: From `affordable`.
            model: At its most thorough.
        """
        efforts = model.learner.efforts(self.runner.size(version))
        return len(efforts) > 3 and repr(version.learner) in map(repr, efforts[-2:])

    def _most_thorough(self, model: Model, allowance: float) -> Model | None:
        for learner in model.learner.efforts(self.runner.size(model)):
            worth = min(1.0, learner.rate / FULL_WORTH_RATE) if isinstance(learner, Booster) else 1.0
            if self.can_afford(version := model.replace(learner=learner), allowance * worth):
                return version
        return None

    def bounds(self, allowance: float, fits: int | None = None) -> Bounds:
        """Return the limits that hold a trial to an allowance.

        Args:
            allowance: In core seconds.
            fits: How many fits share it; by default one for each split, and the refit.
        """
        clock = self.runner.clock
        seconds = OVERRUN * allowance / (fits or self.runner.folds.n_splits + self.runner.refits)
        return Bounds(seconds, time.time() + 0.98 * clock.left - 0.25, timeout=max(3 * seconds + 5, 0.2 * clock.left))

    def start(self, model: Model, allowance: float, cost: float = 0.0, **notes: Any) -> Future[Trial]:
        """Begin a trial, and learn from its time what its family costs.

        Args:
            model: What to fit.
            allowance: In core seconds.
            cost: What it should take, if that is known to be above the estimate.
            **notes: Fields for its record.
        """
        leeway = PROBE_LEEWAY_SHARE if isinstance(model.learner, Booster) and model.splits else LEEWAY_SHARE
        allowance = min(allowance, MOST_OVER_ESTIMATE * max(cost, self.cost(model)) + leeway * self.whole)
        trial = self.runner.start(model, self.bounds(allowance, self._fits(model)), **notes)
        estimate = self._estimate(model)
        is_tiny = (model.sample or LEAST_SAMPLE) < LEAST_SAMPLE
        is_typical = not (trial.done() or is_tiny or model.inputs or isinstance(model.boost_from, str))

        def correct(_: Future[Trial]) -> None:
            if is_typical and not trial.exception() and (done := trial.result()).status == "finished":
                correction = done.seconds * (1.3 if done.cut_at else 1.0)
                self._corrections[model.learner.name] = correction / estimate
                self._corrections.setdefault(_kin(model), correction / estimate)

        trial.add_done_callback(correct)
        return trial

    def _fits(self, model: Model) -> int:
        return len(self.runner.splits_of(model)) + self.runner.refits

    def _estimate(self, model: Model) -> float:
        learner, size = model.learner, self.runner.size(model)
        each = learner.gpu_cost(size) if learner.resources(size, self.runner.executor.gpus).gpus else learner.cost(size)
        return each * model.seeds * self._fits(model) * slowness()


def _kin(model: Model) -> str:
    """All boosters need about as many rounds on a table, and all networks gain alike from the hardware."""
    return next((kind.__name__ for kind in (Booster, NeuralNet) if isinstance(model.learner, kind)), model.learner.name)
