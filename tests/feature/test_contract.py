"""What every registered feature promises. A new class needs an example here, unless `suggest` gives one."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from feature_kit import assert_same_block, new_rows, toy
from scipy import sparse

import medalist.feature as f
from medalist.competition.task import Task
from medalist.feature.engine.library import default_features, feature_classes
from medalist.feature.store import compute_now, fit_now
from medalist.splitter.folds import TRAIN, VALID, FoldKind, Folds

pytestmark = pytest.mark.filterwarnings("error")

N_TRAIN, N_ROWS = 240, 300
CLASSES = [name for name, kind in feature_classes().items() if kind.__module__.startswith("medalist.")]
CLASSES.remove("OriginalEncoding")  # It needs outside rows; see test_search.py.
NEEDS_A_MODEL = {"SentenceEmbedding", "EmbeddingSimilarity"}
TASKS = {
    "regression": Task.of("regression", ("y",)),
    "binary": Task.of("binary", ("y", "z"), ("0", "1")),
    "multiclass": Task.of("multiclass", ("y",), ("a", "b", "c")),
}
WORDS = "red steel hammer blue wooden table small garden lamp white door paint brush heavy drill rope".split()  # noqa: SIM905


@cache
def competition(task="regression"):
    """Rows 0 and 1 are twins; rows 2 and 298 are blank throughout; row 299 has levels that no other row has."""
    random = np.random.default_rng(0)
    queries = [" ".join(random.choice(WORDS, 2, replace=False)) for _ in range(12)]
    query = random.choice(queries, N_ROWS)
    rows = pd.DataFrame(
        {
            "x": random.normal(size=N_ROWS),
            "amount": random.lognormal(3, 1, N_ROWS).round(2),
            "constant": 1.0,
            "empty": np.nan,
            "colour": random.choice(["red", "green", "blue"], N_ROWS),
            "shop": [f"S{n % 3}/{n}" for n in random.integers(0, 70, N_ROWS)],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(N_ROWS) // 5, "D"),
            "query": query,
            "title": [f"{q.split()[n % 2]} " + " ".join(random.choice(WORDS, 5)) for n, q in enumerate(query)],
        }
    )
    rows.iloc[1] = rows.iloc[0]
    rows.iloc[[2, 298]] = None
    rows.loc[299, ["colour", "shop", "query", "title"]] = ["mauve", "T9/999", "zebra", "quokka"]
    rows.loc[5, "amount"] = np.inf
    shops = rows["shop"].dropna().unique()[:-5]
    tables = {
        "shops": {"shop": shops, "size": random.random(len(shops))},
        "visits": {
            "shop": random.choice(shops, 900),
            "at": pd.Timestamp("2019-12-01") + pd.to_timedelta(random.integers(0, 90, 900), "D"),
            "kind": random.choice(["buy", "look", None], 900),
            "spent": random.random(900),
        },
    }
    n_classes = len(TASKS[task].classes)
    shape = (N_TRAIN, len(TASKS[task].targets))
    labels = random.integers(0, n_classes, shape) if n_classes else random.normal(size=shape)
    return toy(rows, labels, task=TASKS[task], tables=tables, text=("query", "title"))


def folds_of(c, kind="random"):
    if kind == "time":
        roles = np.where(np.arange(N_TRAIN) < 200, TRAIN, VALID)[None]
        roles[0, 2] = TRAIN
        return Folds.of(c, roles, FoldKind("time", time="day", horizon=pd.Timedelta(days=8)))
    parts = np.arange(N_TRAIN) // 2 % 5
    return Folds.of(c, np.where(parts == np.arange(5)[:, None], VALID, TRAIN), FoldKind())


def written_examples():
    terms = f.Tfidf("title")
    return [
        f.Aggregate("visits", window=20, where="spent > 0.1"),
        f.Arithmetic([("x", "/", "amount"), ("x", "/", "empty")]),
        f.Bag("visits", column="kind", top=2),
        f.Bins(["x", "constant", "empty"]),
        f.CleanText("title"),
        f.Clip(["amount", "empty"]),
        f.CompressionDistance("query", "title"),
        f.Counts(["shop", "colour", f.Bins("x")], degree=2),
        f.Cross(["shop", "colour"]),
        f.Digits("amount"),
        f.EntityEmbedding(["shop", "colour"], numbers=["x"]),
        f.Fill(["x", "colour", "empty"]),
        f.Forecast("colour", "day", seasons=[7, 14]),
        f.GroupStatistics(["shop"], ["x", "amount"], ["mean", "rank", "difference", "distinct"]),
        f.InputColumns(),
        f.JoinText("query", then="title"),
        f.Lags(["colour", "shop"], "day", seasons=[7, 14], statistics=["mean", "std"]),
        f.LinearOutput(terms),
        f.NaiveBayesOutput(terms),
        f.Neighbours(["x", "amount"], scale=False, adjust_for=["amount"]),
        f.OneHot(["shop", "colour"], degree=2),
        f.OutputColumn(f.StringParts("shop"), "shop part 2"),
        f.PCA(),
        *(f.Rescale(["amount", "constant", "empty"], m) for m in ("log", "power", "quantile", "minmax", "standard")),
        f.Rotations(["x", "amount"]),
        f.Rounded("amount"),
        f.RowStatistics(["x", "amount", "empty"]),
        f.Spelling("query", "title"),
        f.StringParts("shop"),
        f.SVD(terms),
        f.TargetEncoding(["shop", "colour", f.Bins("x")], degree=2, statistics=["mean", "std", 0.9]),
        terms,
        f.QueryExpansion("query", "title"),
        f.WordVectors("title"),
        f.TopLevels(["shop", "x"]),
    ]


def with_upstream(features):
    return [found for feature in features for found in (feature, *with_upstream(feature.upstream()))]


@cache
def examples():
    c = competition()
    return {repr(e): e for e in with_upstream([*written_examples(), *default_features(c, folds_of(c))])}.values()


def examples_of(name):
    if name in NEEDS_A_MODEL:
        pytest.skip("it needs a pretrained model")
    found = [feature for feature in examples() if type(feature).__name__ == name]
    assert found, f"add an example of {name}"
    return found


def values_of(block):
    """Something in which equal rows compare equal, blanks included."""
    if sparse.issparse(block):
        return block.toarray()
    return np.column_stack([pd.util.hash_pandas_object(column, index=False) for _, column in block.items()])


def test_every_class_is_public():
    assert set(CLASSES) <= set(f.__all__)


@pytest.mark.parametrize("name", CLASSES)
def test_rows_blanks_unseen_levels_and_determinism(name):
    c = competition()
    features = examples_of(name)
    first, second = (compute_now(features, c, folds_of(c)) for _ in range(2))
    for block, again in zip(first, second, strict=True):
        assert block.shape[0] == N_ROWS
        np.testing.assert_array_equal(values_of(block), values_of(again))
        numbers = block.toarray() if sparse.issparse(block) else block.select_dtypes("number").to_numpy(float)
        assert name in ("Numbers", "InputColumns") or not np.isinf(numbers).any()
        np.testing.assert_allclose(numbers[0], numbers[1], atol=1e-5)
        assert len(np.unique(values_of(block), axis=0)) > 1


@pytest.mark.parametrize("name", CLASSES)
def test_values_follow_their_rows(name):
    """Two test rows change places. Exactly their values must, up to the noise of an iterative solver."""
    c = competition()
    order = np.arange(N_ROWS)
    order[[280, 290]] = 290, 280
    swapped = replace(c, rows=c.rows.take(order).reset_index(drop=True), ids=c.ids.take(order).reset_index(drop=True))
    features = examples_of(name)
    for before, after in zip(*(compute_now(features, one, folds_of(c)) for one in (c, swapped)), strict=True):
        if sparse.issparse(before):
            before, after = ((block @ block.T).toarray() for block in (before, after))
            np.testing.assert_allclose(before[order][:, order], after, atol=1e-4)
        elif name in (
            "SVD",
            "LatentCosine",
            "PCA",
            "WordVectors",
        ):  # Random projections differ with the order of their input.
            before, after = (block.fillna(0).to_numpy() for block in (before, after))
            distances = np.linalg.norm(before[[290, 280]] @ before[:270].T - after[280] @ after[:270].T, axis=1)
            assert distances[0] < distances[1]
        else:
            numbers = before.select_dtypes("number").columns
            np.testing.assert_allclose(before[numbers].take(order), after[numbers], atol=1e-4)
            others = before.drop(columns=numbers)
            for column in others:
                assert list(pd.factorize(others[column].take(order))[0]) == list(pd.factorize(after[column])[0])


@cache
def restored(name):
    """The class's examples, fitted and taken through a pickle, with their outputs in the run."""
    c, features = competition(), examples_of(name)
    return pickle.loads(pickle.dumps(fit_now(features, c, folds_of(c)))), compute_now(features, c, folds_of(c))


