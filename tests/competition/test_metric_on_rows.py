"""A user's metric that sees all targets and the rows' other columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from medalist.competition.load import load_competition
from medalist.competition.metrics.custom import CustomMetric
from medalist.competition.scoring import ScoredRows
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

N = 240
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": np.arange(N + 20), "x": RANDOM.normal(size=N + 20), "site": list("abcd") * 65})
TRAIN, NOISE = ROWS[:N], RANDOM.normal(size=N)


def rows_of(metric, labels, sample=None, **settings):
    if sample is not None:
        settings["sample"] = ROWS[N:][["id"]].assign(**sample)
    source = Source(train=TRAIN.assign(**labels), test=ROWS[N:], metric=metric, **settings)
    return ScoredRows.of(load_competition(source))


def test_a_function_with_rows_sees_columns_that_the_test_file_lacks():
    def worst_week(truth, guess, rows):
        return pd.Series(np.abs(truth - guess)).groupby(rows["week"]).mean().max()

    week = np.arange(N) // 60
    rows = rows_of(worst_week, {"y": TRAIN["x"] + NOISE, "week": week}, target="y")
    assert not rows.metric.greater_is_better
    guess = TRAIN[["x"]].to_numpy()
    assert rows.score(guess) == pytest.approx(np.abs(NOISE).reshape(4, 60).mean(axis=1).max())
    assert rows.take(week == 1).score(guess[week == 1]) == pytest.approx(np.abs(NOISE[60:120]).mean())


def test_a_function_with_rows_sees_all_targets_at_once():
    def mean_distance(truth, guess, rows):
        return np.linalg.norm(truth - guess, axis=1).mean()

    rows = rows_of(mean_distance, {"east": TRAIN["x"], "north": NOISE}, target=["east", "north"])
    assert rows.score(rows.labels + np.array([3, 4])) == pytest.approx(5)


def stable_auc(solution, submission, row_id_column_name):
    del solution[row_id_column_name]
    del submission[row_id_column_name]
    both = pd.concat([solution, submission.add_prefix("guess ")], axis=1)
    scores = [roc_auc_score(site["y"], site["guess y"]) for _, site in both.groupby("site")]
    return float(np.mean(scores) - np.std(scores))


def per_class(solution, submission, row_id_column_name):
    columns = ["high", "low", "middle"]
    return log_loss(solution[columns].to_numpy().argmax(axis=1), submission[columns])


def of_names(solution, submission, row_id_column_name):
    both = solution.merge(submission, on=row_id_column_name)
    return f1_score(both["y_x"], both["y_y"], average="macro")


def winkler(solution, submission, row_id_column_name, alpha=0.2):
    truth, low, high = solution["y"], submission["pi_lower"], submission["pi_upper"]
    return (high - low + 2 / alpha * ((low - truth).clip(0) + (truth - high).clip(0))).mean()


def test_kaggles_form_with_a_column_to_group_by():
    truth = (TRAIN["x"] + NOISE > 0).astype(int)
    rows, guess = rows_of(stable_auc, {"y": truth}, {"y": 0.5}), 1 / (1 + np.exp(-TRAIN[["x"]].to_numpy()))
    expected = stable_auc(TRAIN.assign(y=truth), TRAIN[["id"]].assign(y=guess), "id")
    assert (rows.metric.greater_is_better, rows.metric.columns) == (True, ("site",))
    assert rows.evaluate(guess) == pytest.approx(expected)


def test_kaggles_form_gets_classes_as_the_submission_lays_them_out():
    names = np.array(["low", "middle", "high"])[np.digitize(TRAIN["x"], [-0.5, 0.5])]
    rows = rows_of(per_class, {"y": names}, {"low": 0.3, "middle": 0.3, "high": 0.4})
    assert rows.score(0.7 * rows.task.ideal(rows.labels) + 0.1) == pytest.approx(-np.log(0.8))
    rows = rows_of(of_names, {"y": names}, {"y": "low"})
    assert (rows.metric.takes, rows.evaluate(rows.task.ideal(rows.labels))) == ("labels", 1)


def test_kaggles_form_for_an_interval_trains_the_quantiles_that_it_rewards():
    rows = rows_of(winkler, {"y": TRAIN["x"] + NOISE}, {"pi_lower": 0.0, "pi_upper": 1.0})
    assert rows.task.levels == pytest.approx((0.1, 0.9))
    assert rows.score(rows.labels + np.array([-1, 2])) == pytest.approx(3)


def test_a_function_of_arrays_gets_a_column_for_each_quantile_that_it_states():
    def width(truth, guess):
        return np.mean(guess[:, 1] - guess[:, 0] + 10 * np.abs(truth - truth.clip(*guess.T)))

    rows = rows_of(CustomMetric(width, objective="quantile@0.1,0.9"), {"y": NOISE})
    assert (rows.task.levels, rows.score(rows.labels + np.array([-1, 2]))) == ((0.1, 0.9), pytest.approx(3))


def test_kaggles_form_for_survival():
    def score(solution, submission, row_id_column_name):
        failed = solution["efs"] == 1
        return -submission["prediction"][failed].corr(solution["efs_time"][failed], method="spearman")

    labels = {"efs": (NOISE > -0.5).astype(int), "efs_time": np.exp(-TRAIN["x"])}
    rows = rows_of(score, labels, {"prediction": 0.5})
    assert (rows.task.kind, rows.metric.greater_is_better) == ("survival", True)
    assert rows.evaluate(TRAIN[["x"]].to_numpy()) == pytest.approx(1)


def test_a_function_that_fails_on_the_training_rows_is_named_with_its_error():
    def by_region(truth, guess, rows):
        return rows["region"].size

    with pytest.raises(InputError, match=r"by_region raised KeyError\('region'\)"):
        rows_of(by_region, {"y": NOISE})
    with pytest.raises(InputError, match="region"):
        rows_of(CustomMetric(by_region, columns=["region"]), {"y": NOISE})
