"""A user's function or a scikit-learn scorer as a metric."""

import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from medalist.competition.metrics.base import Metric, Takes
from medalist.competition.metrics.formulas import Weights
from medalist.competition.metrics.probing import TASKS, gains, suitable_training
from medalist.competition.scoring import ScoredRows
from medalist.competition.task import Task, TaskKind
from medalist.runtime.errors import InputError, unknown

_OBJECTIVES = ("squared", "absolute", "relative", "poisson")
_QUANTILES = re.compile(r"quantile@(0?\.\d*[1-9]\d*)(,0?\.\d*[1-9]\d*)*")


class CustomMetric(Metric):
    """A function of your own as the metric. What is left unsaid is found by calling it on good and bad predictions.

    Args:
        function: `function(truth, guess)` scores one target, and is given `sample_weight=` if there are weights. With
            an argument named `rows` it gets all targets at once, and a DataFrame of the rows' columns. Kaggle's
            `score(solution, submission, row_id_column_name)` works too.
        greater_is_better: Its direction.
        takes: What `guess` holds: "values", "scores", "probabilities" or "labels".
        objective: The training loss in regression: "squared", "absolute", "relative", "poisson" or "quantile@0.9".
            With several, as in "quantile@0.05,0.95", `guess` has a column for each.
        log_scale: Whether to train and average on `log1p` of the target.
        tasks: The kinds of task that it can score, most usual first.
        columns: The columns that `rows` or `solution` holds beside the id and the targets. By default `rows` has
            all, and `solution` those that the function's code names.

    Example:
        >>> from sklearn.metrics import average_precision_score
        >>> Settings(metric=CustomMetric(average_precision_score, greater_is_better=True, takes="scores"))
    """

    function: Callable[..., float]
    greater_is_better: bool = None  # type: ignore[assignment, misc]
    takes: Takes = None  # type: ignore[assignment, misc]
    objective: str = None  # type: ignore[assignment, misc]
    log_scale: bool = None  # type: ignore[assignment, misc]
    tasks: tuple[TaskKind, ...] = ()  # type: ignore[misc]
    columns: tuple[str, ...] | None = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        if self.takes not in (*get_args(Takes), None):
            raise unknown("value of `takes`", self.takes, get_args(Takes))
        if self.objective not in (*_OBJECTIVES, None) and not _QUANTILES.fullmatch(self.objective):
            raise unknown("value of `objective`", self.objective, [*_OBJECTIVES, "quantile@0.9"])
        if not takes_rows(self.function) and len(self.levels) < 2:
            self._probe()

    @property
    def levels(self) -> tuple[float, ...]:  # type: ignore[override]
        named = (self.objective or "").partition("@")[2]
        return tuple(sorted(map(float, named.split(",")))) if named else ()

    def _probe(self) -> None:
        found: dict[TaskKind, float] = {}
        for takes in [self.takes] if self.takes else TASKS:
            if found := gains(partial(call, self.function), takes):
                self.takes = takes
                break
        if self.greater_is_better is None and len({gain > 0 for gain in found.values()}) == 1:
            self.greater_is_better = max(found.values()) > 0
        if self.greater_is_better is None or self.takes is None:
            raise InputError(
                f"The metric {self.name} failed on made-up (truth, guess) arrays, or scored good and bad ones alike. "
                f"Pass CustomMetric({self.name}, greater_is_better=True or False, takes=one of {', '.join(TASKS)})."
            )
        self.tasks = tuple(self.tasks or found or TASKS[self.takes])
        if self.takes == "values" and self.objective is None and self.log_scale is None:
            self.objective, self.log_scale = suitable_training(lambda *pair: self.loss(call(self.function, *pair)))
            self.tasks = ("regression",) if self.log_scale else self.tasks
        self.objective, self.log_scale = self.objective or "squared", bool(self.log_scale)

    @classmethod
    def from_scorer(cls, scorer: Any) -> "CustomMetric":
        """Make a metric from a scikit-learn scorer. A `neg_` scorer becomes an error to lower.

        Args:
            scorer: From `make_scorer` or `get_scorer`.
        """
        function = partial(scorer._score_func, **scorer._kwargs)
        if scorer._response_method == "predict":
            return cls(function, scorer._sign > 0, "values" if gains(partial(call, function), "values") else "labels")
        ranks = "decision_function" in scorer._response_method
        return cls(function, scorer._sign > 0, "scores" if ranks else "probabilities")

    @property
    def name(self) -> str:
        function = getattr(self.function, "func", self.function)
        return getattr(function, "__name__", type(function).__name__).replace("<lambda>", "custom")

    @property
    def tracking(self) -> Literal["close", "unknown"]:  # type: ignore[override]
        return "unknown" if self.takes == "values" else "close"

    def score_rows(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        try:
            return self._score(rows, decoded)
        except InputError:
            raise
        except Exception as error:
            if isinstance(error, ValueError | ZeroDivisionError) and self._may_be_undefined(rows):
                return np.nan
            raise InputError(f"The metric {self.name} raised {error!r}. Fix it in the settings.") from error

    def measure(self, truth: np.ndarray, guess: np.ndarray, weights: Weights) -> float:
        return self._call(truth, guess, weights)

    def _call(self, truth: np.ndarray, guess: np.ndarray, weights: Weights, *more: Any) -> float:
        if weights is None:
            return call(self.function, truth, guess, *more)
        if "sample_weight" in inspect.signature(self.function).parameters:
            return call(self.function, truth, guess, *more, sample_weight=weights)
        if (weights % 1 == 0).all() and weights.mean() <= 20:
            copies = np.repeat(np.arange(len(truth)), weights.astype(np.intp))
            return call(self.function, *(each.take(copies, axis=0) for each in (truth, guess, *more)))
        raise InputError(f"The rows have weights, but the metric {self.name} takes none. Give it a `sample_weight`.")

    def _score(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        labels, decoded = self._as_documented(rows, decoded)
        return super().score_rows(replace(rows, labels=labels), decoded)

    def _as_documented(self, rows: ScoredRows, decoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Classes as whole numbers: 1 for the positive one of two, and otherwise their own numbers if they have any."""
        task = rows.task
        if not task.has_classes or self.takes == "values":
            return rows.labels, decoded
        labels = rows.labels.astype(np.intp)
        if task.is_binary:
            return (labels, decoded) if self._positive_class(task) else (1 - labels, 1 - decoded)
        if self.takes == "labels" and (task.class_numbers % 1 == 0).all():
            numbers = task.class_numbers.astype(np.intp)
            return numbers[labels], numbers[decoded]
        return labels, decoded

    def _positive_class(self, task: Task) -> int:
        named = getattr(self.function, "keywords", {}).get("pos_label")
        for place, spelling in enumerate(task.classes):
            if named is not None and str(named).strip().lower() == spelling.lower():
                return place
        numbers = task.class_numbers.tolist()
        if named is None or named in numbers:
            return 1 if named is None else numbers.index(named)
        raise unknown("class for pos_label", named, task.classes)

    def _may_be_undefined(self, rows: ScoredRows) -> bool:
        counts = (len(np.unique(column)) for column in rows.labels.T)
        return self.takes != "values" and any(count < len(rows.task.classes) for count in counts)


def takes_rows(function: Any) -> bool:
    """Whether a function needs a competition's real rows: it has a `rows` argument, or is in Kaggle's form."""
    return "rows" in _argument_names(function) or takes_frames(function)


def takes_frames(function: Any) -> bool:
    """Whether a function is in Kaggle's form, `score(solution, submission, row_id_column_name)`."""
    names = _argument_names(function)
    return "row_id_column_name" in names or (names[:2] == ["solution", "submission"] and len(names) > 2)


def call(
    function: Callable[..., float], truth: np.ndarray, guess: np.ndarray, rows: Any = None, **options: Any
) -> float:
    """Call a user's function on copies, since one that clips or sorts in place would otherwise change the labels."""
    if "pos_label" in getattr(function, "keywords", {}):
        options["pos_label"] = 1
    if rows is not None:
        options["rows"] = rows.reset_index(drop=True)
    with warnings.catch_warnings(action="ignore"):
        return float(function(truth.copy(), guess.copy(), **options))


def _argument_names(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []
