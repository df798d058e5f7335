"""Query expansion from the best labelled texts."""

from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.peers import query_keys
from medalist.feature.text.roles import searches
from medalist.feature.text.state import TextState
from medalist.feature.text.tokens import named_pair, read_tokens
from medalist.feature.text.vectors import (
    count_cells,
    count_ngrams,
    frequencies,
    idf,
    ratio,
    row_dots,
    row_sums,
    with_values,
)


class _Expansions(NamedTuple):
    vocabulary: TextState
    queries: pd.Index
    weights: sparse.csr_matrix
    """Queries x words, with an empty last row for unseen queries."""


class QueryExpansion(SupervisedFeature):
    """How much of an expanded query the text has: the words most typical of the query's best labelled texts.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        size: The number of words in an expanded query.
    """

    default: ClassVar[bool] = False

    query: Column
    text: Column
    size: int = 10

    def fit(self, known: Data, labels: Labels) -> _Expansions:  # type: ignore[override]
        vocabulary, words, rarity = known.once("fitted words", self._fit_words)
        theirs, queries = pd.factorize(query_keys(known, self.query))
        values = labels.series
        best = np.flatnonzero(values == values.groupby(theirs).transform("max"))
        typical = count_cells(theirs[best], best, (len(queries) + 1, len(known))) @ words[known.positions]
        weights = typical.data * rarity[typical.indices]
        owners = np.repeat(np.arange(typical.shape[0]), np.diff(typical.indptr))
        order = np.lexsort((typical.indices, -weights, owners))
        weights[order[np.arange(len(order)) - typical.indptr[owners] >= self.size]] = 0
        return _Expansions(vocabulary, pd.Index(queries), with_values(typical, weights))

    def transform(self, state: _Expansions, wanted: Data) -> pd.DataFrame:
        words = wanted.once("words", lambda data: self._count(state.vocabulary, data))[wanted.positions]
        expanded = state.weights[state.queries.get_indexer(query_keys(wanted, self.query))]
        share = ratio(row_dots(expanded, words[:, : expanded.shape[1]]), row_sums(expanded))
        return named_pair(self.query, self.text, {"expanded query share": share})

    def _fit_words(self, data: Data) -> tuple[TextState, sparse.csr_matrix, np.ndarray]:
        tokens, texts = read_tokens(data, self.text, state=(state := TextState()))
        counts = count_ngrams(tokens)
        return state.fitted(), counts.sign()[texts], np.sqrt(idf(frequencies(counts), len(tokens)))

    def _count(self, vocabulary: TextState, data: Data) -> sparse.csr_matrix:
        tokens, texts = read_tokens(data, self.text, state=vocabulary)
        return count_ngrams(tokens).sign()[texts]

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(profile) if not profile.task.has_class_columns]
