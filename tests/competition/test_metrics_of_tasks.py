"""The metrics and losses of ranking, survival, quantiles and tags, against independent implementations."""

from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn import metrics as sk

from medalist.competition.metrics.names import metric_for_tags, resolve_metric
from medalist.competition.metrics.ranking import NDCG
from medalist.competition.order_losses import CoxLoss, Listwise
from medalist.competition.scoring import ScoredRows
from medalist.competition.task import Task
from medalist.runtime.errors import InputError

SEEDS = pytest.mark.parametrize("seed", range(4))


def queries(seed, size=5, count=12):
    """Shuffled rows of several queries, with tied scores. Each query has a relevant row."""
    random = np.random.default_rng(seed)
    relevance, scores = random.integers(0, 3, (count, size)) * 1.0, random.integers(0, 4, (count, size)) * 1.0
    relevance[:, 0] += 1
    order = random.permutation(count * size)
    flat = [each.ravel()[order] for each in (relevance, scores, np.repeat(np.arange(count) * 7, size))]
    return relevance, scores, flat


def score_of_queries(metric, relevance, scores, groups):
    rows = ScoredRows(Task.of("ranking", ("y",)), resolve_metric(metric), relevance[:, None], groups=groups)
    return rows.evaluate(scores[:, None])


@SEEDS
@pytest.mark.parametrize("k", [1, 3, None])
def test_ndcg_agrees_with_scikit_learn(seed, k):
    relevance, scores, flat = queries(seed)
    assert score_of_queries(NDCG(k), *flat) == pytest.approx(sk.ndcg_score(2**relevance - 1, scores, k=k))
    assert score_of_queries(NDCG(k, "linear"), *flat) == pytest.approx(sk.ndcg_score(relevance, scores, k=k))


@SEEDS
@pytest.mark.parametrize("k", [2, 5])
def test_map_of_queries_is_the_mean_over_every_order_of_the_ties(seed, k):
    def average_precision(hits):
        return sum(hits[: at + 1].mean() for at in range(k) if hits[at]) / min(hits.sum(), k)

    relevance, scores, flat = queries(seed)
    orders = np.array(list(permutations(range(5))))
    expected = [
        np.mean([average_precision(truth[order] > 0) for order in orders[(np.diff(guess[orders]) <= 0).all(axis=1)]])
        for truth, guess in zip(relevance, scores, strict=True)
    ]
    assert score_of_queries(f"map@{k}", *flat) == pytest.approx(np.mean(expected))


def test_a_query_with_nothing_relevant_is_left_out():
    relevance, scores, groups = np.array([1.0, 0, 0, 0]), np.array([0.0, 1, 0, 1]), np.array([0, 0, 1, 1])
    assert score_of_queries("ndcg", relevance, scores, groups) == pytest.approx(1 / np.log2(3))


def lifetimes(seed, n=60):
    random = np.random.default_rng(seed)
    return np.column_stack([random.random(n) < 0.6, random.integers(1, 15, n)]) * 1.0, random.integers(0, 9, (n, 1)) / 3


@SEEDS
@pytest.mark.parametrize("weighted", [False, True])
def test_concordance_agrees_with_a_count_of_all_pairs(seed, weighted):
    labels, risks = lifetimes(seed)
    weights = np.arange(60) % 3 + 0.5 if weighted else None
    event, time = labels[:, :1], labels[:, 1:]
    pairs = event * ((time < time.T) | ((time == time.T) & (event.T == 0)))
    pairs = pairs * np.outer(weights, weights) if weighted else pairs
    expected = (pairs * (np.sign(risks - risks.T) + 1) / 2).sum() / pairs.sum()
    found = resolve_metric("c_index").score(Task.of("survival", ("event", "time")), labels, risks, weights)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "labels", "raw", "groups"), [(CoxLoss(), *lifetimes(0), None), (Listwise(), *queries(0)[2])]
)
def test_a_loss_of_order_has_the_gradient_that_it_claims(loss, labels, raw, groups):
    labels, raw = labels.reshape(60, -1), raw.reshape(60, 1)
    numeric = approx_fprime(raw[:, 0], lambda scores: loss.per_row(labels, scores[:, None], groups).sum())
    assert loss.gradients(labels, raw, groups)[0][:, 0] == pytest.approx(numeric, abs=1e-4)


