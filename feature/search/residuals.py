"""How much of a model's residuals a grouping of the rows explains, measured across inner folds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_SMOOTHING = 5.0
"""In rows, as `TargetEncoding` has it."""
_MOST_OUTPUTS = 3
_CLIP = 4.0


class Residuals:
    """Out-of-fold residuals, on which each inner fold is predicted by the other folds' mean for the same group.

    Rows that the folds keep together never predict each other, so a key that only names a group of them, or a stretch
    of time, gains nothing.

    Args:
        residuals: Rows x outputs, with the rows of one inner fold after another.
        curvatures: The loss's second derivative for each row, up to a constant factor.
        weights: The weight of each row.
        sizes: The number of rows in each inner fold.
    """

    def __init__(
        self, residuals: np.ndarray, curvatures: np.ndarray, weights: np.ndarray, sizes: Sequence[int]
    ) -> None:
        self._folds = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
        self._curvatures = curvatures * weights / np.mean(curvatures * weights)
        gradients = residuals * weights[:, None]
        if gradients.shape[1] > _MOST_OUTPUTS:
            gradients = gradients @ np.linalg.eigh(gradients.T @ gradients)[1][:, -_MOST_OUTPUTS:]
        # A few wild labels must not choose the features. The residual of a probability is bounded already.
        limit = _CLIP * gradients.std(axis=0) if np.ptp(curvatures) == 0 else np.inf
        gradients = gradients.clip(-limit, limit)
        for rows in self._folds:
            gradients[rows] -= gradients[rows].mean(axis=0)
        self._gradients = np.ascontiguousarray(gradients.T) / (np.sqrt(np.square(gradients).mean()) or 1.0)

    def gain(self, groups: np.ndarray) -> float:
        """Return the squared error that the groups' means remove, in units of one residual's variance.

        It is at most the squared z-score of their agreement, so groups that say nothing get about 1 or less, whatever
        their number and however few rows decide it.

        Args:
            groups: A code from 0 for each row.
        """
        means, step, agreement = self._fit(groups)
        if step * agreement < 1:
            return step * agreement
        products = (means[:, fold, groups[rows]] * self._gradients[:, rows] for fold, rows in enumerate(self._folds))
        variance = 2 * sum(np.square(each.sum(axis=0)).sum() for each in products)  # Each pair of rows is there twice.
        return min(step * agreement, float(agreement**2 / variance))

    def remove(self, groups: np.ndarray) -> None:
        """Take out what some groups explain, so that groups that say the same gain no more.

        Args:
            groups: A code from 0 for each row.
        """
        means, step, _ = self._fit(groups)
        for fold, rows in enumerate(self._folds):
            self._gradients[:, rows] -= step * means[:, fold, groups[rows]] * self._curvatures[rows]

    def _fit(self, groups: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The other folds' means as outputs x folds x groups, the best step along them, and their agreement."""
        size = groups.max() + 1
        sums = np.array(
            [
                [np.bincount(groups[rows], values[rows], size) for rows in self._folds]
                for values in (self._curvatures, *self._gradients)
            ]
        )
        others = sums.sum(axis=1, keepdims=True) - sums
        means = others[1:] / (others[0] + _SMOOTHING)
        agreement, spread = np.vdot(means, sums[1:]), np.vdot(means, means * sums[0])
        return means, float(agreement / spread) if agreement > 0 and spread > 1e-9 else 0.0, float(agreement)
