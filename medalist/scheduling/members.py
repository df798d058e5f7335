"""The models behind the ensemble's trials, for proposers that build on them."""

from collections.abc import Iterator
from functools import lru_cache

from medalist.model.model import Model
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
        if weight >= LEAST_WEIGHT and not trial.origin and (model := _model_of(trial)):
            yield trial, model, weight


def is_tried(state: RunState, place: str) -> bool:
    """Return whether this run or an earlier one has a trial, finished or not, that was started under some name.

    Args:
        state: The run so far.
        place: The name, which is the trial's `search`.
    """
    return place in state.started or any(trial.search == place for trial in state.runner.trials.all())


@lru_cache(maxsize=64)
def _model_of(trial: Trial) -> Model | None:
    try:
        model = revive(trial.recipe | ({"features": trial.feature_set} if trial.feature_set else {}))
    except InputError:  # It names a function of the user's.
        return None
    if not isinstance(model, Model) or model.learner.form == "raw":
        return None
    return model.replace(features=None) if model.features == "default" else model
