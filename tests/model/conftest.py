from functools import partial

import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.feature.engine.sets import FeatureSet
from medalist.feature.store import FeatureStore
from medalist.feature.tabular.raw import LabelEncoding, Numbers
from medalist.model.training.layers import raw_scores
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.store import TrialStore
from medalist.runtime.local import LocalExecutor
from medalist.runtime.spec import revive
from medalist.splitter.base import resolve_splitter

N_TRAIN, N_TEST = 450, 150
METRICS = {"binary": "logloss", "multiclass": "mlogloss", "ordinal": "qwk", "labels": "logloss"}


@pytest.fixture(scope="session")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


def tables(task, seed=0):
    """Rows whose signal is a + b + the colour's effect, with their targets."""
    random, n = np.random.default_rng(seed), N_TRAIN + N_TEST
    rows = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b", "noise"])
    rows["colour"] = random.choice(["blue", "green", "red"], n)
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n) // 5, "D")
    rows.insert(0, "id", np.arange(n) + 1000)
    signal = rows["a"] + rows["b"] + 2.0 * (rows["colour"] == "green") + random.normal(0, 0.3, n)
    rows.loc[::17, "noise"] = np.nan
    targets = {
        "regression": {"y": signal},
        "binary": {"y": (signal > 0.6).astype(int)},
        "multiclass": {"y": np.array(["m", "k", "z"])[np.digitize(signal, [0, 1.4])]},
        "ordinal": {"y": np.digitize(signal, [-0.7, 0.6, 1.8]) + 1},
        "values": {"y": signal, "z": -10 * signal},
        "labels": {"y": (signal > 0).astype(int), "z": (signal < 1).astype(int)},
    }[task]
    return rows, pd.DataFrame(targets)


def predict_kept(runner, trial):
    """The test predictions again, from the trial's saved models and the test rows alone."""
    c, answers = runner.competition, []
    features, start = revive(trial.recipe["features"]), revive(trial.recipe["boost_from"])
    for split, predictor in runner.trials.models.load(trial.key).items():
        blocks = [stored.load(stored.path) for stored in runner.blocks(features, split)]
        inputs = [raw_scores([runner.trials.get(key)], c, runner.folds, split) for key in trial.recipe["inputs"]]
        blocks += [pd.concat(inputs, axis=1)] if inputs else []
        scores = (
            raw_scores([runner.trials.get(start)], c, runner.folds, split).to_numpy()[c.test_rows] if start else None
        )
        answers.append(predictor([getattr(block, "iloc", block)[c.test_rows] for block in blocks], scores))
    return c.metric.from_working(np.mean(answers, axis=0))


@pytest.fixture
def make_runner(tmp_path, executor):
    def make(task="regression", change=None, splitter="kfold:folds=3", folder="out", **source):
        rows, targets = tables(task)
        if change:
            change(rows, targets)
        train, test = rows.join(targets)[:N_TRAIN], rows[N_TRAIN:]
        source = {"metric": METRICS.get(task, "rmse"), "target": list(targets), "id": "id"} | source
        competition = load_competition(Source(train=train, test=test, **source))
        folds, out = resolve_splitter(splitter).split(competition), tmp_path / folder
        features = FeatureStore(out / "features", out / "scratch", competition, folds, executor)
        sets = {"default": FeatureSet([Numbers(), LabelEncoding()])}
        runner = TrialRunner(
            competition, folds, executor, features, TrialStore(out / "trials", competition, folds), sets
        )
        runner.answers = targets[N_TRAIN:]
        runner.predict_kept = partial(predict_kept, runner)
        return runner

    return make
