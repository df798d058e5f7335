import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from medalist import (
    KNN,
    SVM,
    CatBoost,
    Discriminant,
    Estimator,
    ExtraTrees,
    GaussianProcess,
    GradientBoosting,
    Learner,
    LightGBM,
    Linear,
    Model,
    ModernNCA,
    NaiveBayes,
    NeuralNet,
    RandomForest,
    RealMLP,
    TabM,
    XGBoost,
)  # fmt: skip
from medalist.model.learners.base import Size

LEARNERS = [
    LightGBM(learning_rate=0.2),
    XGBoost(learning_rate=0.2),
    CatBoost(learning_rate=0.3, depth=3),
    GradientBoosting(learning_rate=0.3, rounds=20),
    RandomForest(n_estimators=20),
    ExtraTrees(n_estimators=20),
    SVM(),
    SVM(exact_rows=10, landmarks=60),
    KNN(),
    Linear(),
    Discriminant(),
    NaiveBayes(temperature=1),
    NeuralNet(hidden=(32,), bins=4, epochs=25),
    RealMLP(hidden=(32, 32), epochs=15, learning_rate=0.02),
    TabM(hidden=(32,), epochs=15, learning_rate=0.02, shared=True),
    ModernNCA(hidden=(16, 8), epochs=8),
    GaussianProcess(steps=15, batch_size=120),
    GaussianProcess(steps=15, batch_size=80, exact_rows=10, landmarks=40, expert_rows=100, rotates=True),
]
TASKS = ["regression", "binary", "multiclass", "ordinal", "values", "labels"]


def finished(runner, model):
    (trial,) = runner.run([model])
    assert (trial.status, trial.reason) == ("finished", "")
    return trial


def test_the_contract_covers_every_learner():
    shipped = {kind for kind in Learner.registered().values() if kind.__module__.startswith("medalist.model")}
    tested_elsewhere = {"Booster", "Estimator", "LibraryLearner", "TabICL", "Transformer"}
    assert {kind.__name__ for kind in shipped - set(map(type, LEARNERS))} <= tested_elsewhere


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_contract(make_runner, learner, task):
    runner, again = make_runner(task), make_runner(task, folder="again")
    trial, competition = finished(runner, learner), runner.competition
    ideal = competition.task.ideal(competition.labels)[runner.folds.scored_rows]
    predictions = trial.predictions
    assert predictions.test_by_split.shape == (3, competition.n_test, competition.task.width)
    assert (((predictions.valid - ideal) ** 2).mean(axis=0) < 0.92 * ideal.var(axis=0)).all()
    assert ((predictions.valid - ideal) ** 2).mean() < 0.75 * ideal.var(axis=0).mean()
    if competition.task.predicts_probabilities:
        assert 0 <= predictions.test.min() <= predictions.test.max() <= 1
    if task == "multiclass":
        np.testing.assert_allclose(predictions.test.sum(axis=1), 1, atol=1e-4)
    if task == "regression":
        assert np.corrcoef(predictions.test[:, 0], runner.answers["y"])[0, 1] > 0.75
    np.testing.assert_allclose(runner.predict_kept(trial), predictions.test, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(finished(again, learner).predictions.test, predictions.test)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_both_ends_of_each_space_fit_and_cost_grows_with_the_rows(make_runner, learner):
    runner = make_runner("binary", splitter="holdout")
    for unit in (0, 1):
        finished(runner, learner.replace(**{name: dimension.at(unit) for name, dimension in learner.space.items()}))
    assert 0 < learner.cost(Size(1000, 500, 20, 0, 1)) < learner.cost(Size(100_000, 50_000, 20, 0, 1))


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_a_class_absent_from_a_training_fold_keeps_its_column(make_runner, learner):
    def add_a_lone_class(rows, targets):
        targets.loc[7, "y"] = "l"

    runner = make_runner("multiclass", add_a_lone_class)
    test = finished(runner, learner).predictions.test
    assert runner.competition.task.classes == ("k", "l", "m", "z")
    assert test[:, 1].mean() < 0.1
    assert (np.array(runner.competition.task.classes)[test.argmax(axis=1)] == runner.answers["y"]).mean() > 0.55


@pytest.mark.parametrize("learner", [LightGBM(), XGBoost(), Linear(), SVM(), NeuralNet(hidden=(32,))], ids=repr)
def test_offsets_that_single_precision_would_erase_are_kept(make_runner, learner):
    def shift(rows, targets):
        rows["a"] += 1e12
        rows.loc[3, "noise"] = 1e300
        targets["y"] += 1e11

    assert finished(make_runner(change=shift), learner).score < 0.75


def test_odd_column_names_reach_the_importances(make_runner):
    def rename(rows, targets):
        rows.columns = ["id", '血糖 [mg], "x"', "b:{1}", *rows.columns[3:]]

    for learner in (LightGBM(), XGBoost(), CatBoost(rounds=50), Linear()):
        importances = finished(make_runner(change=rename), learner).importances
        assert min(importances['血糖 [mg], "x"'], importances["b:{1}"]) > importances.get("noise", 0)


def test_label_codes_never_reach_a_linear_learner_as_numbers(make_runner):
    # Green is the middle code, so its effect is invisible to a straight line through the codes.
    runner = make_runner()
    assert finished(runner, LinearRegression()).score < 0.4
    assert finished(runner, Linear()).score < 0.4
    assert all(learner.form != "trees" for learner in (SVM, KNN, Linear, NeuralNet, NaiveBayes))


def test_a_pipeline_picks_columns_by_name(make_runner):
    runner = make_runner()
    only_a = make_pipeline(make_column_transformer(("passthrough", ["a"])), LinearRegression())
    np.testing.assert_allclose(
        finished(runner, Estimator(only_a, frame=True)).predictions.valid,
        finished(runner, Model(LinearRegression(), columns=["a"])).predictions.valid,
        atol=1e-5,
    )


def test_a_classifier_without_probabilities_is_calibrated(make_runner):
    assert finished(make_runner("binary"), LinearSVC()).score < 0.3


def test_the_wrong_kind_of_estimator_is_named(make_runner):
    (trial,) = make_runner().run([LogisticRegression()])
    assert (trial.status, trial.reason) == (
        "failed",
        "A regression task needs a regressor, which logisticregression is not.",
    )


@pytest.mark.parametrize("learner", [LightGBM(categorical=True), CatBoost(categorical=True, rounds=80)], ids=repr)
def test_native_categories(make_runner, learner):
    assert finished(make_runner(), learner).importances["colour"] > 0.1


def test_further_parameters_pass_through_to_the_library(make_runner):
    trial = finished(make_runner(), LightGBM(monotone_constraints=[-1, -1, 0, 0]))
    assert trial.importances.get("a", 0) < 0.05


def test_random_splits_can_use_a_column_of_two_values(make_runner):
    def only_a_flag(rows, targets):
        rows["a"] = np.where(rows["a"] > 0, 2, 1)
        targets["y"] = 3.0 * rows["a"] + rows["b"] / 10

    assert finished(make_runner(change=only_a_flag), LightGBM(extra_trees=True, colsample_bytree=1.0)).score < 0.2
