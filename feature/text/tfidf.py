"""One column's terms as a sparse block."""

from collections.abc import Sequence

from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import Pair, Text, prose, searches
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import read_tokens, source
from medalist.feature.text.vectors import count_ngrams, drop_rare, tfidf


class Tfidf(OnePass, Feature):
    """A sparse block of n-grams, weighted by damped count and rarity, in rows of length one.

    The values are those of scikit-learn's `TfidfVectorizer(sublinear_tf=True)` on the distinct texts, which takes
    about nine times as long.

    Args:
        column: A column of text, or a feature such as `CleanText`.
        unit: "word" or "char".
        ngrams: The shortest and the longest n-gram.
        min_texts: Drop the terms that fewer distinct texts have.
        max_terms: Keep at most this many terms, the most frequent.

    Example:
        Tfidf("review", unit="char", ngrams=(2, 6))
    """

    column: Column
    unit: str = "word"
    ngrams: Sequence[int] = (1, 2)
    min_texts: int = 2
    max_terms: int = 200_000

    @property
    def name(self) -> str:
        return f"Tfidf {source(self.column)} {self.unit} {'-'.join(map(str, self.ngrams))}"

    def _apply(self, state: TextState, data: Data) -> sparse.csr_matrix:
        tokens, rows = read_tokens(data, self.column, unit=self.unit, state=state)
        counts = drop_rare(count_ngrams(tokens, self.ngrams, state), state, self.min_texts, self.max_terms)
        return tfidf(counts, state)[rows]

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        alone = [block for text in prose(profile) for block in prose_blocks(text)]
        return [*alone, *(block for pair in searches(profile) for block in search_blocks(pair))]


def prose_blocks(text: Text) -> list[Tfidf]:
    """Return the main block, then character n-grams: the more characters there are, the fewer sizes."""
    if text.unspaced:
        return [Tfidf(text.column, "char", (1, 3 if text.volume < 10_000_000 else 2))]
    words = Tfidf(text.style)
    if not 100_000 < text.volume < 10_000_000:
        return [words]
    return [words, Tfidf(text.style, "char", (2, 5)) if text.volume < 1_500_000 else Tfidf(text.column, "char", (5, 5))]


def search_blocks(pair: Pair) -> list[Tfidf]:
    """Return a block for the query and one for its text."""
    return [Tfidf(pair.query, min_texts=1), Tfidf(pair.text)]
