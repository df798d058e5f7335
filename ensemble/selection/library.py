"""The predictions that weights are chosen on, reduced and sampled so that time and memory stay bounded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeAlias

import numpy as np

from medalist.competition.groups import centred
from medalist.competition.losses import BlendableLoss, Pinball, RelativeError
from medalist.competition.scoring import ScoredRows
from medalist.ensemble.selection.judging import Judge
from medalist.ensemble.space import Space

MAX_ROWS, MAX_CELLS = 200_000, 100_000_000
MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS = 2500, 200_000_000
MAX_COPIED_CELLS = 20_000_000

BLEND = -1
"""Stands in `Library.members` for a blend of members."""

CellReader: TypeAlias = Callable[[], np.ndarray]
"""Gives a trial's cells: the terms of the smooth loss, flattened. For cells that are kept, it is their `view`."""


@dataclass(frozen=True, eq=False)
class Library:
    """The trials to choose from, as the smooth loss sees them on many rows and as the metric sees them on fewer.

    Args:
        loss: The smooth loss.
        rows: Positions among all the scored rows.
        columns: Each trial's cells for those rows.
        row_weights: Of those rows.
        span: The cells that each row has.
        members: Each trial's place among the ensemble's members.
        judge: The same trials, for the metric itself.
        target: Where predictions only order the rows: the centred labels that the cells are the errors from.
        baseline: Where weights need not sum to one: the cells of the space's zero, which takes the rest.
    """

    loss: BlendableLoss
    rows: np.ndarray
    columns: Sequence[CellReader]
    row_weights: np.ndarray
    span: int
    members: np.ndarray
    judge: Judge
    target: np.ndarray | None = None
    baseline: np.ndarray | None = None

    @classmethod
    @np.errstate(over="ignore")
    def gather(
        cls,
        predictions: Iterable[np.ndarray],
        members: np.ndarray,
        scored: ScoredRows,
        seed: int = 0,
        among: np.ndarray | None = None,
        space: Space | None = None,
    ) -> Self:
        """Read each trial's predictions once, and keep only what is needed of them.

        Args:
            predictions: For each trial, a prediction for each of the scored rows.
            members: A number for each trial.
            scored: The rows.
            seed: For sampling large data.
            among: The positions of the rows that all these trials predict, if not all.
            space: Where they are added up; by default the metric's working space.
        """
        task, count, space = scored.task, len(members), space or Space(scored.task, scored.metric)
        loss, among = space.loss, np.arange(len(scored)) if among is None else among
        predicted, span = scored.take(among), 1 if task.has_class_columns and not space.log_odds else task.width
        most = MAX_ROWS // span if space.log_odds else MAX_ROWS
        rows = among[predicted.sample(min(max(most, MAX_ROWS // 10), MAX_CELLS // (count * span)), seed)]
        judged_rows = among[predicted.sample(Judge.rows_for(space, count), seed)]
        kept = scored.take(rows)
        labels = space.labels(kept.labels)
        labels = centred(labels, kept.groups) if space.only_order_counts else labels
        # Errors are squared in single precision, which a target in extreme units would overflow or vanish in.
        spread, light_labels = float(np.ptp(labels)), labels.astype(np.float32)
        unit = spread if (spread > 1e9 or 0 < spread < 1e-6) and not isinstance(loss, RelativeError) else 1.0

        def reduce(values: np.ndarray) -> np.ndarray:
            return cells_of(space.forward(values if len(rows) == len(scored) else values.take(rows, axis=0)))

        def cells_of(values: np.ndarray) -> np.ndarray:
            values = centred(values, kept.groups) if space.only_order_counts else values
            terms = loss.terms(light_labels if values.dtype == np.float32 else labels, values)
            return (terms if unit == 1 else terms / unit).astype(np.float32, copy=False).ravel()

        # Reducing a large list anew at each of a few passes is quicker than finding the memory for a copy of it.
        copies = not isinstance(predictions, list) or count * len(rows) * span <= MAX_COPIED_CELLS
        columns, judged = [], np.empty((count, len(judged_rows), task.width))
        for index, values in enumerate(predictions):
            columns.append(reduce(values).view if copies else partial(reduce, values))
            judged[index] = space.forward(values.take(judged_rows, axis=0))
        row_weights = np.ones(len(rows)) if kept.weights is None else kept.weights
        target = (labels / unit).astype(np.float32).ravel() if space.only_order_counts else None
        baseline = cells_of(np.zeros((len(rows), task.width))) if space.can_stretch else None
        judge = Judge.of(scored, space, judged_rows, judged)
        return cls(loss, rows, columns, row_weights, span, members, judge, target, baseline)

    def __len__(self) -> int:
        return len(self.columns)

    def within(self, positions: np.ndarray) -> Self:
        """Return the library of fewer rows.

        Args:
            positions: Among all the scored rows.
        """
        if (kept := np.isin(self.rows, positions, kind="table")).all():
            return self
        cells = np.flatnonzero(self.by_cell(kept))
        return replace(
            self,
            rows=self.rows[kept],
            columns=[column().take(cells).view for column in self.columns],
            row_weights=self.row_weights[kept],
            judge=self.judge.within(positions),
            target=None if self.target is None else self.target[cells],
            baseline=None if self.baseline is None else self.baseline[cells],
        )

    def only(self, trials: np.ndarray, blend: np.ndarray | None = None) -> Self:
        """Return the library of fewer trials.

        Args:
            trials: Positions in this library.
            blend: Weights over this library's trials, whose blend then comes last as one more trial.
        """
        if blend is None and np.array_equal(trials, np.arange(len(self))):
            return self
        columns, members = [self.columns[trial] for trial in trials], self.members[trials]
        if blend is not None:
            columns, members = [*columns, self._blend(blend).view], np.append(members, BLEND)
        return replace(self, columns=columns, members=members, judge=self.judge.only(trials, blend))

    def aligned(self) -> tuple[Self, np.ndarray]:
        """Return the library with no trial held back by what the metric ignores, and the factor that each was given.

        That is the offset of a quantile, which the decoder fits, and the scale of a score that only orders the rows.
        """
        if isinstance(self.loss, Pinball):
            errors = (column().reshape(-1, self.span) for column in self.columns)
            levels, step = np.broadcast_to(self.loss.levels, self.span), len(self.rows) // 20_000 + 1
            moved = (each - np.quantile(each[::step], 1 - levels, axis=0).diagonal() for each in errors)
            return replace(self, columns=[each.astype(np.float32).ravel().view for each in moved]), np.ones(len(self))
        if self.target is None:
            return self, np.ones(len(self))
        # They were centred on all the rows, some of whose labels this library must not know.
        uncentred = [self.target, *(column() + self.target for column in self.columns)]
        target, *scores = (each - each @ self.shares for each in uncentred)
        pull = self.shares * target
        spreads = np.sqrt([max(float(np.square(each) @ self.shares), 1e-12) for each in scores])
        sizes = np.array([each @ pull for each in scores]) / spreads
        scales = np.maximum(sizes, 0.01 * np.abs(sizes).max() or 1.0) / spreads
        scales[spreads <= 1e-6] = 1.0  # A constant stays one, whatever its factor.
        columns = [(np.float32(scale) * each - target).view for scale, each in zip(scales, scores, strict=True)]
        return replace(self, columns=columns, judge=self.judge.scaled(scales)), scales

    def choose(self, method: Callable[[Self], np.ndarray]) -> np.ndarray:
        """Return the weights that a method chooses for the `aligned` trials, as weights of the trials as they are.

        Args:
            method: Gives a library's weights.
        """
        library, scales = self.aligned()
        weights = scales * method(library)
        return weights / weights.sum() if self.baseline is None else weights

    def by_cell(self, by_row: np.ndarray) -> np.ndarray:
        """Repeat each row's value for each of its cells.

        Args:
            by_row: A value for each of the library's rows.
        """
        return by_row if self.span == 1 else np.repeat(by_row, self.span)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of each cell in the mean loss."""
        weights = self.by_cell(self.row_weights)
        return (weights / weights.sum()).astype(np.float32)

    @cached_property
    @np.errstate(over="ignore")
    def own_losses(self) -> np.ndarray:
        """Each trial's mean loss."""
        return np.array([self.loss.of_terms(column()) @ self.shares for column in self.columns], np.float64)

    def cell_losses(self, weights: np.ndarray) -> np.ndarray:
        """Return a blend's loss in each cell.

        Args:
            weights: One for each trial.
        """
        return self.loss.of_terms(self._blend(weights))

    def mean_loss(self, weights: np.ndarray) -> float:
        """Return a blend's mean loss.

        Args:
            weights: One for each trial.
        """
        return float((self.cell_losses(weights) * self.shares).sum(dtype=np.float64))

    def excess(self, losses: np.ndarray, others: np.ndarray) -> float:
        """Return the standard errors by which one blend loses more than another.

        Args:
            losses: The one's cell losses.
            others: The other's.
        """
        differences = np.multiply(losses - others, self.shares, dtype=np.float64)
        return float(differences.sum() / (differences.std() * np.sqrt(len(differences)) or 1e-30))

    def slopes(self, weights: np.ndarray) -> np.ndarray:
        """Return how fast the loss changes as a blend moves towards each trial, up to a constant.

        Args:
            weights: One for each trial.
        """
        pull = self.shares * self.loss.derivatives(self._blend(weights), lambda: self._typical)[0]
        return np.array([column() @ pull for column in self.columns])

    def row_slopes(self, weights: np.ndarray, trials: np.ndarray) -> list[np.ndarray]:
        """Return each row's part in how fast the loss changes as a blend moves towards each of some trials.

        Args:
            weights: One for each trial.
            trials: Positions in this library.
        """
        anchor = self._blend(weights)
        pull = self.shares * self.loss.derivatives(anchor, lambda: self._typical)[0]
        cells = ((self.columns[trial]() - anchor) * pull for trial in trials)
        return [each.reshape(-1, self.span) @ np.ones(self.span) for each in cells]

    @property
    def thinning(self) -> int:
        """Many trials' curvature is taken from one cell in this many. The slope never is, so the minimum stays put."""
        return max(1, len(self.shares) // max(MIN_GRAM_CELLS, MAX_GRAM_PRODUCTS // len(self) ** 2))

    def quadratic(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `linear` and `gram` such that, near one blend, any blend w loses `linear @ w + w @ gram @ w` more.

        Args:
            weights: Of the one blend.
        """
        anchor, cells = self._blend(weights), self._gram_cells
        slope, curvature = self.loss.derivatives(anchor, lambda: self._typical)
        pull, scale = slope * self.shares, np.sqrt(curvature[cells] * self.shares[cells] * (self.thinning / 2))
        linear, scaled = np.empty(len(self)), np.empty((len(self), len(scale)), np.float32)
        for trial, column in enumerate(self.columns):
            # Differences from the anchor are small, so single precision keeps what tells similar trials apart.
            difference = column() - anchor
            linear[trial] = difference @ pull
            np.multiply(self.loss.felt(difference, curvature)[cells], scale, out=scaled[trial])
        return linear, scaled @ scaled.T

    def _blend(self, weights: np.ndarray) -> np.ndarray:
        blend = np.zeros_like(self.shares) if self.baseline is None else np.float32(1 - weights.sum()) * self.baseline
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
