"""Labels of any task as the noisy real-valued observations that a Gaussian process regresses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from medalist.competition.task import Task
from medalist.model.learners.ramps import Ramps

_PILOT_ROWS = 20_000
_PILOT_BINS = 4
_PILOT_PENALTY = 6.0
_LEAST_CURVATURE = 0.02
"""Of the base rate's. It bounds the observation of a row that the pilot is surely wrong about."""
_SOFT_ZERO = 0.06


@dataclass(frozen=True, eq=False)
class Observations:
    """What the process is conditioned on.

    Args:
        values: Rows x outputs, standardised.
        noise_factors: Each row's multiple of the noise variance.
        to_raw: Turns the posterior mean and a sharpness, where 1 changes nothing, into the loss's raw scores.
    """

    values: np.ndarray
    noise_factors: np.ndarray
    to_raw: Callable[[np.ndarray, float], np.ndarray]


def observe(task: Task, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_train: int) -> Observations:
    """Turn labels into observations.

    Values are regressed as they are, and classes as indicators. A binary label becomes the working response of one
    Newton step from an additive logistic model, so that rare classes are modelled in log odds.

    Args:
        task: With one target.
        rows: The standardised inputs.
        labels: Their labels.
        weights: Their weights, near one.
        n_train: Only the first so many rows may affect the other rows' observations.
    """
    targets, precision = task.ideal(labels), weights.clip(1e-3)
    if task.predicts_probabilities and not task.has_class_columns:
        odds = _pilot_log_odds(rows, targets[:, 0], precision, n_train)
        chances, share = expit(odds), targets[:n_train].mean()
        curvature = np.maximum(chances * (1 - chances), _LEAST_CURVATURE * share * (1 - share))
        targets, precision = (odds + (targets[:, 0] - chances) / curvature)[:, None], precision * curvature
    precision = precision / precision[:n_train].mean()
    centre = np.average(targets[:n_train], axis=0, weights=precision[:n_train])
    spread = np.average(np.square(targets[:n_train] - centre), axis=0, weights=precision[:n_train]).mean() ** 0.5
    to_raw = partial(_log_shares if task.has_class_columns else _rescaled, centre, spread)
    return Observations(((targets - centre) / spread).astype(np.float32), (1 / precision).astype(np.float32), to_raw)


def _pilot_log_odds(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_train: int) -> np.ndarray:
    """Ridge logistic regression on a few ramps for each column, by Newton's method."""
    known = slice(0, n_train, 1 + n_train // _PILOT_ROWS)
    ramps = Ramps.fit(rows[known], _PILOT_BINS if rows.shape[1] < 200 else 1)
    heights = ramps.transform(rows)
    heights -= heights[known].mean(axis=0)
    design = np.column_stack([heights[known], np.ones(len(labels[known]), np.float32)])
    share = labels[:n_train].mean()
    coefficients = np.append(np.zeros(heights.shape[1]), np.log(share / (1 - share)))
    penalty = np.append(np.full(heights.shape[1], _PILOT_PENALTY), 1e-3)
    for _ in range(5):
        chances = expit(design @ coefficients.astype(np.float32))
        scaled = design * np.sqrt(weights[known] * chances * (1 - chances), dtype=np.float32)[:, None]
        slope = (weights[known] * (labels[known] - chances)).astype(np.float32) @ design - penalty * coefficients
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalty), slope)
        coefficients += step / max(1.0, float((design @ step.astype(np.float32)).std()) / 1.5)
    return heights @ coefficients[:-1].astype(np.float32) + coefficients[-1]


def _rescaled(centre: np.ndarray, spread: float, mean: np.ndarray, sharpness: float) -> np.ndarray:
    return centre + sharpness * spread * mean


def _log_shares(centre: np.ndarray, spread: float, mean: np.ndarray, sharpness: float) -> np.ndarray:
    """Regressed indicators can fall below zero, so they pass through a smooth maximum with zero first."""
    shares = centre + spread * mean
    return sharpness * np.log(shares + np.hypot(shares, _SOFT_ZERO))
