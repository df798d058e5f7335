"""A text among the other texts that the same query found. No labels are used."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.crosses import QueryTerms
from medalist.feature.text.overlap import locate
from medalist.feature.text.roles import searches
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import TextColumns, as_column, hash_rows, named_pair, read_texts, read_tokens
from medalist.feature.text.vectors import ratio, row_sums


class QueryConsensus(OnePass, Feature):
    """How well the query's other rows match it, and how like them this text is. Most results of a search are right.

    The state holds the fitted texts. New rows are compared with those and with each other, so an unseen query gets
    the values that it would have had in the run.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        terms: The `QueryTerms` block by which texts are compared.
    """

    query: Column
    text: Column
    terms: QueryTerms

    def upstream(self) -> list[Feature]:
        return list(dict.fromkeys([*super().upstream(), *self.terms.upstream()]))

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        # Repeats stay in the list: a copy that is read back from a record must find the state in the same places.
        columns = [self.query, self.text, self.terms.query, self.terms.text]
        keys, read = hash_rows(data, columns), cache(partial(read_texts, data))
        texts = state.learn("texts", lambda: list(map(read, columns)))
        fitted_keys, output = state.learn("output", lambda: (keys, self._measure(data, data[self.terms])))
        if (new := np.flatnonzero(~np.isin(keys, fitted_keys))).size:
            pooled = {
                column: pd.concat([as_column(*fitted), as_column(*read_texts(data, column)).take(new)])
                for column, fitted in zip(columns, texts, strict=True)
            }
            measured = self._measure(pooled, self.terms._apply(TextState(), pooled))
            fitted_keys, output = np.append(fitted_keys, keys[new]), pd.concat([output, measured.iloc[len(output) :]])
        distinct, first = np.unique(fitted_keys, return_index=True)
        return output.take(first[np.searchsorted(distinct, keys)]).reset_index(drop=True)

    def fit_transform(self, data: Data) -> tuple[TextState, pd.DataFrame]:
        state, output = super().fit_transform(data)
        return replace(state, carries=f"the cleaned queries and texts of {len(data):,} rows"), output

    def _measure(self, data: TextColumns, terms: sparse.csr_matrix) -> pd.DataFrame:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        asked = tokens.take(queries)
        present = locate(tokens, asked, texts)[2] > 0
        share = np.nan_to_num(ratio(asked.total(present), asked.lengths))
        by_query = pd.Series(share).groupby(queries)
        # A word that the query's other results have matters; one that none has is noise or a synonym.
        here = pd.Series(present).groupby(queries[asked.owners] << 32 | asked.ids).transform("mean").to_numpy()
        anywhere = pd.Series(present).groupby(asked.ids).transform("mean").to_numpy()
        likeness = _mean_cosine(terms, queries, np.ones(len(queries)))
        to_matching = _mean_cosine(terms, queries, share**3 + 0.01)
        columns = {
            "query rows": by_query.transform("size"),
            "query words": asked.lengths,
            "text rows": np.bincount(texts)[texts],
            "query mean share": by_query.transform("mean"),
            "query best share": by_query.transform("max"),
            "query share spread": by_query.transform("std"),
            "share above mean": share - by_query.transform("mean"),
            "share below best": by_query.transform("max") - share,
            "usual words missed": asked.total(here * ~present),
            "least found word": asked.reduce(np.minimum, here),
            "last word found": asked.last(here),
            "most expected miss": asked.reduce(np.maximum, anywhere * ~present),
            "expected words missed": asked.total(anywhere * ~present),
            "expected share": ratio(asked.total(anywhere), asked.lengths),
            "likeness to others": likeness,
            "query coherence": pd.Series(likeness).groupby(queries).transform("mean"),
            "likeness rank": pd.Series(likeness.round(5)).groupby(queries).rank(pct=True),
            "likeness to matching": to_matching,
            "relative likeness": ratio(to_matching, pd.Series(to_matching).groupby(queries).transform("max")),
            "likeness gain": to_matching - likeness,
        }
        return named_pair(self.query, self.text, columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text, QueryTerms(pair.query, pair.text)) for pair in searches(profile)]


def _mean_cosine(terms: sparse.csr_matrix, queries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's weighted mean cosine to the other rows of its query, without forming the pairs."""
    to_others = terms @ (terms.T @ weights) - weights * row_sums(terms.power(2))
    to_others[np.abs(to_others) < 1e-6] = 0  # Rounding, which a ratio of two such sums would blow up.
    return ratio(to_others, np.bincount(queries, weights)[queries] - weights)
