import numpy as np
import pytest
from ensemble_kit import add, add_noisy, make_runner
from mlxtend.regressor import StackingCVRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from medalist.ensemble.automatic import Automatic
from medalist.ensemble.blend import Blend
from medalist.ensemble.estimators import StackingRegressor
from medalist.ensemble.stack import Stack, default_stackers
from medalist.feature.tabular.raw import Numbers
from medalist.model.learners.estimator import Estimator
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.learners.linear import Linear
from medalist.model.model import Model
from medalist.model.training.layers import raw_scores
from medalist.model.tuning.space import Choice
from medalist.model.tuning.tuners import Grid
from medalist.runtime.errors import InputError
from medalist.runtime.local import LocalExecutor


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


@pytest.mark.parametrize("mode", ["average", "refit"])
def test_the_stages_matrices_equal_scikit_learns_and_mlxtends(tmp_path, executor, mode):
    runner = make_runner(tmp_path, n=300, executor=executor)
    models = [DecisionTreeRegressor(max_depth=3, random_state=0), KNeighborsRegressor()]
    trials = runner.run(Model(Estimator(model, form="trees"), test_mode=mode) for model in models)
    ours = raw_scores(trials, runner.competition, runner.folds, 0).to_numpy()
    X, new = np.split(runner.competition.rows[["a", "b", "c"]].to_numpy(np.float32), [300])
    y, folds = runner.competition.labels[:, 0], PredefinedSplit(np.arange(300) % 5)
    on_arrays = StackingRegressor(list(zip("ab", models, strict=True)), cv=folds, test_mode=mode).fit(X, y)
    assert ours[:300] == pytest.approx(np.column_stack([cross_val_predict(model, X, y, cv=folds) for model in models]))
    assert ours[300:] == pytest.approx(on_arrays.transform(new))
    if mode == "refit":
        theirs = StackingCVRegressor(models, LinearRegression(), cv=folds).fit(X, y)
        assert ours[300:] == pytest.approx(theirs.predict_meta_features(new))
        stack = Stack(trials, Model(LinearRegression(), test_mode="refit")).build(runner, trials)
        assert stack.predictions.test[:, 0] == pytest.approx(theirs.predict(new), abs=1e-4)


@pytest.mark.parametrize("metric", ["rmse", "logloss", "mlogloss"])
def test_three_levels_and_a_rerun_that_adds_none(tmp_path, executor, metric):
    runner = make_runner(tmp_path, metric, 600, executor=executor)
    trials = add_noisy(runner, [1.5] * 4)
    ensemble = Stack([Stack(), Stack(2)])
    trial = ensemble.build(runner, trials)
    assert (trial.kind, trial.level, len(trial.members)) == ("stack", 2, 2)
    assert trial.score < min(member.score for member in trials)
    assert ensemble.build(runner, runner.trials.usable()) is trial


def test_features_beside_the_predictions_and_tuning(tmp_path, executor):
    runner = make_runner(tmp_path, n=600, executor=executor)
    trials = add_noisy(runner, [3.0] * 2)
    tuned = Stack(learner=Grid(Linear(alpha=Choice([0.1, 1e5]))), features="default").build(runner, trials)
    assert Stack().build(runner, trials).score > 1
    assert tuned.score == pytest.approx(0.5, abs=0.05)
    assert [runner.trials.get(key).params["alpha"] for key in tuned.members] == [0.1]


def test_a_stacker_under_time_folds_learns_from_earlier_splits_only(tmp_path, executor):
    def valid(name, labels=None):
        runner = make_runner(tmp_path / name, n=600, folds="time", executor=executor, labels=labels)
        trial = Stack(learner=LinearRegression()).build(runner, add_noisy(runner, [1.0, 2.0]))
        return runner.competition.labels, trial.predictions.valid

    labels, before = valid("before")
    _, after = valid("after", labels + 5 * (np.arange(600) >= 400)[:, None])
    assert after[:400] == pytest.approx(before[:400])
    assert (after[400:] - before[400:]).mean() > 1


def test_default_stackers_take_every_family_and_run(tmp_path, executor):
    runner = make_runner(tmp_path, n=300, executor=executor)
    signal, noise = runner.competition.rows["a"].to_numpy() + 10, np.random.default_rng(0).normal(size=(13, 500))
    trials = [
        *(add(runner, "strong", signal + 2 * each) for each in noise[1:]),
        add(runner, "weak", signal + 5 * noise[0]),
    ]
    models = default_stackers(trials, runner.competition)
    assert default_stackers(trials[:1], runner.competition) == []
    assert (len(models[0].inputs), trials[-1].key in models[0].inputs) == (10, True)
    stackers = runner.run(models)
    assert max(stacker.score for stacker in stackers) < 1
    assert Automatic().build(runner, trials + stackers).score < 0.75


def test_a_blend_learns_on_rows_that_its_base_models_never_saw(tmp_path, executor):
    # On its own training rows the nearest neighbour is perfect, so a blend that learnt there would trust it alone.
    runner = make_runner(tmp_path, n=1000, executor=executor)
    members = [Model(KNeighborsRegressor(1), [Numbers(["b", "c"])]), Model(Linear(), columns=["a"])]
    trial = Blend(members).build(runner, [])
    assert trial.score == pytest.approx(0.5, abs=0.04)
    assert trial.importances["linear 2 y"] > 0.99


@pytest.mark.parametrize(("metric", "folds"), [("mlogloss", "time"), ("auc", "holdout"), ("rmsle", "group")])
def test_a_blend_of_finished_trials(tmp_path, executor, metric, folds):
    runner = make_runner(tmp_path, metric, 1200, folds, executor)
    trials = runner.run([Linear(), Model(LightGBM(learning_rate=0.3), columns=["c"])])
    trial = Blend().build(runner, trials)
    assert trial.params["of"] == ["linear", "lightgbm"]
    assert trial.score == pytest.approx(trials[0].score, rel=0.1)


def test_a_blend_refuses_what_it_cannot_fit_anew(tmp_path, executor):
    runner = make_runner(tmp_path, executor=executor)
    (imported,) = add_noisy(runner, [1.0], "imported")
    with pytest.raises(InputError, match=f"cannot fit {imported.name} anew"):
        Blend(imported.name).build(runner, [imported])
    with pytest.raises(InputError, match="holdout above 0"):
        Blend(holdout=1).build(runner, [imported])
