"""Sparse blocks that cross a query with its text, so that a linear model can learn what suits each query."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.overlap import locate
from medalist.feature.text.roles import pairs, searches
from medalist.feature.text.tokens import read_texts, read_tokens, source
from medalist.feature.text.vectors import count_cells, count_ngrams, drop_rare, tfidf


class CrossedTerms(Feature):
    """The base of these blocks."""

    query: Column
    text: Column

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {source(self.query)} / {source(self.text)}"


class Cooccurrence(CrossedTerms):
    """TF-IDF of every query word paired with every text word, among the first `max_words` of each."""

    max_words: int = 30

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        tokens = tokens.keep(tokens.places < self.max_words)
        asked = tokens.take(queries)
        found = tokens.take(texts[asked.owners])
        terms = asked.ids[found.owners].astype(np.int64) << 32 | found.ids
        return drop_rare(tfidf(_count_terms(asked.owners[found.owners], terms, len(data))), 2)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(profile) if pair.long.volume < 2_000_000]


class WordMatches(CrossedTerms):
    """Each query word as found or as missing, alone and within its query: some words matter and some do not."""

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        asked = tokens.take(queries)
        outcomes = 2 * asked.ids.astype(np.int64) + (locate(tokens, asked, texts)[2] > 0)
        terms = np.concatenate([outcomes, (1 + queries[asked.owners]) << 32 | outcomes])
        # A typical query then has a row of length one, like a TF-IDF block.
        return drop_rare(_count_terms(np.tile(asked.owners, 2), terms, len(data)), 2) * 0.4

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.is_main and pair.short.length < 100]


class QueryTerms(CrossedTerms):
    """A text's TF-IDF, in separate columns for each query.

    The product of two rows is their texts' cosine if they have the same query, and zero otherwise.
    """

    unit: str = "word"
    ngrams: Sequence[int] = (1, 1)

    @property
    def name(self) -> str:
        return f"{super().name} {self.unit}s"

    def compute(self, data: Data) -> sparse.csr_matrix:
        tokens, texts = read_tokens(data, self.text, unit=self.unit)
        vectors = tfidf(count_ngrams(tokens, self.ngrams), rarity=0.5)[texts]
        queries = np.repeat(read_texts(data, self.query)[1], np.diff(vectors.indptr))
        terms, distinct = pd.factorize(queries << 32 | vectors.indices)
        crossed = sparse.csr_matrix((vectors.data, terms, vectors.indptr), (len(data), len(distinct) + 1))
        return drop_rare(crossed, 2).sorted_indices()

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(profile)]


def query_terms(profile: DataProfile) -> list[QueryTerms]:
    """The ways to compare the texts of one query: by words, and where they are few, by characters too."""
    found = [pair for pair in pairs(profile) if pair.is_search and (pair.is_main or pair.long.volume < 20_000_000)]
    small = [pair for pair in searches(profile) if pair.long.volume < 2_000_000]
    return [
        *(QueryTerms(pair.query, pair.text) for pair in found),
        *(QueryTerms(pair.query, pair.text, "char", (3, 4)) for pair in small),
    ]


def _count_terms(rows: np.ndarray, terms: np.ndarray, n_rows: int) -> sparse.csr_matrix:
    columns, distinct = pd.factorize(terms)
    return count_cells(rows, columns, (n_rows, len(distinct)))
