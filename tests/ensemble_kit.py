"""Small competitions with trials whose right combination is known."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from medalist.competition.competition import Competition
from medalist.competition.metrics.names import resolve_metric
from medalist.competition.task import Task
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.store import FeatureStore
from medalist.feature.tabular.raw import Numbers
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.keys import content_key
from medalist.splitter.folds import FoldKind, Folds

N_TEST = 200
KINDS = {"rmse": "regression", "mae": "regression", "auc": "binary", "logloss": "binary", "accuracy": "binary"}
KINDS |= {"f1": "binary", "mlogloss": "multiclass", "map@2": "multiclass", "qwk": "ordinal", "rmsle": "regression"}


def link(kind, signal):
    """A perfect model's predictions, from a signal with one column for each of three classes."""
    if kind == "multiclass":
        return softmax(signal, axis=1)
    return {"binary": expit(signal), "ordinal": signal + 2, "regression": signal + 10}[kind][:, :1]


def draw(kind, signal, random):
    if kind == "multiclass":
        return (signal + random.gumbel(size=signal.shape)).argmax(axis=1)[:, None].astype(float)
    ideal = link(kind, signal)
    if kind == "binary":
        return (random.random(ideal.shape) < ideal).astype(float)
    noisy = ideal + random.normal(size=ideal.shape) / 2
    return noisy.round().clip(0, 4) if kind == "ordinal" else noisy


def make_runner(folder, metric="rmse", n=1500, folds="random", executor=None, seed=0, labels=None, weights=None):
    """Its columns a, b and c are the signal; `time` and `group` serve the folds."""
    random, kind, total = np.random.default_rng(seed), KINDS[metric], n + N_TEST
    rows = pd.DataFrame(random.normal(size=(total, 3)) * 1.5, columns=["a", "b", "c"])
    labels = draw(kind, rows.to_numpy()[:n], random) if labels is None else labels
    rows["time"], rows["group"] = np.arange(total) // 10 * 1.0, pd.Categorical(np.arange(total) % 50)
    classes = tuple(map(str, range({"regression": 0, "binary": 2, "multiclass": 3, "ordinal": 5}[kind])))
    kinds = dict.fromkeys(["a", "b", "c", "time"], "number") | {"group": "key"}
    ids = pd.Series([f"{row:05}" for row in range(total)], name="id")
    task = Task.of(kind, ("y",), classes)
    competition = Competition(rows, kinds, ids, N_TEST, labels, task, resolve_metric(metric), None, weights)
    split, place = np.arange(5)[:, None], np.arange(n)
    roles, fold_kind = {
        "random": (1 + (place % 5 == split), FoldKind()),
        "group": (1 + (place % 5 == split), FoldKind("group", ("group",))),
        "repeats": (np.vstack([1 + (place % 5 == split), 1 + (place // 5 % 5 == split)]), FoldKind()),
        "holdout": (1 + (place % 2 == split[:1]), FoldKind()),
        "time": (
            (place * 6 // n <= split) + 2 * (place * 6 // n == split + 1),
            FoldKind("time", time="time", horizon=n / 60),
        ),
    }[folds]
    folds = Folds.of(competition, roles, fold_kind)
    for name in ("features", "scratch", "trials"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    features = FeatureStore(folder / "features", folder / "scratch", competition, folds, executor)
    sets = {"default": FeatureSet([Numbers(["a", "b", "c"])])}
    return TrialRunner(competition, folds, executor, features, TrialStore(folder / "trials", competition, folds), sets)


def add(runner, learner, predictions, kind="model"):
    """A trial from predictions for all rows."""
    predictions = predictions.reshape(len(predictions), -1)
    stored = Predictions(predictions[runner.folds.scored_rows], predictions[runner.competition.test_rows])
    return runner.trials.add(Trial(content_key(learner, predictions), learner, kind), stored)


def add_noisy(runner, noises, kind="model", seed=1):
    """A trial for each noise level, whose errors are independent."""
    signal, random = runner.competition.rows[["a", "b", "c"]].to_numpy(), np.random.default_rng(seed)
    blurred = (signal + random.normal(size=signal.shape) * noise for noise in noises)
    return [add(runner, f"m{i}", link(runner.competition.task.kind, each), kind) for i, each in enumerate(blurred)]
