"""Query expansion from the best labelled texts."""

from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import searches
from medalist.feature.text.tokens import named_pair, read_texts, read_tokens
from medalist.feature.text.vectors import count_cells, count_ngrams, idf, ratio, row_dots, row_sums, with_values


class QueryExpansion(SupervisedFeature):
    """How much of an expanded query the text has: the `size` words most typical of the query's best known texts."""

    default: ClassVar[bool] = False

    query: Column
    text: Column
    size: int = 10

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        words, rarity, queries = known.once("words", self._read)
        theirs, values = queries[known.positions], labels.series
        best = np.flatnonzero(values == values.groupby(theirs).transform("max"))
        typical = count_cells(theirs[best], best, (queries.max() + 1, len(known))) @ words[known.positions]
        weights = typical.data * rarity[typical.indices]
        owners = np.repeat(np.arange(typical.shape[0]), np.diff(typical.indptr))
        order = np.lexsort((typical.indices, -weights, owners))
        weights[order[np.arange(len(order)) - typical.indptr[owners] >= self.size]] = 0
        expanded = with_values(typical, weights)[queries[wanted.positions]]
        share = ratio(row_dots(expanded, words[wanted.positions]), row_sums(expanded))
        return named_pair(self.query, self.text, {"expanded query share": share})

    def _read(self, data: Data) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
        tokens, texts = read_tokens(data, self.text)
        counts = count_ngrams(tokens)
        return counts.sign()[texts], np.sqrt(idf(counts)), read_texts(data, self.query)[1]

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(profile) if profile.task.kind != "multiclass"]
