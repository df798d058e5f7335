"""Which stored trials may owe their score to code or data that the user has since changed or removed.

That is another question than a trial's key answers, which is whether it may be reused instead of fitted.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from medalist.feature.base import Feature
from medalist.model.learners.base import Learner
from medalist.model.model import Model
from medalist.model.trials.dropped import DROPPED, Dropped
from medalist.model.trials.input_keys import in_words
from medalist.model.trials.provenance import Present, provenance
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.model.trials.upgrading import carried_over, lookalike, users_classes
from medalist.runtime.errors import InputError
from medalist.runtime.keys import users_code, users_key
from medalist.runtime.spec import Spec, describe, leaves, revive

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

BEFORE_UPGRADE = "its code or data changed before medalist was upgraded"


@dataclass(eq=False)
class Staleness:
    """Compares the provenance of a runner's trials with the user's present code and data.

    Args:
        runner: The trials, the data and the feature sets.
        find: Gives the function or estimator in the settings that a record refers to.
        work: The models and ensembles in the settings.
        drop: The columns that the settings leave out.
        has_config: Whether the user's code is at hand, so that a class that is not defined has been removed.
    """

    runner: "TrialRunner"
    find: Callable[[str], Any]
    work: Any = None
    drop: Collection[str] = ()
    has_config: bool = True
    _retired: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._present = Present.of(self.runner)
        self._changed_input = cache(self._first_changed_input)

    def mark(self, saves: bool = True) -> None:
        """Give each trial its cause for being outdated, or none.

        Args:
            saves: Whether to write that into the records, where a teammate who merges the folder sees it.
        """
        store, dropped = self.runner.trials, Dropped(self.runner.trials.folder.parent)
        own = {
            trial: self._judge(trial, saves) for trial in store.all() if not trial.origin and "learner" in trial.recipe
        }
        for trial in sorted(store.all(), key=lambda trial: trial.level):  # Members lie below what they serve.
            stands = trial.origin and trial.outdated and trial.outdated_because != DROPPED
            word = (trial.outdated_because or BEFORE_UPGRADE) if stands else DROPPED * (trial in dropped)
            cause = word or own.get(trial) or lost_member(store, trial) or self._shares_retired(trial)
            if saves:
                store.mark(trial, word if trial.origin else cause)  # A teammate's record keeps their word.
            trial.outdated, trial.outdated_because = bool(cause), cause

    def changed_code(self, trial: Trial) -> str:
        """Name a feature or other code that a trial of earlier folds used and that has changed since, if any.

        Args:
            trial: One that the store keeps apart.
        """
        return "" if trial.origin else self._judge(trial, saves=False, with_data=False)

    def _judge(self, trial: Trial, saves: bool, with_data: bool = True) -> str:
        before = trial.provenance, trial.recipe
        record = deepcopy(carried_over(trial, self._present, self.runner.competition, self.drop))
        trial.provenance, trial.recipe = record, deepcopy(trial.recipe)
        digest = self.runner.features.file_digest
        causes = [BEFORE_UPGRADE * record.get("was_outdated", False)]
        causes += [
            _changed(f"the file {path}", now) for path, key in record["files"].items() if (now := digest(path)) != key
        ]
        for place, entry in enumerate(record["features"]):
            causes.append(self._changed_feature(trial, place))
            if causes[-1] and "key" in entry:
                self._retired |= dict.fromkeys(filter(None, [entry["key"], trial.feature_keys[place]]), causes[-1])
        causes += [self._changed_learner(trial), self._changed_input(record["inputs"]) * with_data]
        if causes[-1]:
            self._retired[record["inputs"]] = causes[-1]
        if saves and before != (trial.provenance, trial.recipe):
            self.runner.trials.save_record(trial)
            if before[1] != trial.recipe:  # Its fitted models know their columns by a feature's old name.
                self.runner.trials.models.discard(trial.key)
        return next(filter(None, causes), "")

    def _changed_feature(self, trial: Trial, place: int) -> str:
        entry, described = trial.provenance["features"][place], trial.recipe["features"][place]
        name, present, set_name = entry["name"], self._present, trial.feature_set or "default"
        revived = self._revived(described)
        key = entry["key"] if "key" in entry else revived and users_key(revived)
        is_bound = (
            set_name in entry["sets"] and set_name in present.sets and (trial.feature_set or key not in self._asked)
        )
        may_stay = entry["suggested"] and present.default.suggested is not None and name not in present.default.without
        if is_bound and not may_stay:
            held = present.sets[set_name]
        else:
            everywhere = {key: feature for chosen in present.sets.values() for key, feature in chosen.items()}
            held = ({users_key(revived): revived} if revived else {}) | everywhere | self._asked
        has_namesake = any(feature.name == name for feature in held.values())
        if "key" not in entry:  # An upgrade may change a built-in feature's arguments, or take it away.
            is_unsure = revived is None or "was_outdated" in trial.provenance
            if key in held or not is_bound or may_stay or (is_unsure and has_namesake):
                return ""
        elif key is None:
            if found := lookalike(described, held.values()):
                entry["key"] = present.key(found)
            if found or not (self.has_config or described["$spec"] in Spec.registry):
                return ""
        elif key in held:
            if revived and users_key(revived) == key:
                return ""
            if all(other is entry or other["name"] != held[key].name for other in trial.provenance["features"]):
                entry["name"], trial.recipe["features"][place] = held[key].name, describe(held[key])  # A new name.
                return ""
        return _changed(f"the feature {name}", has_namesake)

    def _changed_learner(self, trial: Trial) -> str:
        """A user's learner, objective or weighting function can leak too."""
        if trial.provenance["code"] is None:
            names = users_classes(trial.recipe["learner"])
            if absent := [name.partition(".")[2] for name in names if name not in Spec.registry]:
                return _changed(absent[0], False) * self.has_config
            trial.provenance["code"] = users_code([Spec.registry[name] for name in names])
        gone = [name for key, name in trial.provenance["code"].items() if key not in self._code]
        return _changed(gone[-1], gone[-1] in self._code.values()) if gone else ""

    def _first_changed_input(self, listed: str) -> str:
        now, then = self._present.inputs, self._present.load_inputs(listed) or {}
        return next((_changed(in_words(*each), now[each]) for each, key in then.items() if now[each] != key), "")

    def _shares_retired(self, trial: Trial) -> str:
        """Of a teammate's features and columns, only those that were once ours too can be checked."""
        held = leaves([trial.provenance, trial.feature_keys] if trial.origin else [])
        return next((self._retired[str(value)] for _, value in held if str(value) in self._retired), "")

    def _revived(self, described: Any) -> Any:
        with suppress(InputError):
            return revive(described, self.find)
        return None

    @cached_property
    def _asked(self) -> dict[str, Feature]:
        """The features that the models in the settings list for themselves."""
        return {users_key(value): value for _, value in leaves(self.work, Feature) if isinstance(value, Feature)}

    @cached_property
    def _code(self) -> dict[str, str]:
        return users_code([self.work, list(Learner.registered().values())])


