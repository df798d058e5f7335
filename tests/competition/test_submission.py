import json

import numpy as np
import pandas as pd
import pytest

from medalist.competition.examples import write_example
from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


def with_target(sample=None, **targets):
    n = len(next(iter(targets.values())))
    files = {"train": pd.DataFrame({"id": range(n), "x": np.arange(n) / 2, **targets}), "test": "id,x\n901,1\n900,2\n"}
    return files if sample is None else files | {"sample_submission": sample}


def written(competition, decoded):
    return competition.layout.frame(np.array(decoded)).to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "010", "003", "0100", "1"],
        [str(9223372036854775801 + at) for at in (3, 1, 4, 0, 2)],
        ["0001_01", "0001_02", "0003_01", "0002_01", "0002_02"],
        [f"2011-01-0{day} 05:00:00" for day in (1, 2, 5, 3, 4)],
        ["1.10", "1.1", "NA", "1e3", "1.100"],
    ],
)
def test_ids_keep_their_spelling_and_the_samples_order(ids, load, tmp_path):
    table = pd.DataFrame({"key": ids, "x": [0.5, 1.5, 2.5, 3.5, 4.5], "y": [1.5, 2.5, 0, 0, 0]})
    sample = pd.DataFrame({"Key ": [ids[3], ids[4], ids[2]], "Y": 0})
    competition = load({"train": table[:2], "test": table[2:].drop(columns="y"), "sample": sample}, metric="rmse")
    competition.layout.write(competition.rows[["x"]].to_numpy()[competition.test_rows], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"Key ,Y\n{ids[3]},3.5\n{ids[4]},4.5\n{ids[2]},2.5\n"
    assert list(competition.train_ids) == ids[:2]


@pytest.mark.parametrize("has_id", [True, False])
def test_the_test_files_row_order_is_moot(has_id, tables, load, assert_same):
    train, test = (tables[name].drop(columns=[] if has_id else ["id"]) for name in ("train", "test"))
    shuffled = test.sample(frac=1, random_state=0)
    first, second = load({"train": train, "test": test}), load({"train": train, "test": shuffled})
    assert_same(first, second)
    submission = second.layout.frame(second.rows[["Unit Price"]].to_numpy()[second.test_rows])
    assert submission["churn"].tolist() == shuffled["Unit Price"].tolist()
    assert submission["id"].tolist() == [str(at) for at in (shuffled["id"] if has_id else range(20))]


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("Id,y\n2_b,0\n1_b,0\n1_a,0\n", ["Id,y", "2_b,3.5", "1_b,2.5", "1_a,1.5"]),
        ("dept,store,y\nb,2,0\nb,1,0\na,1,0\n", ["dept,store,y", "b,2,3.5", "b,1,2.5", "a,1,1.5"]),
        ("Row,y\n1,0\n2,0\n3,0\n", ["Row,y", "1,1.5", "2,2.5", "3,3.5"]),
        ("y\n0\n0\n0\n", ["y", "1.5", "2.5", "3.5"]),
    ],
)
def test_ids_that_are_no_single_column(sample, expected, load):
    train, test = "store,dept,x,y\n1,c,0.5,1.5\n2,a,0.7,2.5\n", "store,dept,x\n1,a,1.5\n1,b,2.5\n2,b,3.5\n"
    competition = load({"train": train, "test": test, "sample": sample}, metric="mae")
    assert list(competition.rows) == ["store", "dept", "x"]
    assert written(competition, competition.rows[["x"]][2:]) == expected


@pytest.mark.parametrize(
    ("settings", "sample", "kind", "metric"),
    [
        ({"metric": "rmse"}, None, "regression", "rmse"),
        ({"metric": "rmsle"}, "id,y\n900,2\n901,2\n", "regression", "rmsle"),
        ({"metric": "qwk"}, None, "ordinal", "qwk"),
        ({"metric": "accuracy"}, None, "multiclass", "accuracy"),
        ({"metric": "mae", "task": "ordinal"}, None, "ordinal", "mae"),
        ({}, "id,p2,p5,p10\n900,0,0,1\n901,0,0,1\n", "multiclass", "mlogloss"),
        ({}, "id,y\n900,2\n901,2\n", "multiclass", "accuracy"),
        ({}, "id,y\n900,4.5\n901,4.5\n", "regression", "rmse"),
    ],
)
def test_the_metric_and_the_sample_settle_what_integers_are(settings, sample, kind, metric, load):
    competition = load(with_target(sample, y=[10, 2, 5] * 4), **settings)
    assert (competition.task.kind, competition.metric.name) == (kind, metric)
    assert competition.labels[:3, 0].tolist() == ([10, 2, 5] if kind == "regression" else [2, 0, 1])
    assert competition.task.classes == (() if kind == "regression" else ("2", "5", "10"))


