"""A user's function or a scikit-learn scorer as a metric."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np

from medalist.competition.metrics.base import Metric, Objective, Takes, class_numbers
from medalist.competition.metrics.formulas import Weights
from medalist.competition.task import Task, TaskKind
from medalist.runtime.errors import InputError, unknown

_TASKS: dict[Takes, tuple[TaskKind, ...]] = {
    "values": ("regression", "ordinal", "binary"),
    "probabilities": ("binary", "multiclass"),
    "labels": ("binary", "multiclass", "ordinal"),
    "scores": ("binary", "multiclass", "regression"),
}


class CustomMetric(Metric):
    """`function(truth, guess)` scores one target, and is given `sample_weight=` if there are weights.

    What is left unsaid is found by calling it on made-up good and bad predictions.
    """

    function: Callable[..., float]
    greater_is_better: bool = None  # type: ignore[assignment, misc]
    takes: Takes = None  # type: ignore[assignment, misc]
    objective: Objective = "squared"  # type: ignore[misc]
    log_scale: bool = False  # type: ignore[misc]
    tasks: tuple[TaskKind, ...] = ()  # type: ignore[misc]

    def __post_init__(self) -> None:
        for field, choices in (("takes", (*get_args(Takes), None)), ("objective", get_args(Objective))):
            if getattr(self, field) not in choices:
                raise unknown(f"value of `{field}`", getattr(self, field), filter(None, choices))
        gains: dict[TaskKind, float] = {}
        for takes in [self.takes] if self.takes else _TASKS:
            if gains := _gains(self.function, takes):
                self.takes = takes
                break
        if self.greater_is_better is None and len({gain > 0 for gain in gains.values()}) == 1:
            self.greater_is_better = max(gains.values()) > 0
        if self.greater_is_better is None or self.takes is None:
            raise InputError(
                f"The metric {self.name} failed on made-up (truth, guess) arrays, or scored good and bad ones alike. "
                f"Pass CustomMetric({self.name}, greater_is_better=True or False, takes=one of {', '.join(_TASKS)})."
            )
        self.tasks = tuple(self.tasks or gains or _TASKS[self.takes])

    @classmethod
    def from_scorer(cls, scorer: Any) -> "CustomMetric":
        """Scores keep the sign of the scorer's function: a `neg_` scorer becomes an error to lower."""
        function = partial(scorer._score_func, **scorer._kwargs)
        if scorer._response_method == "predict":
            return cls(function, scorer._sign > 0, "values" if _gains(function, "values") else "labels")
        ranks = "decision_function" in scorer._response_method
        return cls(function, scorer._sign > 0, "scores" if ranks else "probabilities")

    @property
    def name(self) -> str:
        function = getattr(self.function, "func", self.function)
        return getattr(function, "__name__", type(function).__name__).replace("<lambda>", "custom")

    def score(self, task: Task, labels: np.ndarray, decoded: np.ndarray, weights: Weights = None) -> float:
        has_classes = task.kind != "regression" and self.takes != "values"
        lacks_class = has_classes and any(len(np.unique(column)) < len(task.classes) for column in labels.T)
        if has_classes:
            labels = labels.astype(np.intp)
        if self.takes == "labels" and task.kind != "binary":
            numbers = class_numbers(task)
            if (numbers % 1 == 0).all():
                labels, decoded = numbers.astype(np.intp)[labels], numbers.astype(np.intp)[decoded]
        try:
            return super().score(task, labels, decoded, weights)
        except InputError:
            raise
        except Exception as error:
            if lacks_class and isinstance(error, ValueError):
                return np.nan
            raise InputError(f"The metric {self.name} raised {error!r}. Fix it in the settings.") from error

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        if weights is None:
            return _call(self.function, truth, guess)
        if "sample_weight" in inspect.signature(self.function).parameters:
            return _call(self.function, truth, guess, sample_weight=weights)
        if (weights % 1 == 0).all() and weights.mean() <= 20:
            copies = np.repeat(np.arange(len(truth)), weights.astype(np.intp))
            return _call(self.function, truth[copies], guess[copies])
        raise InputError(f"The rows have weights, but the metric {self.name} takes none. Give it a `sample_weight`.")


def _call(function: Callable[..., float], truth: np.ndarray, guess: np.ndarray, **options: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        # Copies, since a function that clips or sorts in place would otherwise change the labels.
        return float(function(truth.copy(), guess.copy(), **options))


def _gains(function: Callable[..., float], takes: Takes) -> dict[TaskKind, float]:
    """For each task that the function can score, how much higher it scores good predictions than bad."""
    gains = {}
    for kind in _TASKS[takes]:
        truth, good, bad = _examples(takes, kind)
        try:
            gain = _call(function, truth, good) - _call(function, truth, bad)
        except Exception:
            continue
        if np.isfinite(gain) and gain != 0:
            gains[kind] = gain
    # A function of values must cope with any numbers; log loss, say, copes with the binary example alone.
    if takes == "values" and "regression" not in gains:
        return {}
    if takes == "labels" and "ordinal" in gains and _minds_distance(function):
        return {"ordinal": gains["ordinal"], **gains}
    return gains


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


def _minds_distance(function: Callable[..., float]) -> bool:
    truth = np.arange(120) % 4
    near, far = (_call(function, truth, np.concatenate([[guess], truth[1:]])) for guess in (1, 3))
    return not np.isclose(near, far, rtol=1e-9)
