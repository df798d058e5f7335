import numpy as np
import pytest

from medalist import LightGBM, Linear, Model, Numbers, TargetEncoding
from medalist.runtime.clock import Clock
from medalist.scheduling.budget import Budget
from medalist.scheduling.default_models import Entry, default_models
from medalist.scheduling.findings import Findings
from medalist.scheduling.portfolio import Portfolio
from medalist.scheduling.presets import WIDE
from medalist.scheduling.proposer import RunState

TIME = "time:by=day,horizon=20D,folds=2"


@pytest.mark.parametrize("is_panel", [True, False])
def test_a_forecast_leads_on_a_panel_and_waits_on_events(make_runner, is_panel):
    def add_shops(rows, targets):
        shops = np.arange(len(rows)) % 5 if is_panel else np.random.default_rng(0).integers(80, size=len(rows))
        rows["shop"] = [f"s{shop}" for shop in shops]

    boosts = [bool(entry.model.boost_from) for entry in default_models(make_runner(change=add_shops, splitter=TIME))]
    assert any(boosts) and boosts[0] == is_panel


@pytest.mark.parametrize(("splitter", "columns"), [(TIME, ["Numbers"]), ("kfold", None)])
def test_time_folds_start_with_a_model_that_ignores_the_targets_history(make_runner, splitter, columns):
    runner = make_runner("binary", splitter=splitter)
    runner.feature_sets["default"].features = [Numbers(), TargetEncoding(["colour"])]
    first, *others = (entry.model for entry in default_models(runner))
    assert first.columns == columns
    assert any(isinstance(model.learner, LightGBM) and model.columns is None for model in others)


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
def test_a_wide_table_is_screened_for_most_models_but_not_all(make_runner):
    def widen(rows, targets):
        rows[[f"n{place}" for place in range(WIDE)]] = np.random.default_rng(0).normal(size=(len(rows), WIDE))

    screens = [entry.model.screen for entry in default_models(make_runner(change=widen))]
    assert screens[0] == 50 and screens.count(None) == 2
    assert not any(entry.model.screen for entry in default_models(make_runner(folder="narrow")))


@pytest.mark.parametrize(
    ("seconds_a_fit", "warm_up_rows", "samples"), [(1, 30, [None]), (1000, 30, [30]), (1000, 100, [])]
)
def test_a_long_run_first_finishes_a_quick_trial_on_a_sample_only_if_tall(
    make_runner, monkeypatch, seconds_a_fit, warm_up_rows, samples
):
    class Dear(LightGBM):
        def cost(self, size):
            return seconds_a_fit / self.rate

    monkeypatch.setattr("medalist.scheduling.portfolio.WARM_UP_ROWS", warm_up_rows)
    runner = make_runner()
    runner.clock = Clock(600)
    portfolio = Portfolio(runner)
    portfolio.entries = [Entry(Model(Dear(learning_rate=0.02)), 0.5)]
    (action,) = portfolio.propose(RunState(runner, Budget(runner)))
    assert action.start().result().status == "finished"
    assert [trial.params.get("sample") for trial in runner.trials.usable() if trial.search == "warm-up"] == samples


def interact(rows, targets):
    targets["y"] = (rows["a"] * rows["b"] > 0).astype(int)


def test_the_first_model_finds_two_columns_that_interact(make_runner):
    runner = make_runner("binary", interact, metric="accuracy")
    assert runner.run([default_models(runner)[0].model])[0].score > 0.88


@pytest.mark.parametrize(("change", "is_linear"), [(None, True), (interact, False)])
def test_the_first_two_models_tell_whether_a_table_is_nearly_linear(make_runner, change, is_linear):
    runner = make_runner("binary", change)
    assert Findings.of(runner) is None
    runner.run([entry.model for entry in default_models(runner)[:2]])
    assert Findings.of(runner).is_linear == is_linear
    assert len(default_models(runner, Findings(is_linear))) > 5


def test_larger_trees_lead_once_small_ones_were_slow_to_converge(make_runner):
    def curve(rows, targets):
        rows["a"] = np.arange(len(rows)) % 100
        targets["y"] = np.sin(rows["a"] / 2)

    runner = make_runner(change=curve)
    runner.run([Linear(), LightGBM(learning_rate=0.3, num_leaves=2, min_child_samples=2, colsample_bytree=1.0)])
    usual, larger = (default_models(runner, findings)[0].model.learner for findings in (None, Findings.of(runner)))
    assert larger.params["num_leaves"] == 4 * usual.params["num_leaves"]


def test_the_gaussian_process_waits_on_a_large_table_of_classes(make_runner, monkeypatch):
    def first_place():
        return [entry.model.learner.name for entry in default_models(runner)].index("gaussianprocess")

    runner = make_runner("multiclass")
    assert first_place() == 2
    monkeypatch.setattr("medalist.scheduling.default_models.MANY_ROWS", 100)
    assert first_place() > 12


def test_many_small_classes_start_with_a_linear_model(make_runner):
    def split_finely(rows, targets):
        targets["y"] = [f"c{place % 30}" for place in range(len(rows))]

    assert isinstance(default_models(make_runner("multiclass", split_finely))[0].model.learner, Linear)


def test_a_quiet_last_window_does_not_cut_the_refit_short(make_runner):
    def go_quiet(rows, targets):
        targets.loc[350:, "y"] = targets["y"].mean()

    (trial,) = make_runner(change=go_quiet, splitter=TIME).run([LightGBM(learning_rate=0.2)])
    (busy,), (quiet,), (refit,) = trial.rounds
    assert quiet < busy / 5 and refit >= busy / 2


@pytest.mark.parametrize(("without", "count"), [([], 1), (["day"], 2)], ids=["with a date", "plain"])
def test_catboost_on_the_inputs_is_left_out_where_they_cannot_be_read_raw(make_runner, without, count):
    runner = make_runner(change=lambda rows, targets: [rows.pop(name) for name in without])
    learners = [entry.model.learner.name for entry in default_models(runner)]
    assert learners.count("catboost") == count
