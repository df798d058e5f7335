"""Finding out what a user's function measures, by calling it on made-up truths and guesses."""

import bisect
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from medalist.competition.metrics.base import Takes
from medalist.competition.task import TaskKind

Scorer: TypeAlias = Callable[[np.ndarray, np.ndarray], float]

TASKS: dict[Takes, tuple[TaskKind, ...]] = {
    "values": ("regression", "ordinal", "binary"),
    "probabilities": ("binary", "multiclass"),
    "labels": ("binary", "multiclass", "ordinal"),
    "scores": ("binary", "multiclass", "regression"),
}
"""The tasks that a function may be able to score, by what it takes."""

_POINTS = 1999


def gains(function: Scorer, takes: Takes) -> dict[TaskKind, float]:
    """For each task that the function can score, return how much higher it scores good predictions than bad."""
    found = {}
    for kind in TASKS[takes]:
        truth, good, bad = _examples(takes, kind)
        try:
            gain = function(truth, good) - function(truth, bad)
        except Exception:
            continue
        if np.isfinite(gain) and gain != 0:
            found[kind] = gain
    # A function of values must cope with any numbers; log loss, say, copes with the binary example alone.
    if takes == "values" and "regression" not in found:
        return {}
    if takes == "labels" and "ordinal" in found and _minds_distance(function):
        return {"ordinal": found["ordinal"], **found}
    return found


def suitable_training(loss: Scorer) -> tuple[str, bool]:
    """Return the objective and `log_scale` whose best constant guess is also the best one for a loss of values.

    Args:
        loss: Of (truth, guess); lower is better.
    """
    shares = (np.arange(_POINTS) + 0.5) / _POINTS
    # They differ in skew and in scale, so that no match is by chance.
    samples = [0.1 + 3 * shares**3, 50 + 900 * shares**0.4]
    try:
        best = [_best_constant(loss, truth) for truth in samples]
    except Exception:
        return "squared", False
    rules: dict[tuple[str, bool], Callable[[np.ndarray], float]] = {
        ("squared", False): np.mean,
        ("absolute", False): np.median,
        ("squared", True): lambda truth: np.expm1(np.log1p(truth).mean()),
        ("relative", False): lambda truth: np.quantile(truth, 0.5, weights=1 / truth, method="inverted_cdf"),
    }
    levels = np.array([_level(truth, guess) for truth, guess in zip(samples, best, strict=True)])
    tolerance = 3 / _POINTS
    for training, rule in rules.items():
        if np.allclose(levels, [_level(truth, rule(truth)) for truth in samples], rtol=0, atol=tolerance):
            return training
    if np.ptp(levels) < tolerance < levels[0] < 1 - tolerance:
        return f"quantile@{levels[0].round(3):g}", False
    return "squared", False


def rewarded_levels(loss: Scorer, count: int) -> tuple[float, ...]:
    """Return the quantile at which each column of a guess does best, with the others kept out of its way.

    Args:
        loss: Of (truth, rows x columns); lower is better.
        count: The columns, which are rising quantiles.
    """
    truth = np.linspace(1, 2, _POINTS)

    def of_column(place: int, truth: np.ndarray, guess: np.ndarray) -> float:
        guesses = np.tile(np.where(np.arange(count) < place, truth[0], truth[-1]), (len(truth), 1))
        guesses[:, place] = guess
        return loss(truth, guesses)

    return tuple(round(_level(truth, _best_constant(partial(of_column, at), truth)), 3) for at in range(count))


def _best_constant(loss: Scorer, truth: np.ndarray) -> float:
    values = np.unique(truth)

    def rises_after(place: int) -> bool:
        return not loss(truth, np.full(len(truth), values[place + 1])) < loss(truth, np.full(len(truth), values[place]))

    return values[bisect.bisect_left(range(len(values) - 1), True, key=rises_after)]


def _level(truth: np.ndarray, value: float) -> float:
    return float((truth < value).mean() + (truth <= value).mean()) / 2


def _examples(takes: Takes, kind: TaskKind) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A truth, a good guess and a bad one. The good one is not exact, which tells values from labels."""
    classes = 2 if kind == "binary" else 4
    truth = np.arange(120) % classes
    wrong = np.random.default_rng(0).permutation(truth)
    if takes == "labels":
        return truth, truth, wrong
    if kind == "multiclass":
        chances = 0.8 * np.eye(classes) + 0.2 / classes
        return truth, chances[truth], chances[wrong]
    if kind == "binary":
        return truth, 0.1 + 0.8 * truth, 0.1 + 0.8 * wrong
    return 2.3 + 1.7 * truth, 2.31 + 1.7 * truth, 2.31 + 1.7 * wrong


def _minds_distance(function: Scorer) -> bool:
    truth = np.arange(120) % 4
    near, far = (function(truth, np.concatenate([[guess], truth[1:]])) for guess in (1, 3))
    return not np.isclose(near, far, rtol=1e-9)
