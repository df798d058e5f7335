"""Losses of the order in which scores put the rows. No library needs to know them: they supply their gradients."""

import numpy as np

from medalist.competition.groups import exponential_gains, group_maxima, numbered
from medalist.competition.losses import Derivatives, Loss

_LEAST_CURVATURE = 1e-6


class OrderLoss(Loss):
    """A loss of one raw score a row, which adding a constant to all the scores leaves as it is."""

    def gradients(self, labels: np.ndarray, raw: np.ndarray, groups: np.ndarray | None = None) -> Derivatives:
        """Return the gradient of the summed loss and the diagonal of its hessian, each rows x 1.

        Args:
            labels: Rows x targets.
            raw: Rows x 1.
            groups: Each row's group.
        """
        raise NotImplementedError


class Listwise(OrderLoss):
    """Cross-entropy between the softmax of a group's scores and its rows' shares of the gain; it bounds NDCG."""

    name = "listwise"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        shares, _, logs = self._compare(labels, predictions, groups)
        return -shares * logs

    def gradients(self, labels: np.ndarray, raw: np.ndarray, groups: np.ndarray | None = None) -> Derivatives:
        shares, counts, logs = self._compare(labels, raw, groups)
        chances = np.exp(logs) * counts
        return (chances - shares)[:, None], np.maximum(chances * (1 - chances), _LEAST_CURVATURE)[:, None]

    def _compare(self, labels: np.ndarray, raw: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Each row's share of its group's gain, whether that group has any, and the row's log softmax."""
        codes = numbered(groups, len(labels))
        gains, scores = exponential_gains(labels[:, 0], codes), raw[:, 0] - group_maxima(raw[:, 0], codes)
        totals = np.bincount(codes, gains)[codes]
        logs = scores - np.log(np.bincount(codes, np.exp(scores)))[codes]
        return gains / np.where(totals > 0, totals, 1), totals > 0, logs


class CoxLoss(OrderLoss):
    """Cox's negative log partial likelihood, with Breslow's rule for ties. Raw scores are log hazard ratios."""

    name = "cox"

    def per_row(self, labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        moments, hazards, at_risk = self._risk_sets(labels, predictions)
        return labels[:, 0] * np.log(at_risk[moments] / hazards)

    def gradients(self, labels: np.ndarray, raw: np.ndarray, groups: np.ndarray | None = None) -> Derivatives:
        moments, hazards, at_risk = self._risk_sets(labels, raw)
        steps = np.bincount(moments, labels[:, 0]) / at_risk
        expected = hazards * steps.cumsum()[moments]
        curvature = expected - hazards**2 * (steps / at_risk).cumsum()[moments]
        return (expected - labels[:, 0])[:, None], np.maximum(curvature, _LEAST_CURVATURE)[:, None]

    def _risk_sets(self, labels: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's place among the times, its hazard, and the total hazard of the rows left at each time."""
        moments = np.unique(labels[:, 1], return_inverse=True)[1]
        hazards = np.exp(np.maximum(raw[:, 0] - raw.max(initial=-np.inf), -60), dtype=np.float64)
        return moments, hazards, np.bincount(moments, hazards)[::-1].cumsum()[::-1]
