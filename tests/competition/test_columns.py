import numpy as np
import pandas as pd
import pytest

from medalist.competition.load import load_competition
from medalist.competition.new_rows import load_new_rows
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


def split(columns, n_test=2):
    """Training and test tables from columns, with an id, a target and one ordinary input."""
    table = pd.DataFrame(columns)
    table.insert(0, "id", range(len(table)))
    table = table.assign(other=np.sin(table["id"]), y=table["id"] % 2)
    return {"train": table[:-n_test], "test": table[-n_test:].drop(columns="y")}


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_na_is_a_category_among_words_and_blank_among_numbers(load):
    rows = load(
        split({"alley": ["NA", "None", "Paved", "", "NA", "None"], "lot": ["NA", "None", "3", "4", "", "5"]})
    ).rows
    assert cells(rows["alley"]) == ["NA", "None", "Paved", None, "NA", "None"]
    assert cells(rows["lot"]) == [None, None, 3, 4, None, 5]


def test_na_in_one_file_is_the_other_files_blank(load):
    rows = load(split({"alley": ["NA", "Gravel", "Paved", "NA", "", "Paved"]})).rows
    assert cells(rows["alley"]) == [None, "Gravel", "Paved", None, None, "Paved"]


def test_columns_and_levels_that_only_one_file_has_are_handled(load):
    files = split({"colour": ["red", "", "blue", "red", "green", "red"], "size": [1, 2, 3, 4, None, 6]})
    competition = load(
        {"train": files["train"].assign(casual=[4, 3, 2, 1]), "test": files["test"].iloc[:, ::-1].assign(new=[1, 2])},
        target="y",
    )
    assert list(competition.rows) == ["colour", "size", "other"]
    assert cells(competition.rows["colour"]) == ["red", None, "blue", "red", "green", "red"]
    assert cells(competition.rows["size"]) == [1, 2, 3, 4, None, 6]
    assert "Dropped, absent or empty in the test file: casual" in competition.notes


def test_extreme_values_are_read_without_loss(load):
    moments = [
        "2024-01-01T12:00:00+02:00",
        "2024-01-01T05:00:00-05:00",
        "2024-01-01 10:00Z",
        "9999-12-31",
        "",
        "1970-01-01",
    ]
    offset = [1e12 + at / 4 for at in range(6)]
    rows = load(split({"wild": ["inf", "-inf", "1e308", "1", "1e999", "2"], "offset": offset, "at": moments})).rows
    assert cells(rows["wild"]) == [None, None, 1e308, 1, None, 2]
    assert cells(rows["offset"]) == offset
    assert cells(rows["at"]) == [
        *[pd.Timestamp("2024-01-01 10:00")] * 3,
        pd.Timestamp("9999-12-31"),
        None,
        pd.Timestamp(0),
    ]


def test_useless_columns_go_but_one_value_or_blank_stays(load):
    numbers = [3, 1, 4, 1, 5, 9]
    columns = {"same": ["a"] * 6, "empty": [None] * 4 + [1, 2], "flag": [1, None] * 3, "a": numbers, "b": numbers}
    competition = load(split(columns))
    assert list(competition.rows) == ["flag", "a", "other"]
    assert {
        "Dropped, constant in the training rows: same",
        "Dropped, empty in the training rows: empty",
        "Dropped, a copy of another column: b (of a)",
    } <= set(competition.notes)


def test_awkward_column_names_stay_distinct(load):
    header = 'id,a b,a_b,"x[0], ""y""",年龄,d,d,d.1'
    train = "".join(f"{at},{','.join(str(at * step) for step in range(1, 8))},{at % 2}\n" for at in range(6))
    rows = load({"train": f"{header},y\n{train}", "test": f"{header}\n6,1,2,3,4,5,6,7\n"}).rows
    assert rows.iloc[-1].to_dict() == {"a b": 1, "a_b": 2, 'x[0], "y"': 3, "年龄": 4, "d": 5, "d.2": 6, "d.1": 7}


