"""A text against the labelled texts of the same query."""

from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.survey import Survey
from medalist.feature.text_crosses import query_terms
from medalist.feature.text_roles import searches
from medalist.feature.text_tokens import named, named_pair, read_texts, read_tokens
from medalist.feature.text_vectors import count_cells, count_ngrams, idf, ratio, row_dots, row_sums, with_values

_MOST_LEVELS = 10


class LabelSimilarity(SupervisedFeature):
    """The mean and greatest cosine to the query's known rows of each label, and their labels weighted by cosine."""

    query: Column
    terms: Feature
    """A `QueryTerms` block."""
    max_known: int = 200
    """The most known rows of one query to compare with, which keeps the time linear."""

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        queries = known.once("queries", lambda data: read_texts(data, self.query)[1])
        theirs, ours = queries[known.positions], queries[wanted.positions]
        kept = np.flatnonzero(pd.Series(theirs).groupby(theirs).cumcount(ascending=False) < self.max_known)
        cosines = (wanted[self.terms] @ known[self.terms][kept].T).tocsr()
        levels, level_names = _levels(labels)
        shape = (queries.max() + 1, len(level_names))
        counts = count_cells(theirs[kept], levels[kept], shape).toarray()[ours]
        cells = np.repeat(np.arange(len(wanted)) * shape[1], np.diff(cosines.indptr)) + levels[kept][cosines.indices]
        totals, greatest = np.bincount(cells, cosines.data, counts.size), np.zeros(counts.size, np.float32)
        np.maximum.at(greatest, cells, cosines.data)
        seen = np.where(counts.any(axis=1), 0, np.nan)
        columns = {}
        for level, name in enumerate(level_names):
            columns[f"mean cosine to {name}"] = totals[level :: shape[1]] / np.maximum(counts[:, level], 1) + seen
            columns[f"greatest cosine to {name}"] = greatest[level :: shape[1]] + seen
        if labels.task.kind != "multiclass":
            values = labels.values[kept, 0]
            sums = np.bincount(theirs[kept], values, shape[0])[ours]
            usual = (sums + values.mean()) / (counts.sum(axis=1) + 1)
            columns["query label"] = usual + seen
            for power in (1, 3):
                weights = cosines.power(power)
                prior = 0.3**power
                near = (weights @ values + prior * usual) / (row_sums(weights) + prior) + seen
                columns |= {f"near label {power}": near, f"near label {power} above query": near - usual}
        return named(self.terms.name, columns)

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        if survey.task.width > _MOST_LEVELS:
            return []
        return [cls(terms.query, terms) for terms in query_terms(survey)]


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

    def _read(self, data: Data) -> tuple:
        tokens, texts = read_tokens(data, self.text)
        counts = count_ngrams(tokens)
        return counts.sign()[texts], np.sqrt(idf(counts)), read_texts(data, self.query)[1]

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in searches(survey) if survey.task.kind != "multiclass"]


def _levels(labels: Labels) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each known row's class, or for regression the third of the known labels that it is in."""
    values, task = labels.values[:, 0], labels.task
    if task.kind == "regression":
        low, high = np.quantile(values, [1 / 3, 2 / 3])
        return np.where(values >= high, 2, values > low), ("low", "middle", "high")
    return values.astype(int), task.classes or ("0", "1")
