"""A text among the other texts that the same query found. No labels are used."""

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.crosses import QueryTerms
from medalist.feature.text.overlap import locate
from medalist.feature.text.roles import searches
from medalist.feature.text.tokens import named_pair, read_tokens
from medalist.feature.text.vectors import ratio, row_sums


class QueryConsensus(Feature):
    """How well the query's other rows match it, and how like them this text is. Most results of a search are right."""

    query: Column
    text: Column
    terms: Feature
    """A `QueryTerms` block."""

    def compute(self, data: Data) -> pd.DataFrame:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        asked = tokens.take(queries)
        present = locate(tokens, asked, texts)[2] > 0
        share = np.nan_to_num(ratio(asked.total(present), asked.lengths))
        by_query = pd.Series(share).groupby(queries)
        # A word that the query's other results have matters; one that none has is noise or a synonym.
        here = pd.Series(present).groupby(queries[asked.owners] << 32 | asked.ids).transform("mean").to_numpy()
        anywhere = pd.Series(present).groupby(asked.ids).transform("mean").to_numpy()
        terms = data[self.terms]
        likeness = _mean_cosine(terms, queries, np.ones(len(data)))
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
    return ratio(to_others, np.bincount(queries, weights)[queries] - weights)
