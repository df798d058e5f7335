import json

import numpy as np
import pytest

from medalist.competition.metrics.names import METRICS, resolve_metric
from medalist.competition.task import Task
from medalist.runtime.spec import describe, revive

BINARY = Task.of("binary", ("y",), ("0", "1"))
MULTICLASS = Task.of("multiclass", ("y",), ("a", "b", "c"))
ORDINAL = Task.of("ordinal", ("y",), ("1", "2", "4", "8"))
REGRESSION = Task.of("regression", ("y",))


def sample(task, rows, seed=0):
    """Labels with well calibrated probabilities, or with a regression's shrunken guesses."""
    rng = np.random.default_rng(seed)
    if task.kind == "binary":
        chances = 1 / (1 + np.exp(2 - 1.5 * rng.normal(size=(rows, 1))))
        return (rng.random((rows, 1)) < chances) * 1.0, chances
    if task.kind == "multiclass":
        chances = rng.dirichlet([6, 2, 0.5], rows)
        return (rng.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1, keepdims=True) * 1.0, chances
    signal = rng.normal(size=(rows, 1))
    return np.digitize(signal + rng.normal(size=(rows, 1)), [-2, -1, -0.4]) * 1.0, 2.3 + 0.6 * signal


@pytest.mark.parametrize(
    ("name", "task", "gain"),
    [
        ("f1", BINARY, 0.08),
        ("mcc", BINARY, 0.02),
        ("balanced_accuracy", BINARY, 0.08),
        ("macro_f1", MULTICLASS, 0.03),
        ("balanced_accuracy", MULTICLASS, 0.08),
        ("qwk", ORDINAL, 0.04),
    ],
)
def test_a_decoder_fitted_on_few_rows_is_nearly_the_best_on_new_ones(name, task, gain):
    metric, (labels, predictions) = resolve_metric(name), sample(task, 50_000, seed=1)
    plain, fitted = (metric.fit_decoder(task, *sample(task, rows)) for rows in (0, 3000))
    score = metric.score(task, labels, fitted(predictions))
    assert score > metric.score(task, labels, plain(predictions)) + gain
    assert score > metric.evaluate(task, labels, predictions) - 0.006


def test_accuracy_leaves_one_half_only_for_a_gain_beyond_noise():
    accuracy = resolve_metric("accuracy")
    assert {accuracy.fit_decoder(BINARY, *sample(BINARY, 2000, seed)).thresholds[0] for seed in range(8)} == {0.5}
    labels, chances = sample(BINARY, 5000)
    assert accuracy.fit_decoder(BINARY, labels, chances**0.5).thresholds[0] == pytest.approx(0.5**0.5, abs=0.05)


def test_weights_move_the_threshold():
    labels, chances = sample(BINARY, 20_000)
    decoder = resolve_metric("accuracy").fit_decoder(BINARY, labels, chances, 1 + 3 * labels[:, 0])
    assert decoder.thresholds[0] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("power", [0.5, 1, 3])
def test_temperature_undoes_over_and_underconfidence(power):
    logloss = resolve_metric("logloss")
    labels, chances = sample(MULTICLASS, 20_000)
    warped = chances**power / (chances**power).sum(axis=1, keepdims=True)
    decoder = logloss.fit_decoder(MULTICLASS, labels, warped)
    assert decoder.temperatures == pytest.approx([power], rel=0.05)
    assert decoder(warped) == pytest.approx(chances, abs=0.02)

    labels, chances = sample(BINARY, 20_000)
    warped = chances**power / (chances**power + (1 - chances) ** power)
    assert logloss.fit_decoder(BINARY, labels, warped)(warped) == pytest.approx(chances, abs=0.02)


def test_predictions_are_clipped_to_the_domain():
    rmsle, wild = resolve_metric("rmsle"), np.array([[-3.0], [1.5]])
    assert rmsle.fit_decoder(REGRESSION, np.ones((2, 1)), wild)(wild).tolist() == [[0], [1.5]]
    assert rmsle.from_working(rmsle.to_working(wild)) == pytest.approx(np.array([[0], [1.5]]))
    assert resolve_metric("rmse").fit_decoder(BINARY, np.ones((2, 1)), wild)(wild).tolist() == [[0], [1]]


def test_an_ordinal_task_is_scored_in_its_own_units():
    labels, predictions = np.array([[3.0], [0]]), np.array([[2.5], [-1]])
    assert resolve_metric("mae").fit_decoder(ORDINAL, labels, predictions)(predictions).tolist() == [[6], [1]]
    assert resolve_metric("mae").evaluate(ORDINAL, labels, predictions) == 1


@pytest.mark.parametrize("name", [*METRICS, "map@2"])
def test_decoders_survive_json_and_work_row_by_row(name):
    metric = resolve_metric(name)
    for task in (task for task in (BINARY, MULTICLASS, ORDINAL, REGRESSION) if task.kind in metric.tasks):
        labels, predictions = sample(task, 300)
        decoder = metric.fit_decoder(task, labels, predictions)
        revived = revive(json.loads(json.dumps(describe(decoder), allow_nan=False)))
        assert revived(predictions[:7]) == pytest.approx(decoder(predictions)[:7])
