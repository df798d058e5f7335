"""The predictions that weights are chosen on, reduced and sampled so that time and memory stay bounded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeAlias

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.decoding import Decoder
from medalist.competition.task import Task
from medalist.ensemble.selection.losses import OWN_SMOOTH_LOSS, SmoothLoss, smooth_loss

MAX_ROWS, MAX_CELLS = 200_000, 100_000_000
MAX_JUDGED_ROWS, MAX_JUDGED_CELLS = 16_000, 20_000_000
MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS = 2500, 200_000_000
MAX_COPIED_CELLS = 20_000_000

CellReader: TypeAlias = Callable[[], np.ndarray]
"""Gives a trial's cells, a number for each row and target, as the smooth loss sees them.

For cells that are kept, it is their array's `view` method."""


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
    columns: Sequence[CellReader]
    row_weights: np.ndarray
    judged_rows: np.ndarray
    judged: np.ndarray
    """Trials x judged rows x width, in the metric's working space."""
    truth: Truth
    """Of all the scored rows."""

    @classmethod
    @np.errstate(over="ignore")
    def gather(cls, predictions: Iterable[np.ndarray], count: int, truth: Truth, seed: int = 0) -> Self:
        """Reads each of `count` trials' predictions once, and keeps only what it needs."""
        (n_rows, n_targets), width = truth.labels.shape, truth.task.width
        shuffled = np.random.default_rng(seed).permutation(n_rows)
        rows = np.sort(shuffled[: min(MAX_ROWS, MAX_CELLS // (count * n_targets))])
        n_judged = min(MAX_JUDGED_ROWS // n_targets, MAX_JUDGED_CELLS // (count * width))
        judged_rows = np.sort(shuffled[: 0 if type(truth.metric) in OWN_SMOOTH_LOSS else n_judged])
        working = truth.metric.to_working
        labels = working(truth.labels[rows])
        loss, light_labels = smooth_loss(truth.task, truth.metric, labels), labels.astype(np.float32)

        def reduce(predicted: np.ndarray) -> np.ndarray:
            sampled = working(predicted if len(rows) == n_rows else predicted.take(rows, axis=0))
            column = loss.column(sampled, light_labels if sampled.dtype == np.float32 else labels)
            return column.astype(np.float32, copy=False).ravel()

        # Reducing a large list anew at each of a few passes is quicker than finding the memory for a copy of it.
        copies = not isinstance(predictions, list) or count * labels.size <= MAX_COPIED_CELLS
        columns, judged = [], np.empty((count, len(judged_rows), width))
        for index, predicted in enumerate(predictions):
            columns.append(reduce(predicted).view if copies else partial(reduce, predicted))
            judged[index] = working(predicted.take(judged_rows, axis=0))
        row_weights = np.ones(len(rows)) if truth.weights is None else truth.weights[rows]
        return cls(loss, rows, columns, row_weights, judged_rows, judged, truth)

    def __len__(self) -> int:
        return len(self.columns)

    def within(self, positions: np.ndarray) -> Self:
        """Only the rows among these positions."""
        wanted = np.zeros(len(self.truth.labels), bool)
        wanted[positions] = True
        kept, judged = wanted[self.rows], np.flatnonzero(wanted[self.judged_rows])
        cells = np.flatnonzero(self.by_cell(kept))
        return replace(
            self,
            rows=self.rows[kept],
            columns=[column().take(cells).view for column in self.columns],
            row_weights=self.row_weights[kept],
            judged_rows=self.judged_rows[judged],
            judged=self.judged.take(judged, axis=1),
        )

    def by_cell(self, by_row: np.ndarray) -> np.ndarray:
        n_targets = self.truth.labels.shape[1]
        return by_row if n_targets == 1 else np.repeat(by_row, n_targets)

    @cached_property
    def shares(self) -> np.ndarray:
        """Of each cell in the mean loss."""
        weights = self.by_cell(self.row_weights)
        return (weights / weights.sum()).astype(np.float32)

    @cached_property
    @np.errstate(over="ignore")
    def own_losses(self) -> np.ndarray:
        return np.array([self.loss(column()) @ self.shares for column in self.columns], np.float64)

    def cell_losses(self, weights: np.ndarray) -> np.ndarray:
        return self.loss(self._blend(weights))

    def mean_loss(self, weights: np.ndarray) -> float:
        return float((self.cell_losses(weights) * self.shares).sum(dtype=np.float64))

    def excess(self, losses: np.ndarray, others: np.ndarray) -> float:
        """The standard errors by which some cell losses exceed others."""
        differences = np.multiply(losses - others, self.shares, dtype=np.float64)
        return float(differences.sum() / (differences.std() * np.sqrt(len(differences)) or 1e-30))

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        """How fast the loss changes as a blend moves towards each trial, up to a constant."""
        pull = self.shares * self.loss.derivatives(self._blend(weights), lambda: self._typical)[0]
        return np.array([column() @ pull for column in self.columns])

    @property
    def thinning(self) -> int:
        """Many trials' curvature is taken from one cell in this many. The slope never is, so the minimum stays put."""
        return max(1, len(self.shares) // max(MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS // len(self) ** 2))

    def quadratic(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`linear` and `gram` such that, near this blend, any blend w loses `linear @ w + w @ gram @ w` more."""
        anchor, cells = self._blend(weights), self._gram_cells
        slope, curvature = self.loss.derivatives(anchor, lambda: self._typical)
        pull, scale = slope * self.shares, np.sqrt(curvature[cells] * self.shares[cells] * (self.thinning / 2))
        linear, scaled = np.empty(len(self)), np.empty((len(self), len(scale)), np.float32)
        for trial, column in enumerate(self.columns):
            # Differences from the anchor are small, so single precision keeps what tells similar trials apart.
            difference = column() - anchor
            linear[trial] = difference @ pull
            np.multiply(difference[cells], scale, out=scaled[trial])
        return linear, scaled @ scaled.T

    def _blend(self, weights: np.ndarray) -> np.ndarray:
        blend = np.zeros_like(self.shares)
        for trial in np.flatnonzero(weights).tolist():
            blend += np.float32(weights[trial]) * self.columns[trial]()
        return blend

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
