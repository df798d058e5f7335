"""The task, the metric and the labels, from the target's values, the sample submission and the settings."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from medalist.competition.files.limits import MAX_CLASSES
from medalist.competition.files.table import Table, listed
from medalist.competition.inference.numbers import is_blank
from medalist.competition.inference.targets import is_one_hot, match_columns
from medalist.competition.inference.values import parse_column, plain_names
from medalist.competition.metrics.base import Metric
from medalist.competition.metrics.builtin import resolve_metric, usual_metric
from medalist.competition.source import Source
from medalist.competition.task import Task, TaskKind
from medalist.runtime.errors import InputError, unknown

_MOST_NUMBERED_CLASSES = 20
"""With no other hint, a whole-number target with more values than this is a quantity."""


@dataclass
class Goal:
    task: Task
    metric: Metric
    labels: np.ndarray
    """For the rows of all labelled tables end to end; NaN where the target is blank."""
    spellings: tuple[tuple[str, ...], ...]
    """Each target's classes."""

    @property
    def has_label(self) -> np.ndarray:
        return ~np.isnan(self.labels).any(axis=1)


@dataclass
class _Target:
    name: str
    values: pd.Series
    """Numbers, or else words."""
    spelt: pd.Series
    n_levels: int

    @classmethod
    def of(cls, tables: list[Table], name: str) -> "_Target":
        parsed = parse_column(tables, name, dayfirst=True)
        spelt = pd.concat([table.strings(name) for table in tables], ignore_index=True).str.strip()
        values = parsed.values
        if values.dtype.kind != "f" or parsed.strays:
            values = parse_column(tables, name, dayfirst=True, kind="category").values.astype("str")
            # `NA` is a class among words, but not beside a pair such as yes and no, where it has to be a blank.
            unsure = is_blank(values) & (values.str.lower() != "none")
            values = values.mask(unsure) if values[~unsure].nunique() == 2 and unsure.mean() < 0.05 else values
        return cls(name, values, spelt, values.nunique())

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and not (self.values % 1 > 0).any()

    def classify(self, order: list[str] | None) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each row's position among the classes, and each class as its first row spells it."""
        if self.n_levels > MAX_CLASSES:
            raise InputError(
                f"The target {self.name!r} has {self.n_levels:,} classes, and the limit is {MAX_CLASSES:,}. "
                "Check --target and --metric, or merge the rare classes."
            )
        codes, _ = pd.factorize(self.values, sort=True)
        levels, first = np.unique(codes, return_index=True)
        classes = list(self.spelt.iloc[first[levels >= 0]])
        if order is not None:
            known = pd.Index(plain_names(pd.Series(order, dtype="str")))
            places = known.get_indexer(plain_names(pd.Series(classes, dtype="str"))) if known.is_unique else [-1]
            if min(places) < 0:
                raise InputError(f"`classes` must list each label of {self.name!r} once: {listed(classes, 20)}.")
            codes = np.append(places, -1)[codes]
            classes = [dict(zip(places, classes, strict=True)).get(at, label) for at, label in enumerate(order)]
        return np.where(codes < 0, np.nan, codes), tuple(classes)


