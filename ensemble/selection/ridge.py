"""Non-negative weights with a ridge penalty, by Newton's method on the smooth loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from medalist.ensemble.selection.greedy import SORTED_START, WILD
from medalist.ensemble.selection.library import BLEND, Library

RIDGE = 20.0
"""The precision of a normal prior on each weight. Anything from 10 to 40 does about as well on held-out rows."""
SUM_RIDGE = 200.0
"""The precision of the prior that the weights sum to one, where they need not."""
BLEND_RIDGE = 0.05
"""Of the penalty: a blend spreads its weight over its members, and was chosen on more rows, so it bears this share."""
LEAST_WEIGHT = 0.005
"""A member with less gains nothing that could be measured, and would still cost time to predict."""
FEW_MISTAKES, MOST_CAUTION = 20, 10
"""The penalty doubles where so few rows make up the loss, and grows to this multiple with fewer still."""
MOST_TRIALS = 80
_PROBES = 5


@np.errstate(over="ignore", invalid="ignore")
def ridge_weights(library: Library, units: np.ndarray, screen: Callable[[Library], np.ndarray]) -> np.ndarray:
    """Return the most probable weights, given the rows and a prior that keeps each of them small.

    The prior spreads weight over trials that the rows cannot tell apart, and fades as the rows grow.

    Args:
        library: The trials.
        units: A number for each of the scored rows. Those with the same number do not count as independent.
        screen: Gives quick weights, by which to shortlist among very many trials.
    """
    ranked = np.argsort(library.own_losses, kind="stable")
    ranked = ranked[library.own_losses[ranked] <= WILD * library.own_losses[ranked[0]]]
    if len(ranked) > MOST_TRIALS:
        quick = screen(library)
        useful = np.argsort(-quick, kind="stable")[: min(np.count_nonzero(quick), MOST_TRIALS // 2)]
        ranked = ranked[np.isin(ranked, [*useful, *ranked[: MOST_TRIALS - len(useful)]])]
    weights = np.zeros(len(library))
    weights[ranked] = _solve(library.only(ranked), units[library.rows]) if len(ranked) > 1 else 1.0
    kept = weights * (weights >= LEAST_WEIGHT * weights.sum())
    return kept * (weights.sum() / kept.sum())


def _solve(library: Library, units: np.ndarray) -> np.ndarray:
    """The trials come best first. A last weight, of any sign, goes to the baseline and brings the sum to one."""
    count, is_free = len(library), library.baseline is not None
    ridges = np.append(np.where(library.members == BLEND, BLEND_RIDGE * RIDGE, RIDGE), SUM_RIDGE)[: count + is_free]
    if library.baseline is not None:
        library = replace(library, columns=[*library.columns, library.baseline.view], baseline=None)
    weights = (np.arange(len(ridges)) < min(count, SORTED_START)) / min(count, SORTED_START)
    loss, ridges = library.mean_loss(weights), ridges * _caution(library, weights)
    for _ in range(library.loss.newton_steps + 1):
        linear, gram = library.quadratic(weights)
        if not (dispersion := _dispersion(library, weights, gram, units)):
            break
        penalty = dispersion * ridges / 2
        step = _minimum(linear, gram + np.diag(penalty), count) - weights
        for size in (1.0, 0.5, 0.2, 0.05):
            tried = weights + size * step
            if (tried_loss := library.mean_loss(tried)) + penalty @ tried**2 <= loss + penalty @ weights**2:
                weights, loss = tried, tried_loss
                break
        if np.abs(step).max() < LEAST_WEIGHT:
            break
    # Where no trial has any skill, the baseline can take everything.
    return weights[:count] if weights[:count].sum() > 0.01 else np.full(count, 0.01 / count)


def _caution(library: Library, weights: np.ndarray) -> np.ndarray | float:
    """Factors for the penalties. Where classes nearly separate, weights would be fitted to a handful of mistakes.

    They then stay closer to an even mix, in which a trial counts for less the further it trails the best.
    """
    if not library.judge.space.log_odds:
        return 1.0
    losses = (library.cell_losses(weights) * library.shares).reshape(-1, library.span).sum(axis=1, dtype=np.float64)
    if not (losses.any() and library.own_losses[0]):
        return 1.0
    mistakes = losses.sum() ** 2 / (losses @ losses)  # The effective number of rows that have any loss.
    lags = np.append(library.own_losses[:-1] / library.own_losses[0], 1.0)
    return lags * min(1 + (FEW_MISTAKES / mistakes) ** 2, MOST_CAUTION)


def _dispersion(library: Library, weights: np.ndarray, gram: np.ndarray, units: np.ndarray) -> float:
    """The change in mean loss that is worth one unit of log likelihood: the gradient's variance over the curvature.

    It is 1 / rows for a calibrated log loss, and larger where errors are heavy-tailed or shared within a unit.
    """
    ratios, trials = [], np.flatnonzero(gram.diagonal() > 0)[:_PROBES]
    for trial, by_row in zip(trials, library.row_slopes(weights, trials), strict=True):
        by_unit = np.bincount(units, by_row - by_row.mean())
        ratios.append(max(by_row @ by_row, by_unit @ by_unit) / (2 * gram[trial, trial]))
    return float(np.median(ratios)) if ratios else 0.0


def _minimum(linear: np.ndarray, gram: np.ndarray, count: int) -> np.ndarray:
    """Minimise `linear @ w + w @ gram @ w`, where w sums to one and its first `count` entries are not negative."""
    from scipy.optimize import nnls

    if is_free := len(linear) > count:
        # The last entry is one less the others' sum.
        others = np.vstack([np.eye(count), -np.ones(count)])
        linear, gram = others.T @ (linear + 2 * gram[-1]), others.T @ gram @ others
    else:
        stiffness = 1e4 * np.median(gram.diagonal())
        linear, gram = linear - 2 * stiffness, gram + stiffness
    # Single precision can leave the products of like trials a little short of positive definite.
    sizes = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    roots = np.sqrt(np.maximum(values, 1e-12))
    weights = nnls(roots[:, None] * vectors.T, -(linear / sizes) @ vectors / roots / 2, maxiter=50 * count)[0] / sizes
    return np.append(weights, 1 - weights.sum()) if is_free else weights / weights.sum()
