"""Inputs that cannot work on the test rows are left out, and real ones are not."""

import numpy as np
import pandas as pd
import pytest
from inference_kit import IS_TEST, N_TRAIN, NOISE, A, N, files

Y = (A + NOISE > 0).astype(int)
IDS = np.arange(N) + 1


@pytest.mark.parametrize(
    ("in_train", "in_test"),
    [
        (Y * np.abs(NOISE), 0),
        (Y * 30 + A, -999),
        (np.where(Y, "paid", "none"), "none"),
        (np.where(Y, A, np.nan), np.nan),
    ],
    ids=["zero", "placeholder", "word", "blank"],
)
def test_a_column_known_only_afterwards_is_left_out_unless_kept(in_train, in_test, load):
    tables = files(y=Y, after=np.where(IS_TEST, in_test, in_train))
    competition = load(tables, target="y")
    assert list(competition.rows) == ["a"]
    assert sum("after" in note for note in competition.notes if note.startswith(("Left out", "Dropped"))) == 1
    assert list(load(tables, target="y", keep=["after"]).rows) == ["a", "after"]


def test_a_flag_that_is_off_for_the_whole_test_period_stays(load):
    day = pd.date_range("2023-01-01", periods=N)
    holiday = ((np.arange(N) % 100 < 25) & ~IS_TEST).astype(int)
    competition = load(files(y=10 * holiday + A, day=day, holiday=holiday, year=np.where(np.arange(N) < 150, 1, 2)))
    assert list(competition.rows) == ["a", "day", "holiday", "year"]


def test_three_test_rows_say_nothing_about_a_column(load):
    tables = files(y=Y, spend=np.where(IS_TEST, 0, Y * np.abs(NOISE)), note=np.where(IS_TEST, np.nan, A**2))
    assert list(load(tables | {"test": tables["test"][:3]}, target="y").rows) == ["a", "spend", "note"]


def test_a_side_table_that_covers_training_rows_only_is_left_out_unless_kept(load):
    tables = files(y=Y) | {"outcomes": pd.DataFrame({"id": IDS, "outcome": np.where(Y, "left", "stayed")})[:N_TRAIN]}
    competition = load(tables)
    assert competition.tables == {}
    assert any("outcomes" in note and "keep=['outcomes']" in note for note in competition.notes)
    assert list(load(tables, keep=["outcomes"]).tables) == ["outcomes"]


def test_a_training_side_table_is_not_joined_to_test_rows_that_count_from_one_again(load):
    outcomes = pd.DataFrame({"id": IDS, "outcome": np.where(Y, "left", "stayed")})[:N_TRAIN]
    assert load(files(y=Y, id=np.arange(N) % N_TRAIN + 1) | {"outcomes": outcomes}).tables == {}


def test_a_side_column_that_is_blank_for_test_rows_goes_and_the_rest_stays(load):
    side = pd.DataFrame({"id": IDS, "age": NOISE, "closed": np.where(IS_TEST, np.nan, Y + A / 9)})
    assert list(load(files(y=Y) | {"accounts": side}).tables["accounts"]) == ["id", "age"]


def test_a_side_table_that_covers_far_fewer_test_rows_is_a_doubt(load):
    side = pd.DataFrame({"id": IDS, "age": NOISE})[~IS_TEST | (IDS % 3 == 0)]
    competition = load(files(y=Y) | {"accounts": side})
    assert list(competition.tables) == ["accounts"]
    assert ["accounts" in doubt for doubt in competition.doubts] == [True]


def original(rows):
    return pd.DataFrame({"a": A[rows], "b": NOISE[rows], "y": Y[rows]})


def test_an_original_data_set_gives_extra_rows_but_no_copies_of_training_rows(load):
    outside = pd.concat([original(slice(100)).assign(a=A[:100] + 9), original(slice(20))])
    tables = files(y=Y, b=NOISE) | {"original": outside}
    competition = load(tables)
    assert competition.rows["a"][competition.extra_rows].tolist() == pytest.approx(A[:100] + 9)
    assert competition.id_values[[0, N]].tolist() == [1, -1]
    assert load(tables, extra_train=False).extra_labels is None


def test_a_file_with_the_test_rows_answers_is_not_used(load):
    competition = load(files(y=Y, b=NOISE) | {"full": original(IS_TEST)})
    assert (competition.extra_labels, competition.tables) == (None, {})
