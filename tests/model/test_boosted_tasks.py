"""The boosters minimise each task's own loss."""

import numpy as np
import pytest

from medalist import CatBoost, GradientBoosting, LightGBM, Linear, Model, XGBoost

BOOSTERS = [LightGBM, XGBoost, CatBoost]


def fitted(runner, model):
    (trial,) = runner.run([model])
    assert (trial.status, trial.reason) == ("finished", "")
    np.testing.assert_allclose(runner.predict_kept(trial), trial.predictions.test, rtol=1e-4, atol=1e-4)
    return trial


def quick(kind, **params):
    return kind(learning_rate=0.2, rounds=60, **params)


def queries(rows, targets):
    """Queries whose rows lie scattered over the file, and half-grades of relevance."""
    rows["query"] = np.r_[np.arange(450) % 45, 45 + np.arange(150) % 15]
    rows["weight"] = 1.0 + rows["query"] % 3
    targets["y"] = np.digitize(targets["y"], [0, 1, 2, 3]) / 2


def lifetimes(rows, targets):
    random = np.random.default_rng(1)
    ends, leaves = random.exponential(np.exp(-1.5 * targets["y"])), random.exponential(2, len(rows))
    rows["event"], rows["time"] = (ends < leaves).astype(int), np.minimum(ends, leaves)
    targets["event"], targets["time"] = rows.pop("event"), rows.pop("time")
    del targets["y"]


@pytest.mark.parametrize(
    "learner",
    [
        *map(quick, BOOSTERS),
        quick(LightGBM, objective="rank_xendcg"),
        quick(LightGBM, objective="regression"),
        quick(XGBoost, objective="rank:ndcg"),
        quick(XGBoost, objective="rank:pairwise"),
        quick(CatBoost, loss_function="YetiRank"),
    ],
    ids=repr,
)
def test_ranking_within_scattered_weighted_queries(make_runner, learner):
    runner = make_runner(change=queries, metric="ndcg@5", group="query", weight="weight", splitter="auto")
    assert fitted(runner, learner).score > 0.92


@pytest.mark.parametrize(
    "learner",
    [*map(quick, BOOSTERS), quick(XGBoost, objective="survival:cox"), quick(LightGBM, objective="regression")],
    ids=repr,
)
def test_survival_gives_the_higher_risk_to_the_earlier_event(make_runner, learner):
    assert fitted(make_runner(change=lifetimes, metric="c_index"), learner).score > 0.8


@pytest.mark.parametrize("kind", [LightGBM, XGBoost])
def test_a_cox_booster_starts_from_another(make_runner, kind):
    runner, first = make_runner(change=lifetimes, metric="c_index"), Model(quick(CatBoost))
    assert fitted(runner, Model(kind(rounds=1), boost_from=first)).score > 0.8


@pytest.mark.parametrize("kind", [*BOOSTERS, GradientBoosting])
def test_an_interval_widens_where_the_noise_does(make_runner, kind):
    def noisy_where_green(rows, targets):
        targets["y"] = np.random.default_rng(1).normal(0, np.where(rows["colour"] == "green", 5, 0.5))

    runner = make_runner(change=noisy_where_green, metric="interval@0.8")
    lower, upper = fitted(runner, quick(kind)).predictions.test.T
    is_green = runner.competition.rows["colour"].iloc[runner.competition.test_rows].to_numpy() == "green"
    assert (upper - lower)[is_green].mean() > 3 * (upper - lower)[~is_green].mean() > 0
    assert 0.6 < runner.answers["y"].between(lower, upper).mean() < 0.95


@pytest.mark.parametrize("kind", [*BOOSTERS, GradientBoosting])
def test_poisson_means_are_positive_and_beat_least_squares(make_runner, kind):
    def counts(rows, targets):
        targets["y"] = np.random.default_rng(0).poisson(np.exp(targets["y"] - 1))

    runner = make_runner(change=counts, metric="poisson")
    trial = fitted(runner, quick(kind))
    assert trial.predictions.test.min() > 0 and trial.score < 0.8 * fitted(runner, Linear()).score


def test_boosting_ends_once_many_small_classes_are_told_apart(make_runner):
    def thirty_classes(rows, targets):
        classes = np.arange(len(rows)) % 30
        rows["a"], rows["b"] = classes // 6 + rows["a"] / 20, classes % 6 + rows["b"] / 20
        targets["y"] = [f"c{number}" for number in classes]

    runner = make_runner("multiclass", thirty_classes, splitter="holdout")
    trial = fitted(runner, Model(LightGBM(learning_rate=0.3, min_child_samples=5), test_mode="average"))
    assert trial.score < np.log(30) / 5 and trial.rounds[0][0] < 500
