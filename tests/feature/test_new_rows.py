"""Fitted features on rows that the run never saw."""

import pickle

import numpy as np
import pandas as pd
import pytest
from feature_kit import new_rows, one_split, same, suggested, toy, typed
from scipy import sparse

import medalist.feature as f
from medalist.feature.store import compute_now, fit_now
from medalist.runtime.errors import InputError

NAN = np.nan


class ShopCount(f.Feature):
    default = False

    def compute(self, data):
        return data["shop"].map(data["shop"].value_counts()).astype(float)


class RunningTotal(f.Feature):
    default = False
    needs = (f.Rounded("x"),)

    def compute(self, data):
        return data[f.Rounded("x")].cumsum()


class ShopMean(f.SupervisedFeature):
    default = False

    def compute(self, known, labels, wanted):
        return wanted["shop"].map(labels.series.groupby(known["shop"], observed=True).mean()).astype(float)


class Indicators(f.Feature):
    default = False
    dense: bool

    def compute(self, data):
        indicators = pd.get_dummies(data["shop"])
        return indicators if self.dense else sparse.csr_matrix(indicators.to_numpy(float))


class Shuffled(f.Feature):
    """Stands for a clustering or projection, whose values change their meaning with the rows."""

    default = False

    def compute(self, data):
        return np.random.default_rng(len(data)).normal(size=len(data))


SHOPS = toy({"shop": [*"aabbabab", *"abc"], "x": np.arange(11), "unread": 0}, [1, 3, 5, 7, 2, 6, 0, 0])


def fitted(features, c=SHOPS):
    return pickle.loads(pickle.dumps(fit_now(features, c, one_split(c))))


def fresh(columns, ids=None, tables=None):
    rows = typed(columns)[0]
    ids = pd.Series(ids or [f"new {n}" for n in range(len(rows))], name="id")
    return f.Data.of_new(rows, ids, {name: typed(table)[0] for name, table in (tables or {}).items()})


@pytest.mark.parametrize("rows", [[8, 9, 10], [10, 8], [9]])
def test_the_runs_test_rows_are_not_seen_twice(rows):
    features = [ShopCount(), RunningTotal(), ShopMean(), f.Counts("shop")]
    run = compute_now(features, SHOPS, one_split(SHOPS))
    for again, block in zip(fitted(features).transform(new_rows(SHOPS, rows)), run, strict=True):
        same(again, block.take(rows))


def test_compute_sees_new_rows_together_with_the_runs():
    new = fresh({"shop": [*"zaz"], "x": [1.2, 2, 3]})
    counts, totals, means = fitted([ShopCount(), RunningTotal(), ShopMean()]).transform(new)
    same(counts.T, [[2, 6, 2]])
    same(totals.T, [[56, 58, 61]])
    same(means.T, [[NAN, 2, NAN]])


def test_a_new_row_replaces_the_test_row_of_its_id_but_no_training_row():
    (counts,) = fitted([ShopCount()]).transform(fresh({"shop": [*"cc"]}, ids=["10", "0"]))
    same(counts.T, [[2, 2]])


def test_only_what_compute_read_is_carried_and_it_is_named():
    assert fitted([ShopCount(), ShopMean(), f.Counts("shop"), f.Numbers()]).carried() == [
        "For ShopCount: id, shop of 11 rows",
        "For ShopMean: id, shop of 11 rows, and training labels",
    ]


def test_the_runs_columns_are_kept_or_the_feature_is_refused():
    new = fresh({"shop": ["A", "b"]})
    assert fitted([Indicators(True)]).transform(new)[0].to_dict("list") == {"a": [0, 0], "b": [0, 1], "c": [0, 0]}
    with pytest.raises(f.FeatureError, match="Write it as `fit` and `transform`"):
        fitted([Indicators(False)]).transform(new)


def test_values_that_change_their_meaning_with_new_rows_are_refused():
    c = toy({"x": np.arange(400)})
    with pytest.raises(f.FeatureError, match="Shuffled failed: with the new rows added"):
        fitted([Shuffled()], c).transform(fresh({"x": [1]}))


def test_a_shared_upstream_is_computed_once():
    shared = fitted([f.Counts(f.Rounded("x")), f.Rounded("x"), f.Rounded("x")])
    _, first, second = shared.transform(fresh({"x": [1.2]}))
    assert first is second
    assert sum(shared.seconds[0].values()) > sum(shared.seconds[1].values()) > 0


