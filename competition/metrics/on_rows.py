"""A user's metric that sees all targets and the rows' other columns. It is probed on the competition's own rows."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import CodeType, FunctionType
from typing import Any, cast

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.metrics.base import Takes, best_decoder
from medalist.competition.metrics.custom import CustomMetric, takes_frames, takes_rows
from medalist.competition.metrics.decoding import Decoder
from medalist.competition.metrics.probing import rewarded_levels, suitable_training
from medalist.competition.metrics.ranking import CIndex
from medalist.competition.metrics.regression import Pinball
from medalist.competition.scoring import ScoredRows
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

_PROBED_ROWS = 20_000


class RowsMetric(CustomMetric):
    """`function(truth, guess, rows)` as a metric. It has the arguments of `CustomMetric`, all settled."""

    is_slow = True

    def __post_init__(self) -> None:
        pass

    def _score(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        labels, decoded = self._as_documented(rows, decoded)
        labels = rows.task.as_values(labels) if self.takes == "values" else labels
        truth, guess = (values[:, 0] if values.shape[1] == 1 else values for values in (labels, decoded))
        frames = [_frame(rows, self.columns or ())] if takes_rows(self.function) else []
        return self._call(truth, guess, rows.weights, *frames)

    def _fit_labels(self, rows: ScoredRows, predictions: np.ndarray) -> Decoder:
        return best_decoder(rows, predictions)

    def _may_be_undefined(self, rows: ScoredRows) -> bool:
        # It has scored the whole, so a part that it fails on lacks a class or a group.
        return rows.competition is not None and len(rows) < rows.competition.n_train


class KaggleMetric(RowsMetric):
    """Kaggle's `score(solution, submission, row_id_column_name)` as a metric.

    Args:
        solution_as_submitted: Whether `solution` holds the labels in the submission's columns, such as one for each
            class, and not in the training file's.
    """

    solution_as_submitted: bool = False

    def _score(self, rows: ScoredRows, decoded: np.ndarray) -> float:
        assert rows.competition is not None
        layout, id_name = rows.competition.layout, str(rows.competition.ids.name)
        # A row may be scored twice, in a repeat or a resample, and a function that merges on the id would square it.
        ids = {id_name: np.arange(len(rows))}
        if self.solution_as_submitted:
            truth = layout.prediction_columns(rows.labels if self.takes == "labels" else rows.task.ideal(rows.labels))
        else:
            truth = dict(zip(rows.task.targets, rows.labels.T, strict=True))
            for target, spellings in zip(truth, layout.spellings if rows.task.has_classes else (), strict=False):
                truth[target] = np.array(spellings, object)[truth[target].astype(np.intp)]
        others = _frame(rows, self.columns or ()).drop(columns=id_name)
        solution = pd.DataFrame(ids | _as_read(truth)).join(others.drop(columns=list(truth), errors="ignore"))
        submission = pd.DataFrame(ids | _as_read(layout.prediction_columns(decoded)))
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(solution, submission, id_name))


def needs_rows(given: Any) -> bool:
    """Whether a `metric` setting can only be understood on the loaded competition, by `load_for_own_metric`."""
    if isinstance(given, CustomMetric):
        return takes_rows(given.function) or len(given.levels) > 1
    return callable(given) and takes_rows(given)


def load_for_own_metric(load: Callable[[Source], Competition], source: Source) -> Competition:
    """Return the competition with a user's metric, whose task, direction and input are found on the training rows.

    Args:
        load: Loads a competition under a built-in metric, or none.
        source: With a `metric` for which `needs_rows` holds.
    """
    asked = source.metric if isinstance(source.metric, CustomMetric) else CustomMetric(cast(Any, source.metric))
    task = source.task or next(iter(asked.tasks), None)
    stand_ins: list[Any] = [Pinball(asked.levels)] if len(asked.levels) > 1 else [None]
    if stand_ins == [None] and task in (None, "quantiles"):
        # Files that fit no usual task may be of survival, or their sample may ask for two or three quantiles.
        stand_ins += [CIndex(), Pinball([0.1, 0.9]), Pinball([0.1, 0.5, 0.9])]
    errors = []
    for stand_in in stand_ins:
        try:
            competition = load(replace(source, metric=stand_in, task=task))
        except InputError as error:
            errors.append(error)
            continue
        if not isinstance(stand_in, CIndex) or set(competition.task.targets) <= set(_strings_in(asked.function, set())):
            return _with_levels(_with_metric(competition, asked), asked)
    raise errors[0]


def _with_levels(competition: Competition, asked: CustomMetric) -> Competition:
    """The competition whose task has the quantiles that the metric rewards."""
    if not competition.task.levels or asked.levels:
        return competition
    levels = rewarded_levels(partial(_made_up_loss, ScoredRows.of(competition)), competition.task.width)
    if not (np.diff([0, *levels, 1]) > 0).all():
        raise InputError(
            f"It is unclear which quantiles the metric {asked.name} rewards. "
            f'State them: CustomMetric({asked.name}, objective="quantile@0.05,0.95").'
        )
    task, metric = replace(competition.task, levels=levels), cast(RowsMetric, competition.metric)
    metric.objective = Pinball(levels).objective
    return replace(competition, task=task, layout=replace(competition.layout, task=task))


def _with_metric(competition: Competition, asked: CustomMetric) -> Competition:
    problems = []
    for metric in _readings(asked, competition):
        layout = replace(competition.layout, takes_labels=metric.takes == "labels")
        tried = replace(competition, metric=metric, layout=layout)
        rows = ScoredRows.of(tried)
        rows = rows.take(rows.sample(_PROBED_ROWS))
        try:
            gain = _gain(rows)
        except Exception as error:
            problems.append(f"raised {error!r}")
            continue
        is_stated = asked.greater_is_better is not None and asked.takes is not None
        if np.isfinite(gain) and (gain != 0 or is_stated):
            metric.greater_is_better = bool(gain > 0 if asked.greater_is_better is None else asked.greater_is_better)
            if asked.objective is None and asked.log_scale is None:
                metric.objective, metric.log_scale = _training(rows)
            return tried
        problems.append("scored good and bad predictions alike")
    raise InputError(
        f"On the training rows, the metric {asked.name} {problems[0]}. Fix it, or state what it needs: "
        f"CustomMetric({asked.name}, greater_is_better=..., takes=..., columns=[...])."
    )


def _readings(asked: CustomMetric, competition: Competition) -> Iterator[RowsMetric]:
    """The ways to call the function that the task and the submission's layout allow, likeliest first."""
    task, options = competition.task, list[Takes]()
    if competition.layout.takes_labels:
        options = ["labels"]
    elif task.predicts_probabilities:
        options = ["probabilities", "labels"]
    else:
        options = ["scores" if task.predicts_order else "values"]
    if not takes_frames(asked.function) and task.has_class_columns:
        options = ["labels", "probabilities"] if options == ["labels"] else options
    columns = [*competition.rows.columns, *competition.set_aside] if takes_rows(asked.function) else []
    if takes_frames(asked.function):
        named = set(_strings_in(asked.function, set()))
        columns = [name for name in columns if name in named]
    for name in asked.columns or ():
        competition.column(name, "score")
    arguments: dict[str, Any] = asked.arguments() | {
        "objective": asked.objective or competition.metric.objective,
        "log_scale": bool(asked.log_scale),
        "tasks": (task.kind,),
        "columns": tuple(dict.fromkeys(columns if asked.columns is None else asked.columns)),
    }
    for takes in [asked.takes] if asked.takes else options:
        arguments["takes"] = takes
        if takes_frames(asked.function):
            for as_submitted in (False, True):
                yield KaggleMetric(**arguments, solution_as_submitted=as_submitted)
        else:
            yield RowsMetric(**arguments)


