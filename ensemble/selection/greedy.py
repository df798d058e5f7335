"""Bagged forward selection (Caruana et al. 2004) on a quadratic model of the loss, where a step reads no rows."""

import numpy as np

from medalist.ensemble.selection.library import Library

SORTED_START = 5
WILD = 1e6
"""A trial with this many times the least loss has run away on some row, and its products may overflow."""
ESSENTIAL = 0.1
"""A trial with more weight than this is in every bag: leaving it out would only halve the weight that it deserves."""


@np.errstate(over="ignore", invalid="ignore")
def select(
    library: Library, steps: int, bags: int, bag_share: float, seed: int, allowed: np.ndarray | None = None
) -> np.ndarray:
    """Return the weights that minimise a library's smooth loss.

    Args:
        library: The trials.
        steps: How many trials are added to each bag.
        bags: How many random subsets of the trials are selected from and averaged.
        bag_share: The chance that a trial is in a bag.
        seed: For the bags.
        allowed: A mask of the trials that may take part, if not all.
    """
    linear, gram, ranked, plain = quadratic_near_best(library, steps, allowed)
    if bags == 1:
        return plain
    trials = np.arange(len(library))
    drawn = np.isin(trials, ranked) & (np.random.default_rng(seed).random((bags, len(library))) < bag_share)
    essential = (plain > ESSENTIAL) | (trials == plain.argmax())
    return _within_noise(library, plain, climb(linear, gram, ranked, drawn | essential, steps).mean(axis=0))


def quadratic_near_best(library: Library, steps: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Return `linear` and `gram` near the best blend, the usable trials from the best down, and that blend's weights.

    Args:
        library: The trials.
        steps: How many trials the greedy search adds.
        allowed: A mask of the trials that may take part, if not all.
    """
    own = library.own_losses if allowed is None else np.where(allowed, library.own_losses, np.inf)
    allowed = own <= WILD * own.min()
    ranked = np.argsort(own, kind="stable")[: allowed.sum()]
    found = [_even_weights(ranked[:1], len(library)), _even_weights(ranked[:SORTED_START], len(library))]
    for _ in range(library.loss.newton_steps + (library.thinning > 1)):
        linear, gram = library.quadratic(found[-1])
        linear[~allowed], gram[~allowed], gram[:, ~allowed] = 0, 0, 0
        found.append(climb(linear, gram, ranked, allowed[None], steps)[0])
    return linear, gram, ranked, min(found, key=library.mean_loss)


def _within_noise(library: Library, plain: np.ndarray, bagged: np.ndarray) -> np.ndarray:
    """As far from the plain weights towards the bagged ones as loses no more than the plain ones' overfitting explains.

    Fitting k weights to noise gains about sqrt(k) / 2 standard errors. On many rows that leaves the plain weights.
    """
    excess = library.excess(library.cell_losses(bagged), library.cell_losses(plain))
    explained = np.sqrt(np.count_nonzero(plain)) / 2
    share = 1.0 if excess <= explained else (explained / excess) ** 2
    return plain + share * (bagged - plain)


def best_alone(library: Library) -> np.ndarray:
    """Return weights that give everything to the trial with the least smooth loss."""
    return _even_weights(np.array([library.own_losses.argmin()]), len(library))


def _even_weights(chosen: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(chosen, minlength=count) / len(chosen)


def climb(linear: np.ndarray, gram: np.ndarray, ranked: np.ndarray, bags: np.ndarray, steps: int) -> np.ndarray:
    """Each bag's weights at its best step. `bags` is a mask of bags x trials; all are searched at once.

    A bag starts from as many of its best trials as do best together, then adds one trial a step, with replacement.
    """
    counts = np.array([_sorted_start(linear, gram, ranked[bag[ranked]]) for bag in bags])
    each, diagonal = np.arange(len(bags)), np.where(bags, gram.diagonal(), np.inf)
    start, overlap = counts.sum(axis=1), counts @ gram
    first_order, second_order = counts @ linear, (overlap * counts).sum(axis=1)
    losses, picks = [first_order / start + second_order / start**2], np.empty((steps, len(bags)), np.intp)
    for step in range(1, steps + 1):
        size = start + step
        added = 2 * overlap + diagonal
        pick = picks[step - 1] = (linear * size[:, None] + added).argmin(axis=1)
        first_order, second_order = first_order + linear[pick], second_order + added[each, pick]
        overlap += gram[pick]
        losses.append(first_order / size + second_order / size**2)
    for bag, best_step in enumerate(np.argmin(losses, axis=0)):
        counts[bag] += np.bincount(picks[:best_step, bag], minlength=len(linear))
    return counts / counts.sum(axis=1, keepdims=True)


def _sorted_start(linear: np.ndarray, gram: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    top = ranked[:SORTED_START]
    sizes = np.arange(1, len(top) + 1)
    losses = linear[top].cumsum() / sizes + gram[top[:, None], top].cumsum(0).cumsum(1).diagonal() / sizes**2
    return np.bincount(top[: losses.argmin() + 1], minlength=len(linear)).astype(np.float64)
