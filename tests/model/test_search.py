import json

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from medalist import (
    TPE,
    Choice,
    Estimator,
    Grid,
    InputError,
    Integer,
    LightGBM,
    Linear,
    Model,
    Random,
    TopLevels,
    Uniform,
)
from medalist.model.training.probe import predict_seconds
from medalist.model.training.run import Bounds
from medalist.model.tuning.search import Search
from medalist.runtime.clock import Clock
from medalist.runtime.spec import revive

CONSTANT = Estimator(DummyRegressor(strategy="constant"), constant=Uniform(-20, 20))


def test_a_grid_tries_every_combination_once(make_runner):
    trials = make_runner().run([Grid(LightGBM(rounds=5, num_leaves=Integer(2, 8), extra_trees=Choice([False, True])))])
    tried = [(trial.params["num_leaves"], trial.params["extra_trees"]) for trial in trials]
    assert tried == [(leaves, extra) for leaves in (2, 5, 8) for extra in (False, True)]


def test_tpe_closes_in_where_random_does_not(make_runner):
    runner = make_runner()
    misses = [
        np.median([abs(t.params["constant"] - 0.7) for t in runner.run([tuner(CONSTANT, trials=70)])[30:]])
        for tuner in (TPE, Random)
    ]
    assert misses[0] < 0.7 * misses[1]


@pytest.mark.parametrize("tuner", [Random, TPE])
def test_a_resumed_search_neither_repeats_nor_forgets(make_runner, tuner):
    first = make_runner().run([tuner(CONSTANT, trials=10)])
    resumed = make_runner().run([tuner(CONSTANT, trials=14)])
    unbroken = make_runner(folder="unbroken").run([tuner(CONSTANT, trials=14)])
    assert [trial.finished_at for trial in resumed[:10]] == [trial.finished_at for trial in first]
    assert [trial.key for trial in resumed] == [trial.key for trial in unbroken]
    assert len({trial.key for trial in resumed}) == 14


def test_a_small_space_ends_the_search(make_runner):
    assert len(make_runner().run([TPE(Linear(alpha=Choice([1, 10, 100])), trials=10)])) == 3


def test_a_space_may_hold_feature_parameters(make_runner):
    one, two = make_runner().run([Grid(Model(Linear(), [TopLevels(["colour"], top=Choice([1, 2]))]))])
    assert [trial.point for trial in (one, two)] == [{"features.0.top": 1}, {"features.0.top": 2}]
    assert one.feature_keys != two.feature_keys


def test_a_learner_brings_its_own_space_and_keeps_what_is_set(make_runner):
    trials = make_runner().run([Random(LightGBM(rounds=5, num_leaves=3), trials=3)])
    assert {trial.params["num_leaves"] for trial in trials} == {3}
    assert len({trial.params["reg_lambda"] for trial in trials}) == 3


def test_hopeless_trials_are_kept_as_partial_and_left_out_of_ensembles(make_runner):
    runner = make_runner()
    runner.clock = Clock(3600)
    search = Search(runner, Grid(CONSTANT.replace(constant=Choice([1, 2, 50, 0.7]))), prunes=True)
    trials = [search.advance().result() for _ in range(4)]
    assert [trial.status for trial in trials] == ["finished", "finished", "partial", "finished"]
    assert trials[2].split_scores[1:] == [None, None]
    assert trials[2] not in runner.trials.usable()


def test_the_record_is_enough_to_refit_even_a_trial_that_the_clock_cut(make_runner, tmp_path):
    runner = make_runner()
    cut = runner.start(LightGBM(num_leaves=5), Bounds(seconds=0)).result()
    record = json.loads((tmp_path / "out" / "trials" / f"{cut.key}.json").read_text())
    assert (record["params"]["num_leaves"], record["params"]["learning_rate"]) == (5, 0.05)
    assert record["rounds"] == [[5], [5], [5]]
    again = make_runner(folder="again").start(revive(record["recipe"]), Bounds(cut_at=record["cut_at"])).result()
    assert again.key == cut.key
    np.testing.assert_array_equal(again.predictions.valid, cut.predictions.valid)
    assert make_runner().run([LightGBM(num_leaves=5)])[0].score < cut.score


def test_the_estimate_counts_the_trials(make_runner):
    runner = make_runner()
    trials, seconds = predict_seconds(runner, Grid(LightGBM(num_leaves=Integer(4, 16)), points=5))
    assert trials == 5
    assert seconds > 0
    assert runner.trials.all() == []


def test_mistakes_are_named(make_runner):
    with pytest.raises(InputError, match="Wrap the model in a tuner"):
        make_runner().run([CONSTANT])
    with pytest.raises(InputError, match="would never end"):
        make_runner().run([TPE(CONSTANT, trials=None)])
    with pytest.raises(InputError, match="low must be below high"):
        Uniform(0, 1, log=True)
