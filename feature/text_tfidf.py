"""Sparse blocks of terms: of one column, and of a query crossed with its text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.survey import Survey
from medalist.feature.text_cleaning import CleanText
from medalist.feature.text_roles import Pair, Text, prose, searches
from medalist.feature.text_tokens import read_texts, read_tokens, source
from medalist.feature.text_vectors import count_cells, count_ngrams, drop_rare, tfidf

CHARACTER_BUDGET = 10_000_000
"""Character n-grams take some 30 bytes for each character, so a larger column gets word n-grams alone."""


class Tfidf(Feature):
    """Word or character n-grams by damped count and rarity, in rows of length one."""

    column: Column
    unit: str = "word"
    """ "word" or "char"."""
    ngrams: Sequence[int] = (1, 2)
    min_texts: int = 2
    """Terms in fewer distinct texts are dropped."""
    max_terms: int = 200_000

    @property
    def name(self) -> str:
        return f"Tfidf {source(self.column)} {self.unit}s"

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, rows = read_tokens(data, self.column, unit=self.unit)
        return tfidf(drop_rare(count_ngrams(tokens, self.ngrams), self.min_texts, self.max_terms))[rows]

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        alone = [block for text in prose(survey) for block in prose_blocks(text)]
        return [*alone, *(block for pair in searches(survey) for block in search_blocks(pair))]


class Cooccurrence(Feature):
    """TF-IDF of every query word paired with every word among the text's first `max_words`."""

    query: Column
    text: Column
    max_words: int = 30

    @property
    def name(self) -> str:
        return f"Cooccurrence {source(self.query)} {source(self.text)}"

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        tokens = tokens.keep(tokens.places < self.max_words)
        asked = tokens.take(queries)
        found = tokens.take(texts[asked.owners])
        terms, distinct = pd.factorize(asked.ids[found.owners].astype(np.int64) << 32 | found.ids)
        return drop_rare(tfidf(count_cells(asked.owners[found.owners], terms, (len(data), len(distinct)))), 2)

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(survey)]


class QueryTerms(Feature):
    """A text's TF-IDF, in separate columns for each query.

    The product of two rows is their texts' cosine if they have the same query, and zero otherwise.
    """

    query: Column
    text: Column
    unit: str = "word"
    ngrams: Sequence[int] = (1, 1)

    @property
    def name(self) -> str:
        return f"QueryTerms {source(self.query)} {source(self.text)} {self.unit}s"

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, texts = read_tokens(data, self.text, unit=self.unit)
        vectors = tfidf(count_ngrams(tokens, self.ngrams), rarity=0.5)[texts]
        queries = np.repeat(read_texts(data, self.query)[1], np.diff(vectors.indptr))
        terms, distinct = pd.factorize(queries << 32 | vectors.indices)
        crossed = sparse.csr_matrix((vectors.data, terms, vectors.indptr), (len(data), len(distinct) + 1))
        return drop_rare(crossed, 2).sorted_indices()

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(survey)]


def prose_blocks(text: Text) -> list[Tfidf]:
    """Stop words, case and punctuation stay, since they carry style and tone."""
    words = Tfidf(CleanText(text.name, units=False, punctuation=True, stem=None))
    if text.volume > CHARACTER_BUDGET:
        return [words]
    return [Tfidf(text.name, "char", (1, 3))] if text.unspaced else [words, Tfidf(text.name, "char", (3, 4), 3)]


def search_blocks(pair: Pair) -> list[Tfidf]:
    return [Tfidf(pair.query, min_texts=1), Tfidf(pair.text)]
