"""The feature cache, with a real worker."""

import shutil
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feature_kit import assert_same_block, new_rows, one_split, same, toy

import medalist.feature as f
from medalist.competition.examples import write_example
from medalist.competition.load import load_competition
from medalist.competition.source import Source
from medalist.feature.engine.library import default_features
from medalist.feature.store import FeatureStore, compute_now
from medalist.runtime.local import LocalExecutor
from medalist.runtime.spec import describe, revive
from medalist.runtime.tracebacks import user_traceback
from medalist.splitter.base import resolve_splitter

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # As the classes in config.py travel.

C = toy({"shop": [*"abababab"], "x": range(8), "y": 1}, range(6), tables={"shops": {"shop": [*"ab"], "size": [1, 2]}})


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as running:
        yield running


@pytest.fixture
def open_store(tmp_path, executor):
    def opened(project=tmp_path):
        return FeatureStore(project / "output" / "features", tmp_path / "scratch", C, one_split(C), executor)

    return opened


def provided(store, feature):
    stored = store.request(feature, 0).result()
    return stored.load(stored.path)


class Offset(f.Feature):
    default = False

    def __init__(self, amounts):
        self._amounts = amounts

    def compute(self, data):
        return data["x"] + np.sum(self._amounts)

    def __repr__(self):
        return "Offset"


class Difference(f.Feature):
    default = False
    left: f.Feature
    right: f.Feature

    def compute(self, data):
        return data[self.left] - data[self.right]


class Opens(f.Feature):
    """The file's name appears nowhere as one string."""

    default = False
    stem: str

    def compute(self, data):
        return data["x"] + float(Path(self.stem + ".txt").read_text())


class OpensNatively(f.Feature):
    default = False
    folder: str

    def compute(self, data):
        return data["x"] + pq.read_table(f"{self.folder}/amount.parquet")["amount"][0].as_py()


def test_features_with_one_repr_are_told_apart(open_store):
    feature = Difference(Offset([30]), Offset([3]))
    same(provided(open_store(), feature), np.full((8, 1), 27))
    same(compute_now([feature], C, one_split(C))[0], np.full((8, 1), 27))


@pytest.mark.parametrize("is_native", [False, True])
def test_editing_a_file_computes_its_readers_again_and_undoing_it_does_not(open_store, tmp_path, is_native):
    feature = f.Rounded(OpensNatively(str(tmp_path)) if is_native else Opens(str(tmp_path / "amount")))
    keys = []
    for amount, is_cached in [(10, False), (10, True), (200, False), (10, True), (200, True)]:
        (tmp_path / "amount.txt").write_text(str(amount))
        pq.write_table(pa.table({"amount": [amount]}), tmp_path / "amount.parquet")
        store = open_store()
        assert provided(store, feature).iloc[0, 0] == amount
        assert bool(store.computed) != is_cached
        keys.append(store.key(feature))
    assert len(set(keys)) == 2
    name = "amount.parquet" if is_native else "amount.txt"
    assert store.reads(feature).files == {name: store.file_digest(name)}


def test_a_copied_project_follows_its_own_files(open_store, tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first" / "amount.txt").write_text("1")
    feature = Opens(str(tmp_path / "first" / "amount"))
    provided(first := open_store(tmp_path / "first"), feature)
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert open_store(tmp_path / "copy").key(feature) == first.key(feature)
    (tmp_path / "copy" / "amount.txt").write_text("2")
    assert open_store(tmp_path / "copy").key(feature) != first.key(feature)


def test_reads_cover_upstream_features_and_nothing_else(open_store):
    feature = f.Arithmetic([("x", "*", f.Join("shops", "shop"))])
    assert open_store().reads(feature) is None
    provided(open_store(), feature)
    reads = open_store().reads(feature)
    assert (reads.columns, reads.tables, reads.files) == ({"x", "shop"}, {"shops"}, {})


def test_fitted_features_come_from_the_cache(open_store):
    features = [f.TargetEncoding(f.Bins("x", 2)), Offset([1]), f.Join("shops")]
    run = [provided(open_store(), feature) for feature in features]
    store = open_store()
    outputs = store.fitted((feature, 0) for feature in features).transform(new_rows(C, [7, 6]))
    assert not store.computed
    for again, block in zip(outputs, run, strict=True):
        same(again, block.take([7, 6]))


@pytest.mark.parametrize("pattern", ["*.state", "*.arrow", "reads/*"])
def test_a_file_that_was_cut_short_is_computed_again(open_store, pattern):
    provided(store := open_store(), f.Counts("shop"))
    (path,) = store.folder.glob(pattern)
    path.write_bytes(path.read_bytes()[:-5])
    same(provided(store := open_store(), f.Counts("shop")), np.full((8, 1), 4))
    assert store.computed


def test_a_failure_in_a_worker_has_the_users_traceback(open_store, tmp_path):
    with pytest.raises(f.FeatureError, match=r"Opens failed at .*test_store.py, line \d+: FileNotFound") as caught:
        provided(open_store(), Opens(str(tmp_path / "absent")))
    assert ".read_text()" in user_traceback(caught.value)


@pytest.mark.parametrize("example", ["default", "search", "forecast"])
def test_a_default_feature_that_is_read_back_from_a_record_has_its_key_and_can_use_its_state(
    example, executor, tmp_path
):
    metric = write_example(example, tmp_path / "input")
    c = load_competition(Source(input=tmp_path / "input", metric=metric))
    folds = resolve_splitter("auto").split(c)
    store, features = FeatureStore(tmp_path / "a", tmp_path / "b", c, folds, executor), default_features(c, folds)
    copies = revive(describe(features))
    assert list(map(store.key, copies)) == list(map(store.key, features))
    rows = new_rows(c, c.test_rows[:20])
    first, second = (store.fitted((each, 0) for each in some).transform(rows) for some in (features, copies))
    for expected, again in zip(first, second, strict=True):
        assert_same_block(again, expected, np.arange(20))
