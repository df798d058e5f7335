"""The models that a run with no `models` setting fits before any search, most valuable first."""

from dataclasses import dataclass, replace

import numpy as np

from medalist.competition.competition import Competition
from medalist.feature.engine.profile import DataProfile
from medalist.feature.tabular.raw import LabelEncoding, Numbers
from medalist.feature.temporal.lags import Forecast
from medalist.feature.temporal.series import panel_key
from medalist.model.learners.base import Size
from medalist.model.learners.cat_boost import CatBoost
from medalist.model.learners.forests import ExtraTrees, RandomForest
from medalist.model.learners.kernel import KNN, SVM
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.learners.networks.learners import NeuralNet
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.model.training.transforms import is_long_tailed

WIDE = 1000
"""Dense columns."""


@dataclass(frozen=True)
class Entry:
    model: Model
    """At its most thorough; under a time limit the schedule picks from its learner's `efforts`."""
    share: float
    """The most that it may take of the time still free."""


def portfolio(runner: TrialRunner) -> list[Entry]:
    """On a wide table most models see the best columns only. Two see all, for signal that is spread thin."""
    size = runner.size(Model(LightGBM()))
    if size.columns < WIDE:
        return _entries(runner, size)
    count = int(np.clip(size.rows // 20, 50, 400))
    narrowed = [
        replace(entry, model=entry.model.replace(screen=count))
        for entry in _entries(runner, replace(size, columns=count))
    ]
    first, *others = narrowed
    narrowest = Entry(first.model.replace(screen=count // 5), 0.2)
    trees = Entry(Model(_boosters(size, _telling_rows(runner.competition, size))[0]), 0.5)
    return [first, narrowest, trees, *others, Entry(Model(Linear(form="scaled")), 0.3)]


def _entries(runner: TrialRunner, size: Size) -> list[Entry]:
    competition, task = runner.competition, runner.competition.task
    trees, random_splits, level_wise, symmetric = _boosters(size, _telling_rows(competition, size))
    # With many classes the rate must be high, which level-wise trees bear better.
    first, second = (level_wise, trees) if task.kind == "multiclass" and task.width > 3 else (trees, level_wise)
    net = NeuralNet(hidden=(512, 256) if task.kind == "multiclass" else (256, 128), bins=8 if size.columns < 60 else 0)
    forest = ExtraTrees(max_features=round(float(np.clip(15 / max(size.columns, 1), 0.1, 0.35)), 2))
    has_sparse, classifies = runner.size(Model(Linear())).sparse_entries > 0, task.predicts_probabilities
    is_ordered = task.kind == "ordinal"
    is_long = task.kind == "regression" and is_long_tailed(competition.metric.to_working(competition.labels))
    # The raw columns alone are a hedge against generated features that mislead, unless they cannot be read raw.
    raw = [f.name for f in runner.feature_sets["default"].features or () if isinstance(f, Numbers | LabelEncoding)]
    can_be_raw = raw and not competition.columns("date", "text", "key")
    forecasts, is_panel = _forecast_entries(runner, trees, random_splits)
    steady, hedge = _label_free_columns(runner), trees.replace(colsample_bytree=0.65 if size.columns < 60 else 0.25)
    entries = [
        *(forecasts[:1] if is_panel else []),
        Entry(Model(hedge, columns=steady), 0.4) if steady else None,
        *(forecasts[1:] if is_panel else []),
        Entry(Model(first), 0.55),
        Entry(Model(Linear(form="scaled")), 0.12),
        Entry(Model(Linear()), 0.2) if has_sparse and not classifies else None,
        Entry(Model(SVM(gamma=0.25, C=2.0)), 0.15),
        Entry(Model(net, as_classes=is_ordered), 0.8),
        Entry(Model(random_splits), 0.6),
        Entry(Model(Linear()), 0.35) if has_sparse and classifies else None,  # Far slower than ridge.
        Entry(Model(symmetric, columns=steady), 0.6),
        Entry(Model(forest, columns=steady), 0.5),
        Entry(Model(trees, target_transform="log"), 0.5) if is_long else None,
        Entry(Model(trees.replace(num_leaves=12), as_classes=True), 0.7) if is_ordered else None,
        Entry(Model(second), 0.6),
        *([] if is_panel else forecasts[:1]),
        Entry(Model(trees, columns=raw), 0.3) if can_be_raw else None,
        Entry(Model(net.replace(bins=0 if net.params["bins"] else 4)), 0.4),
        Entry(Model(SVM(gamma=0.8)), 0.25),
        Entry(Model(KNN()), 0.05),
        Entry(Model(RandomForest()), 0.1),
    ]
    return [entry for entry in entries if entry]


def _label_free_columns(runner: TrialRunner) -> list[str] | None:
    """Under time folds, the features that use no labels, if there are both kinds.

    Over a long horizon the target's history goes stale, and a model that leans on it can do far worse than one without.
    """
    features = runner.feature_sets["default"].for_form("trees").features or ()
    free = [feature.name for feature in features if not feature.uses_labels()]
    return free if runner.folds.kind.name == "time" and 0 < len(free) < len(features) else None


def _telling_rows(competition: Competition, size: Size) -> float:
    """Rare positives carry less signal than their table's rows suggest."""
    if competition.task.kind != "binary":
        return size.rows
    positive = competition.labels.mean(axis=0)
    return 2 * size.rows * float(np.minimum(positive, 1 - positive).mean())


def _boosters(size: Size, telling_rows: float) -> tuple[LightGBM, LightGBM, XGBoost, CatBoost]:
    """Four ways to grow trees, as large as the data bears."""
    leaves = 8 if telling_rows < 3000 else 16 if telling_rows < 8000 else 31 if telling_rows < 100_000 else 90
    few, more = (0.4, 0.6) if size.columns < 60 else (0.25, 0.375) if size.columns < WIDE else (0.1, 0.15)
    bins = 255 if size.columns < 400 else 31  # On a wide table, scanning the histograms is most of the work.
    depth = round(np.log2(leaves))
    trees = LightGBM(
        learning_rate=0.02,
        num_leaves=leaves,
        min_child_samples=10 if size.rows < 2000 else 30,
        colsample_bytree=few,
        max_bin=bins,
    )
    return (
        trees,
        trees.replace(extra_trees=True, num_leaves=2 * leaves, colsample_bytree=more, max_bin=min(bins, 63)),
        XGBoost(learning_rate=0.02, max_depth=depth + 1, colsample_bytree=more, max_bin=min(bins, 128)),
        CatBoost(learning_rate=0.03, depth=4 if leaves == 8 else 6),
    )


def _forecast_entries(runner: TrialRunner, *learners: LightGBM) -> tuple[list[Entry], bool]:
    """Trees cannot follow thousands of series' levels, but they can correct a forecast that does.

    It also says whether the rows form such series. Where they are events, a forecast is a long shot.
    """
    time = runner.folds.kind.time
    if runner.competition.task.kind != "regression" or time is None:
        return [], False
    profile = DataProfile.of(runner.competition, runner.folds)
    entries = [
        Entry(Model(learner.replace(num_leaves=63, min_child_samples=100, learning_rate=0.03), boost_from=start), 0.5)
        for start in Forecast.suggest(profile)
        for learner in learners
    ]
    return entries, bool(entries) and panel_key(profile, time) is not None
