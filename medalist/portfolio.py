"""The models that a run with no `models` setting fits before any search, most valuable first."""

from dataclasses import dataclass

from medalist.competition.transforms import is_long_tailed
from medalist.model.lab import Lab
from medalist.model.learners.cat_boost import CatBoost
from medalist.model.learners.forests import ExtraTrees, RandomForest
from medalist.model.learners.kernel import KNN, SVM
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.learners.neural import NeuralNet
from medalist.model.learners.xg_boost import XGBoost
from medalist.model.model import Model


@dataclass(frozen=True)
class Entry:
    name: str
    model: Model
    """At its most thorough; under a time limit the schedule picks from its learner's `efforts`."""
    share: float
    """The most that it may take of the time still free."""


def portfolio(lab: Lab) -> list[Entry]:
    size = lab.size(Model(Linear()))
    small = size.rows < 3000
    rate = 0.02 if size.rows < 30_000 else 0.03
    leaves = 8 if small else 31 if size.rows < 30_000 else 63
    trees = LightGBM(learning_rate=rate, num_leaves=leaves, min_child_samples=10 if small else 30)
    entries = [
        Entry("lightgbm", Model(trees), 0.45),
        Entry("linear", Model(Linear(), "plain" if size.sparse_entries else None), 0.25),
        Entry("net", Model(NeuralNet(bins=8 if size.columns < 60 else 0)), 0.6),
        Entry("catboost", Model(CatBoost(learning_rate=0.03)), 0.5),
        Entry("extra trees", Model(ExtraTrees()), 0.4),
        Entry("svm", Model(SVM()), 0.4),
        Entry(
            "random splits", Model(trees.replace(extra_trees=True, num_leaves=2 * leaves, colsample_bytree=0.6)), 0.5
        ),
        Entry("xgboost", Model(XGBoost(learning_rate=rate, max_depth=4 if small else 6)), 0.5),
        Entry("knn", Model(KNN()), 0.1),
        Entry("random forest", Model(RandomForest()), 0.15),
    ]
    competition = lab.competition
    if competition.task.kind == "regression" and is_long_tailed(competition.metric.to_working(competition.labels)):
        entries.insert(4, Entry("log target", Model(trees, target_transform="log"), 0.4))
    return entries
