"""The named feature sets that a command's models may use."""

from operator import itemgetter
from pathlib import Path

from medalist.competition.competition import Competition
from medalist.feature.engine.library import default_features, feature_classes
from medalist.feature.engine.sets import FeatureSet, as_feature, as_feature_set
from medalist.model.trials.provenance import DefaultSet
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import read_json
from medalist.runtime.keys import content_key
from medalist.settings import Settings
from medalist.splitter.folds import Folds


def feature_sets(settings: Settings, competition: Competition, folds: Folds) -> dict[str, FeatureSet]:
    """Return "default", "plain", the sets saved in the output folder, and those in the settings, by name.

    Args:
        settings: They name the user's features and the output folder.
        competition: The data that features are suggested for.
        folds: Its splits.
    """
    sets: dict[str, FeatureSet] = {"default": _default_set(settings, competition, folds)}
    sets["plain"] = FeatureSet([feature for feature in sets["default"].features or () if not feature.uses_labels()])
    for path in sorted(Path(settings.output).glob("feature_sets/[!.]*.json")):
        try:
            folds_key, columns = itemgetter("folds", "columns")(read_json(path))
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{path} is damaged. Delete it, and run `medalist feature --select` again.") from None
        # Columns that were chosen on other folds have seen these folds' validation labels.
        if folds_key == folds.key_by_id:
            sets[path.stem] = FeatureSet(None, columns)
    given = {name: as_feature_set(chosen) for name, chosen in settings.feature_sets.items()}
    return sets | {name: chosen.over(sets["default"]) for name, chosen in given.items()}


def _default_set(settings: Settings, competition: Competition, folds: Folds) -> DefaultSet:
    s, classes = settings, feature_classes()
    for name in set(s.without_features) - classes.keys():
        raise unknown("feature", name, classes)
    suggested = default_features(competition, folds) if s.features is None else None
    chosen = suggested or s.features or ()
    features = {(f.name, content_key(f)): f for f in map(as_feature, [*chosen, *s.extra_features])}
    kept = [feature for feature in features.values() if feature.name not in s.without_features]
    return DefaultSet(kept, None, suggested, s.without_features)