def _gain(rows: ScoredRows) -> float:
    """How much higher good predictions score than shuffled ones. Good is not exact, which tells values from labels."""
    assert isinstance(rows.metric, RowsMetric)
    ideal = rows.task.ideal(rows.labels)
    good = 0.9 * ideal + 0.1 * (1 / len(rows.task.classes) if rows.task.predicts_probabilities else ideal.mean(axis=0))
    decode = rows.take(np.arange(0)).fit_decoder(good[:0])
    bad = np.random.default_rng(0).permutation(good)
    with np.errstate(all="ignore"):
        return rows.metric._score(rows, decode(good)) - rows.metric._score(rows, decode(bad))


def _training(rows: ScoredRows) -> tuple[str, bool]:
    """The objective and `log_scale` that suit it, found with made-up labels on the real rows."""
    metric = rows.metric
    if rows.task.has_classes or rows.task.plain is not rows.task:
        return metric.objective, False

    return suitable_training(partial(_made_up_loss, rows))


def _made_up_loss(rows: ScoredRows, truth: np.ndarray, guess: np.ndarray) -> float:
    """The loss of a constant guess, on real rows with other labels."""
    labels = np.random.default_rng(0).permutation(truth)[:, None].repeat(len(rows.task.targets), axis=1)
    guesses = np.broadcast_to(guess.reshape(len(truth), -1), (len(truth), rows.task.width)).copy()
    return replace(rows.take(np.arange(len(truth)) % len(rows)), labels=labels, weights=None).loss(guesses)


def _frame(rows: ScoredRows, names: tuple[str, ...]) -> pd.DataFrame:
    c = rows.competition
    assert c is not None
    columns = {name: c.column(name, "score").take(rows.positions).to_numpy() for name in (c.ids.name, *names)}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))


def _as_read(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Labels that spell numbers or truth values as those, which is how the host's code gets them from a file."""
    read = dict(columns)
    for name, values in columns.items():
        if values.dtype.kind in "OU":
            codes, spellings = pd.factorize(values)
            numbers = pd.to_numeric(spellings, errors="coerce")
            if set(spellings) <= {"True", "False"}:
                read[name] = values == "True"
            elif not np.isnan(numbers).any():
                read[name] = numbers[codes]
    return read


def _strings_in(value: Any, seen: set[int]) -> Iterator[str]:
    """The strings and attribute names in a function's code, its defaults, and what it uses of its own module."""
    if id(value) in seen:
        return
    seen.add(id(value))
    inside: list[Any] = []
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | set | frozenset | dict):
        inside = [*value, *(value.values() if isinstance(value, dict) else ())]
    elif isinstance(value, partial):
        inside = [value.func, value.args, value.keywords]
    elif isinstance(value, CodeType):
        inside = [*value.co_consts, *value.co_names]
    elif isinstance(value, FunctionType):
        used = [value.__globals__.get(name) for name in _strings_in(value.__code__, set())]
        own = [each for each in used if getattr(each, "__module__", value.__module__) == value.__module__]
        closed = inspect.getclosurevars(value).nonlocals.values()
        inside = [value.__code__, value.__defaults__, value.__kwdefaults__, *own, *closed]
    for each in inside:
        yield from _strings_in(each, seen)
