"""What runs next: the user's models, or the portfolio and then a search; bounded by count or by the clock."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import cycle, islice
from typing import Any

from medalist.model.learners.cat_boost import CatBoost
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.networks.learners import NeuralNet
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.model.tuning.search import Search
from medalist.model.tuning.tuners import TPE, Tuner
from medalist.scheduling.portfolio import portfolio
from medalist.scheduling.scheduler import Scheduler
from medalist.settings import Settings

UNBOUNDED_TRIALS = 50
"""With neither a time limit nor a count."""


def run_models(runner: TrialRunner, settings: Settings) -> None:
    """Returns when the work is done; raises `TimeoutError` if the runner's clock runs out first."""
    if settings.models is not None:
        steps = _configured(runner, settings.models, settings.prune and runner.clock.is_limited)
        count = settings.trials
    elif runner.clock.is_limited:
        steps, count = Scheduler(runner, settings.prune).steps(), None
    else:
        steps, count = _reproducible(runner, count := settings.trials or UNBOUNDED_TRIALS), count
    started = []
    for step in islice(steps, count):
        started.append(step)
        runner.wait_for_room()
        for finished in [step for step in started if step.done()]:
            started.remove(finished)
            finished.result()  # A fault of the coordinator's, such as a full disk, must end the run at once.
    for step in started:
        step.result(runner.clock.timeout())


def _configured(runner: TrialRunner, work: Sequence[Any], prunes: bool) -> Iterator[Future[Trial]]:
    for place, item in enumerate(work):
        if isinstance(item, Tuner):
            search = Search(runner, item, prunes)
            while step := search.advance(_bounds(runner, is_last=False)):
                yield step
        else:
            yield runner.start(item, _bounds(runner, is_last=place == len(work) - 1))


def _bounds(runner: TrialRunner, is_last: bool) -> Bounds:
    """Under a time limit, a fit that would keep its own trial from finishing is cut short, or else counts as hung."""
    if not runner.clock.is_limited:
        return Bounds()
    turns = math.ceil(runner.folds.n_splits / runner.executor.slots) + runner.refits
    most = runner.clock.left / (turns if is_last else max(turns, 2))
    return Bounds(0.85 * most, time.time() + 0.95 * runner.clock.left, None if is_last else max(most, 5.0))


def _reproducible(runner: TrialRunner, count: int) -> Iterator[Future[Trial]]:
    """Nothing here depends on the clock or on which trial finishes first."""
    for entry in portfolio(runner):
        yield runner.start(entry.model)
    searches = [Search(runner, TPE(learner, count)) for learner in (LightGBM(), XGBoost(), NeuralNet(), CatBoost())]
    for search in cycle(searches):
        if (step := search.advance()) is None:
            return
        yield step
