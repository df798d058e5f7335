"""Sparse blocks and what is made of them, against scikit-learn and numpy."""

import numpy as np
import pytest
from feature_kit import output, same, toy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB

import medalist.feature as f
from medalist.competition.task import Task
from medalist.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

WORDS = [a + b for a in "abcde" for b in "vwxyz"]
TEXTS = [" ".join(row) for row in np.random.default_rng(0).choice(WORDS, (120, 6))]
BINARY = Task.of("binary", ("y",), ("0", "1"))
UNIGRAMS = f.Tfidf("t", ngrams=(1, 1))


def texts(labels=None, values=TEXTS, **options):
    return toy({"t": values}, labels, text=["t"], **options)


@pytest.mark.parametrize(("unit", "ngrams"), [("word", (1, 2)), ("char", (2, 4))])
def test_tfidf_is_scikit_learns(unit, ngrams):
    ours = output(f.Tfidf("t", unit, ngrams), texts())
    theirs = TfidfVectorizer(analyzer=unit, ngram_range=ngrams, min_df=2, sublinear_tf=True).fit_transform(TEXTS)
    assert ours.shape == theirs.shape
    same((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())


def test_max_terms_keeps_the_commonest():
    block = output(f.Tfidf("t", min_texts=1, max_terms=1), texts(values=["a b", "c b", "d", "b"]))
    same(block.toarray()[:, 0], [1, 1, 0, 1])


@pytest.mark.parametrize(("options", "message"), [({"unit": "letter"}, "word, char"), ({"ngrams": (2, 1)}, "shortest")])
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        output(f.Tfidf("t", **options), texts())


def test_counts():
    row = output(f.TextCounts("t"), texts(values=["Go, go, GO 42!", None])).iloc[0]
    same(row[["t characters", "t words", "t word length", "t capitals", "t commas"]], [14, 4, 2.75, 3 / 14, 2 / 14])


@pytest.mark.parametrize("centre", [False, True])
def test_svd_is_exact_when_it_keeps_everything(centre):
    matrix = output(UNIGRAMS, texts()).toarray()
    matrix -= centre * matrix.mean(axis=0)
    components = output(f.SVD(UNIGRAMS, 30, centre), texts()).to_numpy()
    np.testing.assert_allclose(components @ components.T, matrix @ matrix.T, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(components, axis=0)[:25], np.linalg.svd(matrix)[1], rtol=1e-3)


def test_svd_refuses_a_dense_input():
    with pytest.raises(InputError, match="not a sparse block"):
        output(f.SVD(f.TextCounts("t")), texts())


def test_word_vectors_join_words_that_keep_the_same_company():
    frames = [(("cat", "dog"), "{} eats {} food"), (("bus", "car"), "drive {} along {} road")]
    corpus = [frame.format(word, n) for words, frame in frames for word in words for n in range(10, 14)]
    cat, dog, bus = output(f.WordVectors("t", 4), texts(values=[*corpus, "cat", "dog", "bus"])).to_numpy()[-3:]
    assert np.linalg.norm(cat - dog) < np.linalg.norm(cat - bus) / 5


@pytest.mark.parametrize("scale", [1, 1e25])
def test_linear_output_is_weighted_ridge(scale):
    random = np.random.default_rng(1)
    labels, weights = random.normal(size=100), random.random(100)
    competition = texts(labels * scale, weights=weights)
    matrix, mean = output(UNIGRAMS, competition).toarray(), np.average(labels, weights=weights)
    ridge = Ridge(2.0, fit_intercept=False).fit(matrix[:100], labels - mean, weights / weights.mean())
    ours = output(f.LinearOutput(UNIGRAMS, alpha=2.0, emphasis=0, steps=30), competition).iloc[:, 0]
    np.testing.assert_allclose(ours / scale, ridge.predict(matrix[100:]) + mean, atol=1e-4)


def test_emphasis_finds_the_one_word_that_matters():
    labels = np.array(["av" in text for text in TEXTS])
    competition = texts(labels[:80], task=BINARY)
    plain, emphasised = (output(f.LinearOutput(UNIGRAMS, emphasis=e), competition).iloc[:, 0] for e in (0, 1))
    assert roc_auc_score(labels[80:], emphasised) == 1
    assert np.abs(emphasised - labels[80:]).mean() < np.abs(plain - labels[80:]).mean()


def test_naive_bayes_is_scikit_learns_without_the_prior():
    labels = np.arange(100) % 3
    competition = texts(labels, task=Task.of("multiclass", ("y",), ("a", "b", "c")))
    matrix = output(UNIGRAMS, competition)
    expected = MultinomialNB(alpha=0.1, fit_prior=False).fit(matrix[:100], labels).predict_log_proba(matrix[100:])
    ours = output(f.NaiveBayesOutput(UNIGRAMS), competition).iloc[:, ::3]
    np.testing.assert_allclose(ours, expected - expected.mean(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("kind", [f.LinearOutput, f.NaiveBayesOutput])
def test_an_absent_class_keeps_its_columns(kind):
    block = output(kind(UNIGRAMS), texts(np.arange(100) % 2, task=Task.of("multiclass", ("y",), ("a", "b", "c"))))
    assert any(name.endswith(" c") for name in block)
    assert np.isfinite(block.to_numpy()).all()
