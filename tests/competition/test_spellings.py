"""A column is read once over all its files, and no odd cell changes what it is."""

import datetime

import numpy as np
import pandas as pd
import pytest
from inference_kit import IS_TEST, N_TRAIN, NOISE, A, N, files, first_lines, suggested

from medalist.runtime.errors import InputError

COUNT = np.arange(N) * 37 % 900 + 100


@pytest.mark.parametrize(
    ("in_train", "in_test", "values"),
    [
        ([f"{at % 2 * '1.'}{n}.000" for at, n in enumerate(COUNT)], [f"{n}.000" for n in COUNT], COUNT * 1000.0),
        ([f"{n / 10}%" for n in COUNT], [f"{n / 10}" for n in COUNT], COUNT / 1000),
        ([f"{n / 10}%" for n in COUNT], [f"{n / 1000}" for n in COUNT], COUNT / 1000),
        ([f"{n} kg" for n in COUNT], [f"{n}kg" for n in COUNT], COUNT),
        (
            [f"{n // 60 % 12 + 1}:{n % 60:02}:00 AM" for n in COUNT],
            [f"{n // 60}:{n % 60:02}" for n in COUNT],
            COUNT * 60,
        ),
    ],
    ids=["thousands", "per cent sign", "per cent scale", "unit", "time of day"],
)
def test_the_test_file_is_read_on_the_training_files_scale(in_train, in_test, values, load):
    rows = load(files(x=np.where(IS_TEST, in_test, in_train))).rows
    np.testing.assert_allclose(rows["x"][N_TRAIN:], values[N_TRAIN:])


def test_case_and_padding_make_no_new_level_but_short_codes_stay_apart(load):
    sex, code = np.array(["Male", "Female"] * 130), ["kr", "kR", "KR", "ab", "cd", "ef", "gh", "Gh", "ij", "kl"] * 26
    rows = load(files(sex=np.where(IS_TEST, np.char.add(np.char.lower(sex), " "), sex), code=code)).rows
    assert (rows["sex"].tolist(), rows["code"].tolist()) == (list(sex), code)


def test_two_digit_years_are_not_in_the_far_future_and_offsets_lie_east(load):
    born = [f"25/03/{30 + at % 65}" for at in range(N)]
    rows = load(files(born=born, at=[f"2024-01-{1 + at % 28:02} 12:00 GMT+3" for at in range(N)])).rows
    assert rows["born"].max() < pd.Timestamp(datetime.date.today()) + pd.Timedelta("800D")
    assert (rows["born"][40], set(rows["at"].dt.hour)) == (pd.Timestamp("1970-03-25"), {9})


def test_lettered_codes_that_cover_many_rows_make_a_category(load):
    competition = load(files(code=[["A1", "B2", str(at), str(at + 1), str(at % 70)][at % 5] for at in range(N)]))
    assert competition.kinds["code"] in ("category", "key")
    assert not competition.rows["code"].hasnans


@pytest.mark.parametrize(("stray", "every"), [("1O5", 150), ("<1.0", 5), ("70 kg", 60)])
@pytest.mark.parametrize("metric", [None, "rmse"])
def test_a_stray_cell_in_a_numeric_target_is_named(stray, every, metric, load):
    with pytest.raises(InputError, match=f"'{stray}', first on row 4"):
        load(files(y=np.where(np.arange(N) % every == 3, stray, COUNT % 83)), metric=metric)


def test_a_rare_stray_cell_adds_no_class_unless_asked(load):
    tables = files(y=np.where(np.arange(N) == 5, "O", np.where(A > 0, "1", "0")))
    assert suggested(load, tables, metric="auc").task.classes == ("0", "1", "O")


def test_a_target_with_a_unit_is_a_number_and_a_few_numbered_classes_may_have_a_word(load):
    assert load(files(y=[f"{n} kg" for n in COUNT])).labels[:, 0].tolist() == list(COUNT[:N_TRAIN])
    assert load(files(y=["1", "2", "3", "4+"] * 65)).task.classes == ("1", "2", "3", "4+")


def test_letter_case_adds_no_class_and_yes_stays_positive(load):
    competition = load(files(y=["Yes", "no", "Yes", "no", "yes"] * 52))
    assert (competition.task.classes, competition.labels[:5, 0].tolist()) == (("no", "Yes"), [1, 0, 1, 0, 1])


@pytest.mark.parametrize("label", [None, "All shops"])
def test_a_sum_row_is_not_trained_on(label, load):
    tables = files(y=COUNT / 4)
    total = pd.DataFrame({"id": [label], "y": [tables["train"]["y"].sum()]})
    competition = load(tables | {"train": pd.concat([tables["train"].astype({"id": object}), total])})
    assert competition.labels[:, 0].tolist() == list(COUNT[:N_TRAIN] / 4)


def test_rows_below_the_data_that_have_only_a_target_are_not_trained_on(load):
    tables = files(y=COUNT)
    footer = pd.DataFrame({"y": [COUNT.sum(), COUNT.mean()]})
    assert load(tables | {"train": pd.concat([tables["train"], footer])}).n_train == N_TRAIN


def test_a_quantity_that_never_repeats_stays_an_input(load):
    income = np.random.default_rng(0).choice(np.arange(20_000, 900_000), N, replace=False)
    tables = {name: table.drop(columns=["id", "a"]) for name, table in files(income=income, b=NOISE).items()}
    assert load(tables).kinds == {"income": "number", "b": "number"}


@pytest.mark.parametrize(("shown", "written"), [("50.0%", "25%"), (50.0, "25.0"), (0.5, "0.25")])
def test_the_submission_has_the_samples_scale(shown, written, load):
    competition = load(files(y=[f"{n / 10}%" for n in COUNT], sample={"y": shown}))
    assert first_lines(competition, [0.25]) == ["id,y", f"201,{written}"]


@pytest.mark.parametrize(
    ("classes", "shown", "written"),
    [(("No", "Yes"), 0, "1"), (("no", "yes"), "NO", "YES"), ((False, True), 1, "1"), ((0, 1), False, "True")],
)
def test_the_submission_has_the_samples_spelling(classes, shown, written, load):
    competition = load(files(y=np.where(A > 0, *classes[::-1]), sample={"y": shown}), metric="accuracy")
    assert first_lines(competition, [1]) == ["id,y", f"201,{written}"]


@pytest.mark.parametrize(
    ("y", "shown", "metric", "decoded", "written"),
    [
        (np.where(A > 0, "Good", "Bad"), 1, "accuracy", 1, "1"),
        (np.where(A > 0, "Good", "Bad"), 1, "mae", 1.0, "1.0"),
        ([f"{n / 10}%" for n in COUNT], 0, "rmse", 0.25, "25.0"),
    ],
)
def test_a_sample_that_leaves_the_spelling_open_is_a_question_whose_suggestion_works(
    y, shown, metric, decoded, written, load
):
    competition = suggested(load, files(y=y, sample={"y": shown}), metric=metric)
    assert first_lines(competition, [decoded]) == ["id,y", f"201,{written}"]


def test_the_suggestions_for_ambiguous_cells_and_targets_work(load):
    days = suggested(load, files(day=[f"0{1 + at % 9}/02/2024" for at in range(N)]))
    assert days.rows["day"][0] == pd.Timestamp("2024-02-01")
    amounts = suggested(load, files(y=COUNT, a=COUNT % 7, x=[f"1,{n}" for n in COUNT]))
    assert amounts.rows["x"][0] == 1100
    tables = files()
    assert suggested(load, tables | {"train": tables["train"].assign(remark="fine")}).task.targets == ("y",)
