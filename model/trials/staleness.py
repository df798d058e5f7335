"""Which stored trials no longer stand for the present code and data. A leak, once fixed, must stay fixed."""

from collections.abc import Callable
from typing import Any

from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.keys import is_users
from medalist.runtime.spec import Spec, leaves, revive


def mark_outdated(runner: TrialRunner, find: Callable[[str], Any]) -> None:
    """A trial is outdated if its learner or a feature has changed or left its set, or if a member is outdated."""
    still_exists: dict[str, bool] = {}
    sets = {
        name: {runner.features.key(feature) for feature in chosen.over(runner.feature_sets["default"]).features or ()}
        for name, chosen in runner.feature_sets.items()
    }

    def exists(key: str, described: Any) -> bool:
        if key not in still_exists:
            try:
                still_exists[key] = runner.features.key(revive(described, find)) == key
            except InputError:
                still_exists[key] = False
        return still_exists[key]

    def vanished(trial: Trial) -> set[str]:
        described = trial.recipe.get("features") or []
        return {key for key, feature in zip(trial.feature_keys, described, strict=False) if not exists(key, feature)}

    def has_changed(trial: Trial) -> bool:
        if trial.feature_set in sets:
            return not sets[trial.feature_set].issuperset(trial.feature_keys)
        return bool(vanished(trial))

    changed = {trial for trial in runner.trials.all() if not trial.origin and has_changed(trial)}
    retired = set().union(*map(vanished, changed))
    for trial in sorted(runner.trials.all(), key=lambda trial: trial.level):  # Members lie below what they serve.
        lost_a_member = any(not member or member.outdated for member in map(runner.trials.get, trial.members))
        if trial.origin:
            # Of a teammate's features, only those that were once ours too can be checked. The record keeps their word.
            trial.outdated |= lost_a_member or not retired.isdisjoint(map(str, trial.feature_keys))
        else:
            runner.trials.mark(trial, lost_a_member or trial in changed or _learner_was_edited(runner, trial, find))


def has_other_code(runner: TrialRunner, trial: Trial, find: Callable[[str], Any]) -> bool:
    """Whether a record names a user's class that is something else here. Teammates may well pick the same name."""
    features = trial.recipe.get("features")
    return _learner_was_edited(runner, trial, find) or any(
        _names_users_class(described) and runner.features.key(revive(described, find)) != key
        for key, described in zip(trial.feature_keys, features if isinstance(features, list) else [], strict=False)
    )


def _names_users_class(described: Any) -> bool:
    kinds = (Spec.registry.get(name) for path, name in leaves(described) if path.endswith("$spec"))
    return any(kind and is_users(kind.__module__) for kind in kinds)


def _learner_was_edited(runner: TrialRunner, trial: Trial, find: Callable[[str], Any]) -> bool:
    """A user's learner can leak too. One that has merely left the settings is not known to have changed."""
    if not _names_users_class(trial.recipe.get("learner")):
        return False
    try:
        return runner.cut_key(runner.key(revive(trial.recipe, find)), trial.cut_at) != trial.key
    except InputError:
        return True
