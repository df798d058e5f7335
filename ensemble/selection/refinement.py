"""Greedy steps on the metric itself, for where the smooth loss does not track it."""

import numpy as np

from medalist.ensemble.selection.judging import is_better
from medalist.ensemble.selection.library import Library

UNTRACKED_MARGIN = 1.0
"""The standard errors that a step must gain when the smooth loss's choice has little to be said for it."""


def refine_on_metric(library: Library, weights: np.ndarray, steps: int, shortlist: int, margin: float) -> np.ndarray:
    """Move weights towards shortlisted trials for as long as the metric improves by more than noise.

    The best trial by the metric is always on the shortlist, so the result is never clearly worse than that one.

    Args:
        library: The trials.
        weights: Chosen by the smooth loss.
        steps: The most steps.
        shortlist: How many trials to weigh up at each.
        margin: The standard errors that a step must gain while the smooth loss is believed to track the metric.
    """
    if len(library) == 1:
        return weights
    judge, alone = library.judge, np.eye(1, len(library))[0]
    leaders, decoded, tracking = judge.ranking(), judge.decode(weights), judge.rows.metric.tracking
    for _ in range(steps):
        moves = [np.roll(alone, leaders[0])]
        if tracking != "exact":
            downhill = np.argsort(library.slopes(weights), kind="stable")[: shortlist // 2]
            if tracking == "unknown":
                shares, count, margin = [0.2, 0.5], shortlist, min(margin, UNTRACKED_MARGIN)
            else:
                shares, count = [0.25], shortlist - len(downhill)
            trials = np.union1d(leaders[:count], downhill)
            moves += [(1 - share) * weights + share * np.roll(alone, trial) for trial in trials for share in shares]
        tried = [judge.decode(move) for move in moves]
        best = int(np.argmin([judge.rows.loss(each) for each in tried]))
        taken = next((at for at in dict.fromkeys([best, 0]) if is_better(judge.rows, tried[at], decoded, margin)), None)
        if taken is None:
            break
        # A clear gain shows that the smooth loss misleads here.
        weights, decoded, tracking = moves[taken], tried[taken], "unknown"
    return weights
