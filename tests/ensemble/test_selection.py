import numpy as np
import pandas as pd
import pytest
from ensemble_kit import KINDS, add, add_noisy, draw, link, make_runner
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import accuracy_score, log_loss, mean_absolute_error, mean_squared_error, roc_auc_score

from medalist.ensemble.automatic import Automatic
from medalist.ensemble.base import recombine
from medalist.ensemble.estimate import estimate
from medalist.ensemble.selection import library
from medalist.ensemble.selection.arrays import select_ensemble
from medalist.ensemble.selection.bagged import Best, Selection
from medalist.ensemble.selection.greedy import climb
from medalist.runtime.errors import InputError


def blurred(kind, noises, n=6000):
    random = np.random.default_rng(0)
    signal = random.normal(size=(n, 3)) * 1.5
    models = [link(kind, signal + random.normal(size=signal.shape) * noise) for noise in noises]
    return np.array(models), draw(kind, signal, random)[:, 0]


@pytest.mark.parametrize(
    ("metric", "loss"),
    [("rmse", mean_squared_error), ("mae", mean_absolute_error), ("logloss", log_loss), ("mlogloss", log_loss)],
)
def test_selection_reaches_what_a_general_optimiser_does(metric, loss):
    models, y = blurred(KINDS[metric], [0.6, 0.8, 1.0, 1.5, 4.0], n=3000)

    def of(weights):
        return loss(y, np.tensordot(np.abs(weights) / np.abs(weights).sum(), models, 1))

    best = minimize(of, np.full(5, 0.2), method="SLSQP", bounds=[(0, 1)] * 5).fun
    assert of(select_ensemble(models, y, metric, bags=1, steps=100)) == pytest.approx(best, rel=5e-4)
    assert of(select_ensemble(models, y, metric)) == pytest.approx(best, rel=5e-3)


def test_steps_equal_a_plain_greedy_loop():
    models, y = blurred("regression", np.linspace(0.3, 3, 30), n=400)
    errors = models[:, :, 0] - y
    order = np.argsort((errors**2).mean(axis=1))

    def loss(chosen):
        return (errors[chosen].mean(axis=0) ** 2).mean()

    path = [min((list(order[:size]) for size in range(1, 6)), key=loss)]
    for _ in range(25):
        path.append(min(([*path[-1], added] for added in range(30)), key=loss))
    best = min(path, key=loss)
    assert select_ensemble(models, y, steps=25, bags=1) == pytest.approx(np.bincount(best, minlength=30) / len(best))


def test_the_best_step_is_kept_not_the_last():
    # Errors of +1 and -2 cancel at two parts to one, which is the first step; the second must spoil it.
    errors = np.array([1.0, -2.0])
    weights = climb(np.zeros(2), np.outer(errors, errors), np.arange(2), np.ones((1, 2), bool), steps=2)
    assert weights[0] == pytest.approx([2 / 3, 1 / 3])


def test_bags_spread_weight_over_like_trials_without_diluting_a_lone_good_one():
    models, y = blurred("regression", [0.1, *[1.5] * 60])
    assert select_ensemble(models, y)[0] > 0.8
    plain, bagged = (select_ensemble(models[1:, :200], y[:200], steps=15, bags=bags) for bags in (1, 20))
    assert np.count_nonzero(bagged) > 1.5 * np.count_nonzero(plain)


@pytest.mark.parametrize("metric", ["auc", "f1", "accuracy", roc_auc_score])
def test_the_metric_itself_finds_a_trial_that_orders_well_on_the_wrong_scale(metric):
    models, y = blurred("binary", [0.0, *[2.0] * 3, *[3.0] * 6])
    models[1:] = expit(np.log(models[1] / (1 - models[1])) / 3) + (models[1:] - 0.5) / 100
    models[0] = 0.9 + models[0] / 20
    assert select_ensemble(models, y, "logloss")[0] < 0.1
    blend = np.tensordot(select_ensemble(models, y, metric), models, 1)
    assert roc_auc_score(y, blend) == pytest.approx(roc_auc_score(y, models[0]), abs=0.005)


def test_qwk_takes_classes_in_their_own_units():
    models, y = blurred("ordinal", [0.0, 1.0, 1.0])
    models[0] = 2 + (models[0] - 2) / 10
    assert select_ensemble(models + 1, y + 1, "qwk")[0] > 0.7