def test_a_new_row_is_counted_as_a_training_row_was():
    (counts,) = fitted([f.Counts(["shop", ("shop", "x")])]).transform(fresh({"shop": [*"aazzy"], "x": [0, 3, 0, 0, 0]}))
    same(counts.T, [[6, 6, 2, 2, 1], [2, 1, 2, 2, 1]])


def test_scales_and_types_are_those_of_the_run():
    c = toy({"x": [0, 10, NAN, 20], "code": ["A1", "B2", "A3", "B4"]})
    features = [f.Rescale("x", "minmax"), f.Clip("x", 0, 1), f.Fill(["x", "code"]), f.StringParts("code", [2])]
    scaled, clipped, filled, parts = fitted(features, c).transform(fresh({"x": [40, NAN], "code": ["C-X", None]}))
    same(scaled.T, [[2, NAN]])
    same(clipped.T, [[20, NAN]])
    assert filled.to_dict("list") == {"x filled": [40, 10], "x is blank": [0, 1], "code filled": ["C-X", "A1"]}
    same(parts.T, [[NAN, NAN]])


def test_a_stub_of_a_test_file_is_no_evidence():
    c = toy({"ward": [*(f"w{n % 60}" for n in range(400)), "p", "q", "r"], "x": 0}, np.zeros(400))
    assert suggested(f.LabelEncoding, c)[0].columns == ["ward"]
    assert suggested(f.TargetEncoding, c)


LOANS = toy(
    {"x": np.zeros(40)},
    tables={
        "loans": {"id": np.arange(80) // 2, "loan": np.arange(80), "kind": ["car", "home"] * 40},
        "payments": {"loan": np.arange(80), "paid": np.ones(80)},
    },
)
NEW_IDS = [str(n) for n in range(100, 120)]
NEW_LOANS = {"id": range(100, 120), "loan": range(500, 520), "kind": ["home", "boat"] * 10}


def test_new_rows_use_their_own_side_tables_with_the_runs_vocabulary():
    features = [f.Bag("loans", column="kind", top=5), f.Aggregate("payments", "id", statistics=["sum"], via="loans")]
    tables = {"loans": NEW_LOANS, "payments": {"loan": range(500, 520), "paid": range(20)}}
    bag, paid = fitted(features, LOANS).transform(fresh({"x": np.zeros(20)}, NEW_IDS, tables))
    assert bag.to_dict("list") == {"loans.kind=car count": [0] * 20, "loans.kind=home count": [1, 0] * 10}
    same(paid["payments.paid sum"], range(20))


@pytest.mark.parametrize(("tables", "blamed"), [({}, "loans"), ({"loans": NEW_LOANS}, "payments")])
def test_side_rows_that_match_far_less_often_are_an_error(tables, blamed):
    features = [f.Aggregate("loans", "id"), f.Aggregate("payments", "id", via="loans")]
    with pytest.raises(f.FeatureError, match=f"only 0% of 20 new rows .* '{blamed}', against 100% in training"):
        fitted(features, LOANS).transform(fresh({"x": np.zeros(20)}, NEW_IDS, tables))


class LoansAboveAverage(f.Feature):
    default = False

    def compute(self, data):
        counts = data.ids.astype(float).map(data.tables["loans"]["id"].value_counts()).fillna(0)
        return counts - counts[~data.is_test].mean()


def test_compute_sees_the_side_rows_of_both_the_runs_rows_and_the_new():
    loans = {"id": [*range(100, 120), 39], "loan": range(500, 521), "kind": "boat"}
    new = fresh({"x": np.zeros(21)}, [*NEW_IDS, "39"], {"loans": loans})
    same(fitted([LoansAboveAverage()], LOANS).transform(new)[0], np.full((21, 1), 1 - 2))


def test_side_rows_are_checked_for_a_users_feature_too():
    with pytest.raises(InputError, match=r"only 0% of 20 new rows .* 'loans'"):
        fitted([LoansAboveAverage()], LOANS).transform(fresh({"x": np.zeros(20)}, NEW_IDS))


def test_one_row_without_side_rows_is_no_error():
    (counts,) = fitted([f.Aggregate("loans", "id", [])], LOANS).transform(fresh({"x": [0]}, ["100"]))
    same(counts, [[0]])


def test_long_integer_keys_stay_apart():
    c = toy({"x": [0, 0]}, tables={"side": {"id": [0, 0], "value": [2, 1]}})
    c.ids = pd.Series([2**60, 2**60 + 1], name="id")
    c.tables["side"]["id"] = [2**60 + 1, 2**60]
    same(compute_now([f.Join("side", "id")], c, one_split(c))[0], [[1], [2]])
