"""A quick greedy blend of the trials so far, for a scheduler to steer by."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from medalist.ensemble.selection.greedy import select
from medalist.ensemble.selection.library import Library
from medalist.ensemble.selection.out_of_fold import OutOfFold
from medalist.model.trials.trial import Trial

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

STEPS = 40


@dataclass(frozen=True, eq=False)
class QuickBlend:
    """Greedy weights. They are scored on the rows that chose them, so this guides work and estimates nothing.

    Args:
        weights: By trial key; only those above zero.
        loss: The blend's smooth loss, on the rows that any trial validated.
        valid: The blend of the out-of-fold predictions, for each scored row. It is NaN where no trial has one.
    """

    weights: dict[str, float]
    loss: float
    valid: np.ndarray


def quick_blend(runner: "TrialRunner", trials: Sequence[Trial]) -> QuickBlend:
    """Blend trials by one pass of greedy selection. Some may lack splits.

    Args:
        runner: Has the competition and the folds.
        trials: At least one.
    """
    pool = OutOfFold(runner, trials)
    stages = pool.choose(partial(select, steps=STEPS, bags=1, bag_share=1.0, seed=0), np.arange(len(pool.scored)))
    valid = pool.space.backward(pool.blend(stages, np.arange(len(pool.scored))))
    weights = {trial.key: float(weight) for trial, weight in zip(trials, stages[-1], strict=True) if weight}
    return QuickBlend(weights, float(_losses(runner, [valid])[0]), valid)


def paired_losses(runner: "TrialRunner", trials: Sequence[Trial]) -> np.ndarray:
    """Return each trial's smooth loss on the rows that all of them validated, or NaN if there are none.

    Args:
        runner: Has the competition and the folds.
        trials: At least one.
    """
    return _losses(runner, [trial.predictions.valid for trial in trials])


def _losses(runner: "TrialRunner", predictions: list[np.ndarray]) -> np.ndarray:
    known = np.flatnonzero(np.all([np.isfinite(each).all(axis=1) for each in predictions], axis=0))
    if not len(known):
        return np.full(len(predictions), np.nan)
    library = Library.gather(predictions, np.arange(len(predictions)), runner.trials.scored_rows, runner.seed, known)
    return library.aligned()[0].own_losses
