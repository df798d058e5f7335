"""What a run's first booster and linear model show of a table. The rest of the portfolio is chosen by it."""

from dataclasses import dataclass
from typing import Self

from medalist.ensemble.selection.quick import paired_losses
from medalist.model.training.runner import TrialRunner

NEARLY_LINEAR = 1.08
"""The most that a linear model's loss may be, as a multiple of a booster's, on a table that counts as nearly linear."""
LONG_BOOSTING = 90
"""Rounds times learning rate. Where small trees need more, large ones do about as well in half the time."""


@dataclass(frozen=True)
class Findings:
    """What kind of table it is.

    Args:
        is_linear: Whether a linear model is about as good as a booster.
        needs_larger_trees: Whether the booster was slow to converge.
    """

    is_linear: bool
    needs_larger_trees: bool = False

    @classmethod
    def of(cls, runner: TrialRunner) -> Self | None:
        """Read them from the trials, or return None until both models have finished.

        Args:
            runner: Has the trials.
        """
        latest_first = sorted(runner.trials.usable(), key=lambda trial: -trial.finished_at)
        firsts = {
            trial.learner == "linear": trial
            for trial in latest_first
            if trial.kind == "model" and trial.learner in ("linear", "lightgbm", "xgboost") and not trial.origin
        }
        if len(firsts) < 2:
            return None
        linear, booster = firsts[True], firsts[False]
        losses = paired_losses(runner, [linear, booster])
        length = booster.best_round * booster.params.get("learning_rate", 0)
        return cls(bool(losses[0] < NEARLY_LINEAR * losses[1]), length > LONG_BOOSTING)
