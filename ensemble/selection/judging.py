"""Comparing trials and their blends by the metric itself, on a sample of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from medalist.competition.metrics.decoding import Decoder
from medalist.competition.scoring import ScoredRows
from medalist.ensemble.space import Space

MAX_JUDGED_ROWS, MAX_JUDGED_CELLS = 16_000, 5_000_000
SLICES = 10


@dataclass(frozen=True, eq=False)
class Judge:
    """Some rows, with every trial's predictions for them.

    Args:
        rows: The rows.
        space: Where predictions are added up.
        positions: Their places among all the scored rows.
        predictions: Trials x rows x width, in that space.
        decoders: Each trial's, fitted on first use. They only rank the trials, so fewer rows keep the same ones.
        scales: What each trial's predictions are multiplied by in a blend, if anything.
    """

    rows: ScoredRows
    space: Space
    positions: np.ndarray
    predictions: np.ndarray
    decoders: list[Callable[[], Decoder]]
    scales: np.ndarray | None = None

    @staticmethod
    def rows_for(space: Space, trials: int) -> int:
        """Return how many rows can be afforded.

        Args:
            space: Has the task and the metric.
            trials: How many there are.
        """
        task, most = space.task, MAX_JUDGED_ROWS // (4 if space.metric.is_slow else 1)
        return max(min(most // len(task.plain.targets), MAX_JUDGED_CELLS // (trials * task.width)), 500)

    @classmethod
    def of(cls, scored: ScoredRows, space: Space, positions: np.ndarray, predictions: np.ndarray) -> Self:
        """Make one.

        Args:
            scored: All the scored rows.
            space: Where predictions are added up.
            positions: The rows to judge on.
            predictions: Trials x those rows x width, in that space.
        """
        rows = scored.take(positions)
        return cls(rows, space, positions, predictions, [_lazy_decoder(rows, space, each) for each in predictions])

    def within(self, positions: np.ndarray) -> Self:
        """Return the judge of fewer rows.

        Args:
            positions: Among all the scored rows.
        """
        kept = np.flatnonzero(np.isin(self.positions, positions, kind="table"))
        predictions = self.predictions.take(kept, axis=1)
        return replace(self, rows=self.rows.take(kept), positions=self.positions[kept], predictions=predictions)

    def only(self, trials: np.ndarray, blend: np.ndarray | None) -> Self:
        """Return the judge of fewer trials.

        Args:
            trials: Their positions.
            blend: Weights over all the trials, whose blend then comes last as one more.
        """
        predictions, decoders = self.predictions[trials], [self.decoders[trial] for trial in trials]
        if blend is not None:
            predictions = np.concatenate([predictions, [self._blend(blend)]])
            decoders.append(_lazy_decoder(self.rows, self.space, predictions[-1]))
        scales = None if self.scales is None else np.append(self.scales[trials], 1.0)[: len(decoders)]
        return replace(self, predictions=predictions, decoders=decoders, scales=scales)

    def scaled(self, scales: np.ndarray) -> Self:
        """Return the judge whose blends multiply each trial's predictions.

        Args:
            scales: One for each trial.
        """
        return replace(self, scales=scales)

    def ranking(self) -> np.ndarray:
        """Return the trials' positions, from the best by the metric to the worst."""
        natural = map(self.space.backward, self.predictions)
        losses = [self.rows.loss(decoder()(values)) for decoder, values in zip(self.decoders, natural, strict=True)]
        return np.argsort(losses, kind="stable")

    def decode(self, weights: np.ndarray) -> np.ndarray:
        """Return a blend's predictions, decoded by a decoder of its own.

        Args:
            weights: One for each trial.
        """
        return self.rows.decode(self.space.backward(self._blend(weights)))

    def _blend(self, weights: np.ndarray) -> np.ndarray:
        used, weights = np.flatnonzero(weights), weights if self.scales is None else weights * self.scales
        return np.tensordot(weights[used], self.predictions[used], 1)


def _lazy_decoder(rows: ScoredRows, space: Space, predictions: np.ndarray) -> Callable[[], Decoder]:
    return cache(lambda: rows.fit_decoder(space.backward(predictions)))


def is_better(rows: ScoredRows, new: np.ndarray, old: np.ndarray, margin: float) -> bool:
    """Return whether some decoded predictions beat others by more than `margin` standard errors.

    Args:
        rows: What both are for.
        new: The challenger.
        old: What it must beat.
        margin: Zero takes any gain.
    """
    if not (is_ahead := rows.loss(new) < rows.loss(old)) or margin == 0:
        return is_ahead
    slices = [(rows.take(part), part) for part in rows.slices(min(SLICES, len(rows) // 2))]
    gains = np.array([some.loss(old[part]) - some.loss(new[part]) for some, part in slices])
    gains = gains[np.isfinite(gains)]
    return len(gains) > 3 and bool(gains.mean() > margin * gains.std(ddof=1) / np.sqrt(len(gains)))
