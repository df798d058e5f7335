"""Files that do not have one row for each prediction, and submissions that do not either."""

import numpy as np
import pandas as pd
import pytest
from inference_kit import N_TRAIN, A, N, files, reloaded

from medalist.runtime.errors import InputError

DAYS = pd.date_range("2024-01-01", periods=24).strftime("%Y-%m-%d")


def with_column(competition, name):
    """The submission whose prediction is one of the test rows' inputs."""
    return competition.layout.frame(competition.rows[name].to_numpy(float)[competition.test_rows])


def test_labels_in_their_own_file_are_joined_on_several_columns(load):
    grid = pd.DataFrame({"city": np.repeat(["sj", "iq"], 30), "week": np.tile(np.arange(30), 2), "x": A[:60]})
    train, test = grid[grid["week"] < 24], grid[grid["week"] >= 24]
    labels = train.assign(cases=train["x"] * 2).drop(columns="x").sample(frac=1, random_state=0)
    sample = test.drop(columns="x").assign(cases=0)
    competition = load({"train_features": train, "train_labels": labels, "test": test, "submission_format": sample})
    np.testing.assert_allclose(competition.labels[:, 0], train["x"] * 2)
    assert with_column(competition, "x")["cases"].tolist() == test["x"].tolist()


@pytest.mark.parametrize("form", ["labels file", "labels file, no sample", "label on each row"])
def test_many_rows_for_each_id_become_one_row_and_a_side_table(form, load):
    who = np.arange(60).repeat(4)
    rows = pd.DataFrame({"who": [f"c{at}" for at in who], "day": np.tile(DAYS[[2, 3, 0, 1]], 60), "spend": A[:240]})
    rows["town"], labels = who % 3 * 1.5, pd.DataFrame({"who": rows["who"][:160], "y": who[:160] % 2})
    tables = {"train": rows[:160], "train_labels": labels.drop_duplicates(), "test": rows[160:]}
    if form == "label on each row":
        tables = {"train": rows[:160].assign(y=labels["y"]), "test": rows[160:]}
    if form != "labels file, no sample":
        tables["sample_submission"] = pd.DataFrame({"who": rows["who"][160::4], "y": 0})
    competition = load(tables)
    assert (competition.labels[:, 0].tolist(), list(competition.rows)) == ([0, 1] * 20, ["town", "last spend"])
    assert competition.tables["events"]["spend"].tolist() == rows["spend"].tolist()
    expected = {"who": rows["who"][160::4].tolist(), "y": rows["spend"][161::4].tolist()}
    assert with_column(competition, "last spend").to_dict("list") == expected
    new = reloaded(competition, rows[160:])
    assert (with_column(new, "last spend").to_dict("list"), len(new.tables["events"])) == (expected, 80)


@pytest.mark.parametrize("joiner", ["_", "-", " x ", None])
def test_with_no_test_file_the_rows_are_in_the_samples_ids(joiner, load):
    grid = pd.MultiIndex.from_product([DAYS, ["air_a", "air_b-1", "c"], [1, 2]]).to_frame(
        False, ["day", "shop", "item"]
    )
    grid["size"] = grid["shop"].str.len()
    train, test = grid[:120].assign(sales=np.arange(120) / 2), grid[120:][::-1]
    ids = test["shop"] + (joiner or "") + test["item"].astype(str) + (joiner or "") + test["day"]
    sample = (test[["day", "shop", "item"]] if joiner is None else ids.to_frame("id")).assign(sales=0)
    competition = load({"visits": train, "sample_submission": sample})
    found = competition.rows.iloc[competition.test_rows].iloc[competition.layout.order]
    assert (
        found[list(test)].astype(str).to_numpy().tolist()
        == test.astype({"size": float, "item": float}).astype(str).to_numpy().tolist()
    )
    submission = with_column(competition, "size")
    assert submission.astype(str).equals(sample.assign(sales=test["size"] * 1.0).astype(str).reset_index(drop=True))
    assert with_column(reloaded(competition, sample), "size").equals(submission)


def test_a_day_number_in_the_id_is_told_from_a_shop_number_and_stays_a_number(load):
    train = pd.DataFrame({"shop": np.tile([1, 2, 3], 40), "day": np.arange(40).repeat(3), "y": A[:120]})
    sample = pd.DataFrame({"id": ["40_1", "40_2", "40_3", "41_1"], "y": 0})
    competition = load({"train": train, "sample_submission": sample})
    assert competition.kinds == {"shop": "key", "day": "number"}
    assert with_column(competition, "day")["y"].tolist() == [40, 40, 40, 41]


@pytest.mark.parametrize("has_test_file", [False, True])
@pytest.mark.parametrize("outputs", [["next"], ["F1", "F2"]])
def test_months_as_columns_continue_by_months(outputs, has_test_file, load):
    train = pd.DataFrame(np.arange(60).reshape(5, 12) % 4, columns=[f"2020-{month:02}" for month in range(1, 13)])
    pages = pd.DataFrame({"page": list("abcde")})
    tables = {"train": pages.join(train), "sample_submission": pages.assign(**dict.fromkeys(outputs, 0))}
    competition = load(tables | ({"test": pages} if has_test_file else {}))
    submission = competition.layout.frame(competition.rows["date"].dt.month.to_numpy()[60:])
    assert submission.iloc[4].to_dict() == {"page": "e"} | {name: at + 1 for at, name in enumerate(outputs)}


