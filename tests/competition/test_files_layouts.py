import gzip
import pickle
import re

import pandas as pd
import pytest
from files_kit import PLAIN, SAMPLE, TEST, TRAIN, cells, read, workbook, write, zipped

from medalist.competition.files.new_rows import read_new_inputs
from medalist.runtime.errors import InputError

SHOPS = pd.DataFrame({"shop": list("ABCD"), "size": [5, 6, 7, 8]})
DEVICES = {"train_device.csv": TRAIN[["id"]].assign(os="x"), "test_device.csv": TEST[["id"]].assign(os="z")}
LAYOUTS = {
    "folders": {"train/data.csv": TRAIN, "test/data.csv": TEST},
    "folders in a folder": {"train_test/Train/rows.csv": TRAIN, "train_test/Test/rows.csv": TEST},
    "zips as folders": {
        f"{name[:-4]}.zip": zipped({"data.csv": rows.to_csv(index=False)}) for name, rows in PLAIN.items()
    },
    "numbered pieces": {f"train_{at}.csv": TRAIN[3 * at : 3 * at + 3] for at in range(14)} | {"test.csv": TEST},
    "one header for all pieces": {
        "train_1.csv": TRAIN[:9],
        "train_2.csv": TRAIN[9:].to_csv(index=False, header=False),
        "test.csv": TEST,
    },
    "pieces of any name": {"train/apr.csv": TRAIN[:9], "train/may.csv": TRAIN[9:], "test/jun.csv": TEST},
    "parquet parts": {
        "train.parquet/part-00000-7f3a.snappy.parquet": TRAIN[:30].to_parquet(),
        "train.parquet/part-00001-7f3a.snappy.parquet": TRAIN[30:].to_parquet(),
        "train.parquet/_SUCCESS": "",
        "test-00000-of-00001.parquet": TEST.to_parquet(),
    },
    "two formats": {"csv/train.csv": TRAIN, "csv/test.csv": TEST, "parquet/train.parquet": TRAIN.to_parquet()},
    "beside its download": PLAIN | {"train.csv.gz": gzip.compress(TRAIN.to_csv(index=False).encode())},
    "with a pair": PLAIN | DEVICES,
    "main pair by its target": {"train_rows.csv": TRAIN, "test_rows.csv": TEST} | DEVICES,
    "words that only start alike": PLAIN | {"trainers.csv": SHOPS, "testimonials.csv": SHOPS},
    "with a description": PLAIN | {"train_notes.txt": "Read this, please.\nIt is short.\nOr, maybe, not.\n"},
    "no file named train": {"history.csv": TRAIN, "shops.csv": SHOPS, "test.csv": TEST},
    "no file named either": {"history.csv": TRAIN, "future.csv": TEST, "sample_submission.csv": SAMPLE},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_needs_no_setting(layout, tmp_path):
    inputs, _ = read(tmp_path, LAYOUTS[layout])
    assert (cells(inputs.train), cells(inputs.test)) == (cells(TRAIN), cells(TEST))


def test_a_partition_folder_gives_a_column(tmp_path):
    parts = {
        f"train/shop={shop}/0.parquet": rows.drop(columns="shop").to_parquet() for shop, rows in TRAIN.groupby("shop")
    }
    train = read(tmp_path, parts | {"test.csv": TEST})[0].train
    assert cells(train) == cells(TRAIN.sort_values("shop", kind="stable"))


def test_a_broken_piece_stops_the_run(tmp_path):
    with pytest.raises(InputError, match=r"train_2\.parquet cannot be read"):
        read(tmp_path, {"train_1.parquet": TRAIN.to_parquet(), "train_2.parquet": b"PAR1", "test.csv": TEST})


def test_with_no_test_file_the_sample_stands_in(tmp_path):
    inputs, _ = read(tmp_path, {"visits.csv": TRAIN, "shops.csv": SHOPS, "sample_submission.csv": SAMPLE})
    assert (inputs.train.name, inputs.test.name, inputs.has_test_file) == ("visits.csv", "sample_submission.csv", False)


QUESTIONS = {
    "versions": PLAIN | {"train_v2.csv": TRAIN[:30]},
    "versions of both": PLAIN | {"train_v2.csv": TRAIN[:30], "test_v2.csv": TEST},
    "numbered versions": {"train_1.csv": TRAIN, "train_2.csv": TRAIN[:30], "test.csv": TEST},
    "pieces or a whole": {"train_1.csv": TRAIN[:9], "train_2.csv": TRAIN[9:], "train_all.csv": TRAIN, "test.csv": TEST},
    "two tests": {"train.csv": TRAIN, "test_a.csv": TEST, "test_b.csv": TEST},
    "two samples": PLAIN | {"sample_submission.csv": SAMPLE, "sample_submission_old.csv": SAMPLE},
    "two sheets": {"train.xlsx": workbook({"old": TRAIN, "new": TRAIN}), "test.csv": TEST},
    "two with the target": {"north.csv": TRAIN, "south.csv": TRAIN, "test.csv": TEST},
    "two label files": {
        "train.csv": TRAIN.drop(columns="y"),
        "train_labels_a.csv": TRAIN[["id", "y"]],
        "train_labels_b.csv": TRAIN[["id"]].assign(z=1),
        "test.csv": TEST,
    },
}


@pytest.mark.parametrize("case", QUESTIONS)
def test_the_setting_that_a_question_suggests_works(case, tmp_path):
    with pytest.raises(InputError, match="Which") as question:
        read(tmp_path, QUESTIONS[case])
    setting, value = re.search(r'`(?:--)?(\w+)[ =]"(.+)"`', str(question.value)).groups()
    inputs, _ = read(tmp_path, {}, **{setting: value})
    assert cells(inputs.train) == cells(TRAIN)
    assert (cells(inputs.test), inputs.side) == (cells(TEST), {})


def test_every_file_is_used_or_listed_with_a_reason(tmp_path):
    unused = {
        "photo.png": (b"\x89PNG", "not in a table format"),
        "about.txt": ("One line.\nAnd, then, another.\nEnd\n", "Not used"),
        "broken.parquet": (b"PAR1", "cannot be read"),
        "ids.csv": (TEST[["id"]], "nothing but id"),
        "weather.csv": ("sky,wind\nblue,3\n", "sharing no column"),
        "original.csv": (TRAIN.drop(columns="id"), "holds the target"),
        "variables.csv": ("shop,The shop\na,An amount\ny,The target\n", "definitions"),
        "train_notes.csv": (TRAIN[["id"]].assign(note=1), "no test file to match"),
        "test_hints.csv": (TEST[["id"]].assign(hint=1), "no training file to match"),
        "test_labels.csv": (SAMPLE, "labels"),
        "my_submission.csv": (SAMPLE, "another submission"),
    }
    files = PLAIN | {"sample_submission.csv": SAMPLE, "shops.txt": SHOPS}
    inputs, notes = read(tmp_path, files | {name: content for name, (content, _) in unused.items()})
    assert list(inputs.side) == ["shops"]
    for name, (_, reason) in unused.items():
        (line,) = [line for line in notes.splitlines() if name in line]
        assert line.startswith("Not used") and reason in line
    assert "not named in `tables`: shops.txt" in read(tmp_path / "few", files, tables={})[1]


def test_a_named_table_is_always_kept_but_never_gives_the_labels_away(tmp_path):
    original = TRAIN.drop(columns="id").assign(a=TRAIN["a"] + 100)
    tables = {"original": original, "copy": TRAIN, "ids": TEST[["id"]], "apart": pd.DataFrame({"sky": ["blue"]})}
    side = read(tmp_path, PLAIN, tables=tables)[0].side
    assert {name: cells(table) for name, table in side.items()} == {
        name: cells(frame.drop(columns="y") if name == "copy" else frame) for name, frame in tables.items()
    }


def test_a_lookup_table_with_no_header_is_linked_by_its_values(tmp_path):
    files = {name: rows.assign(shop="s-" + rows["shop"] + "1") for name, rows in PLAIN.items()}
    inputs, _ = read(tmp_path, files | {"info.csv": "s-A1,0.5\ns-B1,1.5\ns-C1,2.5\ns-D1,3.5\n"})
    assert cells(inputs.side["info"]) == {
        "shop": ["s-A1", "s-B1", "s-C1", "s-D1"],
        "info_2": ["0.5", "1.5", "2.5", "3.5"],
    }


def test_a_lookup_table_that_both_files_repeat_has_each_row_once(tmp_path):
    inputs, _ = read(tmp_path, PLAIN | {"train_shops.csv": SHOPS[:3], "test_shops.csv": SHOPS[1:]})
    assert (cells(inputs.side["shops"]), inputs.ids_overlap) == (cells(SHOPS), False)


def numbered_from_one():
    loans = pd.DataFrame({"id": [1, 1, 2], "loan": [1, 2, 3]})
    payments = pd.DataFrame({"loan": [1, 1, 3], "paid": [10, 20, 30]})
    files = {"train.csv": TRAIN, "test.csv": TEST.assign(id=range(1, 13)), "train_loans.csv": loans}
    return files | {"test_loans.csv": loans, "train_pay.csv": payments, "test_pay.csv": payments.assign(paid=5)}


def test_side_files_stay_apart_when_both_number_their_rows_from_one(tmp_path):
    inputs, _ = read(tmp_path, numbered_from_one())
    assert (inputs.ids_overlap, inputs.side["loans"].n_training_rows) == (True, 3)
    joined = pd.DataFrame(cells(inputs.side["loans"])).reset_index().merge(pd.DataFrame(cells(inputs.side["pay"])))
    assert joined.groupby("index")["paid"].agg(list).to_dict() == {0: ["10", "20"], 2: ["30"], 3: ["5", "5"], 5: ["5"]}


def test_new_rows_come_with_their_own_side_tables_and_no_training_file(tmp_path):
    roles = pickle.loads(pickle.dumps(read(tmp_path / "old", PLAIN | DEVICES | {"shops.csv": SHOPS})[0].roles))
    rows, devices = TEST.assign(id=TEST["id"] + 100), pd.DataFrame({"id": [141, 142], "os": "new"})
    pieces = {"test_device_0.csv": devices[:1], "test_device_1.csv": devices[1:].rename(columns=str.upper)}
    notes = []
    new = read_new_inputs(
        write(tmp_path / "new", {"hidden.csv": rows, "other.csv": "p,q\n1,2\n"} | pieces), roles, notes
    )
    assert (cells(new.test), list(new.side), cells(new.side["device"])) == (cells(rows), ["device"], cells(devices))
    assert "Not used, not needed to predict: other.csv" in notes
    for alone in (rows, tmp_path / "new/hidden.csv"):
        assert cells(read_new_inputs(alone, roles, []).test) == cells(rows)


def test_new_rows_do_not_get_the_side_rows_of_training_rows_with_the_same_ids(tmp_path):
    new = read_new_inputs(tmp_path, read(tmp_path, numbered_from_one())[0].roles, [])
    assert (new.test.name, cells(new.side["pay"])["paid"]) == ("test.csv", ["5"] * 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"test.csv": TEST, "shops.csv": SHOPS[["shop"]]}, r"shops\.csv lacks size"),
        ({"train.csv": TRAIN, "shops.csv": SHOPS}, "has no test file"),
        ({"a.csv": TEST, "b.csv": TEST}, r"a\.csv or b\.csv"),
    ],
)
def test_a_new_folder_that_does_not_fit_is_refused(files, message, tmp_path):
    roles = read(tmp_path / "old", PLAIN | {"shops.csv": SHOPS})[0].roles
    with pytest.raises(InputError, match=message):
        read_new_inputs(write(tmp_path / "new", files), roles, [])
