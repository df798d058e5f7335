import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression

from medalist import KNN, CatBoost, InputError, LightGBM, Linear, Model, NeuralNet, XGBoost

TIME = "time:by=day,horizon=20D,folds=2"


def predictions(runner, model):
    (trial,) = runner.run([model])
    assert trial.reason == ""
    return trial.predictions


def make_rare(rows, targets):
    targets["y"] = (rows["a"] + np.random.default_rng(1).normal(size=len(rows)) > 1.6).astype(int)


@pytest.mark.parametrize(
    "option", [{"resample": "up"}, {"resample": "down"}, {"class_weight": "balanced"}, {"class_weight": {1: 9}}]
)
def test_probabilities_return_to_the_true_class_shares(make_runner, option):
    runner = make_runner("binary", make_rare)
    valid = predictions(runner, Model(DummyClassifier(), **option)).valid
    shares = [runner.competition.labels[runner.folds.train(split)].mean() for split in range(3)]
    np.testing.assert_allclose(valid[:, 0], np.array(shares)[runner.folds.scored_splits], rtol=1e-5)


def test_copies_of_a_row_never_reach_validation(make_runner):
    def noise(rows, targets):
        targets["y"] = (np.random.default_rng(1).random(len(rows)) < 0.2).astype(int)

    (trial,) = make_runner("binary", noise, metric="auc").run([Model(KNN(n_neighbors=1), resample="up")])
    assert trial.score == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("transform", ["log", "boxcox", "yeojohnson"])
def test_a_transformed_target_is_inverted_once(make_runner, transform):
    def exponentiate(rows, targets):
        targets["y"] = 100 * np.exp(targets["y"])

    runner = make_runner(change=exponentiate)
    test = predictions(runner, Model(Linear(), target_transform=transform)).test[:, 0]
    assert np.median(np.abs(np.log(test / runner.answers["y"]))) < 0.3


def test_rmsle_trains_and_averages_in_log_space(make_runner):
    def exponentiate(rows, targets):
        targets["y"] = np.expm1(targets["y"] + 6)

    runner = make_runner(change=exponentiate, metric="rmsle")
    expected = np.expm1(np.log1p(runner.competition.labels).mean())
    np.testing.assert_allclose(predictions(runner, DummyRegressor()).test, expected)


@pytest.mark.parametrize("learner", [LightGBM(), XGBoost(), CatBoost(rounds=200), NeuralNet(hidden=(16,))], ids=repr)
def test_the_training_loss_fits_the_metric(make_runner, learner):
    def add_spikes(rows, targets):
        targets.loc[::5, "y"] += 30

    runner = make_runner(change=add_spikes, metric="mae")
    assert abs(np.median(predictions(runner, learner).test[:, 0] - runner.answers["y"])) < 1.5


def test_weights_reach_the_fit_and_the_metric(make_runner):
    def add_weights(rows, targets):
        rows["w"] = np.where(targets["y"] > 1, 5.0, 1.0)

    runner = make_runner(change=add_weights, weight="w")
    labels, weights, folds = runner.competition.labels[:, 0], runner.competition.weights, runner.folds
    (trial,) = runner.run([DummyRegressor()])
    means = np.array([np.average(labels[folds.train(s)], weights=weights[folds.train(s)]) for s in range(3)])
    np.testing.assert_allclose(trial.predictions.valid[:, 0], means[folds.scored_splits])
    errors = (means[folds.scored_splits] - labels[folds.scored_rows]) ** 2
    assert trial.score == pytest.approx(np.average(errors, weights=weights[folds.scored_rows]) ** 0.5)


@pytest.mark.parametrize("learner", [LightGBM(), XGBoost(), KNN(), Linear(), NeuralNet(learning_rate=0.02)], ids=repr)
def test_a_trial_has_weights_of_its_own(make_runner, learner):
    def two_populations(rows, targets):
        targets["y"] = np.where(rows["noise"] > 0, 10.0, 0.0) + rows["a"] / 100

    runner = make_runner(change=two_populations)
    model = Model(learner, columns=["a"])
    weighted = model.replace(weights=lambda rows: np.where(rows["noise"] > 0, 1.0, 1e-3))
    assert predictions(runner, weighted).test.mean() > predictions(runner, model).test.mean() + 1


