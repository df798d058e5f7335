"""A query against its text: values worked out by hand, and which columns get which role."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from feature_kit import REGRESSION, output, same, suggested, toy, typed
from scipy import sparse

import medalist.feature as f
from medalist.competition.task import Task
from medalist.feature.engine.library import feature_classes
from medalist.feature.text.tokens import source

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
ORDINAL = Task.of("ordinal", ("y",), ("bad", "good"))
FAMILY = [
    kind
    for kind in feature_classes().values()
    if kind.__module__.startswith("medalist.feature.text.") and not kind.__module__.endswith("pretrained")
]


def search(rows, labels=None, task=REGRESSION):
    queries, texts = zip(*rows, strict=True)
    return toy({"q": queries, "t": texts}, labels, task=task, text=["q", "t"])


def measures(kind, *rows):
    return output(kind("q", "t"), search(rows)).rename(columns=lambda name: name.removeprefix("q / t "))


def test_overlap():
    found = measures(f.WordOverlap, ("red phone case", "Phone case, blue phone"), ("lamp", "door"), ("lamp", None))
    same(found["shared 1-grams"], [2, 0, 0])
    same(found["1-gram share"], [2 / 3, 0, NAN])
    same(found.loc[0, ["1-gram jaccard", "1-gram dice", "2-gram jaccard", "matches"]], [2 / 4, 4 / 6, 1 / 4, 3])


def test_bm25():
    found = measures(f.WordOverlap, ("a", "a a b"), ("a", "c"))
    rarity, length = 1 + np.log(3 / 2), 3 / 2
    same(found["bm25"], [rarity * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * length)), 0])


def test_positions():
    found = measures(f.WordPositions, ("8 gb phone", "new 8 gb phone"), ("8 gb phone", "case for phone 16 gb"))
    same(found["first match"], [1, 2])
    same(found["has first word"], [1, 0])
    same(found["has last word"], [1, 1])
    same(found["words after last word"], [0, 2])
    same(found["share before qualifier"], [1, 0])
    same(found["number share"], [1, 0])


def test_edit_distance():
    found = measures(f.EditDistance, ("abcd", "abce"), ("lamp zzz", "big lamp"))
    same(found.loc[0, "edit similarity"], 0.75)
    same(found.loc[1, ["first word similarity", "last word similarity", "mean word similarity"]], [1, 0, 0.5])


def test_characters_match_across_spaces():
    found = measures(f.CharacterOverlap, ("toolbox", "tool box"), ("toolbox", "red tool box"), ("toolbox", "lamp"))
    same(found["character share"], [1, 1, 0])
    same(found["character cosine"][[0, 2]], [1, 0])


def test_compression_distance_is_small_for_a_copy():
    text = "the quick brown fox jumps over a lazy dog"
    near, far = measures(f.CompressionDistance, (text, text), (text, "pack my box with five dozen jugs")).iloc[:, 0]
    assert near < 0.2 < 0.5 < far


def test_latent_cosine_joins_words_that_share_texts():
    titles = ["sofa couch", "couch sofa big", "drill saw", "saw drill small", "drill saw saw", "couch", "drill"]
    cosines = output(f.LatentCosine("q", "t", size=2), search([("sofa", title) for title in titles])).iloc[-2:, 0]
    np.testing.assert_allclose(cosines, [1, 0], atol=1e-3)


def test_crossed_blocks_share_columns_only_where_both_sides_agree():
    rows = search([("a", "a x"), ("a", "a x"), ("b", "a x"), ("a", "y"), ("a", "z")])
    for kind, linked in [(f.Cooccurrence, [1, 1, 0, 0, 0]), (f.QueryTerms, [1, 1, 0, 0, 0])]:
        block = output(kind("q", "t"), rows)
        same((block @ block.T).toarray()[0], linked)
    block = output(f.WordMatches("q", "t"), rows)
    same((block @ block.T).toarray()[[0, 3]] > 0, [[1, 1, 0, 0, 0], [0, 0, 0, 1, 1]])


def test_consensus_leaves_the_row_itself_out():
    rows = search([("a", "a"), ("a", "a"), ("a", "z"), ("b", "a")])
    found = output(f.QueryConsensus("q", "t", f.QueryTerms("q", "t")), rows)
    same(found["q / t likeness to others"], [0.5, 0.5, 0, NAN])
    same(found["q / t share above mean"], [1 / 3, 1 / 3, -2 / 3, 0])


KNOWN = [("a", "x"), ("a", "y"), ("a", "z"), ("b", "z"), ("b", "x")]
LABELLED = search([*KNOWN, ("a", "x"), ("b", "x"), ("c", "x")], [1, 1, 0, 1, 0], ORDINAL)


def test_label_similarity_stays_within_the_query():
    found = output(f.LabelSimilarity("q", f.QueryTerms("q", "t")), LABELLED)
    found = found.rename(columns=lambda name: name.removeprefix("QueryTerms q / t words "))
    same(found["mean cosine to good"], [0.5, 0, NAN])
    same(found["greatest cosine to good"], [1, 0, NAN])
    same(found["greatest cosine to bad"], [0, 1, NAN])
    same(found["query label"], [2.6 / 4, 1.6 / 3, NAN])


def test_label_similarity_keeps_the_latest_known_rows():
    found = output(f.LabelSimilarity("q", f.QueryTerms("q", "t"), max_known=2), LABELLED)
    same(found.filter(like="greatest").iloc[0], [0, 0])


def test_query_residuals_are_errors_of_the_baseline():
    class Constant(f.Feature):
        def compute(self, data):
            return np.ones(len(data))

    found = output(f.QueryResiduals("q", [f.QueryTerms("q", "t")], [Constant()]), LABELLED)
    same(found["q query residual"], [0.2 / 6, -0.2 / 5, 0])
    same(found.iloc[0, -1], 0.6 + (0.4 + 0.1 * 0.2 / 6) / 1.1)


def test_expansion_takes_words_from_the_best_texts():
    same(output(f.QueryExpansion("q", "t"), LABELLED).iloc[:, 0], [0.5, 0, NAN])


def shop(n=300):
    """Columns in a misleading order, with names that say nothing."""
    random = np.random.default_rng(0)
    vocabulary = ["".join(letters) for letters in random.choice(list("abcdefghiklmnop"), (400, 5))]

    def noise(size):
        return pd.Series([" ".join(words) for words in random.choice(vocabulary, (n, size))])

    queries = noise(2)[random.integers(0, 20, n)].reset_index(drop=True)
    hits = queries.str.split().str[0]
    return {"a": noise(20) + " " + hits, "b": hits + " " + noise(5), "c": queries, "d": noise(9)}


def sides(features):
    return [(source(feature.query), source(feature.text)) for feature in features]


@pytest.mark.parametrize("text", ["abcd", "abd"])
def test_roles_follow_from_values(text):
    competition = toy(shop(), text=list(text))
    assert sides(suggested(f.WordOverlap, competition)) == [("c", "b"), ("c", "a"), ("c", "b + a")]
    assert sides(suggested(f.QueryConsensus, competition)) == [("c", "b")]
    assert {source(feature.blocks.column) for feature in suggested(f.NaiveBayesOutput, competition)} == {"d"}


def test_two_texts_that_do_not_repeat_are_a_pair_but_no_search():
    competition = toy({name: shop()[name] for name in "b"} | {"e": shop()["b"] + " " + shop()["d"]}, text=["b", "e"])
    assert sides(suggested(f.WordOverlap, competition)) == [("b", "e")]
    assert suggested(f.LabelSimilarity, competition) == []


def test_text_in_a_side_table_is_matched_too():
    columns, products = shop(), [f"p{n}" for n in range(300)]
    table, kinds = typed({"product": products[::-1], "about": columns["b"][::-1].tolist()}, text=["about"])
    competition = toy({"product": products, "c": columns["c"]}, text=["c"])
    competition = replace(competition, tables={"products": table}, table_kinds={"products": kinds})
    (overlap,) = suggested(f.WordOverlap, competition)
    assert (output(overlap, competition)["c / products.about shared 1-grams"] >= 1).all()


def test_a_little_text_in_a_table_gets_few_columns():
    competition = toy({"name": shop()["b"], "x": range(300)}, text=["name"])
    assert [feature.size for feature in suggested(f.SVD, competition)] == [3]
    assert len(suggested(f.LinearOutput, competition)) == 1


def test_no_text_no_features():
    competition = toy({"x": range(8), "colour": ["dark red", "dark blue"] * 4})
    assert [feature for kind in FAMILY for feature in suggested(kind, competition)] == []


@pytest.mark.parametrize("values", [[None], [""], ["?!", None], ["same"], ["好", "😀"]], ids=repr)
def test_text_with_nothing_in_it_gives_finite_rows(values):
    labels = np.arange(200) % 2
    features = {repr(x): x for kind in FAMILY for x in suggested(kind, toy(shop(), labels, text=list("abcd")))}
    empty = toy(dict.fromkeys("abcd", (values * 300)[:300]), labels, text=list("abcd"))
    for feature in [*features.values(), f.WordVectors("d")]:
        block = output(feature, empty)
        assert block.shape[0] == (100 if feature.uses_labels() else 300)
        assert not np.isinf(block.data if sparse.issparse(block) else block.to_numpy(float)).any()
