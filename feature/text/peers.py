"""The labelled rows that share a row's query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.text.tokens import hash_texts
from medalist.feature.text.vectors import row_sums


def query_keys(data: Data, query: Column) -> np.ndarray:
    """Return a hash of each row's query. It is computed once for all cross-fitting calls."""
    return data.once("queries", lambda whole: hash_texts(whole, query))[data.positions]


@dataclass(frozen=True, eq=False)
class References:
    """The latest known rows of each query.

    Args:
        queries: The hashes of the distinct queries.
        kept: The rows' positions among the known rows.
        codes: Each row's position in `queries`.
        terms: The rows of each `QueryTerms` block.
    """

    queries: pd.Index
    kept: np.ndarray
    codes: np.ndarray
    terms: list[sparse.csr_matrix]

    @classmethod
    def of(cls, known: Data, query: Column, terms: Sequence[Feature], most: int) -> "References":
        """Choose the reference rows.

        Args:
            known: The labelled rows.
            query: Their query column.
            terms: `QueryTerms` blocks.
            most: How many rows of one query to keep.
        """
        codes, queries = pd.factorize(query_keys(known, query))
        kept = np.flatnonzero(pd.Series(codes).groupby(codes).cumcount(ascending=False) < most)
        rows = known.take(known.positions[kept])
        return cls(pd.Index(queries), kept, codes[kept], [rows[block] for block in terms])


class Peers:
    """For each wanted row, the reference rows of its query: their `counts`, and the `cosines` to them by each block.

    Args:
        references: The labelled rows.
        wanted: The rows to describe.
        query: Their query column.
        terms: The blocks that the references were made with.
    """

    def __init__(self, references: References, wanted: Data, query: Column, terms: Sequence[Feature]) -> None:
        self._references = references
        self._codes = references.queries.get_indexer(query_keys(wanted, query))
        self.counts = self._sum(None)
        self.cosines = [wanted[block] @ rows.T for block, rows in zip(terms, references.terms, strict=True)]

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value over each wanted row's peers.

        Args:
            values: One for each known row.
        """
        return self._sum(values[self._references.kept])

    def weighted(self, weights: sparse.csr_matrix, values: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
        """Average a value over each wanted row's peers.

        Args:
            weights: Wanted rows x reference rows.
            values: One for each known row.
            prior: What each wanted row's mean is shrunk towards.
            pull: The weight of the prior.
        """
        return (weights @ values[self._references.kept] + pull * prior) / (row_sums(weights) + pull)

    def _sum(self, values: np.ndarray | None) -> np.ndarray:
        # An unseen query has the code -1, which picks the spare zero at the end.
        return np.bincount(self._references.codes, values, len(self._references.queries) + 1)[self._codes]
