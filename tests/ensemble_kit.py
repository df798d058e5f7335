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
OFFSETS = {"quantiles": [8.5, 11.5], "regression": [10], "ordinal": [2], "ranking": [0], "survival": [0]}


def kind_of(metric):
    """The task that a metric is tried on. The metrics of several labels get three binary targets."""
    tasks = resolve_metric(metric).tasks
    return "tags" if metric in ("micro_f1", "samples_f1") else KINDS.get(metric, tasks[0])


def link(kind, signal):
    """A perfect model's predictions, from a signal with one column for each of three classes."""
    if kind == "multiclass":
        return softmax(signal, axis=1)
    if kind in ("binary", "tags"):
        return expit(signal if kind == "tags" else signal[:, :1])
    return signal[:, :1] + OFFSETS[kind]


def draw(kind, signal, random):
    if kind == "multiclass":
        return (signal + random.gumbel(size=signal.shape)).argmax(axis=1)[:, None].astype(float)
    ideal = link("regression" if kind == "quantiles" else kind, signal)
    if kind == "survival":
        failure, censoring = random.exponential(np.exp(-ideal)), random.exponential(2, ideal.shape)
        return np.hstack([failure < censoring, np.minimum(failure, censoring)])
    if kind in ("binary", "tags"):
        return (random.random(ideal.shape) < ideal).astype(float)
    noisy = ideal + random.normal(size=ideal.shape) / 2
    return noisy.round().clip(0, 4) if kind in ("ordinal", "ranking") else noisy


def make_runner(folder, metric="rmse", n=1500, folds="random", executor=None, seed=0, labels=None, weights=None):
    """Its columns a, b and c are the signal; `time` and `group` serve the folds."""
    random, kind, total = np.random.default_rng(seed), kind_of(metric), n + N_TEST
    rows = pd.DataFrame(random.normal(size=(total, 3)) * 1.5, columns=["a", "b", "c"])
    labels = draw(kind, rows.to_numpy()[:n], random) if labels is None else labels
    rows["time"], rows["group"] = np.arange(total) // 10 * 1.0, pd.Categorical(np.arange(total) % 50)
    classes = tuple(map(str, range({"tags": 2, "binary": 2, "multiclass": 3, "ordinal": 5}.get(kind, 0))))
    kinds = dict.fromkeys(["a", "b", "c", "time"], "number") | {"group": "key"}
    ids = pd.Series([f"{row:05}" for row in range(total)], name="id")
    targets, metric = {"tags": ("x", "y", "z"), "survival": ("event", "time")}.get(kind, ("y",)), resolve_metric(metric)
    task = Task.of("binary" if kind == "tags" else kind, targets, classes, metric.levels if kind == "quantiles" else ())
    competition = Competition(rows, kinds, ids, N_TEST, labels, task, metric, None, weights)
    competition.group = "group" if kind == "ranking" else None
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
    task = runner.competition.task
    linked = (link("tags" if len(task.targets) == 3 else task.kind, each) for each in blurred)
    return [add(runner, f"m{i}", each, kind) for i, each in enumerate(linked)]


def add_partial(runner, learner, predictions, splits):
    """A trial that was validated on the first few splits only."""
    folds, predictions = runner.folds, predictions.reshape(len(predictions), -1)
    valid = np.where((folds.scored_splits < splits)[:, None], predictions[folds.scored_rows], np.nan)
    stored = Predictions(valid, predictions[runner.competition.test_rows])
    return runner.trials.add(Trial(content_key(learner, predictions, splits), learner), stored)