@pytest.mark.parametrize("kind", [LightGBM, XGBoost])
def test_a_custom_objective(make_runner, kind):
    def aims_too_high(labels, raw):
        return raw - (labels + 0.5), np.ones(len(labels))

    runner = make_runner()
    shift = predictions(runner, kind(objective=aims_too_high)).test - predictions(runner, kind()).test
    assert shift.mean() == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("kind", [LightGBM, XGBoost, CatBoost])
def test_boosting_starts_from_another_trial(make_runner, kind, task):
    runner = make_runner(task)
    base, boosted = (
        predictions(runner, m) for m in (Linear(), Model(kind(rounds=1, learning_rate=1e-4), boost_from=Linear()))
    )
    np.testing.assert_allclose(boosted.valid, base.valid, atol=2e-3)
    np.testing.assert_allclose(boosted.test, base.test, atol=2e-3)


def test_seeds_are_averaged(make_runner):
    runner = make_runner()
    singles = [predictions(runner, Model(LightGBM(), seed=seed)).test for seed in (0, 1000)]
    assert not np.allclose(*singles)
    np.testing.assert_allclose(predictions(runner, Model(LightGBM(), seeds=2)).test, np.mean(singles, axis=0))


def test_extra_rows_train_with_their_weight_and_are_never_scored(make_runner):
    extra = pd.DataFrame({"a": 0.0, "b": 0.0, "noise": 0.0, "colour": "red", "day": "2020-01-01", "y": [100.0] * 60})
    plain, runner = make_runner(folder="plain"), make_runner(extra_train=extra)
    got = predictions(runner, Model(DummyRegressor(), extra_weight=0.5))
    own = runner.competition.labels[runner.folds.train(0)]
    assert got.valid[0, 0] == pytest.approx((own.sum() + 30 * 100) / (len(own) + 30))
    assert runner.trials.alignment.fingerprint == plain.trials.alignment.fingerprint


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("teacher", [KNN(), LightGBM(learning_rate=0.2), Linear()], ids=lambda learner: learner.name)
def test_pseudo_labels_carry_no_validation_label(make_runner, teacher, by_name):
    runner = make_runner()
    held = runner.folds.valid(0)

    def spoil_split_0(rows, targets):
        targets.loc[held, "y"] += 50

    def taught(runner):
        source = runner.run([teacher])[0].name if by_name else Model(teacher)
        return predictions(runner, Model(LinearRegression(), pseudo_labels=source, pseudo_weight=3)).valid

    before, after = taught(runner), taught(make_runner(change=spoil_split_0))
    np.testing.assert_allclose(after[: len(held)], before[: len(held)])
    assert not np.allclose(before, predictions(runner, LinearRegression()).valid, atol=0.001)


def test_a_teacher_that_builds_on_another_trial_is_refused(make_runner):
    runner, boosted = make_runner(), Model(LightGBM(rounds=5), boost_from=Model(Linear()))
    for teacher in (boosted, runner.run([boosted])[0].name, Model(Linear(), inputs=[Model(KNN())])):
        with pytest.raises(InputError, match="plain model"):
            runner.run([Model(KNN(), pseudo_labels=teacher)])


def test_weights_may_come_from_a_dropped_column_and_follow_its_edits(make_runner):
    for trusted in (1, -1):

        def add_trust(rows, targets, trusted=trusted):
            rows["trust"] = (trusted * targets["y"] > 0).astype(int)

        runner = make_runner(change=add_trust, drop=["trust"])
        assert "trust" not in runner.competition.rows
        assert (trusted * predictions(runner, Model(DummyRegressor(), weights="trust")).valid > 0.5).all()


def add_noise_columns(rows, targets):
    rows[[f"n{place}" for place in range(90)]] = np.random.default_rng(2).normal(size=(len(rows), 90))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_screening_keeps_the_columns_that_matter(make_runner, task):
    (trial,) = make_runner(task, add_noise_columns).run([Model(Linear(), screen=3)])
    assert set(trial.importances) == {"a", "b", "colour"}


