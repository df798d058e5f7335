import sys

import cloudpickle
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from medalist import Blend, CatBoost, InputError, Learner, LightGBM, Linear, Model, XGBoost
from medalist.model.trials.fitted_models import ModelStore

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test module.

QUICK = LightGBM(rounds=20, learning_rate=0.3)


def squared(labels, raw):
    return raw - labels, np.ones(len(raw))


def shifted(rows, targets):
    targets["y"] += 1e6


@pytest.mark.parametrize(
    ("task", "change", "model"),
    [
        ("regression", None, Model(QUICK, seeds=2, test_mode="refit")),
        ("regression", None, Model(QUICK, target_transform="yeojohnson", screen=2)),
        ("ordinal", None, Model(QUICK, as_classes=True)),
        ("binary", None, Model(QUICK, resample="up", stop_on_holdout=0.2)),
        ("multiclass", None, Model(Linear(), features=(), inputs=[Model(QUICK), Model(Linear())])),
        *(("values", shifted, Model(kind(rounds=9), boost_from=Model(Linear()))) for kind in (LightGBM, XGBoost)),
        *(("multiclass", None, Model(kind(rounds=9), boost_from=Model(Linear()))) for kind in (XGBoost, CatBoost)),
        *(("regression", None, Model(kind(rounds=9, objective=squared))) for kind in (LightGBM, XGBoost)),
    ],
)
def test_a_kept_model_repeats_its_test_predictions_under_every_option(make_runner, task, change, model):
    runner = make_runner(task, change)
    (trial,) = runner.run([model])
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, rtol=0, atol=1e-4)


def test_a_blend_is_kept_too(make_runner):
    runner = make_runner("binary")
    trial = Blend([QUICK, Linear()]).build(runner, [])
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, atol=1e-5)


def test_the_worst_unprotected_models_make_room(tmp_path):
    store = ModelStore(tmp_path, 3500, loss={"a": 1, "b": 9, "c": 5, "d": 2}.get)
    store.protect(["b"])
    for key in "abcd":
        store.save(key, {0: bytes(1000)})
    assert sorted(path.stem for path in tmp_path.glob("*.pickle")) == ["a", "b", "d"]


def test_a_model_past_the_budget_is_not_kept_but_its_trial_is(make_runner):
    runner = make_runner()
    runner.trials.models.budget = 1000
    (trial,) = runner.run([QUICK])
    assert trial.status == "finished" and runner.trials.models.load(trial.key) is None


class Centres(Learner):
    form = "scaled"

    def fit(self, X, y):
        self.centres = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])

    def predict(self, X):
        nearness = np.exp(-((X[:, None] - self.centres) ** 2).sum(axis=2))
        return nearness / nearness.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("task", "chance"), [("binary", 0.69), ("multiclass", 1.09), ("labels", 0.66)])
def test_a_learner_of_ones_own_is_fit_and_predict(make_runner, task, chance):
    runner, learner = make_runner(task), Centres()
    (trial,) = runner.run([learner])
    assert trial.score < 0.7 * chance and not vars(learner)
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, atol=1e-5)


def add_reviews(rows, targets):
    filler = np.random.default_rng(0).integers(10**6, size=len(rows))
    rows["review"] = [
        f"it was {'fine' if y else 'awful'} on the whole, item {n}" for y, n in zip(targets["y"], filler, strict=True)
    ]
    rows.loc[::50, "review"] = None


@pytest.mark.parametrize(
    "first",
    [TfidfVectorizer(), make_column_transformer((TfidfVectorizer(), "review"), (OneHotEncoder(), ["colour"]))],
    ids=["vectorizer", "by name"],
)
def test_a_pipeline_that_reads_text_gets_the_raw_rows(make_runner, first):
    runner = make_runner("binary", add_reviews, metric="auc")
    (trial,) = runner.run([make_pipeline(first, LogisticRegression(C=30))])
    assert trial.score > 0.99
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, atol=1e-5)


def test_a_trial_may_validate_one_split_and_be_completed_later(make_runner):
    runner = make_runner()
    (one,) = runner.run([Model(QUICK, splits=1)])
    assert one.status == "finished" and [score is None for score in one.split_scores] == [False, True, True]
    with pytest.raises(InputError, match="not validated on every split"):
        runner.run([Model(Linear(), inputs=[one.key])])
    (whole,) = runner.run([QUICK])
    assert whole.extends == one.key and whole.split_scores[0] == one.split_scores[0]
    assert runner.trials.usable() == [whole] and runner.trials.is_complete(whole)


def test_a_further_repeat_extends_the_old_trials(make_runner, tmp_path):
    class Counted(Centres):
        def fit(self, X, y):
            with (tmp_path / "fits").open("a") as log:
                log.write("x")
            super().fit(X, y)

    (old,) = make_runner("binary").run([Counted()])
    runner = make_runner("binary", splitter="kfold:folds=3,repeats=2")
    assert [trial.split_scores for trial in runner.trials.usable()] == [[*old.split_scores, None, None, None]]
    (new,) = runner.run([Counted()])
    assert (tmp_path / "fits").read_text() == "x" * 6
    assert None not in new.split_scores and runner.trials.usable() == [new]
