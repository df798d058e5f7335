import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key, lasting_key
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
def test_pitfall_26_a_key_covers_all_that_the_code_reaches(old, new):
    assert key_of(SOURCE.replace(old, new)) != key_of(SOURCE)


def test_pitfall_26_paths_comments_and_unreached_code_are_moot():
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
    assert content_key(revive(described, {content_key(abs): abs}.get)) == content_key(box)
    with pytest.raises(InputError, match="abs is no longer"):
        revive(described)
    with pytest.raises(InputError, match="not defined"):
        revive({"$spec": "os.system", "command": "true"})
