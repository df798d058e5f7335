"""Probes: a costly model starts on one or two splits, and gets the others only if the ensemble takes it."""

import math
from dataclasses import replace

from medalist.model.learners.boosting import Booster
from medalist.model.model import Model
from medalist.model.training.runner import TrialRunner
from medalist.scheduling.budget import Budget
from medalist.scheduling.presets import effective_rows

ENOUGH_VALID_ROWS = 2000
"""So many tell well enough what a model is worth. Rare classes need more, and so do time folds."""
ENOUGH_LATER_ROWS = 10_000
PROBE_SHARE = 0.35
"""Of a model's allowance, for its first splits. The rest is kept for the further fits of those that earn them."""
WHOLE_SHARE = 0.1
"""A model that costs no more of its allowance gets every split at once."""
PROBE_RATE = 0.05
"""A lower learning rate says no more about what a booster is worth, and is left to those that earn it."""


def probe_splits(runner: TrialRunner, model: Model) -> int | None:
    """Return how many splits tell what a model is worth, if that is no more than half of them.

    Args:
        runner: Has the data and the folds.
        model: Any model whose features are computed.
    """
    c, folds = runner.competition, runner.folds
    most = folds.n_splits // 2
    if folds.kind.name == "time":
        return 1 if most and len(folds.valid(folds.n_splits - 1)) >= ENOUGH_LATER_ROWS else None
    size = replace(runner.size(model), rows=len(folds.valid(0)))
    if most * size.rows < ENOUGH_VALID_ROWS:
        return None
    return min(most, math.ceil(ENOUGH_VALID_ROWS / max(effective_rows(c.task, c.labels, size), 1)))


def whole_or_probe(budget: Budget, model: Model, allowance: float, splits: int | None) -> Model | None:
    """Return a model's best version within an allowance. A thorough probe is better than a hasty fit on all splits.

    Args:
        budget: Knows the costs.
        model: At its most thorough.
        allowance: In core seconds.
        splits: From `probe_splits`.
    """
    if not splits:
        return budget.affordable(model, allowance)
    if budget.can_afford(model, WHOLE_SHARE * allowance):
        return model
    probe = model.replace(splits=splits)
    if isinstance(model.learner, Booster) and model.learner.rate < PROBE_RATE:
        probe = probe.replace(learner=model.learner.replace(learning_rate=PROBE_RATE))
    return budget.affordable(probe, PROBE_SHARE * allowance) or budget.affordable(probe, allowance)