def test_probabilities_follow_the_samples_order_and_prefix(load):
    competition = load(with_target("id,predict_10,predict_1,predict_11\n901,0,0,0\n900,0,0,0\n", y=[1, 10, 11] * 3))
    expected = ["id,predict_10,predict_1,predict_11", "901,0.3,0.5,0.2", "900,0.2,0.1,0.7"]
    assert written(competition, [[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]]) == expected


@pytest.mark.parametrize("labels", [("False", "True"), ("Class_1", "Class_2"), ("0", "1"), ("-1", "1"), ("01", "02")])
def test_labels_come_back_as_they_were_spelt(labels, load):
    competition = load(with_target(y=[labels[1], labels[0], ""] * 2), metric="accuracy")
    assert written(competition, [[0.0], [1.0]]) == ["id,y", f"901,{labels[1]}", f"900,{labels[0]}"]


def test_rare_and_absent_classes_have_their_columns(load):
    competition = load(with_target("id,a,b,c,d\n900,0,0,0,1\n901,0,0,0,1\n", y=["a", "b"] * 5 + ["d"]))
    assert competition.task.classes == ("a", "b", "d")
    assert written(competition, [[0.5, 0.4, 0.1]] * 2)[1] == "900,0.5,0.4,0.0,0.1"


def test_a_binary_target_with_a_column_for_each_class(load):
    competition = load(with_target("id,yes,no\n900,1,0\n901,1,0\n", y=["yes", "no"] * 3), metric="logloss")
    assert written(competition, [[0.75], [0.5]]) == ["id,yes,no", "900,0.75,0.25", "901,0.5,0.5"]


def test_without_an_id_an_empty_test_row_keeps_its_place(load):
    files = {"train": "x,z,y\n0.5,1.5,0\n1.5,0.5,1\n", "test": "x,z\n2.5,1\n,\n3.5,1\n"}
    competition = load(files)
    assert written(competition, competition.rows[["x"]][2:].fillna(0)) == ["id,y", "0,2.5", "1,0.0", "2,3.5"]


def test_map_at_k_joins_labels_with_spaces(load):
    competition = load(with_target(y=["a", "b", "c"] * 3), metric="map@2")
    assert written(competition, [[2, 0], [1, 2]]) == ["id,y", "901,b c", "900,c a"]


def test_one_hot_targets_are_classes_unless_the_metric_scores_each(load):
    files = with_target("id,c,a,b\n900,0,0,0\n901,0,0,0\n", a=[1, 0, 0] * 2, b=[0, 1, 0] * 2, c=[0, 0, 1] * 2)
    classes, several = load(files, metric="mlogloss"), load(files, metric="auc")
    assert [classes.task.classes[int(at)] for at in classes.labels[:3, 0]] == ["a", "b", "c"]
    assert written(classes, [[0.1, 0.2, 0.7]] * 2)[:2] == ["id,c,a,b", "900,0.1,0.2,0.7"]
    assert (several.task.kind, several.task.targets, several.labels[0].tolist()) == (
        "binary",
        ("c", "a", "b"),
        [0, 1, 0],
    )


def test_several_binary_targets_each_keep_their_spelling(load):
    files = with_target(a=["no", "yes", "yes"], b=[True, False, True])
    assert written(load(files, target=["a", "b"], metric="f1"), [[1, 0], [0, 1]]) == [
        "id,a,b",
        "901,no,True",
        "900,yes,False",
    ]


