"""Sparse blocks that cross a query with its text, so that a linear model can learn what suits each query."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.overlap import locate
from medalist.feature.text.roles import pairs, searches
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import TextColumns, hash_texts, read_tokens, source
from medalist.feature.text.vectors import count_cells, count_ngrams, drop_rare, tfidf


class CrossedTerms(Feature):
    """The base of sparse blocks that cross a query with its text.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
    """

    query: Column
    text: Column

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {source(self.query)} / {source(self.text)}"


class Cooccurrence(OnePass, CrossedTerms):
    """TF-IDF of every query word paired with every text word.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        max_words: How many of the first words of each take part.
    """

    max_words: int = 30

    def _apply(self, state: TextState, data: Data) -> sparse.csr_matrix:
        tokens, queries, texts = read_tokens(data, self.query, self.text, state=state)
        tokens = tokens.keep(tokens.places < self.max_words)
        asked = tokens.take(queries)
        found = tokens.take(texts[asked.owners])
        terms = asked.ids[found.owners].astype(np.int64) << 32 | found.ids
        counts = _count_terms(state, asked.owners[found.owners], terms, len(data))
        return drop_rare(tfidf(counts, state), state, 2)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(profile) if pair.long.volume < 2_000_000]


class WordMatches(OnePass, CrossedTerms):
    """Each query word as found or as missing, alone and within its query: some words matter and some do not.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
    """

    def _apply(self, state: TextState, data: Data) -> sparse.csr_matrix:
        tokens, queries, texts = read_tokens(data, self.query, self.text, state=state)
        asked = tokens.take(queries)
        outcomes = 2 * asked.ids.astype(np.int64) + (locate(tokens, asked, texts)[2] > 0)
        terms = np.concatenate(
            [outcomes, (1 + _number_queries(state, data, self.query)[asked.owners]) << 32 | outcomes]
        )
        # A typical query then has a row of length one, like a TF-IDF block.
        return drop_rare(_count_terms(state, np.tile(asked.owners, 2), terms, len(data)), state, 2) * 0.4

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.is_main and pair.short.length < 100]


class QueryTerms(OnePass, CrossedTerms):
    """A text's TF-IDF, in separate columns for each query.

    The product of two rows is their texts' cosine if they have the same query, and zero otherwise.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        unit: "word" or "char".
        ngrams: The shortest and the longest n-gram.
        min_rows: Drop the columns that fewer rows have. Above one, new rows miss some matches with the fitted rows.
    """

    unit: str = "word"
    ngrams: Sequence[int] = (1, 1)
    min_rows: int = 1

    @property
    def name(self) -> str:
        return f"{super().name} {self.unit}s"

    def _apply(self, state: TextState, data: TextColumns) -> sparse.csr_matrix:
        tokens, texts = read_tokens(data, self.text, unit=self.unit, state=state)
        vectors = tfidf(count_ngrams(tokens, self.ngrams, state), state, rarity=0.5)[texts]
        queries = np.repeat(_number_queries(state, data, self.query), np.diff(vectors.indptr))
        terms, width = state.number("terms", queries << 32 | vectors.indices)
        crossed = sparse.csr_matrix((vectors.data, terms, vectors.indptr), (len(texts), width + 1))
        return drop_rare(crossed, state, self.min_rows).sorted_indices()

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text, min_rows=2) for pair in searches(profile)]


def query_terms(profile: DataProfile) -> list[QueryTerms]:
    """Return the ways to compare the texts of one query: by words, and where they are few, by characters too."""
    found = [pair for pair in pairs(profile) if pair.is_search and (pair.is_main or pair.long.volume < 20_000_000)]
    small = [pair for pair in searches(profile) if pair.long.volume < 2_000_000]
    return [
        *(QueryTerms(pair.query, pair.text) for pair in found),
        *(QueryTerms(pair.query, pair.text, "char", (3, 4)) for pair in small),
    ]


def _number_queries(state: TextState, data: TextColumns, query: Column) -> np.ndarray:
    return state.number("queries", hash_texts(data, query))[0]


def _count_terms(state: TextState, rows: np.ndarray, terms: np.ndarray, n_rows: int) -> sparse.csr_matrix:
    columns, width = state.number("terms", terms)
    return count_cells(rows, columns, (n_rows, width))
