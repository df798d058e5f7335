"""Transforms that make a regression target easier to learn, each with an inverse that is always finite."""

from dataclasses import dataclass

import numpy as np

from medalist.runtime.errors import unknown

TARGET_TRANSFORMS = ("log", "boxcox", "yeojohnson")
_POWERS = np.linspace(-1, 2, 31).round(1)
_SAMPLE = 5000


@dataclass(frozen=True, eq=False)
class PowerTransform:
    """Box-Cox of `values + shift`, per target; if `signed`, Yeo-Johnson. Power 0 is the logarithm."""

    power: np.ndarray
    shift: np.ndarray
    signed: bool
    low: np.ndarray
    high: np.ndarray
    """`inverse` stays within these bounds, far outside the fitted values, beyond which it could explode."""

    def forward(self, values: np.ndarray) -> np.ndarray:
        return _forward(np.asarray(values, np.float64) + self.shift, self.power, self.signed)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        values = np.clip(values, self.forward(self.low), self.forward(self.high))
        if not self.signed:
            return np.exp(_log_of_inverse(values, self.power)) - self.shift
        power = np.where(values < 0, 2 - self.power, self.power)
        return np.sign(values) * np.expm1(_log_of_inverse(np.abs(values), power))


def fit_transform(name: str, values: np.ndarray) -> PowerTransform:
    """Fit to a vector, or to each column of rows x targets. Targets that reach zero or below are shifted first."""
    if name not in TARGET_TRANSFORMS:
        raise unknown("target transform", name, TARGET_TRANSFORMS)
    values = np.asarray(values, np.float64)
    least, most = values.min(axis=0), values.max(axis=0)
    signed = name == "yeojohnson"
    shift = np.where(signed | (least > 0), 0.0, 1 - least)
    power = np.zeros_like(least) if name == "log" else _likeliest_power(values + shift, signed)
    reach = 10 * (most - least)
    return PowerTransform(power, shift, signed, least - reach if signed else (least + shift) / 10 - shift, most + reach)


def is_long_tailed(values: np.ndarray) -> bool:
    """Whether every target is non-negative and skewed far to the right, so that a logarithm is worth a trial."""
    centred = values - values.mean(axis=0)
    return bool((values >= 0).all() and ((centred**3).mean(axis=0) > (centred**2).mean(axis=0) ** 1.5).all())


def _forward(values: np.ndarray, power: np.ndarray, signed: bool) -> np.ndarray:
    if signed:
        return np.sign(values) * _box_cox(np.log1p(np.abs(values)), np.where(values < 0, 2 - power, power))
    return _box_cox(np.log(np.maximum(values, 1e-100)), power)


def _box_cox(logs: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.where(power == 0, logs, np.expm1(power * logs) / np.where(power == 0, 1, power))


def _log_of_inverse(values: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.where(power == 0, values, np.log1p(np.maximum(power * values, 1e-16 - 1)) / np.where(power, power, 1))


def _likeliest_power(values: np.ndarray, signed: bool) -> np.ndarray:
    """The power under which the transformed values look most normal."""
    stride = -(-len(values) // _SAMPLE)
    sample = np.sort(values, axis=0)[stride // 2 :: stride]
    slope = (np.sign(sample) * np.log1p(np.abs(sample)) if signed else np.log(sample)).mean(axis=0)
    likelihoods = []
    for power in _POWERS:
        moved = _forward(sample, power, signed)
        spread = moved.std(axis=0)
        # Learners hold targets in single precision, where a strong power can squeeze them all into one number.
        usable = spread > 1e-4 * np.abs(moved.mean(axis=0))
        likelihoods.append(np.where(usable, (power - 1) * slope - np.log(np.maximum(spread, 1e-300)), -np.inf))
    return np.where(np.isfinite(likelihoods).any(axis=0), _POWERS[np.argmax(likelihoods, axis=0)], 1.0)
