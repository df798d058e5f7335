"""What the ridge stack gains over a plain weighted mean."""

import numpy as np
import pytest
from ensemble_kit import add, add_noisy, link, make_runner
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression, LogisticRegression

from medalist.ensemble.automatic import Automatic
from medalist.ensemble.base import recombine
from medalist.ensemble.selection.bagged import Selection


def one_part_each(runner):
    """Two timid trials, each of which knows one of the signal's two independent parts."""
    signal = runner.competition.rows[["a", "b", "c"]].to_numpy()
    other = np.random.default_rng(9).normal(size=signal.shape) * 1.5
    parts = (signal + other) / 2, (signal - other) / 2
    return [add(runner, name, link(runner.competition.task.kind, part)) for name, part in zip("ab", parts, strict=True)]


@pytest.mark.parametrize(
    ("metric", "reference"), [("rmse", LinearRegression()), ("logloss", LogisticRegression(C=1e6))]
)
def test_on_many_rows_it_is_a_linear_or_logistic_regression(tmp_path, metric, reference):
    runner = make_runner(tmp_path, metric, 30_000)
    trials, labels = one_part_each(runner), runner.competition.labels[runner.folds.scored_rows, 0]
    inputs = np.hstack([trial.predictions.valid for trial in trials])
    expected = reference.fit(inputs if metric == "rmse" else logit(inputs), labels).coef_.ravel()
    trial = Automatic().build(runner, trials)
    assert [trial.members[each.key] * trial.params["stretch"] for each in trials] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("metric", ["rmse", "mlogloss"])
def test_timid_trials_are_stretched(tmp_path, metric):
    runner = make_runner(tmp_path, metric, 3000)
    trials = one_part_each(runner)
    trial = Automatic().build(runner, trials)
    assert trial.params["stretch"] > 1.4
    assert trial.score < Selection().build(runner, trials).score


def test_values_are_not_stretched_under_time_folds(tmp_path):
    runner = make_runner(tmp_path, folds="time")
    assert Automatic().build(runner, one_part_each(runner)).params == {}


def test_errors_that_a_group_shares_count_once(tmp_path):
    def spread(folds):
        labels, *errors = np.random.default_rng(0).normal(size=(9, 50))[:, np.arange(3200) % 50]
        runner = make_runner(tmp_path / folds, "mae", 3000, folds, labels=labels[:3000, None])
        trials = [add(runner, "m", each / 10) for each in errors]
        weights = Automatic().build(runner, trials).members
        return np.std([weights.get(trial.key, 0) for trial in trials])

    assert spread("group") < 0.6 * spread("random")


def test_weights_are_not_fitted_to_a_handful_of_mistakes(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=(1700, 1))
    runner = make_runner(tmp_path, "logloss", labels=labels[:1500] * 1.0)
    shared = 12 * (2 * labels - 1) + random.normal(0, 3.5, labels.shape)
    trials = [add(runner, "m", expit(shared + random.normal(0, 3, labels.shape))) for _ in range(6)]
    cautious = Automatic().weigh(runner, trials).weights
    monkeypatch.setattr("medalist.ensemble.selection.ridge.MOST_CAUTION", 1)
    assert cautious.std() < 0.85 * Automatic().weigh(runner, trials).weights.std()


def test_hundreds_of_trials_and_copies_of_one(tmp_path):
    runner = make_runner(tmp_path, n=500)
    trials = add_noisy(runner, [0.2, *[3.0] * 150])
    predictions = runner.competition.rows["b"].to_numpy()
    trial = Automatic().build(runner, [*trials, add(runner, "one", predictions), add(runner, "copy", predictions)])
    assert trial.members[trials[0].key] > 0.5
    assert trial.score < 0.6


def test_a_record_without_a_space_is_a_mean_of_probabilities(tmp_path):
    runner = make_runner(tmp_path, "auc")
    trials = add_noisy(runner, [1.0, 1.0])
    trial, answers = Automatic().build(runner, trials), {each.key: each.predictions.test for each in trials}
    trial.params = {"method": "selection"}
    expected = sum(weight * answers[key] for key, weight in trial.members.items())
    assert recombine(trial, answers, runner.competition) == pytest.approx(expected, abs=1e-6)
