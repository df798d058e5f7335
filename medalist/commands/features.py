"""The feature stage: computing the default features, trying one out, and selecting columns."""

import re
from collections import Counter
from concurrent.futures import wait
from typing import Any

import numpy as np
import pandas as pd

from medalist import feature as shipped
from medalist.feature.base import Feature
from medalist.feature.engine.compute import FeatureError
from medalist.feature.engine.library import feature_classes
from medalist.feature.engine.profile import DataProfile
from medalist.feature.engine.sets import FeatureSet, as_feature
from medalist.feature.tabular.raw import LabelEncoding, Numbers
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.model import Model
from medalist.model.training.column_choice import choose_columns
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import write_json
from medalist.runtime.tracebacks import user_traceback
from medalist.splitter.folds import FULL
from medalist.workspace import Workspace


def compute_features(workspace: Workspace, share: float = 1.0) -> list[Feature]:
    """Compute the default set within a share of the time left. Features that miss it sit this run out."""
    runner, progress = workspace.runner, workspace.progress
    progress.begin("features")
    features = list(runner.feature_sets["default"].features or ())
    splits = [*range(runner.folds.n_splits), *([FULL] if runner.refits else [])]
    keep = (1 - share) * runner.clock.left if runner.clock.is_limited else 0.0
    # The raw columns go first, so that a slow feature cannot leave the learners with nothing.
    runner.blocks([feature for feature in features if isinstance(feature, Numbers | LabelEncoding)], 0)
    requests = {feature: [runner.features.request(feature, split) for split in splits] for feature in features}
    ready = []
    for feature, parts in requests.items():
        if wait(parts, runner.clock.timeout(keep)).not_done:
            progress.say(f"There is no time for the feature {feature.name}. A longer run will add it.")
        elif not (errors := [error for part in parts if (error := part.exception())]):
            ready.append(feature)
        elif isinstance(errors[0], FeatureError) and _is_own_suggestion(feature, workspace):
            progress.traceback(user_traceback(errors[0]))
            progress.say(f"{errors[0]} It is left out.")
        else:
            raise errors[0]
    runner.keep_only(ready)
    fresh = Counter(feature.name for feature in ready if runner.features.key(feature) in runner.features.computed)
    names = ", ".join(name if count == 1 else f"{name} x{count}" for name, count in fresh.items())
    progress.event(
        f"Features: {fresh.total()} computed{f' ({names})' * bool(fresh)}, {len(ready) - fresh.total()} cached"
    )
    return ready


def _is_own_suggestion(feature: Feature, workspace: Workspace) -> bool:
    """Whether the user neither wrote nor asked for it, and so can do nothing about its failure."""
    asked = [*(workspace.settings.features or ()), *workspace.settings.extra_features]
    is_shipped = getattr(shipped, feature.name, None) is type(feature)
    return is_shipped and feature not in asked and type(feature) not in asked


def feature_table() -> pd.DataFrame:
    rows = [
        (
            name,
            kind.__module__.removeprefix("medalist.feature."),
            kind.default,
            (kind.__dict__.get("__doc__") or "").split("\n")[0],
        )
        for name, kind in feature_classes().items()
    ]
    table = pd.DataFrame(rows, columns=["feature", "family", "default", "what it is"])
    return table.sort_values(["family", "feature"], ignore_index=True)


def try_feature(workspace: Workspace, wanted: Any) -> pd.DataFrame:
    """Paired scores of one quick model with and without a feature, given as an object or by its class's name."""
    runner = workspace.runner
    default = compute_features(workspace, share=0.6)
    if isinstance(wanted, str):
        if wanted not in (classes := feature_classes()):
            raise unknown("feature", wanted, classes)
        tried = [feature for feature in default if feature.name == wanted]
        tried = tried or list(classes[wanted].suggest(DataProfile.of(runner.competition, runner.folds)))
        if not tried:
            raise InputError(f"{wanted} suggests nothing for this data. Give it arguments in extra_features.")
    else:
        tried = [as_feature(wanted)]
    others = [feature for feature in default if repr(feature) not in map(repr, tried)]
    reaches_trees = runner.size(Model(LightGBM(), FeatureSet(tried).for_form("trees").features)).columns > 0
    learner = LightGBM(learning_rate=0.1, rounds=300, colsample_bytree=0.7) if reaches_trees else Linear()
    others = list(FeatureSet(others).for_form(learner.form).features or ())
    return _compare(workspace, Model(learner, others), Model(learner, [*others, *tried]), tried[0].name)


def select_features(workspace: Workspace, name: str) -> pd.DataFrame:
    """Save a named feature set, and compare it with the whole."""
    if not re.fullmatch(r"\w[\w-]*", name) or name in ("default", "plain"):
        raise InputError(
            f"{name!r} cannot name a feature set. Use letters, digits and dashes, and not default or plain."
        )
    runner = workspace.runner
    compute_features(workspace, share=0.4)
    columns = choose_columns(runner, runner.clock.left / 4)
    write_json(
        workspace.output / "feature_sets" / f"{name}.json", {"folds": runner.folds.key_by_id, "columns": columns}
    )
    runner.feature_sets[name] = FeatureSet(None, columns)
    whole = Model(LightGBM(learning_rate=0.1, rounds=300))
    counts = f"{len(columns[str(FULL)])} of {runner.size(whole).columns} columns"
    workspace.progress.say(f"The set {name!r} keeps {counts}. Use it as Model(LightGBM(), features={name!r}).")
    return _compare(workspace, whole, whole.replace(features=name), "the selection")


def _compare(workspace: Workspace, before: Model, after: Model, change: str) -> pd.DataFrame:
    main, metric = workspace.runner, workspace.competition.metric
    runner = workspace.new_runner(main.competition, main.folds, workspace.output / "experiments", main.feature_sets)
    runner.features = main.features
    trials = runner.run([model.replace(test_mode="average") for model in (before, after)])
    for trial in trials:
        if trial.status != "finished":
            raise InputError(f"The comparison could not be made: {trial.reason}")
    table = pd.DataFrame({"without": trials[0].split_scores, "with": trials[1].split_scores}, dtype=float)
    table["gain"] = table["without"].map(metric.loss) - table["with"].map(metric.loss)
    gain, error = table["gain"].mean(), table["gain"].sem()
    verdict = "is within noise" if not abs(gain) > 2 * error else "helps" if gain > 0 else "hurts"
    workspace.progress.say(table.rename_axis("split").to_string(float_format="{:.5f}".format))
    wins = f"better on {np.sum(table['gain'] > 0)} of {len(table)} splits"
    workspace.progress.say(f"{change} {verdict}: {metric.name} gains {gain:.5f} ± {error:.5f}, {wins}.")
    return table
