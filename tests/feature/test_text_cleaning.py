import pytest
from feature_kit import output, toy

from medalist.feature import CleanText, JoinText, Numbers, Spelling, Tfidf
from medalist.runtime.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def words(feature, **columns):
    return output(feature, toy(columns, text=columns)).iloc[:, 0].tolist()


def clean(*texts, **options):
    return words(CleanText("t", **{"stem": None} | options), t=list(texts))


def test_markup_goes_and_its_text_stays():
    page = "<style>p {color: red}</style><p>Salt&nbsp;&amp; Pepper</p><!-- x --><b>mill</b>"
    assert clean(page, "3 < 4 and 5 > 2") == ["salt pepper mill", "3 4 and 5 2"]
    assert clean("<b>mill</b>", html=False) == ["b mill b"]


def test_a_unit_has_one_spelling():
    assert set(clean("5 in.", '5"', "5 inches", "5in", "Five-Inch", "5''")) == {"5 inch"}
    assert clean("1,000 Watts 1/2-in 2.5lbs 2x4") == ["1000 watt 1/2 inch 2.5 lb 2 x 4"]


def test_a_unit_needs_a_number_in_the_same_text():
    assert clean("aisle 5", "in stock", "cold feet") == ["aisle 5", "in stock", "cold feet"]


def test_case_and_punctuation_can_stay():
    assert clean("Alas, it's No. 5!", lower=False, punctuation=True, units=False) == ["Alas , it ' s No . 5 !"]


def test_synonyms_are_whole_phrases_longest_first():
    table = {"PS 4": "playstation 4", "ps": "postscript", "kid": "child"}
    assert clean("PS4 for a kid", "ps: kidney", synonyms=table) == ["playstation 4 for a child", "postscript kidney"]


def test_stop_words_and_stems():
    assert clean("The Men's Running Shoes", stop_words=True, stem="english") == ["men run shoe"]
    assert clean("the red shoes", stop_words=["Red"]) == ["the shoes"]
    assert clean("las canciones", stem="spanish") == ["las cancion"]
    with pytest.raises(InputError, match=r"no stemmer language 'englsh'\. Choose from: english"):
        clean("shoes", stem="englsh")


def test_chinese_is_cut_into_characters_and_other_scripts_stay_whole():
    assert clean("送餐很快，iPhone的壳！", stop_words=True) == ["送 餐 很 快 iphone 壳"]
    assert clean("Crème brûlée", "हिन्दी भाषा") == ["crème brûlée", "हिन्दी भाषा"]


def test_blanks_and_repeats_keep_their_rows():
    assert clean("b", None, "a", "", "b", "?") == ["b", "", "a", "", "b", ""]


def test_joined_text_is_cut():
    assert words(JoinText("a", "b", max_words=2), a=["x y z", None], b=["p q r", "s"]) == ["x y z p q", "s"]


TITLES = ["tool box", "tool chest", "shower faucet", "faucet box", "shower head", "snow blower", "leaf blower"]


def test_spelling_follows_the_other_column():
    queries = ["toolbox", "tool chest", "shower fuacet", "zzzzz", "slower", "slower", "box 1234"]
    fixed = words(Spelling("q", "t"), q=queries, t=TITLES)
    assert fixed[:4] == ["tool box", "tool chest", "shower faucet", "zzzzz"]
    assert fixed[6] == "box 1234"


@pytest.mark.parametrize(("row", "meant"), [(4, "shower"), (5, "blower")])
def test_spelling_prefers_the_word_in_the_same_row(row, meant):
    queries = ["slower" if n == row else "box" for n in range(len(TITLES))]
    assert words(Spelling("q", "t"), q=queries, t=TITLES)[row] == meant


def test_spelling_against_its_own_column():
    assert words(Spelling("t"), t=[*TITLES, "showr"]) == [*TITLES, "shower"]


def test_a_table_is_not_text():
    with pytest.raises(InputError, match="not one column of text"):
        output(Tfidf(Numbers()), toy({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}))
