"""A text against the labelled texts of the same query."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.engine.scaling import Standardiser
from medalist.feature.text.crosses import query_terms
from medalist.feature.text.distance import CharacterOverlap, EditDistance
from medalist.feature.text.overlap import WordOverlap, WordPositions
from medalist.feature.text.peers import Peers, References
from medalist.feature.text.query import QueryConsensus
from medalist.feature.text.roles import searches
from medalist.feature.text.tokens import named, source

_MOST_LEVELS = 10


class _Labelled(NamedTuple):
    references: References
    levels: np.ndarray
    level_names: tuple[str, ...]
    values: np.ndarray | None

    @property
    def carries(self) -> str:
        return f"the terms and labels of {len(self.levels):,} training rows"


class _Baseline(NamedTuple):
    references: References
    scaler: Standardiser
    slopes: np.ndarray
    intercept: float
    errors: np.ndarray

    @property
    def carries(self) -> str:
        return f"the terms and residuals of {len(self.errors):,} training rows"


class LabelSimilarity(SupervisedFeature):
    """The mean and greatest cosine to the query's known rows of each label, and their labels weighted by cosine.

    All are blank for a query that no known row has.

    Args:
        query: The query: a column, or a feature such as `CleanText`.
        terms: The `QueryTerms` block by which texts are compared.
        max_known: The most known rows of one query to compare with, which keeps the time linear.
    """

    query: Column
    terms: Feature
    max_known: int = 200

    def fit(self, known: Data, labels: Labels) -> _Labelled:  # type: ignore[override]
        values = None if labels.task.has_class_columns else labels.matrix[:, 0]
        return _Labelled(References.of(known, self.query, [self.terms], self.max_known), *_levels(labels), values)

    def transform(self, state: _Labelled, wanted: Data) -> pd.DataFrame:
        references, levels, level_names, values = state
        peers = Peers(references, wanted, self.query, [self.terms])
        (cosines,), width = peers.cosines, len(level_names)
        counts = np.column_stack([peers.total(levels == level) for level in range(width)])
        cells = np.repeat(np.arange(len(wanted)) * width, np.diff(cosines.indptr))
        cells += levels[references.kept][cosines.indices]
        totals, greatest = np.bincount(cells, cosines.data, counts.size), np.zeros(counts.size, np.float32)
        np.maximum.at(greatest, cells, cosines.data)
        columns = {}
        for level, name in enumerate(level_names):
            columns[f"mean cosine to {name}"] = totals[level::width] / np.maximum(counts[:, level], 1)
            columns[f"greatest cosine to {name}"] = greatest[level::width]
        if values is not None:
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

    Args:
        query: The query: a column, or a feature such as `CleanText`.
        terms: The `QueryTerms` blocks by which texts are compared.
        baseline: Features that measure how well a text matches its query, such as `WordOverlap`.
        max_known: The most known rows of one query to compare with, which keeps the time linear.
    """

    query: Column
    terms: Sequence[Feature]
    baseline: Sequence[Feature]
    max_known: int = 200

    def fit(self, known: Data, labels: Labels) -> _Baseline:  # type: ignore[override]
        scaler = known.once("scaler", lambda data: Standardiser.fit(data.frame(self.baseline).to_numpy(float)))
        inputs, values = self._scaled(scaler, known), labels.matrix[:, 0]
        centre = inputs.mean(axis=0)
        inputs -= centre
        slopes = np.linalg.solve(inputs.T @ inputs + 100 * np.eye(len(centre)), inputs.T @ (values - values.mean()))
        references = References.of(known, self.query, self.terms, self.max_known)
        errors = values - values.mean() - inputs @ slopes
        return _Baseline(references, scaler, slopes, values.mean() - centre @ slopes, errors)

    def transform(self, state: _Baseline, wanted: Data) -> pd.DataFrame:
        fitted = self._scaled(state.scaler, wanted) @ state.slopes + state.intercept
        peers = Peers(state.references, wanted, self.query, self.terms)
        corrections = {"query": (usual := peers.total(state.errors) / (peers.counts + 3))}
        for terms, cosines in zip(self.terms, peers.cosines, strict=True):
            corrections[terms.name] = peers.weighted(cosines.power(2), state.errors, usual, 0.1)
        columns = {f"{name} residual": correction for name, correction in corrections.items()}
        columns |= {f"{name} corrected": fitted + correction for name, correction in corrections.items()}
        return named(source(self.query), columns)

    def _scaled(self, scaler: Standardiser, data: Data) -> np.ndarray:
        whole = data.once("baseline", lambda rows: scaler.transform(rows.frame(self.baseline).to_numpy(float)))
        return whole[data.positions]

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
    values, task = labels.task.plain_labels(labels.values)[:, 0], labels.task
    if not task.has_classes:
        low, high = np.quantile(values, [1 / 3, 2 / 3])
        return np.where(values >= high, 2, values > low), ("low", "middle", "high")
    return values.astype(int), task.classes or ("0", "1")


def _about(query: Column, features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if feature.arguments()["query"] is query]
