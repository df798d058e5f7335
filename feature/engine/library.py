"""The registry of features: every file in this package, and whatever the user has defined."""

import importlib
import pkgutil
from pathlib import Path

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, is_abstract
from medalist.feature.engine.profile import DataProfile
from medalist.runtime.origins import is_built_in
from medalist.splitter.folds import Folds


def feature_classes() -> dict[str, type[Feature]]:
    """Return the feature classes by name, in an order that does not depend on what was imported first.

    A file whose name starts with an underscore is not imported, which keeps PyTorch out of the coordinator.
    """
    for module in pkgutil.walk_packages([str(Path(__file__).parents[1])], "medalist.feature."):
        if not module.name.rpartition(".")[2].startswith("_"):
            importlib.import_module(module.name)
    classes = Feature.registered()
    bases = {name for name, kind in classes.items() if name.startswith("_") and is_built_in(kind.__module__)}
    return {name: classes[name] for name in sorted(classes.keys() - bases) if not is_abstract(classes[name])}


def default_features(competition: Competition, folds: Folds) -> list[Feature]:
    """Return what every class that is on by default suggests for a competition and its folds."""
    profile = DataProfile.of(competition, folds)
    return [feature for kind in feature_classes().values() if kind.default for feature in kind.suggest(profile)]