def find_goal(
    tables: list[Table], names: list[str], asked: pd.DataFrame | None, source: Source, notes: list[str]
) -> Goal:
    """`asked` holds the sample submission's columns other than the id."""
    if source.task is not None and source.task not in get_args(TaskKind):
        raise unknown("task", source.task, get_args(TaskKind))
    metric = None if source.metric is None else resolve_metric(source.metric)
    targets = [_Target.of(tables, name) for name in names]
    for target in targets:
        if (own := target.values.iloc[: tables[0].n_rows].dropna()).nunique() < 2:
            found = f"has only one value, {target.spelt[own.index[0]]!r}" if len(own) else "is blank on every row"
            raise InputError(f"{tables[0].name}: the target {target.name!r} {found}. Check --target and --train.")
    one_hot = len(names) > 1 and all(is_one_hot(table, names) for table in tables)
    kind, reason = _choose_kind(targets, one_hot, metric, asked, source)
    spellings: tuple[tuple[str, ...], ...]
    if kind == "regression":
        task, spellings = Task.of(kind, tuple(names)), ()
        labels = np.column_stack([target.values for target in targets])
    elif kind == "multiclass" and one_hot:
        task = Task.of(kind, ("class",), tuple(names))
        spellings, labels = (task.classes,), np.column_stack([t.values for t in targets]).argmax(axis=1)[:, None] * 1.0
    else:
        order = None if source.classes is None else [str(label) for label in source.classes]
        positions, spellings = zip(*(target.classify(order) for target in targets), strict=True)
        task, labels = Task.of(kind, tuple(names), spellings[0]), np.column_stack(positions)
    notes.append(f"Task: {kind}{f' with classes {listed(task.classes)}' if task.classes else ''} ({reason})")
    if metric is None:
        wants_labels = kind != "ordinal" and asked is not None and _asks_for_labels(task, asked)
        metric = resolve_metric("accuracy") if wants_labels else usual_metric(kind)
        why = "the sample submission holds labels" if wants_labels else "the usual one for this task"
        notes.append(f"Metric: {metric.name} (none was set, and {'' if wants_labels else 'it is '}{why})")
    if metric.log_scale and np.nanmin(labels) < 0:
        raise InputError(
            f"{metric.name} takes logarithms, but {listed(names)} has values down to {np.nanmin(labels):g}. "
            "Set another --metric."
        )
    return Goal(task, metric, labels, spellings)


def _choose_kind(
    targets: list[_Target], one_hot: bool, metric: Metric | None, asked: pd.DataFrame | None, source: Source
) -> tuple[TaskKind, str]:
    first, several = targets[0], len(targets) > 1
    numeric = all(target.is_numeric for target in targets)
    repeats = first.n_levels <= max(_MOST_NUMBERED_CLASSES, first.values.count() / 2)
    possible: dict[TaskKind, bool] = {
        "binary": all(target.n_levels == 2 for target in targets),
        "multiclass": one_hot or (not several and (first.is_whole or repeats)),
        "ordinal": not several and (first.is_whole or repeats) and (numeric or source.classes is not None),
        "regression": numeric,
    }
    allowed = [kind for kind in possible if possible[kind] and (metric is None or kind in metric.tasks)]
    if not allowed or (source.task is not None and source.task not in allowed):
        raise _misfit(targets, metric, source.task)
    if source.task is not None:
        return source.task, "as set"
    if metric is not None and metric.tasks[0] == "ordinal" and not possible["ordinal"] and not possible["binary"]:
        raise _misfit(targets, metric, "ordinal")
    per_class = 0 if several or asked is None else asked.shape[1]
    few = first.is_whole and first.n_levels <= min(_MOST_NUMBERED_CLASSES, first.values.count() / 3)
    fractions = asked is not None and asked.iloc[:, 0].str.fullmatch(r"-?\d*\.\d*[1-9]\d*").any()
    by_metric = "" if metric is None else f"{metric.name} scores"
    preferences: list[tuple[bool, TaskKind, str]] = [
        (
            per_class == 2,
            "binary",
            "the target has two values",
        ),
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
        (True, allowed[0], f"{by_metric} classes"),
    ]
    return next((kind, reason) for applies, kind, reason in preferences if applies and kind in allowed)


def _misfit(targets: list[_Target], metric: Metric | None, task: TaskKind | None) -> InputError:
    target = next((target for target in targets if not target.is_numeric), targets[0])
    spelt = target.spelt.dropna().drop_duplicates()
    odd_first = spelt.sort_values(key=lambda cells: cells.str.fullmatch(r"[-+\d.,e]+"), kind="stable")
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
    if task.kind == "multiclass":
        return asked.shape[1] == 1
    shown = asked.iloc[:, 0].dropna().unique()
    if task.kind != "binary" or asked.shape[1] != len(task.targets) or not set(shown) <= set(task.classes):
        return False
    return match_columns(list(shown), task.classes) is not None or not set(shown) <= {"0", "1", "0.0", "1.0"}
