"""Cutting rows by time. Rows that share a time always stay together."""

from collections.abc import Sequence

import numpy as np


def moments_of(times: np.ndarray) -> np.ndarray:
    """The distinct times in order, without blanks."""
    return np.unique(times[~np.isnan(times)])


def step_back(moments: np.ndarray, end: float, length: float) -> float:
    """The last moment before the block of about `length` that closes at `end`; minus infinity if there is none.

    Taking the nearest moment keeps blocks whole where the steps are uneven, as months are.
    """
    earlier = moments[: moments.searchsorted(end)]
    if not len(earlier) or end - length < 2 * moments[0] - moments[1]:
        return -np.inf
    after = earlier.searchsorted(end - length)
    near = earlier[max(after - 1, 0) : after + 1]
    return float(near[np.abs(near - (end - length)).argmin()])


def time_parts(times: np.ndarray, cuts: Sequence[float] | np.ndarray) -> np.ndarray:
    """Parts numbered from 0 in time order, cut near some cumulative shares of the rows. Blanks count as earliest."""
    _, moment, counts = np.unique(np.fmax(times, -np.inf), return_inverse=True, return_counts=True)
    reached = counts.cumsum()[:-1] / len(times)
    if not len(reached):
        return moment
    ends = np.unique([np.abs(reached - cut).argmin() for cut in cuts])
    return ends.searchsorted(moment)
