"""Early stopping that does not flatter the validation score."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from medalist.model.training.objectives import validation_losses
from medalist.model.training.predictors import Predictor
from medalist.model.training.problem import Fitted, Problem

LEAST_LOG_LOSS = 0.3
"""What surer probabilities must save, summed over the rows that judge them.

Where none of those rows is wrong, their loss falls at every step, and one wrong row elsewhere would then cost dearly.
"""


class Stopper:
    """Follows a fit round by round.

    The test rows take the round that is best on all validation rows. Each part of the validation rows takes the
    round that is best on the other parts (the earlier ones, for time), so no row's label picks its own prediction.

    Args:
        problem: The split being fitted.
        max_rounds: The most rounds.
        patience: Gives the rounds to wait after a best round.
        usual_round: What rows take if no part may judge for them.
        least_gain: A round is better only if it lowers the loss by this share.
        params: A booster's parameters. If they set an objective, rounds are compared by that.
        sharpens: Whether each round only makes the same probabilities surer.
    """

    def __init__(
        self,
        problem: Problem,
        max_rounds: int,
        patience: Callable[[int], float],
        usual_round: int,
        least_gain: float = 0.0,
        params: Mapping[str, Any] | None = None,
        sharpens: bool = False,
    ) -> None:
        self.least_gain, self.losses = least_gain, validation_losses(problem, params or {})
        mean_weight = 1.0 if problem.valid.weights is None or not len(problem.valid) else problem.valid.weights.mean()
        self.least_saving = LEAST_LOG_LOSS * mean_weight if sharpens else 0.0
        self.problem, self.patience, self.usual_round = problem, patience, usual_round
        self.max_rounds = problem.round_limits.pop(0) if problem.round_limits else max_rounds
        self.parts, judges = problem.stopping
        self.judges = np.vstack([judges, np.ones(len(judges), bool)])
        self.best_losses = np.full(len(self.judges), np.inf)
        self.best_rounds = np.zeros(len(self.judges), int)
        self.watching = np.ones(len(self.judges), bool)
        self.valid = np.full((len(problem.valid), problem.task.width), np.nan)
        self.round = 0
        self.was_cut = False
        self._reported_at = np.inf

    @property
    def is_best(self) -> bool:
        """Whether the round just reported is the one for the test rows, so far."""
        return self.best_rounds[-1] == self.round

    def stages(self, step: int = 1) -> list[int]:
        """List the rounds at which to report.

        Args:
            step: The rounds from one report to the next.
        """
        return [*range(step, self.max_rounds, step), self.max_rounds]

    def report(self, round_number: int, predict_valid: Callable[[], np.ndarray]) -> bool:
        """Take note of a round, and say whether to go on.

        Args:
            round_number: Counted from 1.
            predict_valid: Gives the validation predictions as they now stand.
        """
        self.round = round_number
        if len(self.valid):
            self._compare(predict_valid().reshape(self.valid.shape))
        else:
            self.best_rounds[-1] = round_number
        if not self.watching.any() or round_number >= self.max_rounds:
            return False
        # The next stage should take about as long as the last, and had better not begin if it would end too late.
        before, self._reported_at = self._reported_at, time.monotonic()
        self.was_cut = self._reported_at + max(0.0, self._reported_at - before) > self.problem.deadline
        return not self.was_cut

    def fitted(
        self, test: np.ndarray, importances: dict[str, float] | None = None, predictor: Predictor | None = None
    ) -> Fitted:
        """Put the outcome together.

        Args:
            test: The test predictions of the best round.
            importances: Shares by column name.
            predictor: The model of the best round.
        """
        test = test.reshape(len(self.problem.test), -1)
        return Fitted(
            self.valid, test, [int(self.best_rounds[-1])], [self.round], self.was_cut, importances or {}, predictor
        )

    def _compare(self, predictions: np.ndarray) -> None:
        by_part = np.bincount(self.parts, self._row_losses(predictions), minlength=self.judges.shape[1])
        losses, is_judged = self.judges @ by_part, self.judges.any(axis=1)
        to_beat = self.best_losses * (1 - self.least_gain * np.sign(self.best_losses)) - self.least_saving
        improved = np.where(is_judged, losses < to_beat, self.round <= self.usual_round)
        improved = self.watching & (improved | (self.best_rounds == 0))
        self.best_losses[improved], self.best_rounds[improved] = losses[improved], self.round
        np.copyto(self.valid, predictions, where=improved[self.parts][:, None])
        # A watch that has run out of patience stays closed, or the other parts' labels would prolong its search.
        self.watching &= [self.round - best < self.patience(best) for best in self.best_rounds]

    def _row_losses(self, predictions: np.ndarray) -> np.ndarray:
        losses, weights = self.losses(predictions), self.problem.valid.weights
        return losses if weights is None else losses * weights
