import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

from medalist.competition.metrics.names import METRICS, resolve_metric, usual_metric
from medalist.competition.task import Task
from medalist.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
cases = given(seed=st.integers(0, 10**6), rows=st.integers(8, 80), weighted=st.booleans())


def task_of(kind, classes=4, targets=1):
    if kind == "survival":
        return Task.of(kind, ("event", "time"))
    count = {"regression": 0, "ranking": 0, "binary": 2}.get(kind, classes)
    return Task.of(kind, tuple(f"y{at}" for at in range(targets)), tuple(map(str, range(count))))


def made_up(task, takes, seed, rows, weighted):
    """Labels in which every class occurs, decoded predictions with ties, and whole-number weights."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, rows).astype(float) if weighted else None
    if task.kind == "survival":
        labels = np.column_stack([np.arange(rows) % 5 > 0, rng.integers(1, rows, rows)]) * 1.0
        return labels, rng.integers(1, 9, (rows, 1)) / 3, weights
    if not task.has_classes:
        return rng.permutation(np.arange(rows) // 2 + 0.5)[:, None], rng.integers(1, 30, (rows, 1)) / 3, weights
    classes = len(task.classes)
    labels = rng.permutation(np.r_[np.arange(classes), rng.integers(0, classes, rows - classes)])[:, None] * 1.0
    if takes == "labels":
        return labels, rng.integers(0, classes, (rows, 1)), weights
    chances = rng.integers(1, 10, (rows, task.width)) / 10
    return labels, chances if task.kind == "binary" else chances / chances.sum(axis=1, keepdims=True), weights


def repeating(function):
    def weighted(truth, guess, sample_weight):
        copies = 1 if sample_weight is None else sample_weight.astype(int)
        return function(np.repeat(truth, copies), np.repeat(guess, copies))

    return weighted


REFERENCES = [
    ("rmse", "regression", sk.root_mean_squared_error),
    ("mse", "regression", sk.mean_squared_error),
    ("poisson", "regression", sk.mean_poisson_deviance),
    ("average_precision", "binary", sk.average_precision_score),
    ("rmsle", "regression", sk.root_mean_squared_log_error),
    ("mae", "regression", sk.mean_absolute_error),
    ("mape", "regression", sk.mean_absolute_percentage_error),
    ("smape", "regression", repeating(lambda y, p: np.mean(abs(y - p) / ((y + p) / 2)))),
    ("r2", "regression", sk.r2_score),
    ("pearson", "regression", repeating(lambda y, p: stats.pearsonr(y, p)[0])),
    ("spearman", "regression", repeating(lambda y, p: stats.spearmanr(y, p)[0])),
    ("auc", "binary", sk.roc_auc_score),
    ("auc", "multiclass", partial(sk.roc_auc_score, multi_class="ovr")),
    ("gini", "binary", repeating(lambda y, p: 2 * sk.roc_auc_score(y, p) - 1)),
    ("logloss", "binary", sk.log_loss),
    ("mlogloss", "multiclass", sk.log_loss),
    ("accuracy", "multiclass", sk.accuracy_score),
    ("balanced_accuracy", "multiclass", sk.balanced_accuracy_score),
    ("f1", "binary", sk.f1_score),
    ("f1", "multiclass", partial(sk.f1_score, average="macro")),
    ("macro_f1", "multiclass", partial(sk.f1_score, average="macro")),
    ("mcc", "binary", sk.matthews_corrcoef),
    ("mcc", "multiclass", sk.matthews_corrcoef),
    ("qwk", "ordinal", partial(sk.cohen_kappa_score, weights="quadratic")),
]


@pytest.mark.parametrize(("name", "kind", "reference"), REFERENCES)
@quick
@cases
def test_each_metric_agrees_with_the_libraries_with_and_without_weights(name, kind, reference, seed, rows, weighted):
    metric, task = resolve_metric(name), task_of(kind)
    labels, decoded, weights = made_up(task, metric.takes, seed, rows, weighted)
    expected = reference(labels[:, 0], decoded.squeeze(), sample_weight=weights)
    assert metric.score(task, labels, decoded, weights) == pytest.approx(expected, abs=1e-9)


EVERY_USE = [(name, kind) for name in [*METRICS, "map@2"] for kind in resolve_metric(name).tasks]


@pytest.mark.parametrize(("name", "kind"), EVERY_USE)
def test_good_predictions_lose_less_than_shuffled_ones(name, kind):
    metric, task = resolve_metric(name), task_of(kind)
    labels, _, weights = made_up(task, metric.takes, 1, 200, weighted=True)
    labels = labels // 80 if kind == "ranking" else labels
    good = task.ideal(labels) * 0.9 + 0.1 / max(task.width, 2)
    bad = np.random.default_rng(0).permutation(good)
    for each in (None, weights):
        scores = [metric.evaluate(task, labels, guess, each) for guess in (good, bad)]
        assert metric.loss(scores[0]) < metric.loss(scores[1])
        assert not metric.greater_is_better or scores[0] > 0.95


@pytest.mark.parametrize(("name", "kind"), EVERY_USE)
def test_no_rows_or_broken_predictions_score_nan_and_degenerate_ones_do_not_raise(name, kind):
    metric, task = resolve_metric(name), task_of(kind)
    labels, constant = np.ones((6, len(task.targets))), np.full((6, task.width), 0.25)
    assert np.isnan(metric.evaluate(task, labels[:0], constant[:0]))
    assert np.isnan(metric.evaluate(task, labels, constant * np.nan))
    undefined = name in ("auc", "gini", "r2", "pearson", "spearman", "qwk", "c_index")
    assert undefined or np.isfinite(metric.evaluate(task, labels, constant))
    assert np.isnan(metric.evaluate(task, labels, constant, np.zeros(6)))


@pytest.mark.parametrize("name", ["auc", "gini", "r2", "pearson", "spearman", "qwk"])
def test_one_class_is_undefined(name):
    assert np.isnan(resolve_metric(name).score(task_of("binary"), np.ones((3, 1)), np.ones((3, 1))))


def test_several_targets_score_as_their_mean():
    labels, guess = np.array([[0.0, 1], [1, 0], [1, 1]]), np.array([[0.1, 0.3], [0.8, 0.4], [0.9, 0.5]])
    assert resolve_metric("auc").evaluate(task_of("binary", targets=2), labels, guess) == 0.75


def test_gini_of_amounts_is_the_normalized_area_under_the_lorenz_curve():
    truth, guess = np.random.default_rng(0).exponential(size=(2, 50))

    def area(order):
        return truth[np.argsort(-order)].cumsum().sum() / truth.sum() - 51 / 2

    score = resolve_metric("gini").score(task_of("regression"), truth[:, None], guess[:, None])
    assert score == pytest.approx(area(guess) / area(truth))


def test_map_at_k_credits_the_rank_of_the_true_class():
    chances = np.tile([0.4, 0.3, 0.2, 0.1], (4, 1))
    score = resolve_metric("MAP@3").evaluate(task_of("multiclass"), np.arange(4.0)[:, None], chances)
    assert score == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)


def test_percentage_errors_cope_with_zeros():
    task, labels, guess = task_of("regression"), np.array([[0.0], [2]]), np.array([[0.0], [3]])
    assert resolve_metric("mape").score(task, labels, guess) == 0.5
    assert resolve_metric("smape").score(task, labels, guess) == pytest.approx(0.2)


def test_names():
    assert [resolve_metric(name).name for name in ("RMSE", "Macro F1", "roc_auc")] == ["rmse", "macro_f1", "auc"]
    assert usual_metric("ordinal").name == "qwk"
    with pytest.raises(InputError, match=r"no metric 'rmsel'\. Choose from: rmse"):
        resolve_metric("rmsel")
    with pytest.raises(InputError, match="map@3"):
        resolve_metric("map@k")


def test_metrics_and_folds_import_no_slow_library():
    code = (
        "import sys, medalist.competition.metrics.names, medalist.splitter.fold_file; print('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
