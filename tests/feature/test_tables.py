import numpy as np
import pandas as pd
import pytest
from feature_kit import output, same, suggested, toy

from medalist.feature import Aggregate, Bag, Join
from medalist.runtime.errors import InputError

NAN = np.nan


def days(*numbers):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(list(numbers), "D")


def test_blank_keys_match_nothing_and_rows_keep_their_order():
    shops = {"shop": ["b", None, "a", None, "z"], "size": [2, 8, 1, 9, 26]}
    c = toy({"shop": ["a", None, "b", "a", "q"]}, tables={"shops": shops})
    (join,) = suggested(Join, c)
    same(output(join, c)["shops.size"], [1, NAN, 2, 1, NAN])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["7", "8", "9"], [9, 7]),
        ([7, 8, 9], ["9", "007"]),
        (["007", "008", "009"], ["9.0", "7.0"]),
        (["7", "07", "9"], ["9", "7"]),
        (
            ["1234567890123456781", "1234567890123456782", "1234567890123456783"],
            ["1234567890123456783", "1234567890123456781"],
        ),
        (days(0, 1, 2), ["2020-01-03", "2020-01-01"]),
    ],
)
def test_keys_of_different_types_match(ours, theirs):
    c = toy({"key": ours}, tables={"side": {"key": theirs, "value": [30, 10]}})
    same(output(Join("side", on="key"), c)["side.value"], [10, NAN, 30])


def test_a_compound_key_is_inferred_and_a_repeated_column_is_left_out():
    rows = {"store": [1, 1, 2, 2], "date": days(0, 7, 0, 7), "holiday": [0, 1, 0, 1]}
    side = {"store": [2, 2, 1, 1], "date": days(7, 0, 7, 0), "holiday": [1, 0, 1, 0], "fuel": [4, 3, 2, 1]}
    c = toy(rows, tables={"weeks": side})
    joined = output(*suggested(Join, c), c)
    assert joined.to_dict("list") == {"weeks.fuel": [1, 2, 3, 4]}


def test_a_tables_own_id_is_matched_to_the_column_named_after_it():
    c = toy({"customer_id": [2, 0, 1, 2]}, tables={"customers": {"id": [0, 1, 2], "age": [30, 40, 50]}})
    same(output(*suggested(Join, c), c)["customers.age"], [50, 30, 40, 50])


def test_keys_under_other_names_are_found_by_their_values():
    names = [f"user {n}" for n in range(20)]
    c = toy({"buyer": names[::-1]}, tables={"people": {"login": names, "age": range(20)}})
    same(output(*suggested(Join, c), c)["people.age"], range(19, -1, -1))


def test_joining_many_rows_per_key_says_what_to_use_instead():
    c = toy({"shop": ["a"]}, tables={"sales": {"shop": ["a", "a"], "amount": [1, 2]}})
    with pytest.raises(InputError, match=r"several rows for one key\. Use Aggregate"):
        output(Join("sales"), c)
    with pytest.raises(InputError, match="no side table 'sale'"):
        output(Aggregate("sale"), c)


@pytest.fixture
def payments():
    table = {
        "user": ["a", "a", "b", "a", "a", "a", None],
        "date": days(20, 1, 3, 10, 5, None, 1),
        "amount": [1000, 1, 7, 4, 2, 500, 9],
        "shop": ["x", "x", "y", "y", "x", "y", "y"],
    }
    return toy({"user": ["a", "a", "b", "c", "a"], "date": days(10, 4, 2, 9, None)}, tables={"pay": table})


def test_later_and_undated_rows_stay_out_of_aggregates(payments):
    assert not suggested(Join, payments)
    result = output(suggested(Aggregate, payments)[0], payments)
    same(result["pay count"], [3, 1, 0, 0, 0])
    same(result["pay.amount sum"], [7, 1, 0, 0, 0])
    same(result["pay.amount max"], [4, 1, NAN, NAN, NAN])
    same(result["pay.amount std"], [np.std([1, 2, 4]), 0, NAN, NAN, NAN])
    same(result["pay.date latest"], [0, 3, NAN, NAN, NAN])


def test_later_rows_stay_out_of_bags(payments):
    same(output(Bag("pay", "user", column="shop", top=5), payments), [[2, 1], [1, 0], [0, 0], [0, 0], [0, 0]])
    same(output(Bag("pay", "user", column="shop", weight="amount"), payments).toarray()[0], np.log1p([3, 4]))


def test_a_numeric_time_of_time_folds_cuts_off_the_future():
    table = {"user": ["a"] * 4, "week": [1, 1, 3, 5], "amount": [1, 2, 4, 8]}
    c = toy({"user": ["a", "a", "a"], "week": [2, 4, 6]}, tables={"pay": table})
    same(output(suggested(Aggregate, c, name="time", time="week")[0], c)["pay.amount sum"], [3, 7, 15])


@pytest.mark.parametrize(
    ("limit", "total"),
    [
        ({"window": 6}, 6),
        ({"last": 1}, 4),
        ({"where": "amount < 0"}, 0),
        ({"where": "shop == 'x'"}, 3),
        ({"where": lambda t: t["amount"] > 1}, 6),
    ],
)
def test_windows_last_rows_and_filters(payments, limit, total):
    assert output(Aggregate("pay", "user", ["amount"], ["sum"], **limit), payments).iloc[0, 1] == total


def test_aggregates_agree_with_pandas_on_long_ranges():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": random.integers(0, 6, 3000), "v": random.normal(size=3000)})
    table.loc[::7, "v"] = NAN
    result = output(Aggregate("t"), toy({"x": range(6)}, tables={"t": table}))
    groups = table.groupby("id")["v"]
    same(result, np.column_stack([groups.size(), groups.agg(["sum", "mean", "min", "max"]), groups.std(ddof=0)]))


def test_two_tables_away_inherit_the_time_of_the_table_between():
    tables = {
        "orders": {"user": ["a", "a", "b"], "order": [1, 2, 3], "placed": days(1, 9, 1)},
        "lines": {"order": [1, 1, 2, 3], "price": [1, 2, 100, 5]},
    }
    c = toy({"user": ["a", "b"], "date": days(5, 5)}, tables=tables)
    far = next(feature for feature in suggested(Aggregate, c) if feature.table == "lines")
    same(output(far, c)["lines.price sum"], [3, 5])


def test_a_lookup_two_tables_away_is_joined():
    tables = {"shops": {"shop": ["a", "b"], "town": ["p", "q"]}, "towns": {"town": ["q", "p"], "people": [20, 10]}}
    c = toy({"shop": ["b", "a", "c"]}, tables=tables)
    same(output(suggested(Join, c)[1], c)["towns.people"], [20, 10, NAN])
