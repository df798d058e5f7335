import time
from concurrent.futures import Future
from typing import ClassVar

import numpy as np
import pytest
from runtime_kit import ThreadExecutor
from support import wait_until

from medalist import Learner, LightGBM, Linear, Model, Numbers, RealMLP, Uniform
from medalist.ensemble.stack import Stack
from medalist.runtime.clock import Clock
from medalist.runtime.threads import finished
from medalist.scheduling.budget import Budget
from medalist.scheduling.improvements import Improvements
from medalist.scheduling.layers import Layers
from medalist.scheduling.portfolio import Portfolio
from medalist.scheduling.proposer import Action, Proposer, RunState
from medalist.scheduling.refits import Refits
from medalist.scheduling.scheduler import Scheduler
from medalist.scheduling.searches import STALLED_AFTER, Searches


class Once(Proposer):
    """Offers each (name, gain, cost) until it is started."""

    def __init__(self, log, *offers, closes=False):
        self.log, self.offers, self.closes = log, offers, closes

    def propose(self, state):
        for name, gain, cost in self.offers:
            if name not in self.log:
                yield Action(gain, cost, lambda name=name: finished(self.log.append(name)))


class Sleeper(Learner):
    space: ClassVar = {"shift": Uniform(1, 2), "unused": Uniform(0, 1)}

    def fit(self, X, y):
        time.sleep(0.3)

    def predict(self, X):
        return np.full(len(X), self.params["shift"])


def schedule(runner, *proposers, seconds=600, count=None):
    runner.clock = Clock(seconds)
    Scheduler(RunState(runner, Budget(runner)), proposers, count).run()


def test_actions_start_by_gain_per_second_and_closing_ones_last(make_runner):
    log = []
    usual = Once(log, ("slow", 0.1, 50), ("quick", 0.01, 1), ("too dear", 0.9, 700), ("into the reserve", 0.9, 570))
    schedule(make_runner(), Once(log, ("closing", 0.9, 60), closes=True), usual)
    assert log == ["quick", "slow", "closing", "into the reserve"]


def test_work_under_way_is_owed_until_it_ends(make_runner):
    runner, work = make_runner(), Future()
    runner.clock = Clock(1000)
    budget = Budget(runner)
    budget.charge(work, 600)
    assert budget.free < 401
    work.set_result(None)
    assert budget.free > 900


def test_searches_keep_64_slots_supplied_and_dry_up_by_finished_trials(make_runner):
    class Watched(Searches):
        def propose(self, state):
            demands.append(sum(run.demand for run in list(runner._runs.values())))
            return super().propose(state)

    runner, demands = make_runner(), []
    with ThreadExecutor(64) as runner.executor:
        schedule(runner, Watched([Model(Sleeper())], prunes=True))
    assert len(runner.trials.all()) > STALLED_AFTER
    assert any(trial.status == "partial" for trial in runner.trials.all())
    assert max(demands) > 16


def test_a_member_is_improved_step_by_step_and_a_second_run_repeats_nothing(make_runner):
    runner = make_runner()
    runner.run([Model(LightGBM(learning_rate=0.3), sample=60, splits=1)])
    schedule(runner, Improvements(), count=4)
    best = min(filter(runner.trials.is_complete, runner.trials.usable()), key=runner.trials.loss)
    assert best.recipe["sample"] is None and best.recipe["splits"] is None
    before = {trial.key for trial in runner.trials.all()}
    schedule(runner, Improvements(), count=1)
    assert len({trial.key for trial in runner.trials.all()} - before) == 1


@pytest.mark.parametrize(("splits", "models"), [(None, 4), (1, 2)])
def test_a_refit_keeps_the_folds_predictions_and_shares_the_test_rows(make_runner, splits, models):
    runner, model = make_runner(), Model(LightGBM(learning_rate=0.2), splits=splits)
    (first,) = runner.run([model])
    schedule(runner, Refits())
    (both,) = runner.trials.usable()
    (alone,) = make_runner(folder="alone").run([model.replace(test_mode="refit")])
    np.testing.assert_array_equal(both.predictions.valid, first.predictions.valid)
    np.testing.assert_allclose(both.predictions.test, (first.predictions.test + alone.predictions.test) / 2, atol=1e-6)
    assert len(runner.trials.models.load(both.key)) == models


