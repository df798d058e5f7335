"""Greedy steps on the metric itself, taken only where they gain more than noise."""

import numpy as np

from medalist.ensemble.selection.library import Library, Truth

SHARES = (0.25, 1.0)
"""How far a step may move a blend towards one trial."""
SLICES = 10


def refine_on_metric(library: Library, weights: np.ndarray, steps: int, shortlist: int, margin: float) -> np.ndarray:
    """Move towards shortlisted trials for as long as the metric improves by over `margin` standard errors."""
    truth = library.truth.take(library.judged_rows)
    if len(library) == 1 or len(truth.labels) < 2 * SLICES:
        return weights

    def decode(weights: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(weights)
        blend = truth.metric.from_working(np.tensordot(weights[used], library.judged[used], 1))
        return truth.fit_decoder(blend)(blend)

    # The smooth loss overlooks a trial that orders the rows well on the wrong scale; correlation does not.
    well_ordered = np.argsort(-_correlations(library.judged, truth), kind="stable")[: shortlist // 2]
    decoded = decode(weights)
    for _ in range(steps):
        downhill = np.argsort(library.slopes(weights), kind="stable")[: shortlist - len(well_ordered)]
        moves = [
            (1 - share) * weights + share * (np.arange(len(library)) == trial)
            for trial in np.union1d(well_ordered, downhill)
            for share in SHARES
        ]
        tried = [(move, decode(move)) for move in moves]
        move, moved = min(tried, key=lambda pair: _loss(truth, pair[1]))
        if not _is_better(truth, moved, decoded, margin):
            break
        weights, decoded = move, moved
    return weights


def _loss(truth: Truth, decoded: np.ndarray) -> float:
    return truth.metric.loss(truth.score(decoded))


def _is_better(truth: Truth, new: np.ndarray, old: np.ndarray, margin: float) -> bool:
    gain = _loss(truth, old) - _loss(truth, new)
    if not gain > 0 or margin == 0:
        return gain > 0
    # Rows are dealt out in label order, so that each slice has its share of a rare class.
    order = np.argsort(truth.labels[:, 0], kind="stable")
    slices = [(truth.take(rows), rows) for rows in (order[start::SLICES] for start in range(SLICES))]
    gains = np.array([_loss(part, old[rows]) - _loss(part, new[rows]) for part, rows in slices])
    return bool(np.isfinite(gains).all() and gain > margin * gains.std(ddof=1) / np.sqrt(SLICES))


def _correlations(judged: np.ndarray, truth: Truth) -> np.ndarray:
    ideal = truth.metric.to_working(truth.task.ideal(truth.labels))
    ideal = (ideal - ideal.mean(axis=0)).ravel()
    even = np.full(judged.shape[1], 1 / judged.shape[1])
    centred = ((trial - even @ trial).ravel() for trial in judged)
    return np.array([trial @ ideal / (np.sqrt(trial @ trial) or 1) for trial in centred])
