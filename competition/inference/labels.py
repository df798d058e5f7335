"""The task, the metric and the labels, from the target's values, the sample submission and the settings."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from medalist.competition.files.table import Table, listed
from medalist.competition.inference.classes import MOST_NUMBERED_CLASSES, Target
from medalist.competition.inference.survival import happened
from medalist.competition.inference.tags import Tags, find_tags
from medalist.competition.inference.targets import is_one_hot, match_columns
from medalist.competition.inference.values import Format
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.classification import F1, MacroF1, MicroF1, SamplesF1
from medalist.competition.metrics.names import metric_for_tags, resolve_metric, usual_metric
from medalist.competition.source import Source
from medalist.competition.strings import fullmatch
from medalist.competition.task import Task, TaskKind
from medalist.runtime.errors import InputError, unknown


@dataclass
class Goal:
    """What is predicted and how it is scored.

    Args:
        task: The task.
        metric: The metric.
        labels: For the rows of all labelled tables end to end; NaN where the target is blank.
        spellings: Each target's classes.
        format: How the first target spells its numbers.
        tags: How the submission joins the labels, if a cell holds several.
    """

    task: Task
    metric: Metric
    labels: np.ndarray
    spellings: tuple[tuple[str, ...], ...]
    format: Format
    tags: Tags | None = None

    @property
    def has_label(self) -> np.ndarray:
        """Whether each row has all its labels."""
        return ~np.isnan(self.labels).any(axis=1)


def given_metric(source: Source) -> Metric | None:
    """The metric that is set, or else the only one for a task that is set and that the files cannot show."""
    if source.task is not None and source.task not in get_args(TaskKind):
        raise unknown("task", source.task, get_args(TaskKind))
    if source.metric is None:
        return usual_metric(source.task) if source.task in ("quantiles", "ranking", "survival") else None
    return resolve_metric(source.metric)


def is_survival(metric: Metric | None, source: Source) -> bool:
    """Whether the settings ask for a survival task."""
    return source.task == "survival" or (metric is not None and metric.tasks == ("survival",))


def find_goal(
    tables: list[Table],
    names: list[str],
    metric: Metric | None,
    asked: pd.DataFrame | None,
    source: Source,
    notes: list[str],
) -> Goal:
    """Settle the task and read the labels.

    Args:
        tables: The labelled tables, the training table first.
        names: The target columns.
        metric: From `given_metric`.
        asked: The first rows of the sample submission's prediction columns.
        source: The settings.
        notes: Gets the task and the metric, with the reasons.
    """
    targets = [Target.of(tables, name) for name in names]
    first = targets[0]
    for target in targets:
        _check(target, tables[0], metric, source)
    if is_survival(metric, source):
        events, spelling = happened(first, source.classes)
        notes.append(f"Task: survival ({first.name} is {spelling} where the event happened, at {names[1]})")
        labels = np.column_stack([events, targets[1].values])
        return Goal(Task.of("survival", tuple(names)), metric or usual_metric("survival"), labels, (), first.format)
    if len(targets) == 1 and (goal := _as_tags(first, tables[0], metric, asked, source)):
        notes.append(f"Task: binary, for each of {listed(goal.task.targets)} (the target has several labels in a cell)")
        notes += [f"Metric: {goal.metric.name} (for several labels)"] if goal.metric != metric else []
        return goal
    one_hot = len(names) > 1 and all(is_one_hot(table, names) for table in tables)
    kind, reason = _choose_kind(targets, one_hot, metric, asked, source)
    task, labels, spellings = _labels(kind, targets, one_hot, metric, source)
    notes.append(f"Task: {kind}{f' with classes {listed(task.classes)}' if task.classes else ''} ({reason})")
    if metric is None:
        wants_labels = kind != "ordinal" and asked is not None and _asks_for_labels(task, asked)
        metric = resolve_metric("accuracy") if wants_labels else usual_metric(kind)
        why = "the sample submission holds labels" if wants_labels else "it is the usual one for this task"
        notes.append(f"Metric: {metric.name} (none was set, and {why})")
    if (metric.log_scale or metric.objective == "poisson") and np.nanmin(labels) < 0:
        raise InputError(
            f"{metric.name} takes logarithms, but {listed(names)} has values down to {np.nanmin(labels):g}. "
            "Set another --metric."
        )
    return Goal(task, metric, labels, spellings, first.format)


def _check(target: Target, train: Table, metric: Metric | None, source: Source) -> None:
    if (own := target.values.iloc[: train.n_rows].dropna()).nunique() < 2:
        found = f"has only one value, {target.spelt[own.index[0]]!r}" if len(own) else "is blank on every row"
        raise InputError(f"{train.name}: the target {target.name!r} {found}. Check --target and --train.")
    may_be_classes = not target.are_strays_rare and metric is not None and metric.tasks[0] in ("multiclass", "binary")
    if target.strays and not may_be_classes and source.task not in ("multiclass", "binary") and source.classes is None:
        rows = np.flatnonzero(target.spelt.isin(target.strays))
        place = f", first on row {rows[0] + 1:,}" if len(rows) else ""
        raise InputError(
            f"{train.name}: the target {target.name!r} holds numbers, but also {listed(map(repr, target.strays), 5)}"
            f"{place}. Make those cells numbers, or empty to leave their rows out."
            + """ If they are classes, set `task="multiclass"`."""
            * (metric is None or "multiclass" in metric.tasks)
        )


def _as_tags(
    target: Target, train: Table, metric: Metric | None, asked: pd.DataFrame | None, source: Source
) -> Goal | None:
    outputs = [] if asked is None else list(asked)
    is_expected = target.name in train.lists or isinstance(metric, SamplesF1)
    is_possible = metric is None or isinstance(metric, F1 | MacroF1 | MicroF1) or metric.tasks[0] == "binary"
    if source.task not in (None, "binary") or source.classes is not None or not (is_possible or is_expected):
        return None
    is_expected |= source.task == "binary" and target.n_levels > 2
    if (tags := find_tags(target, outputs, is_expected)) is None or (target.n_levels == 2 and not is_expected):
        return None
    names, labels = tags.split(target.spelt)
    task = Task.of("binary", names, ("0", "1"))
    if asked is not None:
        tags = tags.as_shown(asked.iloc[:, 0].dropna(), names)
    return Goal(task, metric_for_tags(metric), labels, (task.classes,) * len(names), target.format, tags)


def _labels(
    kind: TaskKind, targets: list[Target], one_hot: bool, metric: Metric | None, source: Source
) -> tuple[Task, np.ndarray, tuple[tuple[str, ...], ...]]:
    names = tuple(target.name for target in targets)
    if kind == "ranking" and not targets[0].is_numeric:
        return Task.of(kind, names), targets[0].classify(source.classes)[0][:, None], ()
    if kind in ("regression", "quantiles", "ranking"):
        levels = metric.levels if metric is not None and kind == "quantiles" else ()
        return Task.of(kind, names, (), levels), np.column_stack([target.values for target in targets]), ()
    if kind == "multiclass" and one_hot:
        labels = np.column_stack([target.values for target in targets]).argmax(axis=1)[:, None] * 1.0
        return Task.of(kind, ("class",), names), labels, (names,)
    positions, spellings = zip(*(target.classify(source.classes) for target in targets), strict=True)
    return Task.of(kind, names, spellings[0]), np.column_stack(positions), spellings


def _choose_kind(
    targets: list[Target], one_hot: bool, metric: Metric | None, asked: pd.DataFrame | None, source: Source
) -> tuple[TaskKind, str]:
    first, several = targets[0], len(targets) > 1
    numeric = all(target.is_numeric for target in targets)
    repeats = first.n_levels <= max(MOST_NUMBERED_CLASSES, first.values.count() / 2)
    possible: dict[TaskKind, bool] = {
        "binary": all(target.n_levels == 2 for target in targets),
        "multiclass": one_hot or (not several and (first.is_whole or repeats)),
        "ordinal": not several and (first.is_whole or repeats) and (numeric or source.classes is not None),
        "regression": numeric,
        "quantiles": numeric and not several and metric is not None and bool(metric.levels),
        "ranking": not several and (numeric or source.classes is not None),
    }
    allowed = [kind for kind in possible if possible[kind] and (metric is None or kind in metric.tasks)]
    if not allowed or (source.task is not None and source.task not in allowed):
        raise _misfit(targets, metric, source.task)
    if source.task is not None:
        return source.task, "as set"
    if metric is not None and metric.tasks[0] == "ordinal" and not possible["ordinal"] and not possible["binary"]:
        raise _misfit(targets, metric, "ordinal")
    per_class = 0 if several or asked is None else asked.shape[1]
    few = first.is_whole and first.n_levels <= min(MOST_NUMBERED_CLASSES, first.values.count() / 3)
    fractions = asked is not None and fullmatch(asked.iloc[:, 0], r"-?\d*\.\d*[1-9]\d*").any()
    by_metric = "" if metric is None else f"{metric.name} scores"
    preferences: list[tuple[bool, TaskKind, str]] = [
        (metric is not None and source.group is not None, "ranking", f"{by_metric} the order within groups"),
        (metric is not None and metric.tasks[0] == "quantiles", "quantiles", f"{by_metric} quantiles"),
        (per_class == 2, "binary", "the target has two values"),
        (per_class > 1, "multiclass", "the sample submission has a column for each class"),
        (metric is not None and metric.tasks[0] == "ordinal", "ordinal", f"{by_metric} ranks"),
        (metric is not None and metric.takes == "values", "regression", f"{by_metric} values"),
        (one_hot and (metric is None or metric.tasks[0] == "multiclass"), "multiclass", "the targets are one-hot"),
        (one_hot and asked is not None and asked.shape[1] == 1, "multiclass", "the targets are one-hot"),
        (True, "binary", "each target has two values" if several else "the target has two values"),
        (source.classes is not None, "ordinal", "`classes` gives their order"),
        (not numeric, "multiclass", "the target holds words"),
        (few and not fractions, "multiclass", "the target holds a few whole numbers"),
        (True, "regression", "the target holds numbers"),
        (True, allowed[0], f"{by_metric} {'an order' if allowed[0] == 'ranking' else 'classes'}"),
    ]
    return next((kind, reason) for applies, kind, reason in preferences if applies and kind in allowed)


def _misfit(targets: list[Target], metric: Metric | None, task: TaskKind | None) -> InputError:
    target = next((target for target in targets if not target.is_numeric), targets[0])
    spelt = target.spelt.dropna().drop_duplicates()
    odd_first = spelt.sort_values(key=lambda cells: fullmatch(cells, r"[-+\d.,e]+"), kind="stable")
    wanted = [f"the task {task}"] if task else []
    wanted += [f"the metric {metric.name}, which scores {' or '.join(metric.tasks)} tasks"] if metric else []
    return InputError(
        f"The target {listed(t.name for t in targets)} has {target.n_levels:,} different values "
        f"({listed(map(repr, odd_first[:5]), 4)}), which does not fit {' and '.join(wanted) or 'any task'}. "
        "Check --target, --metric and `task`; several targets must all be numbers or all binary, "
        "and ranks spelt as words need their order in `classes`."
    )


def _asks_for_labels(task: Task, asked: pd.DataFrame) -> bool:
    """A column of zeros may stand for probabilities; a column of `False`, or of zeros and ones, does not."""
    if task.has_class_columns:
        return asked.shape[1] == 1
    shown = asked.iloc[:, 0].dropna().unique()
    is_known = set(map(str.lower, shown)) <= set(map(str.lower, task.classes))
    if not task.is_binary or asked.shape[1] != len(task.targets) or not is_known:
        return False
    return match_columns(list(shown), task.classes) is not None or not set(shown) <= {"0", "1", "0.0", "1.0"}
