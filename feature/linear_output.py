"""What a linear model makes of sparse blocks, as dense columns for trees and nets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Feature, SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.survey import Survey
from medalist.feature.svd import block_names, side_by_side
from medalist.feature.text_roles import prose, searches
from medalist.feature.text_tfidf import Cooccurrence, prose_blocks, search_blocks
from medalist.feature.text_tokens import named

_MOST_OUTPUTS = 30


class LinearOutput(SupervisedFeature):
    """Out-of-fold ridge regression on sparse blocks: one column for each target, or for each of several classes."""

    forms = ("trees", "scaled")

    blocks: Feature | Sequence[Feature]
    alpha: float = 2.0
    steps: int = 8
    """Of conjugate gradients. A few come close, and stopping early only regularises."""

    @property
    def name(self) -> str:
        return f"LinearOutput {block_names(self.blocks)}"

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        whole = known.once("matrix", lambda data: side_by_side(data, self.blocks))
        matrix, weights = whole[known.positions], _weights(labels)
        mean = np.average(labels.matrix, axis=0, weights=weights)
        outputs = [_ridge(matrix, column, weights, self.alpha, self.steps) for column in (labels.matrix - mean).T]
        scores = whole[wanted.positions] @ np.column_stack(outputs) + mean
        return named(self.name, dict(zip(labels.task.prediction_names, scores.T, strict=True)))

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        if survey.task.width > _MOST_OUTPUTS:
            return []
        alone = [cls(prose_blocks(text)[0]) for text in prose(survey)]
        crossed = [cls([*search_blocks(pair), Cooccurrence(pair.query, pair.text)]) for pair in searches(survey)]
        return [*alone, *crossed]


class NaiveBayes(SupervisedFeature):
    """Out-of-fold log odds of multinomial naive Bayes on sparse blocks with no negative values."""

    forms = ("trees", "scaled")

    blocks: Feature | Sequence[Feature]
    smoothing: float = 0.05

    @property
    def name(self) -> str:
        return f"NaiveBayes {block_names(self.blocks)}"

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        whole = known.once("matrix", lambda data: side_by_side(data, self.blocks))
        members = labels.matrix if labels.task.predicts_probabilities else labels.matrix > labels.matrix.mean(axis=0)
        weights = _weights(labels)[:, None]
        spread = np.zeros((whole.shape[0], members.shape[1] + 1), np.float32)
        spread[known.positions] = np.hstack([members * weights, weights])
        totals = whole.T @ spread
        inside, outside = totals[:, :-1], np.maximum(totals[:, -1:] - totals[:, :-1], 0)
        evidence = self._log_shares(inside)
        if labels.task.kind == "multiclass":
            evidence -= evidence.mean(axis=1, keepdims=True)
        else:
            evidence -= self._log_shares(outside)
        evidence[totals[:, -1] == 0] = 0
        scores = whole[wanted.positions] @ evidence
        return named(self.name, dict(zip(labels.task.prediction_names, scores.T, strict=True)))

    def _log_shares(self, totals: np.ndarray) -> np.ndarray:
        smoothed = totals + self.smoothing
        return np.log(smoothed / smoothed.sum(axis=0))

    @classmethod
    def suggest(cls, survey: Survey) -> list[Feature]:
        if survey.task.width > _MOST_OUTPUTS:
            return []
        return [cls(block) for text in prose(survey) for block in prose_blocks(text)]


def _weights(labels: Labels) -> np.ndarray:
    weights = np.ones(len(labels.values)) if labels.weights is None else labels.weights
    return (weights / weights.mean()).astype(np.float32)


def _ridge(matrix: sparse.csr_matrix, target: np.ndarray, weights: np.ndarray, alpha: float, steps: int) -> np.ndarray:
    """Coefficients by conjugate gradients on the normal equations."""
    coefficients = np.zeros(matrix.shape[1], np.float32)
    residual = matrix.T @ (weights * target).astype(np.float32)
    direction, size = residual.copy(), residual @ residual
    for _ in range(steps):
        if size < 1e-20:
            break
        product = matrix.T @ (weights * (matrix @ direction)) + alpha * direction
        step = size / (direction @ product)
        coefficients += step * direction
        residual -= step * product
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return coefficients
