import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medalist.splitter.base import resolve_splitter
from medalist.splitter.folds import FULL

SPLITTERS = [
    "holdout",
    "kfold:folds=2",
    "stratified",
    "stratified:by=store,repeats=2",
    "same:by=store",
    "group:by=store",
    "group:by=day,days=7,repeats=2",
    "overlap:by=store,unseen=0.4",
    "time:by=day",
    "time:by=day,horizon=20D,gap=7D,window=90D",
]


def assert_apart(folds, earlier, later, groups=True, gap=True):
    assert not np.intersect1d(earlier, later).size
    if folds.kind.name == "group" and groups:
        assert not np.intersect1d(folds.groups[earlier], folds.groups[later]).size
    if folds.kind.name == "time" and len(earlier):
        assert folds.times[earlier].max() + gap * folds.kind.gap.total_seconds() < folds.times[later].min()


@pytest.mark.parametrize("splitter", SPLITTERS)
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(rows=st.integers(120, 600), stores=st.integers(12, 200), seed=st.integers(0, 1000))
def test_no_split_outer_or_inner_overlaps(competition_of, sales, splitter, rows, stores, seed):
    folds = resolve_splitter(splitter).split(competition_of(sales(rows, stores, seed)), seed)
    whole = folds.kind.unseen == 1
    for split in (FULL, *range(folds.n_splits)):
        train, valid = folds.train(split), folds.valid(split)
        pairs = folds.cross_fit(split)
        for known, wanted in pairs:
            assert_apart(folds, known, wanted, whole)
            assert len(known) and np.isin(np.r_[known, wanted], train).all()
        wanted = np.sort(np.concatenate([wanted for _, wanted in pairs]))
        assert len(set(wanted)) == len(wanted) and (folds.kind.name == "time" or np.array_equal(wanted, train))

        fit, held = folds.holdout(train, 0.25, seed)
        assert len(fit) and len(held)
        assert_apart(folds, train[fit], train[held], whole)
        if split != FULL:
            assert_apart(folds, train, valid, whole)
            parts, judges = folds.stopping_parts(split)
            for part, row in enumerate(judges):
                assert_apart(folds, valid[row[parts]], valid[parts == part], gap=False)

    for choose, score in folds.held_back():
        assert_apart(folds, folds.scored_rows[choose], folds.scored_rows[score], gap=False)
    assert sorted(np.concatenate([score for _, score in folds.held_back()])) == list(range(len(folds.scored_rows)))


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_the_order_of_rows_decides_nothing(competition_of, sales, splitter):
    def ids_by_role(frame):
        folds = resolve_splitter(splitter).split(competition_of(frame, kind="multiclass"))
        train = folds.train(0)
        sets = [folds.valid(0), train, folds.cross_fit(0)[0][1], train[folds.holdout(train, 0.2)[1]]]
        return [set(frame.index[rows]) for rows in sets]

    assert ids_by_role(sales()) == ids_by_role(sales().sort_values("y"))


def test_an_id_sorted_by_class_leaves_every_fold_mixed(competition_of):
    folds = resolve_splitter("kfold").split(competition_of(pd.DataFrame({"y": np.arange(3000) // 1000})))
    assert all(np.bincount(folds.valid(split) // 1000).min() > 160 for split in range(5))


def test_the_earliest_rows_are_never_scored_and_the_full_split_has_the_latest(competition_of, sales):
    frame = sales()
    folds = resolve_splitter("time:by=day,horizon=30D,gap=5D").split(competition_of(frame))
    days = (frame["day"] - frame["day"].min()).dt.days.to_numpy()
    assert [(days[folds.valid(split)].min(), days[folds.train(split)].max()) for split in (0, 1, 2)] == [
        (110, 104),
        (140, 134),
        (170, 164),
    ]
    assert days[folds.scored_rows].min() == 110 and len(folds.train(FULL)) == len(frame)
    blocks = [(days[known].max(), days[wanted].min(), days[wanted].max()) for known, wanted in folds.cross_fit(FULL)]
    assert blocks == [(end - 35, end - 29, end) for end in range(49, 200, 30)]
    assert not len(folds.held_back()[0][0]) and not folds.stopping_parts(0)[1][0].any()


def test_a_short_horizon_does_not_make_hundreds_of_inner_blocks(competition_of, sales):
    pairs = resolve_splitter("time:by=day,horizon=1D").split(competition_of(sales())).cross_fit(FULL)
    assert len(pairs) == 15 and sum(len(wanted) for _, wanted in pairs) > 1700


def test_inner_splits_keep_the_mix_of_seen_and_unseen(competition_of, sales):
    folds = resolve_splitter("overlap:by=store,unseen=0.4").split(competition_of(sales(8000, 1000)))
    train = folds.train(0)
    fit, held = folds.holdout(train, 0.3)
    outer = [(folds.train(split), folds.valid(split)) for split in range(5)]
    for known, new in [*outer, *folds.cross_fit(0), (train[fit], train[held])]:
        assert 1 - np.isin(folds.groups[new], folds.groups[known]).mean() == pytest.approx(0.4, abs=0.04)
    assert len(held) / len(train) == pytest.approx(0.3, abs=0.03)
    assert sorted(folds.scored_rows) == list(range(8000))


def test_k_fold_cross_fits_on_its_other_folds(competition_of, sales):
    folds = pickle.loads(pickle.dumps(resolve_splitter("kfold").split(competition_of(sales()))))
    assert [list(wanted) for _, wanted in folds.cross_fit(0)] == [list(folds.valid(split)) for split in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("splitter", "count"), [("kfold:repeats=2", 2000), ("group:by=store", 100), ("time:by=day", 20)]
)
def test_bootstrap_units(competition_of, sales, splitter, count):
    folds = resolve_splitter(splitter).split(competition_of(sales()))
    assert len(folds.units()) == len(folds.scored_rows) and set(folds.units()) == set(range(count))
