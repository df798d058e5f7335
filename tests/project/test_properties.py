"""What must hold for any table, through the Python API."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import project, tables

from medalist import InputError, LightGBM, Linear, Model, Neighbours, TargetEncoding

CELLS = [
    st.floats(),
    st.integers(-3, 3),
    st.integers(-(2**62), 2**62),
    st.booleans(),
    st.sampled_from(["a", "b", "NA", "=1", "汉字", "1,5"]),
    st.text(max_size=8),
    st.lists(st.sampled_from(["red", "sofa", "the", "2-pack", "好"]), max_size=9).map(" ".join),
    st.dates().map(str),
    st.just(1),
]
TARGETS = [
    st.floats(-1e6, 1e6),
    st.booleans(),
    st.sampled_from(["x", "y", "z"]),
    st.integers(1, 4),
    st.sampled_from([0, 1, None]),
]


@st.composite
def competitions(draw):
    n_train, n_test = draw(st.sampled_from([30, 12, 60, 5, 2])), draw(st.sampled_from([7, 1]))
    random = np.random.default_rng(draw(st.integers(0, 99)))

    def column(cells, rows):
        pool = draw(st.lists(cells, min_size=2, max_size=12, unique_by=repr))
        return [pool[place] for place in random.integers(len(pool), size=rows)]

    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))
    rows = n_train + n_test
    table = pd.DataFrame({f"c{i}": column(cells | st.none(), rows) for i, cells in enumerate(kinds)})
    table.insert(0, "id", range(rows))
    return table[:n_train].assign(y=column(draw(st.sampled_from(TARGETS)), n_train)), table[n_train:]


@settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(competitions())
def test_any_small_table_gives_a_valid_submission_or_a_clear_error(tmp_path_factory, competition):
    train, test = competition
    output, inferred = tmp_path_factory.mktemp("any"), dict.fromkeys(["metric", "splitter", "features"])
    try:
        result = project(output, train=train, test=test, id="id", target="y", **inferred).run()
    except InputError as error:
        assert "failed" not in str(error), "a crash in a learner or a feature is not the user's fault"
        return
    submission = pd.read_csv(output / "submission.csv")
    assert submission["id"].tolist() == test["id"].tolist()
    assert submission.shape == result.submission.shape and submission.notna().all(axis=None)
    assert np.isfinite(submission.select_dtypes("number")).all(axis=None)
    assert "failed" not in set(result.leaderboard["status"])


@pytest.mark.parametrize("changes", [{}, {"models": None, "time_limit": 300}], ids=["listed", "default"])
def test_a_table_with_no_usable_column_is_refused(changes, tmp_path):
    train, test, _ = tables()
    train, test = train[["id", "a", "y"]], test[["id"]].assign(a=None)
    with pytest.raises(InputError, match="no column to learn from"):
        project(tmp_path, train=train, test=test, target="y", features=None, **changes).run()


@pytest.mark.parametrize("dropped", [[], ["id"]], ids=["with ids", "without"])
def test_the_order_of_the_test_rows_changes_no_prediction(dropped, tmp_path):
    train, test = (table.drop(columns=dropped) for table in tables()[:2])
    order = np.random.default_rng(0).permutation(len(test))
    first, second = (
        project(tmp_path / name, train=train, test=rows, features=None).run().submission["y"].to_numpy()
        for name, rows in [("first", test), ("second", test.iloc[order])]
    )
    assert second.tolist() == first[order].tolist()


@pytest.mark.parametrize(
    "splitter",
    [
        "holdout:share=0.5",
        "kfold:folds=3,repeats=2",
        "stratified:folds=3",
        "same:by=shop,folds=3",
        "group:by=shop,folds=3",
        "overlap:by=shop,unseen=0.5,folds=3",
        "time:by=day,folds=3,horizon=20D",
    ],
)
def test_with_shuffled_labels_cv_is_at_chance(splitter, tmp_path):
    random, rows = np.random.default_rng(0), 1200
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"]).assign(
        id=range(rows),
        shop=[f"s{shop}" for shop in random.integers(300, size=rows)],
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) // 10, "D"),
    )
    train, test = table[:1000].assign(y=random.permutation(1000) % 2), table[1000:]
    models = [Linear(), *(LightGBM(rounds=30, learning_rate=0.3, num_leaves=leaves) for leaves in (4, 16, 32))]
    if not splitter.startswith("holdout"):
        models.append(Model(LightGBM(rounds=20), features=(), inputs=[Model(model) for model in models]))
    supervised = [TargetEncoding(["shop"]), Neighbours(["a", "b", "c"])]
    changes = {"metric": "auc", "splitter": splitter, "features": None, "extra_features": supervised, "models": models}
    result = project(tmp_path, train=train, test=test, **changes).run()
    assert set(result.leaderboard["status"]) == {"finished"}
    assert result.cv_error < 0.04 and abs(result.cv - 0.5) < 3 * result.cv_error
