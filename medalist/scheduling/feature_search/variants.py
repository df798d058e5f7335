"""Trials that repeat the best models with one thing changed, to see whether that helps."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from medalist.feature.base import Feature
from medalist.model.learners.boosting import Booster
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.provenance import DefaultSet
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.scheduling.proposer import Action, RunState

TIME_SHARE = 0.4
"""Of the free time, for one trial."""
_OTHER_FAMILIES = 3
_NOT_PLAIN = ("columns", "boost_from", "pseudo_labels", "extra_weight")


def best_models(state: RunState) -> list[Model]:
    """Return the best booster on the default features, then the best model of each other family in the ensemble.

    Args:
        state: The run so far. Until the first models have finished, a booster among them, there are none.
    """
    if state.is_opening:
        return []
    trials, models = state.runner.trials, dict[str, Model]()
    plain = [
        trial
        for trial in trials.usable()
        if trial.kind == "model" and trial.feature_set == "default" and not any(map(trial.recipe.get, _NOT_PLAIN))
    ]
    for trial in sorted(plain, key=lambda trial: (-state.weights.get(trial, 0.0), trials.loss(trial))):
        if trial.learner not in models and not trial.origin and trial.search != "warm-up":
            with suppress(InputError):  # It names a function of the user's.
                model = revive(trial.recipe | {"features": None})
                if model.learner.form != "raw" and (trial in state.weights or isinstance(model.learner, Booster)):
                    models[trial.learner] = model
    booster = next((model for model in models.values() if isinstance(model.learner, Booster)), None)
    return [booster, *[model for model in models.values() if model is not booster][:_OTHER_FAMILIES]] if booster else []


def boosters_share(state: RunState) -> float:
    """Return about how much of a gain in the best booster would reach the ensemble.

    Args:
        state: The run so far.
    """
    boosters = ("lightgbm", "xgboost", "catboost")
    return max(0.15, sum(weight for trial, weight in state.weights.items() if trial.learner in boosters))


class Variants:
    """Offers one change to the best booster, and to other families too if the ensemble takes that trial.

    Args:
        name: Goes into the trials' records, so that a later run does not repeat them.
        change: Returns a model with the change made.
        gain: The share of the ensemble's loss that the first trial should save.
    """

    def __init__(self, name: str, change: Callable[[Model], Model], gain: float) -> None:
        self.name, self.change, self.gain = name, change, gain
        self._started: dict[str, Future[Trial]] = {}

    def trials(self, state: RunState) -> list[Trial]:
        """List the trials that have ended, in this run or an earlier one.

        Args:
            state: The run so far.
        """
        return [trial for trial in state.runner.trials.all() if trial.search == self.name and not trial.origin]

    def weight(self, state: RunState) -> float:
        """Return the weight of its trials in the ensemble.

        Args:
            state: The run so far.
        """
        return sum(weight for trial, weight in state.weights.items() if trial.search == self.name)

    def actions(self, state: RunState, models: list[Model]) -> Iterator[Action]:
        """Offer the trials that are still to do.

        Args:
            state: The run so far.
            models: From `best_models`.
        """
        done, weight = {*self._started, *(trial.learner for trial in self.trials(state))}, self.weight(state)
        for model in models[: 1 if not done else None if weight else 0]:
            if model.learner.name not in done:
                allowance = TIME_SHARE * state.budget.free
                if version := state.budget.affordable(self.change(model), allowance):
                    start = partial(self._start, state, version, allowance)
                    yield Action(self.gain * (weight or boosters_share(state)), state.budget.cost(version), start)

    def _start(self, state: RunState, model: Model, allowance: float) -> Future[Trial]:
        self._started[model.learner.name] = state.budget.start(model, allowance, search=self.name)
        return self._started[model.learner.name]


def with_features(runner: TrialRunner, features: Sequence[Feature], model: Model) -> Model:
    """Return a model with some more features.

    Args:
        runner: Has the feature sets.
        features: The features to add.
        model: The model.
    """
    return model.replace(features=[*(runner.feature_set(model).features or ()), *features])


def may_add(runner: TrialRunner, kind: type[Feature]) -> bool:
    """Return whether a class may join the features: not if the user lists them all, or has left this class out.

    Args:
        runner: Has the feature sets.
        kind: The class.
    """
    default = runner.feature_sets["default"]
    if not isinstance(default, DefaultSet):
        return True
    return default.suggested is not None and kind.__name__ not in default.without
