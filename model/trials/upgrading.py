"""Carrying a trial's provenance over an upgrade, after which its keys cannot be compared with the present ones.

What the user has at the first command after the upgrade is taken to be what the trial was fitted on.
"""

from collections.abc import Collection, Iterable
from typing import Any

from medalist.competition.competition import Competition
from medalist.feature.base import Feature
from medalist.model.trials.input_keys import inputs_of
from medalist.model.trials.provenance import PYTHON, Present, release
from medalist.model.trials.trial import Trial
from medalist.runtime.origins import is_users_code
from medalist.runtime.spec import Spec, describe, leaves

BUILT_INTO_FORMAT_1 = """
    Aggregate Arithmetic Bag Bins CharacterOverlap CleanText CleanedText Clip CompressionDistance Cooccurrence
    Counts Cross CrossedTerms DateParts Digits EditDistance EmbeddingSimilarity EntityEmbedding Fill Forecast
    GroupStatistics Join JoinText LabelEncoding LabelSimilarity Lags LatentCosine LinearOutput NaiveBayesOutput
    Neighbours Numbers OneHot PCA QueryConsensus QueryExpansion QueryResiduals QueryTerms Rescale Rotations
    Rounded RowStatistics SVD SentenceEmbedding SideRows Spelling StringParts TargetEncoding TextCounts Tfidf
    TopLevels WordMatches WordOverlap WordPositions WordVectors Booster CatBoost Estimator ExtraTrees
    GradientBoosting KNN LightGBM Linear NaiveBayes NeuralNet RandomForest SVM XGBoost
"""
"""A class that a record names and that is not defined is the user's, unless it is one of these."""


def carried_over(trial: Trial, present: Present, competition: Competition, drop: Collection[str]) -> dict[str, Any]:
    """Return a provenance that can be compared with the present. A key of None is yet to be taken from it.

    Args:
        trial: A model's trial that was made in this folder.
        present: The present keys.
        competition: The data.
        drop: The columns that the user leaves out, which stay on the list of a trial that used them.
    """
    record = trial.provenance or _from_recipe(trial)
    if trial.provenance and trial.outdated:
        return record
    if record["python"] != PYTHON:
        features = [entry | {"key": None} if "key" in entry else entry for entry in record["features"]]
        record = record | {"python": PYTHON, "features": features, "code": None}
    if (inputs := present.load_inputs(record["inputs"])) is None or record["release"] != release():
        columns = [("column", "", name) for name in trial.importances]
        used = inputs or [*inputs_of(competition, competition.rows, competition.tables), *columns]
        keys = {
            wanted: present.inputs[wanted] or "dropped"
            for wanted in used
            if present.inputs[wanted] or wanted[2] in drop
        }
        record = record | {"release": release(), "inputs": present.save_inputs(keys)}
    return record


def users_classes(described: Any) -> list[str]:
    """The registry's names of the user's own classes that a described spec holds, whether or not they are defined."""
    names = [str(name) for path, name in leaves(described) if path.endswith("$spec")]
    return [name for name in names if _is_users_class(name)]


def lookalike(described: dict[str, Any], features: Iterable[Feature]) -> Feature | None:
    """The first of `features` with the class and the plain arguments of a described one."""
    wanted = {path: value for path, value in leaves(described) if not path.endswith(".key")}
    for feature in features:
        if all(wanted.get(path, value) == value for path, value in leaves(describe(feature))):
            return feature
    return None


def _is_users_class(name: str) -> bool:
    if kind := Spec.registry.get(name):
        return is_users_code(kind.__module__)
    return name.partition(".")[2] not in BUILT_INTO_FORMAT_1.split()


def _from_recipe(trial: Trial) -> dict[str, Any]:
    """A record of format 1 has no provenance, and its word on being outdated cannot be checked."""
    features = [
        {"name": described["$spec"].partition(".")[2], "sets": [trial.feature_set]}
        | ({"suggested": False, "key": None} if users_classes(described) else {"suggested": True})
        for described in trial.described_features
    ]
    unknown: dict[str, Any] = {"release": None, "code": None, "files": {}, "inputs": ""}
    return unknown | {"python": PYTHON, "features": features, "was_outdated": trial.outdated}
