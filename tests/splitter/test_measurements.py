"""The two measurements behind the automatic folds, on generated files that go through the reader."""

import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.splitter.automatic import AutomaticSplitter


def splits(table, is_test):
    """The folds, and each split's training and validation rows."""
    table = table.assign(y=np.random.default_rng(1).normal(size=len(table)))
    table.insert(0, "id", [f"r{at}" for at in np.random.default_rng(2).permutation(len(table))])
    train = table[~is_test]
    folds = AutomaticSplitter().split(load_competition(Source(train=train, test=table[is_test].drop(columns="y"))))
    return folds, [(train.iloc[folds.train(at)], train.iloc[folds.valid(at)]) for at in range(folds.n_splits)]


def copies(jitter, own_columns=0):
    random, owner = np.random.default_rng(0), np.arange(400).repeat(4)
    values = random.normal(size=(400, 5))[owner] + random.normal(0, jitter, (1600, 5))
    values[:, :own_columns] = random.normal(size=(1600, own_columns))
    return pd.DataFrame(values.round(4), columns=list("abcde")), owner


@pytest.mark.parametrize(("jitter", "own_columns"), [(0, 0), (0.01, 0), (0, 3)], ids=["copies", "near", "entities"])
def test_rows_that_are_alike_in_training_only_stay_together(jitter, own_columns):
    table, owner = copies(jitter, own_columns)
    for train, valid in splits(table, owner >= 300)[1]:
        assert np.isin(owner[valid.index], owner[train.index]).mean() < 0.05


def test_copies_that_the_test_shares_leave_the_folds_random():
    table, _ = copies(0)
    assert splits(table, np.random.default_rng(3).random(1600) < 0.25)[0].kind.name == "random"


@pytest.mark.parametrize("spelling", ["year and month", "unix seconds", "one far date"])
def test_time_is_found_however_it_is_spelt(spelling):
    random = np.random.default_rng(0)
    time = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.choice(10**8, 1500, replace=False), "s"))
    columns = {
        "year and month": {"year": time.dt.year, "month": time.dt.month},
        "unix seconds": {"at": (time - pd.Timestamp(0)) // pd.Timedelta("1s")},
        "one far date": {"day": time.dt.normalize().mask(time == time.min(), pd.Timestamp("2099-01-01"))},
    }[spelling]
    folds, pairs = splits(pd.DataFrame({"x": random.normal(size=1500), **columns}), time >= "2023-09-01")
    assert folds.kind.name == "time"
    assert all(time[train.index].max() < time[valid.index].min() for train, valid in pairs)


def test_time_is_found_within_each_entity():
    random, step = np.random.default_rng(0), np.tile(np.arange(30), 60)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 700, 60).repeat(30) + step, "D")
    table = pd.DataFrame({"who": [f"c{at}" for at in np.arange(60).repeat(30)], "day": day, "x": random.random(1800)})
    for train, valid in splits(table, step >= 25)[1]:
        assert (valid["day"] > valid["who"].map(train.groupby("who")["day"].max())).all()


def test_three_test_rows_are_no_evidence():
    table = pd.DataFrame({"shop": [f"s{at // 3}" for at in range(900)], "x": np.random.default_rng(0).random(900)})
    folds, _ = splits(table, np.arange(900) >= 897)
    assert (folds.kind.name, len(folds.doubts)) == ("random", 1)
