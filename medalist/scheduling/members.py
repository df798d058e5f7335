"""The models behind the ensemble's trials, for proposers that build on them."""

from collections.abc import Iterator
from contextlib import suppress

from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.scheduling.proposer import RunState

LEAST_WEIGHT = 0.07


def members(state: RunState) -> Iterator[tuple[Trial, Model, float]]:
    """List this folder's own trials that matter to the ensemble, heaviest first, with their models and weights.

    Args:
        state: The run so far.
    """
    for trial, weight in sorted(state.weights.items(), key=lambda item: -item[1]):
        if weight >= LEAST_WEIGHT and trial.kind == "model" and not (trial.origin or state.is_opening):
            if trial not in state.models:
                state.models[trial] = _model_of(trial, state.runner)
            if (model := state.models[trial]) is None or model.learner.form == "raw":
                continue
            yield trial, model, weight


def is_tried(state: RunState, place: str) -> bool:
    """Return whether this run or an earlier one has a trial, finished or not, that was started under some name.

    Args:
        state: The run so far.
        place: The name, which is the trial's `search`.
    """
    return place in state.started or any(trial.search == place for trial in state.runner.trials.all())


def settled_places(state: RunState) -> set[str]:
    """Return the names under which this run has started a trial, or an earlier run that was at least as long.

    Args:
        state: The run so far.
    """
    earlier = (trial for trial in state.runner.trials.all() if trial.step >= state.budget.step and not trial.outdated)
    return state.started | {trial.search for trial in earlier}


def is_running(state: RunState, place: str) -> bool:
    """Return whether this run has started a trial under some name that has not ended yet.

    Args:
        state: The run so far.
        place: The name, which is the trial's `search`.
    """
    return place in state.started and all(trial.search != place for trial in state.runner.trials.all())


def _model_of(trial: Trial, runner: TrialRunner) -> Model | None:
    """It names the trial's feature set if that still has the same features, and otherwise lists them."""
    with suppress(InputError):  # The set is gone, or the recipe names code of the user's.
        named = revive(trial.recipe | {"features": None if trial.feature_set == "default" else trial.feature_set})
        if isinstance(named, Model) and trial.feature_set:
            features = runner.feature_set(named).features or ()
            if list(map(runner.features.key, features)) == trial.feature_keys:
                return named
    with suppress(InputError):
        model = revive(trial.recipe)
        if isinstance(model, Model) and not isinstance(listed := model.features or (), str):
            return model if list(map(runner.features.key, listed)) == trial.feature_keys else None
    return None
