from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

from medalist.competition.metrics.custom import CustomMetric
from medalist.competition.metrics.names import resolve_metric
from medalist.competition.task import Task
from medalist.runtime.errors import InputError

REGRESSION, BINARY = Task.of("regression", ("y",)), Task.of("binary", ("y",), ("no", "yes"))


def worst_error(truth, guess):
    return np.abs(truth - guess).max()


@pytest.mark.parametrize(
    ("given", "greater", "takes", "task"),
    [
        (worst_error, False, "values", "regression"),
        (sk.r2_score, True, "values", "regression"),
        (lambda y, p: np.mean(y == p), True, "labels", "binary"),
        (lambda y, p: -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), False, "probabilities", "binary"),
        (sk.f1_score, True, "labels", "binary"),
        (sk.log_loss, False, "probabilities", "binary"),
        (partial(sk.cohen_kappa_score, weights="linear"), True, "labels", "ordinal"),
        (sk.get_scorer("neg_median_absolute_error"), False, "values", "regression"),
        (sk.get_scorer("average_precision"), True, "scores", "binary"),
        (sk.get_scorer("neg_log_loss"), False, "probabilities", "binary"),
        (sk.make_scorer(sk.fbeta_score, beta=2), True, "labels", "binary"),
    ],
)
def test_direction_and_input_are_found(given, greater, takes, task):
    metric = resolve_metric(given)
    assert (metric.greater_is_better, metric.takes, metric.tasks[0]) == (greater, takes, task)


def test_a_function_with_no_direction_is_refused_until_it_is_given_one():
    with pytest.raises(InputError, match="greater_is_better"):
        resolve_metric(lambda truth, guess: 1.0)
    metric = CustomMetric(lambda truth, guess: 1.0, greater_is_better=True, takes="values")
    assert metric.loss(metric.evaluate(REGRESSION, np.ones((2, 1)), np.ones((2, 1)))) == -1


def test_weights_are_passed_or_refused_but_never_dropped():
    labels, guess = np.array([[0.0], [0]]), np.array([[1.0], [3]])
    assert resolve_metric(sk.mean_absolute_error).evaluate(REGRESSION, labels, guess, np.array([0.75, 0.25])) == 1.5
    assert resolve_metric(worst_error).evaluate(REGRESSION, labels, guess, np.array([2.0, 0])) == 1
    with pytest.raises(InputError, match="sample_weight"):
        resolve_metric(worst_error).evaluate(REGRESSION, labels, guess, np.array([0.75, 0.25]))


def test_a_function_of_labels_gets_a_tuned_threshold():
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 8, (3000, 1))
    labels = (rng.random((3000, 1)) < chances) * 1.0
    built_in = resolve_metric("f1").evaluate(BINARY, labels, chances)
    assert resolve_metric(sk.f1_score).evaluate(BINARY, labels, chances) == pytest.approx(built_in, abs=0.01)


def test_a_function_of_labels_sees_the_classes_own_numbers():
    metric = CustomMetric(worst_error, takes="labels")
    assert metric.score(Task.of("ordinal", ("y",), ("10", "20", "50")), np.array([[0.0]]), np.array([[2]])) == 40


def test_an_absent_class_is_nan_but_a_bug_is_reported():
    assert np.isnan(resolve_metric(sk.log_loss).score(BINARY, np.ones((3, 1)), np.full((3, 1), 0.4)))
    with pytest.raises(InputError, match="raised IndexError"):
        resolve_metric(lambda y, p: abs(y - p).sum() + y[50]).score(REGRESSION, np.ones((3, 1)), np.ones((3, 1)))
