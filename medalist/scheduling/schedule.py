"""Which proposers a run gets: the user's list, a reproducible list, or under a time limit all of them."""

from collections.abc import Callable

from medalist.ensemble.stack import Stack
from medalist.model.learners.cat_boost import CatBoost
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.networks.learners import RealMLP
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.training.runner import TrialRunner
from medalist.model.tuning.tuners import TPE
from medalist.scheduling.budget import Budget
from medalist.scheduling.default_models import default_models
from medalist.scheduling.feature_search.original import OriginalData
from medalist.scheduling.feature_search.proposer import FeatureSearch
from medalist.scheduling.improvements import Improvements
from medalist.scheduling.layers import Layers
from medalist.scheduling.listed import Listed
from medalist.scheduling.portfolio import Portfolio
from medalist.scheduling.pretrained_tables import PretrainedTables
from medalist.scheduling.proposer import Proposer, RunState
from medalist.scheduling.refits import Refits
from medalist.scheduling.scheduler import Scheduler
from medalist.scheduling.searches import Searches
from medalist.scheduling.text.proposer import PretrainedText
from medalist.settings import Settings

UNBOUNDED_TRIALS = 50
"""With neither a time limit nor a count."""


def run_models(runner: TrialRunner, settings: Settings, say: Callable[[str], None] = print) -> None:
    """Fit until the work is done, or raise `TimeoutError` if the runner's clock runs out first.

    Args:
        runner: Has the data, the workers and the clock.
        settings: They give the models or the count, if any.
        say: Prints one line for the user.
    """
    count, proposers = settings.trials, list[Proposer]()
    if settings.models is not None:
        proposers = [Listed(runner, settings.models, prunes=settings.prune and runner.clock.is_limited)]
    elif runner.clock.is_limited:
        text, entries = PretrainedText(settings.text_model), default_models(runner)
        proposers = [
            Portfolio(runner, probes=settings.ensemble != "stack" and not isinstance(settings.ensemble, Stack)),
            Improvements(),
            FeatureSearch(),
            OriginalData(),
            text,
            PretrainedTables(),
            Layers(),
        ]
        proposers += [Searches([entry.model for entry in entries], settings.prune), Layers(closes=True), Refits()]
    else:
        count = count or UNBOUNDED_TRIALS
        tuners = [TPE(learner, count) for learner in (LightGBM(), XGBoost(), RealMLP(), CatBoost())]
        proposers = [Listed(runner, [entry.model for entry in default_models(runner)], in_turns=tuners)]
    Scheduler(RunState(runner, Budget(runner), say), proposers, count).run()
