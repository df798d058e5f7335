"""Choosing how much fine-tuning the time allows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from medalist.model.learners.transformer.costs import STARTUP_SECONDS, Speed

EFFORTS = ((1.0, 3), (1.0, 2), (2 / 3, 2), (1 / 2, 2), (1 / 3, 2), (1 / 3, 1))
"""The share of the layers to train, and the epochs, from the most thorough to the quickest."""
ENOUGH_SCORED_ROWS = 5000
"""To weigh a trial in an ensemble. Beyond them, time goes on a better model before it goes on more splits."""
MANY_ROWS = 20_000
"""On fewer, one epoch is too short, and a single text gains next to nothing from training more than half the layers."""


@dataclass(frozen=True)
class Plan:
    """One way to fine-tune.

    Args:
        layers: How many of the top layers to train.
        epochs: Passes over the training rows.
        splits: How many to validate on.
        sample: The training rows to draw, or None for all.
        cost: In core seconds.
        longest_fit: The seconds of a fit that also computes the frozen layers.
        wall: The seconds from start to end.
    """

    layers: int
    epochs: int
    splits: int
    sample: int | None
    cost: float
    longest_fit: float
    wall: float


@dataclass(frozen=True)
class Workload:
    """The rows to fine-tune on, and the workers that can do it.

    Args:
        rows: A split's training rows.
        valid_rows: Its validation rows.
        test_rows: The test rows.
        splits: How many the folds have.
        refits: Whether a further fit on all rows follows them.
        side_by_side: How many fits can run at once.
        is_pair: Whether two texts are to be compared, which takes more layers and epochs to learn.
    """

    rows: int
    valid_rows: int
    test_rows: int
    splits: int
    refits: bool
    side_by_side: int
    is_pair: bool

    def best_plan(self, speed: Speed, cost: float, wall: float) -> Plan | None:
        """Return the most thorough plan within two limits, on as many splits as fit, or None if there is none.

        Args:
            speed: Of the model on these texts.
            cost: The most core seconds.
            wall: The most seconds from start to end.
        """
        return next((plan for plan in self._plans(speed) if plan.cost <= cost and plan.wall <= wall), None)

    def _plans(self, speed: Speed) -> Iterator[Plan]:
        enough = min(self.splits, math.ceil(ENOUGH_SCORED_ROWS / self.valid_rows))
        is_large = self.rows >= MANY_ROWS
        most = (1.0, 3) if self.is_pair else (1.0, 2) if is_large else (1 / 2, 2)
        efforts = [effort for effort in EFFORTS if effort <= most and (effort[1] > 1 or is_large)]
        for share, epochs in efforts:
            for splits in range(self.splits, enough - 1, -1):
                yield self._plan(speed, share, epochs, splits)
        for splits in range(enough - 1, 0, -1):
            yield self._plan(speed, *efforts[-1], splits)
        sample = self.rows
        while (sample := sample * 2 // 3) >= MANY_ROWS:
            yield self._plan(speed, *efforts[-1], enough, sample)

    def _plan(self, speed: Speed, share: float, epochs: int, splits: int, sample: int | None = None) -> Plan:
        layers = max(1, round(share * speed.depth))
        once, each = speed.fine_tuning(sample or self.rows, self.valid_rows + self.test_rows, layers, epochs)
        if sample or self.refits:  # The splits then read different rows, and cannot share the frozen layers' output.
            once, each = 0.0, once + each
        once += STARTUP_SECONDS
        cost = once * min(splits, self.side_by_side) + each * (splits + self.refits)
        turns = math.ceil(splits / self.side_by_side) + self.refits
        return Plan(layers, epochs, splits, sample, cost, once + each, once + each * turns)