def lost_member(store: TrialStore, trial: Trial) -> str:
    """The cause that `trial` takes over from a trial in `store` that it builds on, if any."""
    for member in map(store.get, trial.members):
        if member is None or member.outdated_because == DROPPED:
            return "a trial that it builds on was dropped, replaced or deleted"
        if member.outdated:
            return member.outdated_because
    return ""


def renew(runner: "TrialRunner", trial: Trial, model: Model, feature_set: str) -> None:
    """Make a stored trial current, since the present code and data give its very key. A dropped one stays dropped.

    Args:
        runner: Its runner.
        trial: The stored trial.
        model: The resolved model that was asked for.
        feature_set: The name of the set that this model's features come from, if any.
    """
    if trial.outdated and trial.outdated_because != DROPPED and not lost_member(runner.trials, trial):
        trial.provenance, trial.recipe, trial.feature_set = provenance(runner, model), describe(model), feature_set
        runner.trials.mark(trial, "")


def has_other_code(runner: "TrialRunner", trial: Trial, find: Callable[[str], Any]) -> bool:
    """Whether a teammate's record names a user's class that is something else here, or cannot be shown not to be.

    Args:
        runner: This folder's runner.
        trial: The teammate's trial.
        find: Gives the function or estimator in the settings that a record refers to.
    """
    if not any(name in Spec.registry for name in users_classes(trial.recipe)):
        return False
    theirs = {str(value) for _, value in leaves(trial.provenance)} | set(map(str, trial.provenance.get("code") or ()))
    model = revive(trial.recipe, find)
    features = {users_key(feature) for feature in runner.feature_set(model).features or () if users_code(feature)}
    return not theirs.issuperset({*features, *users_code(model.learner)})


def _changed(what: str, is_there: Any) -> str:
    return f"{what} {'changed' if is_there else 'was removed'}"
