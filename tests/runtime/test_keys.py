import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key, lasting_key, users_key
from medalist.runtime.spec import Spec, describe, revive

SOURCE = """
import re
from functools import lru_cache, partial
LIMIT = 3
PATTERN = re.compile("a+")
TABLE = {"x": [1, 2]}
@lru_cache
def cached(x): return x - 1
def helper(x, power=2): return x ** power if x < LIMIT else helper(cached(x))
class Tool:
    @staticmethod
    def shift(x): return x + 5
bound = partial(round, ndigits=4)
def main(x): return [bound(Tool.shift(helper(x))) for _ in TABLE["x"]], PATTERN.match("b")
def unused(): return 9
"""


def key_of(source, filename="mine.py"):
    names = {"__name__": "mine"}
    exec(compile(source, filename, "exec"), names)
    return content_key(names["main"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("= 3", "= 4"), ("a+", "a*"), ("1, 2", "2, 1"), ("x - 1", "x - 2"), ("=2", "=3"), ("+ 5", "- 5"), ("=4", "=5")],
)
def test_a_key_covers_all_that_the_code_reaches(old, new):
    assert key_of(SOURCE.replace(old, new)) != key_of(SOURCE)


def test_paths_comments_and_unreached_code_are_moot():
    assert key_of("# A remark.\n\n" + SOURCE.replace("return 9", "return 8"), "/moved/mine.py") == key_of(SOURCE)


def test_different_data_have_different_keys():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", None]})
    values = [frame, frame[::-1], frame.rename(columns={"a": "c"}), frame.fillna("y"), 1, 1.0, "1", True, [1], [[1]]]
    values += [np.zeros((2, 3)), np.zeros((3, 2)), ["a", "b"], ["ab"], None]
    assert len(set(map(content_key, values))) == len(values)


def test_a_key_is_the_same_in_any_process():
    code = "from medalist.runtime.keys import content_key as k; print(k({'a', 'b', 'c'}, lambda x: x in {'p', 'q'}))"
    keys = {subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}) for s in "12"}
    assert len(keys) == 1


def test_lasting_keys_are_xxh3():
    assert lasting_key("") == lasting_key(np.array([])) == "2d06800538d394c2"


def test_a_spec_is_made_again_from_json_without_importing_anything():
    class Box(Spec):
        content: object = None

    box = Box([Box({1: "a"}), abs])
    described = json.loads(json.dumps(describe(box)))
    assert content_key(revive(described, {users_key(abs): abs}.get)) == content_key(box)
    with pytest.raises(InputError, match="abs is no longer"):
        revive(described)
    with pytest.raises(InputError, match="not defined"):
        revive({"$spec": "os.system", "command": "true"})


ROLL = """
from medalist import Feature
class Roll(Feature):
    SHIFT = 1
    def __init__(self, w, *columns, scale=1, **options):
        self._w, self._columns, self.scale, self.label = w, columns, 2 * scale, f"roll{w}"
    def compute(self, data):
        if data is None:
            return None
        return data["a"].rolling(self._w).mean().shift(Roll.SHIFT)
"""


@pytest.fixture
def defined(monkeypatch):
    monkeypatch.setattr(Spec, "registry", dict(Spec.registry))

    def define(source, name="Roll"):
        names = {"__name__": "mine"}
        exec(source, names)
        return names[name]

    return define


def test_arguments_kept_in_private_attributes_count_and_survive(defined):
    roll = defined(ROLL)
    made = [roll(3), roll(30), roll(3, "a"), roll(3, scale=2), roll(3, centre=True)]
    assert len(set(map(content_key, made))) == len(set(map(repr, made))) == len(made)
    for spec in made:
        assert content_key(revive(json.loads(json.dumps(describe(spec))))) == content_key(spec)
    changed = roll(3, "a", scale=2).replace(w=30)
    assert (changed._w, changed._columns, changed.scale, changed.label) == (30, ("a",), 4, "roll30")


