import json

import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.splitter.automatic import AutomaticSplitter


def chosen(competition):
    return repr(AutomaticSplitter().settle(competition)[0])


@pytest.mark.parametrize("stores", [6, 40, 1500, 10**9])
def test_a_random_test_gets_stratified_folds_however_sparse_its_keys(competition_of, sales, stores):
    for seed in range(10):
        frame = sales(stores=stores, seed=seed)
        assert chosen(competition_of(frame, frame["x"] < 0.3)) == "Stratified()"


def test_a_later_test_gives_its_horizon_and_gap(competition_of, sales):
    frame = sales(9000).query("not '2020-06-20' <= day < '2020-06-27'")
    folds = AutomaticSplitter().split(competition_of(frame, frame["day"] >= "2020-06-27"))
    assert (folds.kind.gap, folds.kind.horizon, folds.n_splits) == (pd.Timedelta("7D"), pd.Timedelta("22D"), 3)


def test_a_long_test_gets_two_windows_that_leave_history(competition_of, sales):
    frame = sales()
    folds = AutomaticSplitter().split(competition_of(frame, frame["day"] >= "2020-04-01"))
    assert (folds.n_splits, folds.kind.horizon) == (2, pd.Timedelta("30D"))


@pytest.mark.parametrize("months", [pd.date_range("2019-01-01", periods=25, freq="MS"), np.arange(25.0)])
def test_months_stay_whole_as_dates_or_numbers(competition_of, months):
    frame = pd.DataFrame({"month": np.repeat(months, 400), "y": 0.0})
    folds = AutomaticSplitter().split(competition_of(frame, frame.index >= 24 * 400))
    assert [set(folds.valid(split) // 400) for split in range(folds.n_splits)] == [{21}, {22}, {23}]
    assert folds.train(2).max() // 400 == 22


@pytest.mark.parametrize("first_test_row", [7 * 240 + 130, 9 * 240 + 60])
def test_a_cut_inside_a_period_is_still_a_cut_in_time(competition_of, first_test_row):
    frame = pd.DataFrame({"year": np.repeat(np.arange(2001.0, 2011), 240), "y": 0.0})
    folds = AutomaticSplitter().split(competition_of(frame, frame.index >= first_test_row))
    assert folds.kind.time == "year"
    for split in range(folds.n_splits):
        assert frame["year"][folds.train(split)].max() < frame["year"][folds.valid(split)].min()


def test_the_finest_period_is_the_clock_even_if_it_is_a_fraction(competition_of):
    months = np.repeat(np.arange(120), 20)
    frame = pd.DataFrame({"year": 2001.0 + months // 12, "when": 2001 + months / 12, "y": 0.0})
    assert AutomaticSplitter().split(competition_of(frame, months >= 108)).kind.time == "when"


@pytest.mark.parametrize("unit", [1, 0.37])
def test_seconds_elapsed_are_time(competition_of, unit):
    frame = pd.DataFrame({"elapsed": unit * np.random.default_rng(0).integers(30, size=2000).cumsum(), "y": 0.0})
    assert AutomaticSplitter().split(competition_of(frame.astype(float), frame.index >= 1600)).kind.time == "elapsed"


def test_a_last_date_that_most_rows_share_is_not_time(competition_of, sales):
    frame = sales()
    frame.loc[frame.index % 10 > 0, "day"] = pd.Timestamp("2099-12-31")
    assert chosen(competition_of(frame, frame["x"] < 0.3)) == "Stratified()"


def test_groups_whole_partly_seen_or_shared(competition_of, sales):
    frame = sales(6000, 400)
    assert chosen(competition_of(frame, frame["store"] % 4 == 0)) == "WholeGroups(by='store')"
    assert chosen(competition_of(frame.astype({"store": float}), frame["store"] % 4 == 0)) == "WholeGroups(by='store')"
    evenly = frame.groupby("store").cumcount() % 3 == 1
    assert chosen(competition_of(frame, evenly)) == "SameGroups(by='store')"

    frame["store"] = "query " + frame["store"].astype(str)
    is_new = frame["store"].str.endswith("7")
    is_test = is_new | (frame["x"] < 0.2)
    kind = AutomaticSplitter().split(competition_of(frame, is_test)).kind
    assert (kind.group, kind.unseen) == (("store",), pytest.approx(is_new[is_test].mean(), abs=0.01))


def test_test_days_between_training_days_give_blocks_of_days(competition_of):
    frame = pd.DataFrame({"hour": pd.date_range("2020-01-01", "2021-01-01", freq="h"), "y": 0.0})
    assert chosen(competition_of(frame, frame["hour"].dt.day.between(10, 13))) == "WholeGroups(by='hour', days=4)"


def test_one_new_level_among_a_handful_decides_nothing(competition_of, sales):
    frame = sales(stores=8)
    assert chosen(competition_of(frame, (frame["x"] < 0.3) | (frame["store"] == 7))) == "Stratified()"


def test_a_running_number_decides_nothing(competition_of):
    frame = pd.DataFrame({"serial": np.arange(900), "line": np.arange(900.0), "y": 0.0})
    assert chosen(competition_of(frame, frame.index >= 600)) == "Stratified()"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("walmart", "TimeWindows(by='Date', horizon='196D'"),
        ("home-depot", "PartialOverlap(by='search_term'"),
        ("crowdflower", "SameGroups(by='query')"),
        ("bike-sharing", "WholeGroups(by='datetime'"),
        *((name, "Stratified()") for name in ("amazon", "disaster-tweets", "otto", "spaceship", "telstra")),
    ],
)
def test_public_competitions(shared, name, expected):
    folder = shared / "competitions" / name
    metric = json.loads((folder / "task.json").read_text())["metric"]
    assert chosen(load_competition(Source(input=folder / "input", metric=metric))).startswith(expected)