def test_a_slow_fit_on_one_core_leaves_the_other_cores_time_free(make_runner, tmp_path):
    class Waiter(Sleeper):
        def fit(self, X, y):
            (tmp_path / "fitting").touch()
            wait_until((tmp_path / "go").exists)

    runner = make_runner()
    with ThreadExecutor(4) as runner.executor:
        runner.clock = Clock(1000)
        budget, work = Budget(runner), runner.start(Model(Waiter(shift=1), splits=1))
        wait_until((tmp_path / "fitting").exists)
        budget.charge(work, 1e6)
        assert 2500 < budget.free < 3000
        (tmp_path / "go").touch()
        work.result()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_second_layers_run_and_find_nothing_in_shuffled_labels(make_runner, monkeypatch, is_shuffled):
    def change(rows, targets):
        rows["b"], targets["y"] = rows["b"].round(1), np.random.default_rng(0).permutation(targets["y"])

    monkeypatch.setattr("medalist.scheduling.layers.LEAST_ROWS", 0)
    runner = make_runner("binary", change if is_shuffled else None, metric="auc")
    runner.run([Linear(), Linear(alpha=1e4), RealMLP(hidden=(16,), epochs=3)])
    schedule(runner, Layers(), Layers(closes=True))
    layered = [trial for trial in runner.trials.usable() if trial.members]
    assert {trial.kind for trial in layered} == {"stack", "model"}
    assert all(trial.score < 0.58 if is_shuffled else trial.score > 0.9 for trial in layered)


@pytest.mark.parametrize("features", [None, "mine"])
def test_a_refit_keeps_its_trials_features_when_their_set_has_changed(make_runner, features):
    runner = make_runner()
    runner.feature_sets["mine"] = runner.feature_sets["default"]
    (first,) = runner.run([Model(LightGBM(learning_rate=0.2), features)])
    runner.feature_sets = {"default": runner.feature_sets["default"].replace(features=[Numbers()])}
    schedule(runner, Refits())
    (both,) = runner.trials.usable()
    assert (both.extends, both.feature_keys) == (first.key, first.feature_keys)


def test_a_preset_starts_on_few_splits_and_gets_the_rest_if_the_ensemble_takes_it(make_runner, monkeypatch):
    monkeypatch.setattr("medalist.scheduling.probes.ENOUGH_VALID_ROWS", 50)
    monkeypatch.setattr("medalist.scheduling.probes.WHOLE_SHARE", 1e-6)
    runner = make_runner()
    schedule(runner, Portfolio(runner), count=2)
    probes = {trial.key: trial for trial in runner.trials.usable()}
    assert [trial.recipe["splits"] for trial in probes.values()] == [1, 1]
    schedule(runner, Improvements(), count=4)
    whole = next(trial for trial in runner.trials.all() if trial.extends in probes)
    first = runner.folds.scored_splits == 0
    assert runner.trials.is_complete(whole)
    np.testing.assert_array_equal(whole.predictions.valid[first], probes[whole.extends].predictions.valid[first])


@pytest.mark.parametrize(("planned_fits", "rate", "splits"), [(3, 0.08, 1), (1e9, 0.3, None)])
def test_effort_comes_before_splits_if_the_time_bears_both(make_runner, monkeypatch, planned_fits, rate, splits):
    monkeypatch.setattr("medalist.scheduling.probes.ENOUGH_VALID_ROWS", 50)
    monkeypatch.setattr("medalist.scheduling.improvements.PLANNED_FITS", planned_fits)
    monkeypatch.setattr("medalist.scheduling.improvements.SPLITS_GAIN", 1.0)
    runner = make_runner()
    runner.run([Model(LightGBM(learning_rate=0.3), splits=1)])
    schedule(runner, Improvements(), count=1)
    (better,) = [trial for trial in runner.trials.usable() if trial.search]
    assert (better.params["learning_rate"], better.recipe["splits"]) == (rate, splits)


def test_a_step_of_effort_is_promised_more_after_one_that_gained_more(make_runner):
    def promised(rounds_before):
        runner = make_runner(folder=str(rounds_before))
        runner.clock = Clock(600)
        (before,) = runner.run([LightGBM(learning_rate=0.3, rounds=rounds_before)])
        member = runner.start(LightGBM(learning_rate=0.12), search=f"improved {before.key}").result()
        (action,) = Improvements().propose(RunState(runner, Budget(runner), weights={member: 1.0}))
        return action.gain

    assert promised(rounds_before=1) > 3 * promised(rounds_before=100)


def test_a_stack_gives_a_short_runs_trials_their_other_splits(make_runner):
    runner = make_runner()
    probes = runner.run([Model(learner, splits=1) for learner in (Linear(), LightGBM(learning_rate=0.3))])
    stack = Stack().build(runner, probes)
    assert {runner.trials.get(key).extends for key in stack.members} == {probe.key for probe in probes}
    assert stack.score < 0.4


def test_a_tall_table_is_halved_before_a_booster_is_hurried(make_runner, monkeypatch):
    class ByRows(LightGBM):
        def cost(self, size):
            return size.rows / self.rate / 1000

    runner, model = make_runner(), Model(ByRows(learning_rate=0.05))
    runner.clock = Clock(600)
    assert Budget(runner).affordable(model, 4).learner.rate == 0.3
    monkeypatch.setattr("medalist.scheduling.budget.LEAST_SAMPLE", 50)
    halved = Budget(runner).affordable(model, 4)
    assert (halved.learner.rate, halved.sample) == (0.12, 150)
