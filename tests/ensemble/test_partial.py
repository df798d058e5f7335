"""Members that lack some splits, and members that cost too much."""

import numpy as np
import pytest
from ensemble_kit import add_noisy, add_partial, link, make_runner

from medalist.ensemble.affordable import Affordable
from medalist.ensemble.automatic import Automatic
from medalist.ensemble.average import Average
from medalist.ensemble.estimate import estimate
from medalist.ensemble.selection.quick import quick_blend
from medalist.ensemble.stack import Stack
from medalist.runtime.errors import InputError


def partial_trial(runner, noise, splits, seed=7):
    signal = runner.competition.rows[["a", "b", "c"]].to_numpy()
    blurred = signal + noise * np.random.default_rng(seed).normal(size=signal.shape)
    return add_partial(runner, "slow", link(runner.competition.task.kind, blurred), splits)


@pytest.mark.parametrize("folds", ["random", "time"])
@pytest.mark.parametrize("metric", ["rmse", "auc", "mlogloss"])
def test_a_trial_with_one_split_joins_if_it_is_good_and_not_otherwise(tmp_path, metric, folds):
    runner = make_runner(tmp_path, metric, 3000, folds)
    whole, good, bad = add_noisy(runner, [1.5] * 3), partial_trial(runner, 0.1, 1), partial_trial(runner, 6.0, 2, 8)
    trial = Automatic().build(runner, [*whole, good, bad])
    assert trial.members[good.key] > 0.6
    assert trial.members.get(bad.key, 0) < 0.06
    honest = estimate(trial, runner.competition, runner.folds)
    assert np.isnan(honest.decoded[runner.folds.scored_splits > 0]).all(), "those splits have only the weak members"
    assert honest.cv == pytest.approx(good.score, abs=3 * honest.error)
    assert quick_blend(runner, [*whole, good, bad]).weights[good.key] > 0.6


def test_trials_that_all_lack_splits_are_estimated_on_those_that_they_have(tmp_path):
    runner = make_runner(tmp_path)
    trials = [partial_trial(runner, 0.5, 1), partial_trial(runner, 0.5, 2, seed=8)]
    first = runner.folds.scored_splits == 0
    errors = np.mean([trial.predictions.valid[first] for trial in trials], axis=0)
    errors -= runner.competition.labels[runner.folds.valid(0)]
    for ensemble in (Automatic(), Average()):
        honest = estimate(ensemble.build(runner, trials), runner.competition, runner.folds)
        assert honest.cv == pytest.approx(np.sqrt(np.square(errors).mean()), rel=0.05)
    with pytest.raises(InputError, match="lacks some splits"):
        Stack(trials).build(runner, trials)


def test_a_member_of_little_consequence_does_not_shrink_the_rows_of_the_estimate(tmp_path):
    runner = make_runner(tmp_path)
    trials = [*add_noisy(runner, [0.3] * 6), partial_trial(runner, 0.3, 1)]
    assert np.isfinite(Average().build(runner, trials).predictions.valid).all()


def test_the_quick_blends_loss_falls_as_trials_join(tmp_path):
    runner = make_runner(tmp_path)
    trials, labels = add_noisy(runner, [1.0] * 4), runner.competition.labels[runner.folds.scored_rows]
    blends = [quick_blend(runner, trials[:count]) for count in (1, 2, 4)]
    assert blends[0].loss > blends[1].loss > blends[2].loss
    assert blends[2].loss == pytest.approx(np.square(blends[2].valid - labels).mean(), rel=1e-4)


def test_the_best_ensemble_within_a_limit(tmp_path):
    runner = make_runner(tmp_path)
    slow, first, second, poor = trials = add_noisy(runner, [0.1, 1.0, 1.0, 5.0])
    costs = {slow.key: 100.0, first.key: 1.0, second.key: 1.0, poor.key: 1.0, "features": 5.0}

    def members(limit):
        needs = dict.fromkeys([first.key, second.key], ("features",))
        return Affordable(costs=costs, needs=needs, limit=limit).build(runner, trials).members

    assert members(200)[slow.key] > 0.9
    assert members(7).keys() == {first.key, second.key}
    assert members(5).keys() == {poor.key}
    with pytest.raises(InputError, match="the cheapest needs 1"):
        members(0.5)
