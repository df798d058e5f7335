import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection

from medalist.runtime.errors import InputError
from medalist.splitter.base import resolve_splitter, usual_fold_count
from medalist.splitter.custom import ScikitLearn
from medalist.splitter.folds import FoldKind


def counts_by_fold(folds, values):
    return pd.crosstab(np.asarray(values)[folds.scored_rows], folds.scored_splits)


@pytest.mark.parametrize(
    ("splitter", "name"), [("stratified", "y"), ("stratified:by=store", "store"), ("same:by=store", "store")]
)
def test_strata_are_even_rare_ones_included(competition_of, sales, splitter, name):
    frame = sales()
    frame.loc[:1, "y"] = 7
    counts = counts_by_fold(resolve_splitter(splitter).split(competition_of(frame, kind="multiclass")), frame[name])
    assert (counts.max(axis=1) - counts.min(axis=1)).max() == 1 and set(counts.sum()) == {400}


def test_a_continuous_target_is_stratified_by_bins_with_zero_apart(competition_of, sales):
    frame = sales().assign(y=lambda frame: frame["x"] * (frame["x"] > 0.98))
    counts = counts_by_fold(resolve_splitter("stratified").split(competition_of(frame)), frame["y"] > 0)
    assert np.ptp(counts.loc[True]) <= 1


def test_stratifying_by_a_key_does_not_leak_random_labels_through_its_mean(competition_of, sales):
    frame = sales(20_000, 1500)
    folds = resolve_splitter("stratified:by=store").split(competition_of(frame, kind="multiclass"))
    train, valid = frame.iloc[folds.train(0)], frame.iloc[folds.valid(0)]
    assert abs(valid["store"].map(train.groupby("store")["y"].mean()).corr(valid["y"])) < 0.04


def test_holdout_shares_seeds_and_repeats(competition_of, sales):
    competition, splitter = competition_of(sales()), resolve_splitter("holdout:share=0.3,repeats=2")
    folds = splitter.split(competition)
    assert len(folds.valid(0)) == 600 and len(np.intersect1d(folds.valid(0), folds.valid(1))) < 220
    assert folds.key == splitter.split(competition).key != splitter.split(competition, seed=1).key


def test_fold_counts(competition_of, sales):
    assert [usual_fold_count(rows) for rows in (3, 30, 200, 1000, 10**6)] == [3, 5, 10, 5, 3]
    assert resolve_splitter("group:by=store").split(competition_of(sales(stores=3))).n_splits == 3


def test_a_sliding_window_and_blank_times(competition_of, sales):
    frame = sales()
    frame.loc[:9, "day"] = pd.NaT
    folds = resolve_splitter("time:by=day,horizon=10D,window=30D,folds=4").split(competition_of(frame))
    assert [frame["day"].iloc[folds.train(split)].nunique() for split in range(4)] == [30] * 4
    assert not folds.roles[:, :10].any()


def test_a_function_gives_folds_or_pairs_and_its_kind_is_seen(competition_of, sales):
    competition = competition_of(sales())
    folds = resolve_splitter(lambda rows: rows["store"].astype(int) % 3).split(competition)
    assert (folds.n_splits, folds.kind) == (3, FoldKind("group", ("store",)))
    folds = resolve_splitter(lambda rows: [(rows["day"] < "2020-06-01", rows["day"] >= "2020-06-04")]).split(
        competition
    )
    assert folds.kind == FoldKind("time", time="day", gap=pd.Timedelta("3D"), horizon=pd.Timedelta("45D"))


def test_scikit_learn_splitters(competition_of, sales):
    frame = sales().sort_values("day")
    competition, theirs = competition_of(frame), model_selection.KFold(3, shuffle=True, random_state=0)
    folds = resolve_splitter(theirs).split(competition)
    assert list(folds.valid(1)) == list(list(theirs.split(frame))[1][1]) and folds.kind == FoldKind()
    assert ScikitLearn(model_selection.GroupKFold(4), "store").split(competition).kind.group == ("store",)
    assert resolve_splitter(model_selection.TimeSeriesSplit(3)).split(competition).kind.time == "day"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("grup", "Choose from: group"),
        ("group", "lacks a setting"),
        ("group:store", "name=value"),
        ("group:by=stor", "Choose from: store"),
        ("group:by=store,folds=500", "only 100 groups"),
        ("kfold:fold=3", "Choose from: folds"),
        ("kfold:folds=1", "at least 2"),
        ("holdout:share=20", "from 0.001 to 0.999"),
        ("time:by=day,horizon=soon", "such as 28D"),
        ("time:by=day,horizon=90D,folds=3", "Shorten the horizon"),
        ("time:by=day,horizon=900D", "Shorten the horizon"),
        (model_selection.GroupKFold(), "by=COLUMN"),
        (lambda rows: [([0, 1], [1, 2])], "both trains on and validates 1 rows"),
        (lambda rows: [0, 1], "2 folds for 2000 rows"),
        (lambda rows: np.zeros(len(rows)), "without training rows"),
        (5, "not a splitter"),
    ],
)
def test_bad_settings_name_the_fix(competition_of, sales, given, message):
    with pytest.raises(InputError, match=message):
        resolve_splitter(given).split(competition_of(sales()))