@pytest.mark.parametrize("key", [content_key, users_key])
def test_docstrings_and_the_name_of_a_class_do_not_count(defined, key):
    documented = ROLL.replace("data):", "data):\n        'The mean.'").replace("(Feature):", "(Feature):\n    'Rolls.'")
    assert key(defined(documented.replace("Roll", "Smooth"), "Smooth")(3)) == key(defined(ROLL)(3))
    assert key(defined(ROLL.replace("mean", "max"))(3)) != key(defined(ROLL)(3))
    assert key(defined(ROLL.replace("2 * scale", "scale * 2 + 0"))(3)) != key(defined(ROLL)(3))


def test_a_name_counts_where_the_code_reads_it(defined):
    source = ROLL.replace(".mean()", ".agg(self.name.lower())")
    keys = {content_key(defined(source.replace("Roll", name), name)(3)) for name in ("Min", "Max")}
    assert len(keys) == 2


def test_a_path_stands_for_the_content_of_its_file(tmp_path):
    first, second = tmp_path / "v1" / "e.npy", tmp_path / "v2" / "e.npy"
    assert content_key(first) != content_key(second)
    for path, text in ((first, "1"), (second, "22")):
        path.parent.mkdir()
        path.write_text(text)
    assert content_key(first) != content_key(second) and content_key(first.parent) != content_key(second.parent)
    second.write_text("1")
    assert content_key(first) == content_key(second)
    assert revive(describe(first)) == first


def test_a_library_on_the_python_path_counts_by_its_version(tmp_path, monkeypatch):
    keys = []
    for version in ("1.0", "2.0"):
        (folder := tmp_path / version / f"some_tool-{version}.dist-info").mkdir(parents=True)
        (folder / "RECORD").write_text("sometool.py,,\n")
        (folder.parent / "sometool.py").write_text("raise SystemExit('it was imported')")
        monkeypatch.syspath_prepend(folder.parent)
        names = {"__name__": "mine"}
        exec("def main():\n import sometool\n return sometool.go()", names)
        keys.append((content_key(names["main"]), users_key(names["main"])))
    assert keys[0][0] != keys[1][0] and keys[0][1] == keys[1][1]


def test_a_built_in_learner_is_keyed_by_its_code_and_library_without_importing_it(tmp_path):
    (tmp_path / "lightgbm-0.1.dist-info").mkdir()
    (tmp_path / "lightgbm-0.1.dist-info" / "RECORD").write_text("lightgbm.py,,\n")
    (tmp_path / "lightgbm.py").touch()
    code = """
import sys
from medalist import LightGBM, NeuralNet
from medalist.runtime import keys
def show():
    keys._built_in_key.cache_clear()
    print(keys.content_key(LightGBM(), NeuralNet()), keys.users_key(LightGBM(), NeuralNet()))
show()
sys.path.insert(0, sys.argv[1])
show()
LightGBM.edited = True
show()
assert not {"lightgbm", "torch"} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert len(set(printed[::2])) == 3 and len(set(printed[1::2])) == 1


def test_a_file_that_the_code_only_writes_is_no_input(tmp_path):
    source = f"from pathlib import Path\nFILE = Path({str(tmp_path / 'file')!r})\ndef main(): return FILE."
    before = key_of(source + "read_text()"), key_of(source + "write_text('run')")
    (tmp_path / "file").write_text("run")
    assert key_of(source + "read_text()") != before[0] and key_of(source + "write_text('run')") == before[1]


def test_a_spec_made_again_from_its_record_has_the_same_key():
    from medalist import TargetEncoding, Tfidf
    from medalist.runtime.keys import users_key
    from medalist.runtime.spec import describe, revive

    for spec in (TargetEncoding(["shop"]), Tfidf("title"), Tfidf("title", "char", (2, 5))):
        assert users_key(revive(describe(spec))) == users_key(spec)
