"""Cutting rows by time. Rows that share a time always stay together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medalist.splitter.evidence import share_evidence


@dataclass(frozen=True, eq=False)
class Cut:
    """Where training ends in some time, and how cleanly the test follows. Rows with a blank time are left out.

    Args:
        ends: Each entity's last training time, apart from stray rows among or after its test rows; NaN if it has none.
        later: The share of test rows after their entity's end, among those whose entity has one.
        follows: The same, with the rows at the end itself where the host may have cut inside that period.
        earlier: The share of those test rows that are before the end.
        dropped: The share of training rows after their entity's end.
        blank: The share of training rows that have no time.
        seen: The share of test rows whose entity has an end.
        times: The number of distinct training times up to the ends.
        entities: The number of entities that have an end.
        rows_each: Their mean number of training rows.
        evidence: Against a random split giving as large a share that follows, in nats.
    """

    ends: np.ndarray
    later: float = 0.0
    follows: float = 0.0
    earlier: float = 1.0
    dropped: float = 0.0
    blank: float = 1.0
    seen: float = 0.0
    times: int = 0
    entities: int = 0
    rows_each: float = 0.0
    evidence: float = 0.0

    @property
    def is_clean(self) -> bool:
        """Whether next to all test rows follow, and next to no training row does."""
        return self.follows >= 0.95 and self.dropped <= 0.01

    @classmethod
    def of(cls, times: np.ndarray, n_train: int, entities: np.ndarray) -> "Cut":
        """Find the cut of each entity that leaves the fewest rows on the wrong side.

        Args:
            times: Of the training rows and then the test rows.
            n_train: Where the test rows begin.
            entities: A code for each row; all the same for one cut overall.
        """
        is_test = np.arange(len(times)) >= n_train
        ends = _best_ends(times, is_test, entities)
        since = times - ends[entities]
        known = ~np.isnan(since)
        train, test = since[known & ~is_test], since[known & is_test]
        if not len(test):
            return cls(ends)
        # A last value that fills much of training is no period that the host cut in two.
        follows = since >= 0 if np.mean(train == 0) < 0.4 else since > 0
        sizes = np.maximum(np.bincount(entities[known], minlength=len(ends)), 1)
        evidence = 0.0
        for beyond in (since > 0, follows):
            chance = (np.bincount(entities, beyond) / sizes)[entities[known & is_test]].mean()
            share = beyond[known & is_test].mean()
            evidence = max(evidence, share_evidence(share, chance, len(test)) * (share > chance))
        count = int(np.count_nonzero(~np.isnan(ends)))
        return cls(
            ends,
            later=float(np.mean(test > 0)),
            follows=float(follows[known & is_test].mean()),
            earlier=float(np.mean(test < 0)),
            dropped=float(np.mean(train > 0)),
            blank=1 - len(train) / n_train,
            seen=len(test) / (len(times) - n_train),
            times=len(np.unique(train[train <= 0])),
            entities=count,
            rows_each=len(train) / count,
            evidence=evidence,
        )


def _best_ends(times: np.ndarray, is_test: np.ndarray, entities: np.ndarray) -> np.ndarray:
    count = entities.max() + 1
    rows = np.flatnonzero(~np.isnan(times))
    rows = rows[np.lexsort((times[rows], entities[rows]))]  # Among equal times, training rows stay first.
    # Each row of a small test counts for more, or a few late training rows would outweigh them all.
    weight = np.sqrt(max(len(times) / max(is_test.sum(), 1) - 1, 1))
    gains = np.where(is_test[rows], -weight, 1.0).cumsum()[~is_test[rows]]
    rows = rows[~is_test[rows]]
    best = latest_of_each(gains, entities[rows], count)
    rows = rows[gains == best[entities[rows]]]
    return latest_of_each(times[rows], entities[rows], count)


def latest_of_each(times: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Return each group's latest time, or NaN if it has none.

    Args:
        times: Each row's time.
        groups: Each row's group.
        count: The number of groups.
    """
    latest = np.full(count, np.nan)
    np.fmax.at(latest, groups, times)
    return latest


def moments_of(times: np.ndarray) -> np.ndarray:
    """Return the distinct times in order.

    Args:
        times: Any times. Blanks are left out.
    """
    return np.unique(times[~np.isnan(times)])


def step_back(moments: np.ndarray, end: float, length: float) -> float:
    """Return the last time before a block, or minus infinity if there is none.

    Taking the nearest time keeps blocks whole where the steps are uneven, as months are.

    Args:
        moments: The distinct times in order.
        end: The block's last time.
        length: About how long the block is.
    """
    earlier = moments[: moments.searchsorted(end)]
    if not len(earlier) or end - length < 2 * moments[0] - moments[1]:
        return -np.inf
    after = earlier.searchsorted(end - length)
    near = earlier[max(after - 1, 0) : after + 1]
    return float(near[np.abs(near - (end - length)).argmin()])


def time_parts(times: np.ndarray, cuts: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return each row's part, numbered from 0 in time order.

    Args:
        times: Each row's time. Blanks count as earliest.
        cuts: The cumulative shares of the rows near which to cut.
    """
    _, moment, counts = np.unique(np.fmax(times, -np.inf), return_inverse=True, return_counts=True)
    reached = counts.cumsum()[:-1] / len(times)
    if not len(reached):
        return moment
    ends = np.unique([np.abs(reached - cut).argmin() for cut in cuts])
    return ends.searchsorted(moment)
