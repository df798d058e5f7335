import numpy as np
import pytest
from feature_kit import new_rows, one_split, output, toy

from medalist import EmbeddingSimilarity, InputError, SentenceEmbedding
from medalist.feature.store import fit_now
from medalist.feature.text.checkpoint import copy_checkpoints
from medalist.feature.text.hub import SMALL_ENGLISH, find_model
from medalist.feature.text.reading import STATIC_ENGLISH

SEARCHES = {
    "q": ["soup"] * 4 + ["bread"] * 4,
    "t": ["superb soup", "awful soup", "the table", None, "bread", "decent bread", "the room", "superb soup"],
}


def test_vectors_have_length_one_and_blanks_are_zero(tiny):
    vectors = output(SentenceEmbedding("t", tiny), toy(SEARCHES, text=SEARCHES)).to_numpy()
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 1, 0, 1, 1, 1, 1], atol=1e-5)
    assert np.array_equal(vectors[0], vectors[7]) and not np.allclose(vectors[0], vectors[1])


def test_a_static_vector_is_the_mean_of_the_known_tokens_up_to_the_limit(static):
    texts = {"t": ["awful <b>superb</b> superb", "decent zebra", "zebra", None, "awful awful awful decent"]}
    vectors = output(SentenceEmbedding("t", static, max_tokens=3), toy(texts, text=texts)).to_numpy()
    expected = [[0.2**0.5, 0, 0.8**0.5], [0, 1, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0]]
    np.testing.assert_allclose(vectors[:, :3], expected, atol=1e-6)
    assert not vectors[:, 3:].any()


def test_similarities_are_relative_to_the_query_and_hold_for_new_rows(tiny):
    c = toy(SEARCHES, text=SEARCHES)
    feature = EmbeddingSimilarity(SentenceEmbedding("q", tiny), SentenceEmbedding("t", tiny))
    whole = output(feature, c)
    cosine = whole["q / t embedding cosine"]
    np.testing.assert_allclose(whole["q / t embedding cosine below best"][4:], 1 - cosine[4:], atol=1e-3)
    np.testing.assert_allclose(
        whole["q / t embedding cosine above mean"][:3], cosine[:3] - cosine[:3].mean(), atol=1e-5
    )
    (again,) = fit_now([feature], c, one_split(c)).transform(new_rows(c, [6, 1]))
    np.testing.assert_allclose(again, whole.iloc[[6, 1]], atol=2e-3)


def test_the_state_names_the_model_so_that_a_package_carries_it_once(tiny, tmp_path):
    c = toy(SEARCHES, text=SEARCHES)
    fitted = fit_now([SentenceEmbedding("q", tiny), SentenceEmbedding("t", tiny)], c, one_split(c))
    assert copy_checkpoints(fitted, tmp_path) == [tiny] and fitted.files == []


def test_offline_the_error_names_the_model(offline):
    with pytest.raises(InputError, match="all-MiniLM-L6-v2 is not on this machine and could not be downloaded"):
        find_model(SMALL_ENGLISH)


@pytest.mark.parametrize("model", [SMALL_ENGLISH, STATIC_ENGLISH])
def test_the_default_models_know_synonyms(model):
    try:
        find_model(model)
    except InputError:
        pytest.skip("the Hugging Face hub is out of reach")
    columns = {"q": ["sofa"] * 4, "t": ["leather couch", "petrol chainsaw", None, "sofa"]}
    feature = EmbeddingSimilarity(SentenceEmbedding("q", model), SentenceEmbedding("t", model))
    couch, chainsaw, blank, _ = output(feature, toy(columns, text=columns))["q / t embedding cosine"]
    assert couch > chainsaw + 0.3
    assert np.isnan(blank)
