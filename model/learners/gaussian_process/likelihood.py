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
_LEAST_CURVATURE = 0.1
"""Of the base rate's. It bounds the observation of a row that the pilot is surely wrong about."""
_BALANCED_SPREAD = 2.0
"""Of the working residuals of a fair coin."""
_SOFT_ZERO = 0.06


@dataclass(frozen=True, eq=False)
class Observations:
    """What the process is conditioned on.

    Args:
        values: Rows x outputs, standardised.
        noise_factors: Each row's multiple of the noise variance.
        to_raw: Turns the posterior mean and a sharpness, where 1 changes nothing, into the loss's raw scores.
        prior: Gives raw scores to add to those, from standardised rows.
        signal: A first guess at the share of the values' variance that is not noise.
    """

    values: np.ndarray
    noise_factors: np.ndarray
    to_raw: Callable[[np.ndarray, float], np.ndarray]
    prior: Callable[[np.ndarray], np.ndarray] | None
    signal: float


def observe(task: Task, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_train: int) -> Observations:
    """Turn labels into observations.

    Values are regressed as they are, and classes as indicators. A binary label becomes the working residual of an
    additive logistic model, which is the prior mean, so that rare classes are modelled in log odds.

    Args:
        task: With one target.
        rows: The standardised inputs.
        labels: Their labels.
        weights: Their weights, near one.
        n_train: Only the first so many rows may affect the other rows' observations.
    """
    targets, precision = task.ideal(labels), weights.clip(1e-3)
    pilot = None
    if task.predicts_probabilities and not task.has_class_columns:
        pilot = _Pilot.fit(rows[:n_train], targets[:n_train, 0], precision[:n_train])
        chances, share = expit(pilot(rows)[:, 0]), targets[:n_train].mean()
        curvature = np.maximum(chances * (1 - chances), _LEAST_CURVATURE * share * (1 - share))
        targets, precision = ((targets[:, 0] - chances) / curvature)[:, None], precision * curvature
    precision = precision / precision[:n_train].mean()
    centre = np.average(targets[:n_train], axis=0, weights=precision[:n_train])
    spread = np.average(np.square(targets[:n_train] - centre), axis=0, weights=precision[:n_train]).mean() ** 0.5
    to_raw = partial(_log_shares if task.has_class_columns else _rescaled, centre, spread)
    # The rarer a class, the wider its working residuals, and the more of them is noise.
    signal = min(0.7, (_BALANCED_SPREAD / spread) ** 4) if pilot else 0.8
    values = ((targets - centre) / spread).astype(np.float32)
    return Observations(values, (1 / precision).astype(np.float32), to_raw, pilot, signal)


@dataclass(frozen=True, eq=False)
class _Pilot:
    """Ridge logistic regression on a few ramps for each column."""

    ramps: Ramps
    slopes: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "_Pilot":
        share, step = labels.mean(), 1 + len(rows) // _PILOT_ROWS
        rows, labels, weights = rows[::step], labels[::step], weights[::step]
        ramps = Ramps.fit(rows, _PILOT_BINS if rows.shape[1] < 200 else 1)
        heights = ramps.transform(rows)
        centres = heights.mean(axis=0)
        design = np.column_stack([heights - centres, np.ones(len(rows), np.float32)])
        fitted = np.append(np.zeros(len(centres)), np.log(share / (1 - share)))
        penalty = np.append(np.full(len(centres), _PILOT_PENALTY), 1e-3)
        for _ in range(6):  # Newton's method, with long steps shortened.
            chances = expit(design @ fitted.astype(np.float32))
            scaled = design * np.sqrt(weights * chances * (1 - chances), dtype=np.float32)[:, None]
            slope = (weights * (labels - chances)).astype(np.float32) @ design - penalty * fitted
            move = np.linalg.solve(scaled.T @ scaled + np.diag(penalty), slope)
            fitted += move / max(1.0, float((design @ move.astype(np.float32)).std()) / 1.5)
        return cls(ramps, fitted[:-1, None].astype(np.float32), float(fitted[-1] - centres @ fitted[:-1]))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.ramps.transform(rows) @ self.slopes + self.intercept


def _rescaled(centre: np.ndarray, spread: float, mean: np.ndarray, sharpness: float) -> np.ndarray:
    return centre + sharpness * spread * mean


def _log_shares(centre: np.ndarray, spread: float, mean: np.ndarray, sharpness: float) -> np.ndarray:
    """Regressed indicators can fall below zero, so they pass through a smooth maximum with zero first."""
    shares = centre + spread * mean
    return sharpness * np.log(shares + np.hypot(shares, _SOFT_ZERO))
