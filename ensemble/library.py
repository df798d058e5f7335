"""The predictions that weights are chosen on, reduced and sampled so that time and memory stay bounded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.decoding import Decoder
from medalist.competition.metric import Metric
from medalist.competition.task import Task
from medalist.ensemble.losses import OWN_SMOOTH_LOSS, SmoothLoss, smooth_loss

MAX_ROWS, MAX_CELLS = 200_000, 100_000_000
MAX_JUDGED_ROWS, MAX_JUDGED_CELLS = 16_000, 20_000_000
MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS = 2500, 200_000_000


@dataclass(frozen=True, eq=False)
class Truth:
    """Some scored rows, and how predictions for them are judged."""

    task: Task
    metric: Metric
    labels: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, competition: Competition) -> Self:
        return cls(competition.task, competition.metric, competition.labels, competition.weights)

    def score(self, decoded: np.ndarray) -> float:
        return self.metric.score(self.task, self.labels, decoded, self.weights)

    def fit_decoder(self, predictions: np.ndarray) -> Decoder:
        return self.metric.fit_decoder(self.task, self.labels, predictions, self.weights)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, labels=self.labels[rows], weights=None if self.weights is None else self.weights[rows])


@dataclass(frozen=True, eq=False)
class Library:
    """Many rows as the smooth loss sees them, and fewer, the judged rows, in full for the metric itself."""

    loss: SmoothLoss
    rows: np.ndarray
    """Positions among all the scored rows, as are `judged_rows`."""
    columns: np.ndarray
    """Trials x rows x targets."""
    row_weights: np.ndarray
    judged_rows: np.ndarray
    judged: np.ndarray
    """Trials x judged rows x width, in the metric's working space."""
    truth: Truth
    """Of all the scored rows."""

    @classmethod
    def gather(cls, predictions: Iterable[np.ndarray], count: int, truth: Truth, seed: int = 0) -> Self:
        """Reads each of `count` trials' predictions once."""
        (n_rows, n_targets), width = truth.labels.shape, truth.task.width
        shuffled = np.random.default_rng(seed).permutation(n_rows)
        rows = np.sort(shuffled[: min(MAX_ROWS, MAX_CELLS // (count * n_targets))])
        n_judged = min(MAX_JUDGED_ROWS // n_targets, MAX_JUDGED_CELLS // (count * width))
        judged_rows = np.sort(shuffled[: 0 if type(truth.metric) in OWN_SMOOTH_LOSS else n_judged])
        loss, working = smooth_loss(truth.task, truth.metric), truth.metric.to_working
        labels = working(truth.labels[rows])
        light_labels = labels.astype(np.float32)
        columns = np.empty((count, len(rows), n_targets), np.float32)
        judged = np.empty((count, len(judged_rows), width))
        for index, predicted in enumerate(predictions):
            sampled = predicted if len(rows) == n_rows else predicted.take(rows, axis=0)
            columns[index] = loss.column(working(sampled), light_labels if sampled.dtype == np.float32 else labels)
            judged[index] = working(predicted.take(judged_rows, axis=0))
        row_weights = np.ones(len(rows)) if truth.weights is None else truth.weights[rows]
        return cls(loss, rows, columns, row_weights, judged_rows, judged, truth)

    def __len__(self) -> int:
        return len(self.columns)

    def within(self, positions: np.ndarray) -> Self:
        """Only the rows among these positions."""
        wanted = np.zeros(len(self.truth.labels), bool)
        wanted[positions] = True
        kept, judged = np.flatnonzero(wanted[self.rows]), np.flatnonzero(wanted[self.judged_rows])
        return replace(
            self,
            rows=self.rows[kept],
            columns=self.columns.take(kept, axis=1),
            row_weights=self.row_weights[kept],
            judged_rows=self.judged_rows[judged],
            judged=self.judged.take(judged, axis=1),
        )

    @cached_property
    def shares(self) -> np.ndarray:
        """Of each cell of a flattened column in the mean loss."""
        n_targets = self.columns.shape[2]
        return np.repeat(self.row_weights / (self.row_weights.sum() * n_targets), n_targets)

    @cached_property
    def own_losses(self) -> np.ndarray:
        return np.array([self.loss(column) @ self._light_shares for column in self._flat], np.float64)

    def cell_losses(self, weights: np.ndarray) -> np.ndarray:
        return self.loss(self._blend(weights))

    def mean_loss(self, weights: np.ndarray) -> float:
        return float(self.cell_losses(weights) @ self.shares)

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        """How fast the loss changes as a blend moves towards each trial, up to a constant."""
        slope, _ = self.loss.derivatives(self._blend(weights), lambda: self._typical)
        return self._flat @ (slope * self._light_shares)

    @property
    def thinning(self) -> int:
        """Many trials' curvature is taken from one cell in this many. The slope never is, so the minimum stays put."""
        return max(1, len(self.shares) // max(MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS // len(self) ** 2))

    def quadratic(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`linear` and `gram` such that, near this blend, any blend w loses `linear @ w + w @ gram @ w` more."""
        anchor = self._blend(weights)
        slope, curvature = self.loss.derivatives(anchor, lambda: self._typical)
        pull, cells = slope * self._light_shares, self._gram_cells
        # Differences from the anchor are small, so single precision keeps what tells similar trials apart.
        differences = self._flat[:, cells] - anchor[cells]
        linear = differences @ pull if self.thinning == 1 else self._flat @ pull - anchor @ pull
        differences *= np.sqrt(curvature[cells] * self._light_shares[cells] * (self.thinning / 2))
        return linear.astype(np.float64), (differences @ differences.T).astype(np.float64)

    def _blend(self, weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        if len(used) > len(self) / 3:
            return weights.astype(np.float32) @ self._flat
        blend = np.zeros(self._flat.shape[1], np.float32)
        for trial in used:
            blend += np.float32(weights[trial]) * self._flat[trial]
        return blend

    @property
    def _flat(self) -> np.ndarray:
        return self.columns.reshape(len(self), -1)

    @cached_property
    def _light_shares(self) -> np.ndarray:
        return self.shares.astype(np.float32)

    @cached_property
    def _gram_cells(self) -> np.ndarray | slice:
        """Drawn at random, since a fixed stride could fall in step with the targets or the days of the week."""
        if self.thinning == 1:
            return slice(None)
        count = len(self.shares)
        return np.sort(np.random.default_rng(0).choice(count, count // self.thinning, replace=False))

    @cached_property
    def _typical(self) -> np.ndarray:
        return self._blend(np.full(len(self), 1 / len(self)))
