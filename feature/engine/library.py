"""The registry of features: every file in this package, and whatever the user has defined."""

import importlib
import pkgutil
from pathlib import Path

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, is_abstract
from medalist.feature.engine.profile import DataProfile
from medalist.splitter.folds import Folds


def feature_classes() -> dict[str, type[Feature]]:
    """By name, in an order that does not depend on what was imported first."""
    for module in pkgutil.walk_packages([str(Path(__file__).parents[1])], "medalist.feature."):
        if not module.name.rpartition(".")[2].startswith("_"):
            importlib.import_module(module.name)
    classes = Feature.registered()
    return {name: classes[name] for name in sorted(classes) if not is_abstract(classes[name])}


def default_features(competition: Competition, folds: Folds) -> list[Feature]:
    profile = DataProfile.of(competition, folds)
    return [feature for kind in feature_classes().values() if kind.default for feature in kind.suggest(profile)]