def test_the_rows_that_the_sample_lists_may_be_unlabelled_in_the_only_file(load):
    table = pd.DataFrame({"shot": np.arange(N), "a": A, "made": np.where(np.arange(N) % 5, A > 0, np.nan)})
    competition = load({"data": table, "sample_submission": table[::5][["shot"]].assign(made=0.5)})
    assert (competition.n_train, with_column(competition, "a")["made"].tolist()) == (208, list(A[::5]))


@pytest.mark.parametrize("header", ["numbered", "calendar", "dates"])
def test_days_as_columns_are_a_forecast_in_the_samples_layout(header, load):
    names = list(DAYS[:20]) if header == "dates" else [f"d_{at + 1}" for at in range(20)]
    train = pd.DataFrame(np.arange(80).reshape(4, 20), columns=names)
    train = pd.concat([pd.DataFrame({"id": list("pqrs"), "price": [1.5, 2.5, 3.5, 4.5]}), train], axis=1)
    sample = pd.DataFrame({"id": list("srqp"), "F1": 0, "F2": 0, "F3": 0})
    side = {"calendar": pd.DataFrame({"date": DAYS, "d": [f"d_{at + 1}" for at in range(24)], "rain": A[:24]})}
    competition = load({"train": train, "sample_submission": sample} | (side if header == "calendar" else {}))
    rows = competition.rows
    day = rows["period"] if header == "numbered" else rows["date"].dt.day
    assert competition.labels[:, 0].tolist() == ((rows["price"] - 1.5) * 20 + day - 1)[:80].tolist()
    decoded = (rows["price"] * 100 + day).to_numpy()[80:]
    assert competition.layout.frame(decoded).iloc[0].to_dict() == {"id": "s", "F1": 471, "F2": 472, "F3": 473}
    assert reloaded(competition, sample).layout.frame(decoded).equals(competition.layout.frame(decoded))


def test_a_sample_may_join_ids_and_list_the_training_rows_too(load):
    land = np.where(np.arange(N) % 2, "Kenya", "Rwanda")
    tables = files(y=np.where(A > 0, "Yes", "No"), id=[f"u_{at // 2}" for at in range(N)], land=land)
    sample = pd.DataFrame({"ID": [f"u_{at // 2} x {land[at]}" for at in range(N)], "y": 0})
    submission = with_column(load(tables | {"sample_submission": sample}, metric="mae"), "a")
    assert submission.to_dict("list") == {"ID": list(sample["ID"]), "y": [*(A[:N_TRAIN] > 0), *A[N_TRAIN:]]}


def test_the_best_classes_as_several_rows(load):
    tables = files(y=["x", "y", "z", "w"] * 65, sample={"y": "x"})
    tables["sample_submission"] = tables["sample_submission"].iloc[np.arange(60).repeat(2)]
    submission = load(tables, metric="map@2").layout.frame(np.tile([3, 0], (60, 1)))
    assert submission[:3].to_numpy().tolist() == [["201", "z"], ["201", "w"], ["202", "z"]]


def test_a_sample_with_an_index_column_keeps_it(load):
    tables = files(sample={"y": 0})
    tables["sample_submission"] = tables["sample_submission"].reset_index(drop=True).to_csv()
    assert with_column(load(tables), "a").to_csv(index=False).splitlines()[:2] == [",id,y", f"0,201,{A[200]}"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sample: sample.assign(id=sample["id"] + 1), "asks for 1 ids"),
        (lambda sample: sample.assign(spread=0), "has the columns y, spread"),
    ],
)
def test_a_sample_that_cannot_be_matched_stops_the_run(change, message, load):
    tables = files(sample={"y": 0})
    with pytest.raises(InputError, match=message):
        load(tables | {"sample_submission": change(tables["sample_submission"])}, target="y")


def best_first(predictions, test):
    ordered = test.assign(score=predictions["y"], id=predictions["id"]).sort_values(["query", "score"], ascending=False)
    return (
        ordered.groupby("query", observed=True)["id"].agg(lambda ids: " ".join(map(str, ids))).rename("best").to_frame()
    )


def test_a_function_shapes_the_submission_and_must_match_the_sample(load, tmp_path):
    tables = files(query=np.arange(N) // 2)
    tables["sample_submission"] = pd.DataFrame({"query": np.arange(100, 130), "best": "1 2"})
    settings = {"metric": "ndcg@2", "group": "query"}
    competition = load(tables, submission=best_first, **settings)
    assert with_column(competition, "a").iloc[0].tolist() == [100, "201 202" if A[200] > A[201] else "202 201"]
    with pytest.raises(InputError, match=r"29 rows, but sample_submission\.csv has 30"):
        short = load(tables, submission=lambda *frames: best_first(*frames)[1:], **settings)
        short.layout.write(np.zeros((60, 1)), tmp_path / "submission.csv")
    assert not (tmp_path / "submission.csv").exists()
