"""Which stored trials no longer stand for the present code and data. A leak, once fixed, must stay fixed."""

from collections.abc import Callable
from typing import Any

from medalist.model.lab import Lab
from medalist.model.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.keys import is_users
from medalist.runtime.spec import Spec, leaves, revive


def mark_outdated(lab: Lab, find: Callable[[str], Any]) -> None:
    """A trial is outdated if its learner or a feature has changed or left its set, or if a member is outdated."""
    still_exists: dict[str, bool] = {}
    sets = {
        name: {lab.features.key(feature) for feature in chosen.over(lab.feature_sets["default"]).features or ()}
        for name, chosen in lab.feature_sets.items()
    }

    def exists(key: str, described: Any) -> bool:
        if key not in still_exists:
            try:
                still_exists[key] = lab.features.key(revive(described, find)) == key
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

    changed = {trial for trial in lab.trials.all() if not trial.origin and has_changed(trial)}
    retired = set().union(*map(vanished, changed))
    for trial in sorted(lab.trials.all(), key=lambda trial: trial.level):  # Members lie below what they serve.
        lost_a_member = any(not member or member.outdated for member in map(lab.trials.get, trial.members))
        if trial.origin:
            # Of a teammate's features, only those that were once ours too can be checked. The record keeps their word.
            trial.outdated |= lost_a_member or not retired.isdisjoint(map(str, trial.feature_keys))
        else:
            lab.trials.mark(trial, lost_a_member or trial in changed or _learner_was_edited(lab, trial, find))


def has_other_code(lab: Lab, trial: Trial, find: Callable[[str], Any]) -> bool:
    """Whether a record names a user's class that is something else here. Teammates may well pick the same name."""
    features = trial.recipe.get("features")
    return _learner_was_edited(lab, trial, find) or any(
        _names_users_class(described) and lab.features.key(revive(described, find)) != key
        for key, described in zip(trial.feature_keys, features if isinstance(features, list) else [], strict=False)
    )


def _names_users_class(described: Any) -> bool:
    kinds = (Spec.registry.get(name) for path, name in leaves(described) if path.endswith("$spec"))
    return any(kind and is_users(kind.__module__) for kind in kinds)


def _learner_was_edited(lab: Lab, trial: Trial, find: Callable[[str], Any]) -> bool:
    """A user's learner can leak too. One that has merely left the settings is not known to have changed."""
    if not _names_users_class(trial.recipe.get("learner")):
        return False
    try:
        return lab.cut_key(lab.key(revive(trial.recipe, find)), trial.cut_at) != trial.key
    except InputError:
        return True
