"""What a linear model makes of sparse blocks, as dense columns for trees and nets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.crosses import WordMatches
from medalist.feature.text.roles import prose, searches
from medalist.feature.text.svd import block_names, side_by_side
from medalist.feature.text.tfidf import Tfidf, prose_blocks, search_blocks
from medalist.feature.text.tokens import named
from medalist.feature.text.vectors import row_extremes, row_sums, with_values
from medalist.runtime.errors import InputError

_MOST_OUTPUTS = 30
_RIDGE_BUDGET = 250_000_000
"""Characters times outputs, since each output is a fit of its own. Only a small text gets several blocks."""


class LinearOutput(SupervisedFeature):
    """Out-of-fold ridge regression on sparse blocks, for each target or each of several classes.

    Beside each score is its `evidence`, the sum of the terms' sizes, which tells mixed from neutral.

    Args:
        blocks: One or more features with sparse output, such as `Tfidf`.
        alpha: The ridge penalty.
        emphasis: Each column is scaled by the size of its naive Bayes log ratio to this power. Zero is plain ridge.
        steps: Iterations of conjugate gradients. A few come close, and stopping early only regularises.

    Example:
        LinearOutput([Tfidf("review"), Tfidf("review", unit="char", ngrams=(2, 5))])
    """

    forms = ("trees", "scaled")

    blocks: Feature | Sequence[Feature]
    alpha: float = 1.0
    emphasis: float = 0.5
    steps: int = 10

    @property
    def name(self) -> str:
        return f"LinearOutput {block_names(self.blocks)}"

    def fit(self, known: Data, labels: Labels) -> dict[str, tuple[np.ndarray, float]]:  # type: ignore[override]
        matrix, weights = _rows(known, self.blocks), _weights(labels)
        scales = np.ones((labels.task.width, 1), np.float32)
        if self.emphasis:
            scales = _log_ratio_sizes(matrix, _members(labels), weights).T ** self.emphasis
        models = {}
        for name, target, scale in zip(labels.task.prediction_names, labels.matrix.T, scales, strict=True):
            mean = np.average(target, weights=weights)
            models[name] = self._ridge(matrix, scale, target - mean, weights), mean
        return models

    def transform(self, state: dict[str, tuple[np.ndarray, float]], wanted: Data) -> pd.DataFrame:
        asked = _rows(wanted, self.blocks)
        columns: dict[str, np.ndarray] = {}
        for name, (coefficients, mean) in state.items():
            columns |= {name: asked @ coefficients + mean, f"{name} evidence": asked @ np.abs(coefficients)}
        return named(self.name, columns)

    def _ridge(
        self, matrix: sparse.csr_matrix, scale: np.ndarray, target: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Coefficients by conjugate gradients on the normal equations of the scaled columns."""
        from scipy.sparse.linalg import LinearOperator, cg

        transposed = matrix.T

        def multiply(vector: np.ndarray) -> np.ndarray:
            return scale * (transposed @ (weights * (matrix @ (scale * vector)))) + self.alpha * vector

        unit = np.abs(target).max() or 1.0  # Single precision would overflow on the squares of a huge target.
        normal = LinearOperator((matrix.shape[1],) * 2, multiply, dtype=np.float32)
        right = scale * (transposed @ (weights * target / unit).astype(np.float32))
        solution, _ = cg(normal, right, rtol=0, atol=1e-6, maxiter=self.steps)
        return scale * solution * float(unit)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        if (width := profile.task.width) > _MOST_OUTPUTS:
            return []
        features: list[Feature] = []
        for text in prose(profile):
            main, *characters = prose_blocks(text)
            features += [cls(main)] if text.volume * width < _RIDGE_BUDGET else []
            if 100_000 < text.volume < _RIDGE_BUDGET / 25 / width:
                features += map(cls, [*characters, Tfidf(text.style, ngrams=(1, 1))])
        for pair in searches(profile):
            features.append(cls([*search_blocks(pair), WordMatches(pair.query, pair.text)], alpha=2.0, emphasis=0))
        return features


class NaiveBayesOutput(SupervisedFeature):
    """Out-of-fold log odds of multinomial naive Bayes on sparse blocks, and of a row's most telling terms.

    A target that is a number counts as two classes, above and below its mean.

    Args:
        blocks: One or more features with sparse output and no negative values, such as `Tfidf`.
        smoothing: What is added to each term's total in each class.
    """

    forms = ("trees", "scaled")

    blocks: Feature | Sequence[Feature]
    smoothing: float = 0.1

    @property
    def name(self) -> str:
        return f"NaiveBayesOutput {block_names(self.blocks)}"

    def fit(self, known: Data, labels: Labels) -> dict[str, np.ndarray]:  # type: ignore[override]
        matrix = _rows(known, self.blocks)
        if matrix.data.min(initial=0) < 0 or self.smoothing <= 0:
            raise InputError("naive Bayes needs smoothing above zero and no negative values. Or use LinearOutput.")
        inside, outside = _totals(matrix, _members(labels), _weights(labels))
        odds = self._log_shares(inside)
        odds -= odds.mean(axis=1, keepdims=True) if labels.task.has_class_columns else self._log_shares(outside)
        odds[inside + outside == 0] = 0
        return dict(zip(labels.task.prediction_names, odds.T, strict=True))

    def transform(self, state: dict[str, np.ndarray], wanted: Data) -> pd.DataFrame:
        asked, columns = _rows(wanted, self.blocks), {}
        for name, terms in state.items():
            each = terms[asked.indices]
            columns[name] = row_sums(with_values(asked, asked.data * each))
            columns[f"{name} most against"], columns[f"{name} most for"] = row_extremes(with_values(asked, each))
        return named(self.name, columns)

    def _log_shares(self, totals: np.ndarray) -> np.ndarray:
        smoothed = totals + self.smoothing
        return np.log(smoothed / smoothed.sum(axis=0))

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        if profile.task.width > _MOST_OUTPUTS:
            return []
        return [cls(block) for text in prose(profile) for block in prose_blocks(text)]


def _rows(data: Data, blocks: Feature | Sequence[Feature]) -> sparse.csr_matrix:
    return data.once("matrix", lambda whole: side_by_side(whole, blocks))[data.positions]


def _weights(labels: Labels) -> np.ndarray:
    weights = np.ones(len(labels.values)) if labels.weights is None else labels.weights
    return (weights / weights.mean()).astype(np.float32)


def _members(labels: Labels) -> np.ndarray:
    """Whether each known row is in each class, or has a target above the mean."""
    return labels.matrix > (0.5 if labels.task.predicts_probabilities else labels.matrix.mean(axis=0))


def _totals(matrix: sparse.csr_matrix, members: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sum over the rows inside each class, and over those outside it."""
    totals = matrix.T @ np.column_stack([members * weights[:, None], weights])
    return totals[:, :-1], np.maximum(totals[:, -1:] - totals[:, :-1], 0)


def _log_ratio_sizes(matrix: sparse.csr_matrix, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much more or less often each column occurs inside each class than outside, with two rows' smoothing."""
    inside, outside = _totals(with_values(matrix, np.ones_like(matrix.data)), members, weights)
    share = (weights @ members + 0.5) / (len(weights) + 1)
    return np.abs(np.log((inside / share + 2) / (outside / (1 - share) + 2)))
