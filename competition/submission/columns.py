"""The submission's columns: what each of them holds, and how it is spelt."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from medalist.competition.files.table import Table, listed
from medalist.competition.inference.ids import Identity
from medalist.competition.inference.labels import Goal
from medalist.competition.inference.rows import numbered
from medalist.competition.inference.targets import match_columns
from medalist.competition.source import Source
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.shaping import Shaper
from medalist.competition.submission.spelling import check_positive_class, find_style, spell_classes
from medalist.runtime.errors import InputError

_BOUNDS = (r"low|min|left|(?<![a-z])(lo|lb)(?![a-z])", r"med|mid", r"up|high|max|right|(?<![a-z])(hi|ub)(?![a-z])")


def choose_columns(
    identity: Identity,
    sample: Table | None,
    outputs: Sequence[str],
    is_wide: bool,
    goal: Goal,
    source: Source,
    doubts: list[str],
) -> Layout:
    """A layout with no rows yet. `outputs` are the sample's prediction columns, or if it `is_wide` the target."""
    task, takes_labels = goal.task, goal.metric.takes == "labels" and bool(goal.task.classes)
    if source.submission is not None and not callable(source.submission):
        raise InputError(f"`submission` is {source.submission!r}. Give a function `(predictions, test)`.")
    own = [goal.tags.column] if goal.tags and takes_labels else task.targets if takes_labels else task.prediction_names
    names = own if sample is None else outputs
    is_joined = goal.tags is not None and takes_labels and len(names) == 1
    held = (0,) if is_joined else _match_outputs(names, own, goal, takes_labels)
    layout = Layout(
        header=(identity.name, *own),
        ids={0: numbered(0, 1)},
        order=np.arange(0),
        outputs=held,
        task=task,
        takes_labels=takes_labels,
        spellings=goal.spellings,
        tags=goal.tags if is_joined else None,
        shaper=source.submission and Shaper(source.submission),
    )
    if sample is None:
        if source.submission is not None or takes_labels or task.predicts_order:
            return layout
        return replace(layout, style=find_style(goal.format, goal.labels, None, source.submission_scale))
    shown = [sample.strings(name if name in sample else list(sample.columns)[-1])[:5000] for name in outputs]
    filled = set(sample.columns).difference(identity.in_sample) if is_wide else set(outputs)
    places = [at for at, name in enumerate(sample.columns) if name not in filled]
    ids = {at: sample.strings(list(sample.columns)[at])[:1] for at in places}
    layout = replace(layout, order=np.empty((0, len(sample.columns) - len(places)), int)) if is_wide else layout
    layout = replace(layout, header=sample.header, ids=ids, has_index=len(places) > len(identity.in_sample))
    if not takes_labels:
        if task.is_binary and len(outputs) == 1 and source.classes is None:
            check_positive_class(task.targets[0], task.classes, goal.metric.takes == "values", doubts)
        return replace(layout, style=find_style(goal.format, goal.labels, shown[0], source.submission_scale))
    if is_joined or len(outputs) != len(task.targets):
        return layout
    spellings = list(goal.spellings)
    for at, cells in zip(held, shown, strict=True):
        distinct = cells.dropna().str.strip().unique().tolist()
        spellings[at] = spell_classes(task.targets[at], spellings[at], distinct, source.classes is not None, doubts)
    return replace(layout, spellings=tuple(spellings))


def training_cells(layout: Layout, goal: Goal, identity: Identity, train: Table) -> Callable[[pd.Series], pd.DataFrame]:
    """Return a function that gives, for those of some ids that are training rows, their labels as submitted."""

    def find(asked: pd.Series) -> pd.DataFrame:
        if (ids := identity.spell(train)) is None:
            return pd.DataFrame()
        rows = np.flatnonzero(ids.isin(asked) & goal.has_label[: train.n_rows])
        labels = goal.labels[rows]
        if not layout.takes_labels:
            labels = goal.task.ideal(goal.task.as_values(labels))
        elif len(layout.outputs) > len(goal.task.targets) and len(layout.outputs) == getattr(goal.metric, "k", None):
            labels = labels.repeat(len(layout.outputs), axis=1)
        return pd.DataFrame(layout.prediction_columns(labels), index=ids.take(rows)) if len(rows) else pd.DataFrame()

    return find


def _match_outputs(names: Sequence[str], own: Sequence[str], goal: Goal, takes_labels: bool) -> tuple[int, ...]:
    """What each of the submission's prediction columns holds."""
    task, found = goal.task, None
    if list(names) == list(own) or len(names) == len(own) == 1:
        found = list(range(len(names)))
    elif len(task.targets) > 1:
        found = match_columns(names, task.targets) if len(names) == len(task.targets) else None
    elif task.classes and len(names) > 1 and (task.predicts_probabilities or takes_labels):
        found = match_columns(names, task.classes)
        if found is None and takes_labels and len(names) == getattr(goal.metric, "k", None):
            found = list(range(len(names)))
    elif not task.classes and len(names) == len(own):
        found = _quantile_places(names)
    if found is None:
        raise InputError(
            f"The sample submission has the columns {listed(names)}, but {goal.metric.name} on a {task.kind} task "
            f"gives {listed(own)}. Check --metric and --target, or shape the submission with a function in "
            "`submission`."
        )
    return tuple(found)


def _quantile_places(names: Sequence[str]) -> list[int]:
    """Each column's place among rising quantiles: by words such as `lower`, or by its number, or as they stand."""
    for keys in (
        [next((at for at, word in enumerate(_BOUNDS) if re.search(word, name.lower())), 1) for name in names],
        [float((re.findall(r"\d*\.?\d+", name) or [0])[-1]) for name in names],
    ):
        if len(set(keys)) == len(names):
            return np.argsort(np.argsort(keys)).tolist()
    return list(range(len(names)))
