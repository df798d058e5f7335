import numpy as np
import pytest
from feature_kit import output, same, suggested, toy

import medalist.feature as f
from medalist.competition.task import Task
from medalist.runtime.errors import InputError

NAN = np.nan


def test_counts_cover_all_rows_and_blank_is_a_level():
    c = toy({"a": ["x", "x", None, "y", None], "b": [1, 2, 1, 1, 1]})
    assert output(f.Counts(["a", ("a", "b")]), c).to_dict("list") == {
        "a count": [2, 2, 2, 1, 2],
        "a × b count": [1, 1, 2, 1, 2],
    }


def test_crosses_that_add_nothing_or_never_recur_are_skipped():
    n = np.arange(120)
    c = toy({"town": n % 6, "region": n % 6 // 3, "size": n % 5, "serial": n // 2})
    names = list(output(f.Counts(["town", "region", "size", "serial"], degree=2), c))[4:]
    assert names == ["town × size count", "region × size count"]


def test_target_mean_is_shrunk_and_a_new_level_is_neutral():
    c = toy({"a": [*"xxxy", *"xyz"]}, [1, 2, 6, 7])
    result = output(f.TargetEncoding("a", smoothing=1, statistics=["mean", "std", 0.5]), c)
    same(result, [[-3 / 4, np.std([1, 2, 6], ddof=1), 2], [3 / 2, NAN, 7], [0, NAN, NAN]])


def test_target_mean_follows_weights_and_classes():
    c = toy({"a": [*"xxy", "x"]}, [0, 4, 0], weights=np.array([1.0, 3.0, 4.0]))
    same(output(f.TargetEncoding("a", smoothing=0), c), [[3 - 1.5]])
    c = toy({"a": [*"xxyy", "x"]}, [0, 0, 1, 2], task=Task.of("multiclass", ("y",), ("p", "q", "r")))
    assert output(f.TargetEncoding("a", smoothing=0), c).iloc[0].to_dict() == {
        "a target p mean": 0.5,
        "a target q mean": -0.25,
        "a target r mean": -0.25,
    }


def test_another_features_output_is_a_key():
    c = toy({"x": [1.2, 0.9, 5.1, 4.8, 1.4]}, [0, 2, 10, 12])
    same(output(f.TargetEncoding(f.Rounded("x"), smoothing=0), c), [[1 - 6]])


def test_top_levels_cross_and_one_hot():
    c = toy({"a": [*"xxxyyz", None], "b": [1, 1, 2, 1, 1, 1, 1]})
    assert list(output(f.TopLevels("a", top=1, min_count=1), c).iloc[:6, 0]) == [*"xxx", *["(other)"] * 3]
    assert list(output(f.TopLevels("a", min_count=2), c).iloc[:6, 0]) == [*"xxxyy", "(other)"]
    assert list(output(f.Cross(["a", "b"]), c)["a × b"]) == [0, 0, 1, 2, 2, 3, 4]
    same(output(f.OneHot("a"), c).toarray().T, [[1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 0, 0]])


def test_group_statistics():
    c = toy({"k": [*"aaab"], "v": [1, 1, 4, 9]})
    result = output(f.GroupStatistics("k", "v", ["mean", "difference", "rank", "distinct"]), c)
    same(result.T, [[2, 2, 2, 9], [-1, -1, 2, 0], [0.5, 0.5, 1, 1], [2, 2, 2, 1]])
    with pytest.raises(InputError, match="no statistic 'average'"):
        output(f.GroupStatistics("k", "v", ["average"]), c)


def test_a_key_that_no_test_row_shares_is_not_suggested():
    n = np.arange(400)
    c = toy({"patient": [f"p{i}" for i in n // 4], "ward": [f"w{i}" for i in n % 60]})
    assert suggested(f.LabelEncoding, c)[0].columns == ["ward"]
    assert list(output(*suggested(f.TargetEncoding, c), c)) == ["ward target mean"]


def test_string_parts():
    c = toy({"cabin": ["B/0/P", None, "F/12/S", "G"]})
    result = output(f.StringParts("cabin"), c)
    assert list(result["cabin part 1"].dropna()) == [*"BFG"]
    same(result["cabin part 2"], [0, NAN, 12, NAN])
    assert list(result["cabin part 3"].isna()) == [False, True, False, True]


@pytest.mark.parametrize("spell", [str, "ID_{:05}".format, lambda n: f"train_{n}" if n < 300 else f"test_{n - 300}"])
def test_a_serial_id_is_never_a_feature(spell):
    c = toy({"x": np.zeros(400)}, ids=map(spell, range(400)))
    assert not [feature for kind in (f.StringParts, f.Counts, f.TargetEncoding) for feature in suggested(kind, c)]


def test_a_structured_id_gives_groups_but_no_order():
    c = toy({"x": np.zeros(400)}, ids=[f"{n // 2:04}_{n % 2:02}" for n in range(400)])
    assert list(output(*suggested(f.StringParts, c), c)["id part 2"][:4]) == ["00", "01", "00", "01"]
    assert set(output(*suggested(f.Counts, c), c)["id part 1 count"]) == {2}
    result = output(f.StringParts("id", [1]), c)
    assert set(result["id part 1"].value_counts()) == {2}
    assert abs(np.corrcoef(result["id part 1"].cat.codes, range(400))[0, 1]) < 0.2


def test_embeddings_from_different_rows_agree_and_carry_the_effect():
    random = np.random.default_rng(0)
    effects, vectors = random.normal(size=40), []
    for _ in range(2):
        users = np.concatenate([np.arange(40), random.integers(0, 40, 3000)])
        c = toy({"user": [*users, *range(41)]}, effects[users] + random.normal(size=len(users)))
        vectors.append(output(f.EntityEmbedding("user"), c).to_numpy())
    slopes = np.linalg.lstsq(vectors[0][:40], effects - effects.mean())[0]
    assert np.corrcoef(vectors[1][:40] @ slopes, effects)[0, 1] > 0.9
    assert not vectors[0][40].any()
