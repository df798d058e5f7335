"""The named models from which the portfolio is chosen, each sized to a table."""

from collections.abc import Sequence

import numpy as np

from medalist.competition.task import Task
from medalist.model.learners.base import Size
from medalist.model.learners.boosting import column_share
from medalist.model.learners.cat_boost import CatBoost
from medalist.model.learners.forests import ExtraTrees
from medalist.model.learners.gaussian_process.learner import GaussianProcess
from medalist.model.learners.kernel import SVM
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.learners.networks.learners import ModernNCA, NeuralNet, RealMLP, TabM
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.model import Model

NARROW, WIDE = 60, 1000
"""Dense columns."""


def effective_rows(task: Task, labels: np.ndarray, size: Size) -> float:
    """Return the rows of a balanced table with as much signal. Rare positives carry less than their rows suggest.

    Args:
        task: What is to be predicted.
        labels: Of all the training rows.
        size: Of one split.
    """
    if not task.predicts_probabilities or task.has_class_columns:
        return size.rows
    positive = labels.mean(axis=0)
    return 2 * size.rows * float(np.minimum(positive, 1 - positive).mean())


def presets(size: Size, rows: float, plain: Sequence[str] | None) -> dict[str, Model]:
    """Return each preset at its most thorough. Under a time limit a quicker one of its `efforts` may run.

    Args:
        size: Of one split with the default features.
        rows: From `effective_rows`. Trees are as large as these rows bear.
        plain: The features that are the input columns themselves, or None to use all features in their place.
    """
    leaves = 8 if rows < 3000 else 16 if rows < 8000 else 31 if rows < 100_000 else 90
    shares = (0.4, 0.6) if size.columns < NARROW else (0.25, 0.375) if size.columns < WIDE else (0.1, 0.15)
    few, more = (column_share(share, size.columns) for share in shares)
    bins = 255 if size.columns < 400 else 31  # On a wide table, scanning the histograms is most of the work.
    depth, least = round(np.log2(leaves)), 10 if size.rows < 2000 else 30
    trees = LightGBM(learning_rate=0.02, num_leaves=leaves, min_child_samples=least, colsample_bytree=few, max_bin=bins)
    # With few columns, a whole tree that lacks the main ones learns mostly noise, so each split draws its own.
    by_split = {"colsample_bytree": max(few, 0.8), "colsample_bynode": max(few, 0.5)} if size.columns < NARROW else {}
    level_wise = XGBoost(learning_rate=0.02, max_depth=depth + 1, colsample_bytree=more, max_bin=min(bins, 128))
    deep = XGBoost(learning_rate=0.02, max_depth=depth + 4, min_child_weight=1, categorical=True, **by_split)
    large = {"hidden": (256, 256, 256), "members": 1, "dropout": 0.03} if rows >= 8000 else {"dropout": 0.07}
    net = RealMLP(learning_rate=8e-3, **large)
    has_few_levels = max(size.levels, default=0) <= 32
    return {
        "trees": Model(trees.replace(**by_split)),
        "random splits": Model(
            trees.replace(extra_trees=True, num_leaves=2 * leaves, colsample_bytree=more, max_bin=min(bins, 63))
        ),
        "stumps": Model(trees.replace(num_leaves=3, learning_rate=0.05, rounds=1500)),
        "large trees": Model(
            trees.replace(num_leaves=4 * leaves, min_child_samples=5, **by_split or {"colsample_bytree": more})
        ),
        "level-wise trees": Model(level_wise),
        "deep trees on inputs": Model(deep, columns=plain),
        "symmetric trees": Model(CatBoost(learning_rate=0.03, depth=4 if leaves == 8 else 6)),
        "symmetric trees on inputs": Model(CatBoost(learning_rate=0.03, categorical=has_few_levels), columns=plain),
        "extra trees": Model(ExtraTrees(max_features=round(float(np.clip(15 / max(size.columns, 1), 0.1, 0.5)), 2))),
        "linear": Model(Linear(form="scaled")),
        "support vectors": Model(SVM(gamma=0.25, C=2.0)),
        "process": Model(GaussianProcess()),
        "cautious process": Model(GaussianProcess(steps=30, shrinkage=10.0, bins=4)),
        "rotated process on inputs": Model(GaussianProcess(steps=120, rotates=True, bins=16), columns=plain),
        "periodic net": Model(net),
        "cautious net": Model(RealMLP(hidden=(128, 128), members=4, frequency=0.08, dropout=0.3, weight_decay=0.3)),
        "ramp net": Model(
            NeuralNet(**net.params | {"frequency": 0.0, "bins": 12, "activation": "relu", "learning_rate": 6e-3})
        ),
        "packed nets": Model(TabM()),
        "packed nets on inputs": Model(TabM(bins=24, dropout=0.2), columns=plain),
        "neighbours": Model(ModernNCA()),
    }