def test_a_step_metric_takes_no_step_that_is_only_noise():
    models, y = blurred("binary", [0.5] * 12, n=500)
    smooth, cautious = (select_ensemble(models, y, metric) for metric in ("logloss", "accuracy"))
    greedy = select_ensemble(models, y, "accuracy", margin=0, shortlist=12)
    assert cautious == pytest.approx(smooth)
    assert accuracy_score(y, np.tensordot(greedy, models, 1) > 0.5) > accuracy_score(
        y, np.tensordot(smooth, models, 1) > 0.5
    )


def test_a_large_offset_does_not_erase_the_differences():
    models, y = blurred("regression", [0.5, 1.0, 3.0])
    assert select_ensemble(models + 1e9, y + 1e9) == pytest.approx(select_ensemble(models, y), abs=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_selection_survives_extreme_units_and_a_diverged_trial(tmp_path, metric):
    models, y = blurred("regression", [0.5, 1.0, 3.0])
    for unit in (1e-25, 1e25):
        assert select_ensemble(models * unit, y * unit, metric) == pytest.approx(
            select_ensemble(models, y, metric), abs=0.01
        )
    runner = make_runner(tmp_path, metric)
    trials = add_noisy(runner, [1.0, 1.0, 1.0])
    wild = add(runner, "wild", np.where(np.arange(1700) % 7 == 0, 1e60, 10.0))
    assert Automatic().build(runner, [*trials, wild]).score == pytest.approx(
        Automatic().build(runner, trials).score, rel=0.01
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["mae", "auc", "qwk", "mlogloss"])
@pytest.mark.parametrize("folds", ["random", "holdout", "time"])
def test_a_dozen_rows_are_enough(tmp_path, metric, folds):
    runner = make_runner(tmp_path, metric, 12, folds)
    trial = Automatic().build(runner, add_noisy(runner, [0.1, 0.1, 1.0]))
    assert sum(trial.members.values()) == pytest.approx(1)
    assert np.isfinite(estimate(trial, runner.competition, runner.folds).cv)


def test_many_trials_lose_little_to_a_curvature_from_few_rows(monkeypatch):
    models, y = blurred("regression", np.linspace(0.5, 3, 400), n=10_000)
    thinned = select_ensemble(models, y)
    monkeypatch.setattr(library, "MIN_GRAM_CELLS", 10_000)
    exact = select_ensemble(models, y)
    losses = [mean_squared_error(y, np.tensordot(weights, models, 1)) for weights in (thinned, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_large_data_is_sampled(monkeypatch):
    models, y = blurred("regression", [0.5, 1.0, 3.0])
    whole = select_ensemble(pd.DataFrame(models[:, :, 0].T), y)
    monkeypatch.setattr(library, "MAX_CELLS", 6000)
    monkeypatch.setattr(library, "MAX_COPIED_CELLS", 0)
    sampled = select_ensemble(models, y)
    assert sampled == pytest.approx(whole, abs=0.05)


@pytest.mark.parametrize(
    ("models", "y", "options", "message"),
    [
        ([], [1.0], {}, "at least one"),
        ([[1.0, 2.0]], [1.0, 2.0, 3.0], {}, "shape"),
        ([[1.0, np.nan]], [1.0, 2.0], {}, "finite"),
        ([[0.1, 2.0]], [0, 1], {"metric": "auc"}, "outside 0 to 1"),
        ([[1.0, 2.0]], [1.0, 2.0], {"steps": 0}, "at least 1"),
        ([[1.0, 2.0]], [1.0, 2.0], {"sample_weight": [0, 0]}, "sample_weight"),
    ],
)
def test_bad_arrays_are_named(models, y, options, message):
    with pytest.raises(InputError, match=message):
        select_ensemble(models, y, **options)


@pytest.mark.parametrize("ensemble", [Selection(), Automatic()])
def test_sample_weights_reach_the_ensemble(tmp_path, ensemble):
    heavy = np.arange(1700) % 7 == 0
    runner = make_runner(tmp_path, weights=np.where(heavy[:1500], 1000.0, 1.0))
    ideal = runner.competition.rows["a"].to_numpy() + 10
    on_heavy, on_light = add(runner, "x", ideal + 3 * ~heavy), add(runner, "y", ideal + 3 * heavy)
    assert ensemble.build(runner, [on_heavy, on_light]).members[on_heavy.key] > 0.9


@pytest.mark.parametrize("metric", KINDS)
def test_automatic_beats_the_best_trial_and_can_be_made_again(tmp_path, metric):
    runner = make_runner(tmp_path, metric)
    trials = add_noisy(runner, [1.0, 1.0, 1.2, 1.2, 1.5, 8.0])
    trial = Automatic().build(runner, trials)
    loss, answers = runner.competition.metric.loss, {member.key: member.predictions.test for member in trials}
    singles = [loss(estimate(member, runner.competition, runner.folds).cv) for member in trials]
    assert loss(estimate(trial, runner.competition, runner.folds).cv) < min(singles)
    assert (trial.kind, trial.level, sum(trial.members.values())) == ("ensemble", 1, pytest.approx(1))
    assert recombine(trial, answers, runner.competition) == pytest.approx(trial.predictions.test, abs=1e-6)
    assert Automatic().build(runner, runner.trials.usable()[::-1]) is trial


@pytest.mark.parametrize("folds", ["random", "group", "repeats", "holdout", "time"])
@pytest.mark.parametrize(("metric", "ensemble"), [("auc", Automatic()), ("qwk", Selection()), ("mae", Best())])
def test_no_label_reaches_its_own_rows_or_earlier_ones(tmp_path, folds, metric, ensemble):
    def run(name, labels=None):
        runner = make_runner(tmp_path / name, metric, 600, folds, labels=labels)
        trial = ensemble.build(runner, add_noisy(runner, [1.0, 1.0, 1.0, 1.1, 2.0]))
        return runner, trial.predictions.valid, estimate(trial, runner.competition, runner.folds).decoded

    runner, valid, decoded = run("before")
    choosing, scored = runner.folds.held_back()[2]
    unseen = np.setdiff1d(np.arange(600), runner.folds.scored_rows[choosing])
    labels = runner.competition.labels.copy()
    labels[unseen] = np.random.default_rng(0).permutation(labels[unseen])
    _, valid_after, decoded_after = run("after", labels)
    assert valid[scored] == pytest.approx(valid_after[scored], abs=1e-6)
    if folds == "time":
        assert np.array_equal(decoded[choosing], decoded_after[choosing])
        assert np.array_equal(decoded[scored], decoded_after[scored])


def test_choosing_among_many_useless_trials_stays_at_chance(tmp_path):
    runner, random = make_runner(tmp_path, "auc", 500), np.random.default_rng(3)
    trials = [add(runner, "noise", random.uniform(0.3, 0.7, 700)) for _ in range(150)]
    labels, models = runner.competition.labels[runner.folds.scored_rows], [trial.predictions.valid for trial in trials]
    assert roc_auc_score(labels, np.tensordot(select_ensemble(models, labels, "auc"), models, 1)) > 0.62
    for ensemble in (Selection(), Automatic()):
        found = estimate(ensemble.build(runner, trials), runner.competition, runner.folds)
        assert found.cv == pytest.approx(0.5, abs=2.5 * found.error)


def test_a_stacker_that_overfits_gets_little_weight_and_like_trials_share_theirs(tmp_path):
    runner = make_runner(tmp_path, n=500)
    trials, overfitted = add_noisy(runner, [1.0] * 12), add_noisy(runner, [4.0], "stack", seed=2)
    trial = Automatic().build(runner, trials + overfitted)
    assert trial.members.get(overfitted[0].key, 0) < 0.02
    assert [trial.members[member.key] for member in trials] == pytest.approx([1 / 12] * 12, abs=0.055)


def test_a_stacker_that_is_better_wins(tmp_path):
    runner = make_runner(tmp_path)
    trials, (stacker,) = add_noisy(runner, [1.0] * 4), add_noisy(runner, [0.1], "stack", seed=2)
    assert Automatic().build(runner, [*trials, stacker]).members[stacker.key] > 0.8


def test_one_trial_is_passed_on(tmp_path):
    runner = make_runner(tmp_path, "rmsle", folds="time")
    (only,) = add_noisy(runner, [1.0])
    trial = Automatic().build(runner, [only])
    assert trial.predictions.valid == pytest.approx(only.predictions.valid)
    assert trial.predictions.test == pytest.approx(only.predictions.test)
