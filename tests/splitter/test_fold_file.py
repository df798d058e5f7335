import json

import numpy as np
import pandas as pd
import pytest

from medalist.runtime.errors import InputError
from medalist.splitter.fold_file import read_folds, settle_folds
from medalist.splitter.folds import FoldKind


@pytest.fixture
def path(tmp_path):
    return tmp_path / "folds.csv"


@pytest.mark.parametrize("splitter", [None, "overlap:by=store", "time:by=day,gap=36h", "time:by=x,horizon=0.1"])
def test_the_file_is_plain_and_travels_alone(competition_of, sales, path, tmp_path, splitter):
    frame = sales().rename({0: "007", 1: 'a,"b"\nc', 2: "NA", 3: "血"})
    made = settle_folds(competition_of(frame), path, splitter)
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert list(table["id"]) == list(frame.index.astype(str))
    assert list(np.flatnonzero(table["split_0"] == "valid")) == list(made.valid(0))
    assert json.loads(table["medalist"][0])["format"] == 1

    theirs = settle_folds(competition_of(frame[::-1]), tmp_path / "mate/folds.csv", adopt=path)
    assert np.array_equal(theirs.roles[:, ::-1], made.roles)
    assert (theirs.kind, theirs.reason, theirs.key_by_id) == (made.kind, made.reason, made.key_by_id)
    assert settle_folds(competition_of(frame), tmp_path / "mate/folds.csv", splitter).key == made.key


def test_it_outlives_a_new_seed_test_file_or_task_and_an_equal_splitter(competition_of, sales, path):
    frame = sales()
    is_test = frame.index >= 1500
    made, written = settle_folds(competition_of(frame, is_test), path), path.read_bytes()
    assert settle_folds(competition_of(frame, is_test), path, "stratified", seed=3).key == made.key
    frame.loc[is_test, "day"] += pd.Timedelta("300D")
    assert settle_folds(competition_of(frame[:1900], is_test[:1900], "ordinal"), path).key == made.key
    assert path.read_bytes() == written


@pytest.mark.parametrize(
    ("change", "splitter", "message"),
    [
        (lambda frame: frame.rename({5: "new"}), None, "lacks 1 of the training ids, such as 'new'"),
        (lambda frame: frame.drop(5), None, "such as '5', are not among the training rows"),
        (lambda frame: frame.assign(y=frame["y"].mask(frame.index == 5, 9)), None, "the labels in y"),
        (lambda frame: frame.drop(columns="store"), None, "'store'"),
        (lambda frame: frame, "kfold", "Unset it to keep them"),
    ],
)
def test_it_is_never_silently_remade(competition_of, sales, path, change, splitter, message):
    settle_folds(competition_of(sales()), path, "group:by=store")
    written = path.read_bytes()
    with pytest.raises(InputError, match=f"{message}.*another output folder.*old trials are kept"):
        settle_folds(competition_of(change(sales())), path, splitter)
    assert path.read_bytes() == written


def test_adopting_never_replaces_other_folds(competition_of, sales, path, tmp_path):
    competition = competition_of(sales())
    mine = settle_folds(competition, path)
    settle_folds(competition, tmp_path / "theirs.csv", seed=1)
    with pytest.raises(InputError, match="has other folds"):
        settle_folds(competition, path, adopt=tmp_path / "theirs.csv")
    assert settle_folds(competition, path, adopt=path).key == mine.key


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: text.rindex("\n", 0, 9000) + 1],
        lambda text: text[:-9],
        lambda text: text[:150],
        lambda text: "",
        lambda text: text.replace('"train","valid"', '"valid","train"', 1),
        lambda text: text.replace("valid", "vaild", 1),
    ],
)
def test_a_truncated_or_edited_file_is_noticed(competition_of, sales, path, damage):
    competition = competition_of(sales())
    settle_folds(competition, path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match="cut short or was edited"):
        settle_folds(competition, path)


def test_a_plain_file_is_adopted_with_the_kind_that_the_data_shows(competition_of, sales, path, tmp_path):
    frame, plain = sales(), tmp_path / "plain.csv"
    frame.assign(kfold=frame["store"] % 4 - 1).sample(frac=1, random_state=0).to_csv(plain, index_label="id")
    competition = competition_of(frame[:1800])
    folds = settle_folds(competition, path, adopt=plain)
    assert (folds.n_splits, folds.kind) == (3, FoldKind("group", ("store",)))
    assert list(folds.valid(0)) == list(np.flatnonzero(frame["store"][:1800] % 4 == 1))
    assert settle_folds(competition, path).key == settle_folds(competition, path, adopt=plain).key == folds.key

    pd.DataFrame({"run1": frame.index % 2, "run2": frame.index % 3}).to_csv(plain)
    assert (read_folds(plain, competition).n_splits, read_folds(plain, competition).kind) == (5, FoldKind())


@pytest.mark.parametrize(
    ("text", "message"),
    [("id,fold\n0,0\n0,1\n", "more than once"), ("id,a,b\n0,0,1\n", "Name it `fold`"), ("id\n0\n", "holds no folds")],
)
def test_a_bad_plain_file(competition_of, sales, path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_folds(path, competition_of(sales()))


def test_format_1_keeps_its_keys(competition_of, path):
    """Teams hold such files for weeks, across upgrades of medalist and pandas."""
    settle_folds(competition_of(pd.DataFrame({"y": [0.5, 2, 7]}, index=["a", "b", "c"])), path)
    about = json.loads(pd.read_csv(path)["medalist"][0])
    assert (about["labels_key"], about["folds_key"]) == ("fdfea399633d9d46", "77f33dab10776f7a")