@pytest.mark.parametrize("has_sample", [True, False])
def test_an_id_sorted_by_class_is_no_input(has_sample, load):
    files = split({"x": np.arange(40) % 7}, 10)
    files["train"] = files["train"].assign(y=np.arange(30) // 10)
    sample = {"sample": pd.DataFrame({"id": range(30, 40), "y": 0})} if has_sample else {}
    competition = load(files | sample)
    assert (competition.ids.name, list(competition.rows)) == ("id", ["x", "other"])


def test_a_date_that_reads_both_ways_needs_the_setting(load):
    files = split({"day": ["01/02/2024", "03/04/2024", "05/06/2024", "07/08/2024"]})
    with pytest.raises(InputError, match=r"train\.csv, column 'day': '01/02/2024'.*dayfirst"):
        load(files)
    assert load(files, dayfirst=True).rows["day"][0] == pd.Timestamp("2024-02-01")
    assert load(files, dayfirst=False).rows["day"][0] == pd.Timestamp("2024-01-02")
    assert load(split({"day": ["01/02/2024", "03/04/2024", "25/06/2024", ""]})).rows["day"][0].month == 2
    with pytest.raises(InputError, match="is no date with the"):
        load(split({"day": ["13/02/2024", "03/14/2024", "05/06/2024", "07/08/2024"]}))


def test_a_comma_that_reads_both_ways_needs_the_setting(load):
    files = {"train": 'id,x,y\n1,"1,234",0\n2,12,1\n3,"5,678",1\n', "test": "id,x\n4,7\n"}
    with pytest.raises(InputError, match=r"train\.csv, column 'x'.*'1,234'.*decimal"):
        load(files)
    assert cells(load(files, decimal=".").rows["x"]) == [1234, 12, 5678, 7]
    assert cells(load(files, decimal=",").rows["x"]) == [1.234, 12, 5.678, 7]


def test_full_stops_mark_thousands_in_a_file_with_decimal_commas(load):
    rows = load({"train": "id;x;z;y\n1;1.234;0,5;0\n2;12;1,5;1\n", "test": "id;x;z\n4;7.000;2,25\n"}).rows
    assert rows.to_dict("list") == {"x": [1234, 12, 7000], "z": [0.5, 1.5, 2.25]}


def test_accountants_numbers(load):
    rows = load(split({"x": ["(3.5)", "−2", "4-", "1 200.5", "50%", " 7 "]})).rows
    assert cells(rows["x"]) == [-3.5, -2, -4, 1200.5, 0.5, 7]


def test_a_stray_word_among_numbers_is_blank_and_noted(load):
    competition = load(split({"x": ["oops", *(at / 2 for at in range(39))]}))
    assert cells(competition.rows["x"][:3]) == [None, 0, 0.5]
    assert any("x ('oops')" in note for note in competition.notes)


def test_dates_in_one_file_and_numbers_in_the_other_are_refused(load):
    with pytest.raises(InputError, match=r"has dates such as '2024-01-01'.*test\.csv, column 'day' has numbers"):
        load(split({"day": ["2024-01-01", "2024-01-02", "2024-01-03", "45295", "45296"]}))


def test_kinds(load):
    random, n = np.random.default_rng(0), 3000
    product = random.integers(1, 400, n)
    words = np.array(["steel", "door", "lamp", "white", "shelf", "wood", "hinge", "small"])
    columns = {
        "customer": (random.choice(15_600_000 + random.permutation(90_000)[:300], n, p=np.arange(300) / 44850), "key"),
        "product": (product, "key"),
        "title": ([f"Fine {words[at % 8]} model {at} for the home" for at in product], "text"),
        "query": ([" ".join(random.choice(words, 2)) for _ in range(n)], "text"),
        "name": ([" ".join(random.choice(words, 2)).title() + str(at % 5) for at in range(n)], "key"),
        "event": ([f"event_type {at}" for at in random.integers(0, 40, n)], "category"),
        "postcode": ([f"{at:05}" for at in random.integers(0, 2000, n)], "key"),
        "card": ([str(10**18 + at) for at in random.integers(0, 80, n)], "key"),
        "income": (random.integers(20, 200, n) * 1000, "number"),
        "year": (random.integers(1950, 2020, n), "number"),
        "pressure": (random.normal(101_325, 100, n).astype(int), "number"),
        "clicks": (random.geometric(0.02, n), "number"),
    }
    competition = load(split({name: values for name, (values, _) in columns.items()}, 500))
    assert competition.kinds == {name: kind for name, (_, kind) in columns.items()} | {"other": "number"}
    assert competition.rows["card"].nunique() == 80


def test_the_whole_numbers_that_span_a_panel_are_keys(load):
    grid = pd.MultiIndex.from_product([pd.date_range("2024-01-01", periods=9), range(1, 5), range(1, 7)])
    table = grid.to_frame(index=False, name=["day", "shop", "item"]).assign(offers=np.arange(216) * 7 % 5)
    kinds = load(split(table, 24)).kinds
    assert kinds == {"day": "date", "shop": "key", "item": "key", "offers": "number", "other": "number"}


def test_set_kinds_and_drops_win(load):
    files = split({"zone": [10, 2, 10, 2.0], "size": ["1", "big", "3", "4"], "junk": [1, 2, 3, 4]})
    competition = load(files, kinds={"Zone": "category", "size": "number"}, drop=["junk"])
    assert cells(competition.rows["zone"]) == [10, 2, 10, 2]
    assert cells(competition.rows["size"]) == [1, None, 3, 4]
    assert competition.kinds == {"zone": "category", "size": "number", "other": "number"}


def test_keys_spelt_differently_in_a_side_table_are_equal(load):
    files = split({"Store": ["001", "002", "003", "", "002", "001"]})
    files["train"] = files["train"].assign(id=["00", "01", "02", "03"])
    stores, events = "store,size\n1.0,10\n2.0,20\n3.0,30\n,40\n", "ID,event\n1,a\n1,b\n5.0,c\n9,d\n,e\n"
    competition = load(files | {"stores": stores, "events": events, "notes": "term,meaning\nx,y\n"})
    assert list(competition.tables) == ["events", "stores"]
    assert competition.rows["Store"].dtype == competition.tables["stores"]["Store"].dtype
    assert cells(competition.rows["Store"]) == [1, 2, 3, None, 2, 1]
    assert cells(competition.tables["stores"]["Store"]) == [1, 2, 3, None]
    assert cells(competition.tables["events"]["id"]) == ["01", "01", "5", "9", None]


def test_a_file_with_the_target_is_never_a_side_table(load):
    competition = load(split({"x": [1, 2, 3, 5]}) | {"solution": "id,y,usage\n2,0,public\n3,1,private\n"})
    assert competition.tables == {}
    assert any(note.startswith("Not used: solution.csv, which holds the target y") for note in competition.notes)


def test_a_side_table_in_a_training_and_a_test_piece(load):
    pieces = {"train_device": "id,os\n0,a\n1,b\n", "test_device": "id,os\n3,c\n"}
    table = load(split({"x": [1, 2, 3, 5]}) | pieces, train="train.csv", test="test.csv").tables["device"]
    assert table.to_dict("list") == {"id": [0, 1, 3], "os": ["a", "b", "c"]}


def test_blank_targets_are_left_out_and_counted(load):
    files = split({"x": range(7), "w": [1, 2, 3, 4, 5, 6, 7]})
    files["train"] = files["train"].assign(y=["1.5", "", "NA", "2.5", "inf"])
    competition = load(files, weight="w", metric="rmse", drop=["other"])
    assert competition.labels.tolist() == [[1.5], [2.5]]
    assert (list(competition.ids), competition.weights.tolist()) == (["0", "3", "5", "6"], [1, 4])
    assert competition.rows.to_dict("list") == {"x": [0, 3, 5, 6]}
    assert "Left out: 3 training rows with a blank target" in competition.notes


def test_extra_rows_come_last_with_their_own_labels(tables, load):
    outside = pd.DataFrame({"CITY": ["Oslo", "Zürich", "Rome"], "churn": ["yes", "no", None], "unknown": [1, 2, 3]})
    competition = load(tables, extra_train=outside)
    extra = competition.rows.iloc[competition.extra_rows]
    assert (competition.n_train, competition.extra_labels.tolist()) == (60, [[1], [0]])
    assert cells(extra["city"]) == ["Oslo", "Zürich"]
    assert extra.drop(columns="city").isna().all(axis=None)
    assert competition.ids.is_unique


def test_a_new_test_file_keeps_the_columns_kinds_and_format(tables):
    source = Source(**tables, metric="accuracy")
    first = load_competition(source)
    new = tables["test"][:3].assign(id=[903, 901, 902], age=None, city="Oslo", churn="yes")
    second = load_new_rows(first.schema, new)
    assert (second.kinds, second.task) == (first.kinds, first.task)
    assert list(second.test_ids) == ["901", "902", "903"]
    submission = second.layout.frame(np.array([[0], [0], [1]]))
    assert submission.to_dict("list") == {"id": ["903", "901", "902"], "churn": ["yes", "no", "no"]}
    with pytest.raises(InputError, match="lacks city"):
        load_new_rows(first.schema, new.drop(columns="city"))
