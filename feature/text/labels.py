"""A text against the labelled texts of the same query."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.engine.scaling import standardise
from medalist.feature.text.crosses import query_terms
from medalist.feature.text.distance import CharacterOverlap, EditDistance
from medalist.feature.text.overlap import WordOverlap, WordPositions
from medalist.feature.text.query import QueryConsensus
from medalist.feature.text.roles import searches
from medalist.feature.text.tokens import named, read_texts, source
from medalist.feature.text.vectors import row_sums

_MOST_LEVELS = 10


class LabelSimilarity(SupervisedFeature):
    """The mean and greatest cosine to the query's known rows of each label, and their labels weighted by cosine."""

    query: Column
    terms: Feature
    """A `QueryTerms` block."""
    max_known: int = 200
    """The most known rows of one query to compare with, which keeps the time linear."""

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        peers = _Peers(known, wanted, self.query, self.max_known)
        cosines = peers.cosines(self.terms)
        levels, level_names = _levels(labels)
        width = len(level_names)
        counts = np.column_stack([peers.total(levels == level) for level in range(width)])
        cells = np.repeat(np.arange(len(wanted)) * width, np.diff(cosines.indptr)) + levels[peers.kept][cosines.indices]
        totals, greatest = np.bincount(cells, cosines.data, counts.size), np.zeros(counts.size, np.float32)
        np.maximum.at(greatest, cells, cosines.data)
        columns = {}
        for level, name in enumerate(level_names):
            columns[f"mean cosine to {name}"] = totals[level::width] / np.maximum(counts[:, level], 1)
            columns[f"greatest cosine to {name}"] = greatest[level::width]
        if labels.task.kind != "multiclass":
            values = labels.values[:, 0]
            columns["query label"] = usual = (peers.total(values) + values.mean()) / (peers.counts + 1)
            for power in (1, 3):
                near = peers.weighted(cosines.power(power), values, usual, 0.3**power)
                columns |= {f"near label {power}": near, f"near label {power} above query": near - usual}
        seen = peers.counts > 0
        return named(self.terms.name, {name: np.where(seen, column, np.nan) for name, column in columns.items()})

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        if profile.task.width > _MOST_LEVELS:
            return []
        return [cls(terms.query, terms) for terms in query_terms(profile)]


class QueryResiduals(SupervisedFeature):
    """A ridge fit on the `baseline` numbers, corrected by its errors on the query's known rows, like ones first.

    Unlike a query's mean label, this tells a hard query from one whose known rows happened to match badly.
    """

    query: Column
    terms: Sequence[Feature]
    """`QueryTerms` blocks."""
    baseline: Sequence[Feature]
    max_known: int = 200

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        numbers = known.once("baseline", lambda data: standardise(data.frame(self.baseline).to_numpy(float))[0])
        inputs, values = numbers[known.positions], labels.matrix[:, 0]
        centre = inputs.mean(axis=0)
        inputs -= centre
        slopes = np.linalg.solve(inputs.T @ inputs + 100 * np.eye(len(centre)), inputs.T @ (values - values.mean()))
        errors = values - values.mean() - inputs @ slopes
        fitted = (numbers[wanted.positions] - centre) @ slopes + values.mean()
        peers = _Peers(known, wanted, self.query, self.max_known)
        corrections = {"query": (usual := peers.total(errors) / (peers.counts + 3))}
        for terms in self.terms:
            corrections[terms.name] = peers.weighted(peers.cosines(terms).power(2), errors, usual, 0.1)
        columns = {f"{name} residual": correction for name, correction in corrections.items()}
        columns |= {f"{name} corrected": fitted + correction for name, correction in corrections.items()}
        return named(source(self.query), columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        # With many rows, trees learn the same from LabelSimilarity.
        if profile.task.width > 1 or len(profile.data) > 30_000:
            return []
        kinds = (WordOverlap, WordPositions, EditDistance, CharacterOverlap, QueryConsensus)
        numbers = [feature for kind in kinds for feature in kind.suggest(profile)]
        return [
            cls(pair.query, _about(pair.query, query_terms(profile)), _about(pair.query, numbers))
            for pair in searches(profile)
        ]


def _levels(labels: Labels) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each known row's class, or for regression the third of the known labels that it is in."""
    values, task = labels.values[:, 0], labels.task
    if task.kind == "regression":
        low, high = np.quantile(values, [1 / 3, 2 / 3])
        return np.where(values >= high, 2, values > low), ("low", "middle", "high")
    return values.astype(int), task.classes or ("0", "1")


def _about(query: Column, features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if feature.arguments()["query"] is query]


class _Peers:
    """For each wanted row, the latest known rows of its query."""

    def __init__(self, known: Data, wanted: Data, query: Column, most: int) -> None:
        queries = known.once("queries", lambda data: read_texts(data, query)[1])
        theirs = queries[known.positions]
        self.known, self.wanted, self.n_queries = known, wanted, queries.max() + 1
        self.kept = np.flatnonzero(pd.Series(theirs).groupby(theirs).cumcount(ascending=False) < most)
        self.theirs, self.ours = theirs[self.kept], queries[wanted.positions]
        self.counts = self.total(np.ones(len(known)))

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each wanted row's peers of a value for each known row."""
        return np.bincount(self.theirs, values[self.kept], self.n_queries)[self.ours]

    def cosines(self, terms: Feature) -> sparse.csr_matrix:
        """Wanted rows x kept rows."""
        return self.wanted[terms] @ self.known.take(self.known.positions[self.kept])[terms].T

    def weighted(self, weights: sparse.csr_matrix, values: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
        return (weights @ values[self.kept] + pull * prior) / (row_sums(weights) + pull)
