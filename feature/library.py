"""The registry of features: every file in this package, and whatever the user has defined."""

import importlib
import pkgutil
from pathlib import Path

from medalist.competition.competition import Competition
from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.survey import Survey
from medalist.splitter.folds import Folds


def feature_classes() -> dict[str, type[Feature]]:
    """By name, in an order that does not depend on what was imported first."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            importlib.import_module(f"medalist.feature.{module.name}")
    abstract = (Feature.compute, SupervisedFeature.compute)
    classes = Feature.registered()
    return {name: classes[name] for name in sorted(classes) if classes[name].compute not in abstract}


def default_features(competition: Competition, folds: Folds) -> list[Feature]:
    survey = Survey.of(competition, folds)
    return [feature for kind in feature_classes().values() if kind.default for feature in kind.suggest(survey)]
