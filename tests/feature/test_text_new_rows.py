"""Fitted text features on rows that they never saw, with the fitted rows gone."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from feature_kit import fitted, output, same, toy
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import medalist.feature as f
from medalist.feature.data import Data
from medalist.feature.engine.outputs import as_block

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
WORDS = ["".join(letters) for letters in RANDOM.choice(list("abcdefgh"), (60, 5))]
QUERIES = RANDOM.choice([" ".join(pair) for pair in RANDOM.choice(WORDS, (10, 2))], 120).tolist()
TITLES = [f"{query.split()[n % 2]} {' '.join(RANDOM.choice(WORDS, 4))}" for n, query in enumerate(QUERIES)]
LABELS = RANDOM.normal(size=90)
UNSEEN = {
    "q": ["zebra rug", "zebra rug", "zebra rug", QUERIES[0], None],
    "t": ["zebra rug xl", "zebra lamp xl", "quilt", f"{TITLES[0]} wool", None],
}
TERMS, UNIGRAMS = f.QueryTerms("q", "t"), f.Tfidf("t", ngrams=(1, 1))
PAIRS = [
    f.WordOverlap, f.WordPositions, f.EditDistance, f.CharacterOverlap, f.LatentCosine, f.CompressionDistance,
    f.Cooccurrence, f.WordMatches, f.QueryTerms, f.QueryExpansion, f.JoinText, f.Spelling,
]  # fmt: skip
FEATURES = [
    *(kind("q", "t") for kind in PAIRS),
    *(kind("t") for kind in (f.CleanText, f.TextCounts, f.Tfidf, f.WordVectors)),
    *(kind(UNIGRAMS) for kind in (f.LinearOutput, f.NaiveBayesOutput)),
    f.Tfidf("t", "char", (2, 4)),
    f.SVD(UNIGRAMS, 5, centre=True),
    f.QueryConsensus("q", "t", TERMS),
    f.LabelSimilarity("q", TERMS),
    f.QueryResiduals("q", [TERMS], [f.WordOverlap("q", "t")]),
]


def search(queries=QUERIES, titles=TITLES):
    return toy({"q": queries, "t": titles}, LABELS, text=["q", "t"])


def transformed(feature, competition, columns):
    """The output for new rows from the pickled state alone."""
    state = pickle.loads(pickle.dumps(fitted(feature, competition).state))
    rows = pd.DataFrame(columns)
    upstream = {source: transformed(source, competition, columns) for source in feature.upstream()}
    data = replace(Data.of_new(rows, pd.Series(rows.index)), upstream=upstream)
    return as_block(feature.transform(state, data), feature.name, data)


def assert_same(actual, expected):
    if sparse.issparse(actual):
        same(actual.toarray(), expected.toarray())
    else:
        pd.testing.assert_frame_equal(actual.reset_index(drop=True), expected.reset_index(drop=True), atol=1e-5)


@pytest.mark.parametrize("feature", FEATURES, ids=repr)
def test_fitted_rows_keep_their_values_beside_unseen_ones(feature):
    columns = {"q": UNSEEN["q"] + QUERIES[:-21:-1], "t": UNSEEN["t"] + TITLES[:-21:-1]}
    assert_same(transformed(feature, search(), columns)[5:], output(feature, search())[:-21:-1])


@pytest.mark.parametrize(("unit", "ngrams"), [("word", (1, 2)), ("char", (2, 4))])
def test_tfidf_of_new_rows_is_scikit_learns(unit, ngrams):
    feature, texts = f.Tfidf("t", unit, ngrams), [f"zebra {title} rug {WORDS[0]}" for title in TITLES[:9]]
    theirs = TfidfVectorizer(analyzer=unit, ngram_range=ngrams, min_df=2, sublinear_tf=True).fit(TITLES)
    ours = transformed(feature, search(), {"t": texts}) @ output(feature, search()).T
    same(ours.toarray(), (theirs.transform(texts) @ theirs.transform(TITLES).T).toarray())


def test_unseen_words_match_each_other():
    overlap = transformed(f.WordOverlap("q", "t"), search(), UNSEEN)[:3]
    same(overlap["q / t shared 1-grams"], [2, 1, 0])
    same(overlap["q / t shared 2-grams"], [1, 0, 0])
    same(overlap["q / t 1-gram cosine"], [2 / 6**0.5, 1 / 6**0.5, 0])
    same(transformed(f.CharacterOverlap("q", "t"), search(), UNSEEN)["q / t character share"][[0, 2]], [1, 0])


def test_an_unseen_query_gets_the_consensus_of_a_run_that_had_it():
    feature = f.QueryConsensus("q", "t", TERMS)
    had_them = output(feature, search(QUERIES + UNSEEN["q"], TITLES + UNSEEN["t"]))
    assert_same(transformed(feature, search(), UNSEEN), had_them[-5:])
    assert had_them["q / t likeness to others"].iloc[-5] > 0.2


def test_a_word_of_one_labelled_row_finds_that_row():
    competition = search(titles=["walnut", *TITLES[1:]])
    found = transformed(f.LabelSimilarity("q", TERMS), competition, {"q": [QUERIES[0], "zebra"], "t": ["walnut"] * 2})
    same(found.filter(like="greatest").max(axis=1), [1, np.nan])


def test_unseen_misspellings_are_corrected_from_the_fitted_words():
    competition = toy({"q": ["showr", "tap"] * 2, "t": ["shower head", "shower tap", "tool box", "tool box lid"]})
    columns = {"q": ["showr", "shwoer", "toolbox", "zebra"], "t": ["mat"] * 4}
    spelt = transformed(f.Spelling("q", "t"), competition, columns).iloc[:, 0]
    assert spelt.tolist() == ["shower", "shower", "tool box", "zebra"]