def test_screening_sees_no_validation_label(make_runner):
    def all_noise(rows, targets):
        add_noise_columns(rows, targets)
        targets["y"] = np.random.default_rng(3).normal(size=len(rows))

    def plant_in_split_0(rows, targets):
        all_noise(rows, targets)
        targets.loc[held, "y"] = 50 * rows.loc[held, "n7"]

    model, runner = Model(LinearRegression(), screen=2), make_runner(change=all_noise)
    held = runner.folds.valid(0)
    before, after = predictions(runner, model).valid, predictions(make_runner(change=plant_in_split_0), model).valid
    np.testing.assert_allclose(after[: len(held)], before[: len(held)])


@pytest.mark.parametrize(("sample", "seen"), [(40, 40), (10_000, 300)])
def test_a_sample_bounds_the_training_rows_and_scores_every_row(make_runner, sample, seen):
    class RowCounter(DummyRegressor):
        def fit(self, x, y):
            return super().fit(x, np.full(len(y), len(y)))

    got = predictions(make_runner(), Model(RowCounter(), sample=sample))
    np.testing.assert_array_equal(got.valid, np.full((450, 1), seen))


def test_a_sample_keeps_the_class_shares(make_runner):
    runner = make_runner("multiclass")
    whole, sampled = (predictions(runner, Model(DummyClassifier(), sample=rows)).valid for rows in (None, 50))
    np.testing.assert_allclose(sampled, whole, atol=1 / 50)


def test_refit_learns_from_all_rows(make_runner):
    runner = make_runner()
    test = predictions(runner, Model(DummyRegressor(strategy="quantile", quantile=1.0), test_mode="refit")).test
    assert test[0, 0] == runner.competition.labels.max()


def test_time_folds_refit_on_the_latest_rows(make_runner):
    runner = make_runner(splitter=TIME)
    got = predictions(runner, DummyRegressor())
    assert 0 not in runner.folds.scored_rows
    assert len(got.valid) == 200
    np.testing.assert_allclose(got.test, runner.competition.labels.mean())


@pytest.mark.parametrize(
    "learner", [LightGBM(learning_rate=0.2), XGBoost(), Linear(), NeuralNet(hidden=(16,))], ids=repr
)
def test_no_label_picks_its_own_stopping_round(make_runner, learner):
    runner = make_runner()
    in_part = runner.folds.stopping_parts(0)[0] == 0

    def spoil_one_part(rows, targets):
        targets.loc[runner.folds.valid(0)[in_part], "y"] *= -5

    before, after = (
        predictions(each, learner).valid[: len(in_part)] for each in (runner, make_runner(change=spoil_one_part))
    )
    np.testing.assert_array_equal(after[in_part], before[in_part])
    assert not np.allclose(after[~in_part], before[~in_part])


def test_early_stopping_under_time_folds_sees_no_later_row(make_runner):
    runner = make_runner(splitter=TIME)
    latest = runner.folds.stopping_parts(1)[0] == 3

    def spoil_the_latest(rows, targets):
        targets.loc[runner.folds.valid(1)[latest], "y"] *= -5

    before, after = (
        predictions(each, LightGBM()) for each in (runner, make_runner(change=spoil_the_latest, splitter=TIME))
    )
    np.testing.assert_array_equal(after.valid, before.valid)
    assert not np.allclose(after.test, before.test)


def test_an_ordered_target_as_classes(make_runner):
    (trial,) = make_runner("ordinal").run([Model(LightGBM(), as_classes=True)])
    assert trial.score > 0.8
    assert 0 <= trial.predictions.test.min() < trial.predictions.test.max() <= 3


def test_mistakes_are_named(make_runner):
    with pytest.raises(InputError, match="no resample 'over'"):
        Model(Linear(), resample="over")
    with pytest.raises(InputError, match=r"no feature or output column 'color'\. Choose from: colour"):
        make_runner().run([Model(Linear(), columns=["color"])])
    with pytest.raises(InputError, match="linear cannot boost"):
        make_runner().run([Model(Linear(), boost_from=KNN())])