@pytest.mark.parametrize("rows", [np.arange(N_TRAIN, N_ROWS), np.array([299, 250, 241]), np.array([298])], ids=len)
@pytest.mark.parametrize("name", CLASSES)
def test_test_rows_alone_get_the_runs_values(name, rows):
    fitted, blocks = restored(name)
    for again, block in zip(fitted.transform(new_rows(competition(), rows)), blocks, strict=True):
        assert_same_block(again, block, rows)


@pytest.mark.parametrize("name", CLASSES)
def test_unseen_rows_get_the_runs_columns(name):
    fitted, blocks = restored(name)
    seen = new_rows(competition(), np.arange(N_TRAIN, N_ROWS))
    rows = seen.frame()
    for column, value in {"colour": "teal", "shop": "U8/1234", "query": "okapi", "title": "okapi wombat"}.items():
        rows[column] = pd.Series([value] * 5 + list(rows[column][5:])).astype(rows[column].dtype.name)
    rows["x"], rows["day"] = rows["x"] * 100, rows["day"] + pd.Timedelta(days=400)
    for new, block in zip(fitted.transform(f.Data.of_new(rows, "new " + seen.ids)), blocks, strict=True):
        assert new.shape == (len(rows), block.shape[1])
        if not sparse.issparse(new):
            assert list(new.select_dtypes("number")) == list(block.select_dtypes("number"))
        numbers = new.toarray() if sparse.issparse(new) else new.select_dtypes("number").to_numpy(float)
        assert not np.isinf(numbers).any()


@pytest.mark.parametrize(
    ("task", "kind"), [("regression", "random"), ("regression", "time"), ("binary", "random"), ("multiclass", "random")]
)
@pytest.mark.parametrize("name", [name for name in CLASSES if issubclass(feature_classes()[name], f.SupervisedFeature)])
def test_a_rows_label_never_reaches_its_own_values(name, task, kind):
    c, features = competition(task), examples_of(name)[:1]
    folds = folds_of(c, kind)
    # Those described in one cross-fitting call, and the validation rows, all change at once.
    known, wanted = max(folds.cross_fit(0), key=lambda pair: len(pair[0]))
    changed = np.concatenate([wanted, folds.valid(0)])
    assert not np.isin(changed, known).any()
    labels = c.labels.copy()
    labels[changed] = (labels[changed] + 1) % (len(c.task.classes) or 1000)
    before, after = (values_of(compute_now(features, one, folds)[0]) for one in (c, replace(c, labels=labels)))
    np.testing.assert_array_equal(before[wanted], after[wanted])
    assert (before != after).any()

    labels[wanted] = c.labels[wanted]
    np.testing.assert_array_equal(before, values_of(compute_now(features, replace(c, labels=labels), folds)[0]))