@SEEDS
def test_quantile_metrics_agree_with_their_definitions(seed):
    random = np.random.default_rng(seed)
    truth, weights, bounds = random.normal(size=50), random.random(50), np.sort(random.normal(size=(50, 2)))
    (low, high), task = bounds.T, Task.of("quantiles", ("y",), levels=(0.1, 0.9))
    pinballs = [sk.mean_pinball_loss(truth, at, alpha=q, sample_weight=weights) for at, q in [(low, 0.1), (high, 0.9)]]
    winkler = high - low + 2 / 0.2 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))

    def score(name, task, guess):
        return resolve_metric(name).score(task, truth[:, None], guess, weights)

    assert score("pinball@0.9", task.plain, bounds[:, 1:]) == pytest.approx(pinballs[1])
    assert score("pinball@0.1,0.9", task, bounds) == pytest.approx(np.mean(pinballs))
    assert score("interval@0.8", task, bounds) == pytest.approx(np.average(winkler, weights=weights))


def test_bounds_are_calibrated_and_never_cross():
    random, metric = np.random.default_rng(0), resolve_metric("interval@0.8")
    truth, task = random.normal(size=(4000, 1)), Task.of("quantiles", ("y",), levels=metric.levels)
    crossing = random.normal(size=(4000, 2)) / 2 + [0.3, -0.3]
    low, high = metric.fit_decoder(task, truth[::2], crossing[::2])(crossing[1::2]).T
    assert (low <= high).all()
    assert np.mean((low <= truth[1::2, 0]) & (truth[1::2, 0] <= high)) == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize(("name", "average"), [("f1", "samples"), ("micro_f1", "micro"), ("macro_f1", "macro")])
def test_f1_of_tags_agrees_with_scikit_learn_and_its_thresholds_beat_a_half(name, average):
    random, metric = np.random.default_rng(0), metric_for_tags(resolve_metric(name))
    chances, task = random.beta(1, 3, (2000, 4)), Task.of("binary", tuple("abcd"), ("0", "1"))
    labels = (random.random(chances.shape) < chances) * 1.0
    decoded = metric.fit_decoder(task, labels[::2], chances[::2])(chances[1::2])
    tuned, usual = (
        sk.f1_score(labels[1::2], d, average=average, zero_division=1) for d in (decoded, chances[1::2] > 0.5)
    )
    assert metric.score(task, labels[1::2], decoded) == pytest.approx(tuned)
    assert tuned > usual + 0.01


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Root Mean Squared Error", "rmse"),
        ("neg_mean_squared_error", "mse"),
        ("Root-Mean-Squared-Logarithmic-Error", "rmsle"),
        ("Area Under Receiver Operating Characteristic Curve", "auc"),
        ("roc_auc_score", "auc"),
        ("Categorization Accuracy", "accuracy"),
        ("QuadraticWeightedKappa", "qwk"),
        ("Multiclass Loss", "mlogloss"),
        ("Log Loss", "logloss"),
        ("PR-AUC", "average_precision"),
        ("Mean F-Score", "samples_f1"),
        ("F1-score", "f1"),
        ("NDCG@10", "ndcg@10"),
        ("MAP@{12}", "map@12"),
        ("Mean Average Precision at 5", "map@5"),
        ("C-index", "c_index"),
        ("Winkler@90%", "interval@0.9"),
        ("pinball@.9", "pinball@0.9"),
        ("Normalized Gini Index", "gini"),
        ("R2 Score", "r2"),
    ],
)
def test_a_hosts_spelling_names_the_metric(spelling, name):
    assert resolve_metric(spelling).name == name


@pytest.mark.parametrize("name", ["pinball", "interval@0", "pinball@1", "ndcg@0", "map", "interval@0.5,0.9"])
def test_a_missing_or_impossible_number_is_refused_with_an_example(name):
    with pytest.raises(InputError, match=r"@\d"):
        resolve_metric(name)