def test_ranks_spelt_as_words_take_their_order_from_the_settings(load):
    files = with_target(y=["low", "high", "medium"] * 3)
    with pytest.raises(InputError, match="classes"):
        load(files, metric="qwk")
    competition = load(files, metric="qwk", classes=["low", "medium", "high"])
    assert (competition.task.kind, competition.labels[:3, 0].tolist()) == ("ordinal", [0, 2, 1])


def test_two_candidate_targets_are_a_question(load):
    files = with_target("id,prediction\n900,1\n901,1\n", rating=[1, 2, 3, 4], spread=[0.1, 0.5, 0.2, 0])
    with pytest.raises(InputError, match=r"Which is the target: rating, spread\?.*--target"):
        load(files)
    assert written(load(files, target="rating", metric="qwk"), [[0], [3]]) == ["id,prediction", "900,1", "901,4"]


def test_a_word_in_a_numeric_target_is_refused(load):
    with pytest.raises(InputError, match="'oops'"):
        load(with_target(y=["oops", *(at / 3 for at in range(50))]))


@pytest.mark.parametrize(
    ("name", "shape", "kind", "kinds"),
    [("default", (569, 30), "binary", {"number"}), ("search", (2000, 2), "ordinal", {"text"})],
)
def test_examples(name, shape, kind, kinds, tmp_path):
    metric = write_example(name, tmp_path)
    competition = load_competition(Source(input=tmp_path, metric=metric))
    assert (competition.rows.shape, competition.task.kind, set(competition.kinds.values())) == (shape, kind, kinds)


def test_the_search_example_rewards_matching_words(tmp_path):
    write_example("search", tmp_path)
    train = pd.read_csv(tmp_path / "train.csv")
    shared_words = [len(set(row.query.split()) & set(row.title.lower().split())) for row in train.itertuples()]
    assert 0.5 < np.corrcoef(shared_words, train["relevance"])[0, 1] < 0.9


def test_the_shared_competitions(shared):
    for folder in sorted((shared / "competitions").iterdir()):
        task = json.loads((folder / "task.json").read_text())
        competition = load_competition(Source(input=folder / "input", metric=task["metric"]))
        assert (competition.ids.name, competition.n_train) == (task["id"], task["train_rows"])
        assert list(competition.task.targets) == list(np.atleast_1d(task["target"]))
        sample = pd.read_csv(folder / "input/sample_submission.csv", dtype=str)
        submission = competition.layout.frame(np.zeros((competition.n_test, competition.task.width)))
        assert list(submission) == list(sample)
        assert (
            list(submission[task["id"]])
            == list(sample[task["id"]])
            == list(competition.test_ids.iloc[competition.layout.order])
        )


@pytest.mark.parametrize(
    ("name", "metric", "start"),
    [
        ("titanic", "accuracy", ["PassengerId,Survived", "892,1"]),
        ("bike-sharing", "rmsle", ["datetime,count", "2011-01-20 00:00:00,1.0"]),
        ("amazon", "auc", ["id,ACTION", "1,1.0"]),
        ("give-me-some-credit", "auc", ["id,SeriousDlqin2yrs", "1,1.0"]),
        ("tianchi-diabetes", "rmse", ["id,血糖", "5733,1.0"]),
        ("walmart", "mae", ["Id,Weekly_Sales", "1_1_2012-11-02,1.0"]),
        ("dengai", "mae", ["city,year,weekofyear,total_cases", "sj,2008,18,1.0"]),
        ("recruit", "rmsle", ["id,visitors", "air_00a91d42b08b08d9_2017-04-23,1.0"]),
        ("whats-cooking", "accuracy", ["id,cuisine", "18009,british"]),
        ("financial-inclusion", "mae", ["unique_id,bank_account", "uniqueid_1 x Kenya,1.0"]),
        ("sendy", "rmse", ["Order_No,Time from Pickup to Arrival", "Order_No_19248,1.0"]),
        ("steam", "mse", ["id,target", "0,1.0"]),
        ("big-mart", "rmse", ["Item_Identifier,Outlet_Identifier,Item_Outlet_Sales", "FDW58,OUT049,1.0"]),
    ],
)
def test_the_shared_originals(name, metric, start, shared):
    competition = load_competition(Source(input=shared / "originals" / name, metric=metric))
    assert written(competition, np.ones((competition.n_test, 1)))[:2] == start
