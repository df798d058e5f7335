"""What each table and column is for, settled before the work of typing the columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from medalist.competition.competition import Kind
from medalist.competition.files.inputs import Inputs, keep_linked, read_inputs
from medalist.competition.files.table import UNNAMED, Table, listed
from medalist.competition.inference.columns import find_columns, given_kinds
from medalist.competition.inference.dates import looks_like_date
from medalist.competition.inference.events import Events, gather_events
from medalist.competition.inference.forecast import Forecast, rows_from_sample
from medalist.competition.inference.ids import Identity, counts_rows, find_identity, has_index_column
from medalist.competition.inference.labels import Goal, find_goal, given_metric, is_survival
from medalist.competition.inference.original import adopt_original, drop_training_copies
from medalist.competition.inference.rows import without_footer, without_sum_row
from medalist.competition.inference.survival import event_and_time
from medalist.competition.inference.targets import absent_columns, find_targets, given_targets, is_absent, is_stub
from medalist.competition.inference.values import parse_column
from medalist.competition.inference.wide import only_names_series
from medalist.competition.source import Source
from medalist.competition.submission.columns import choose_columns, training_cells
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.rows import arrange
from medalist.runtime.errors import InputError


@dataclass
class Plan:
    """The roles of a competition's tables and columns.

    Args:
        inputs: The tables, with one row for each thing that is predicted.
        reshape: What made those rows, if the files have them in another shape.
        identity: What names a row.
        targets: The target columns.
        goal: The task, the metric and the labels.
        layout: The submission, for the test rows in the file's order.
        columns: The input columns.
        kinds: The kinds that are not to be inferred.
        keep: The columns and side tables that stay whatever they look like.
        group: The column of a grouped metric.
        weights: The labelled training rows' weights.
    """

    inputs: Inputs
    reshape: Events | Forecast | None
    identity: Identity
    targets: list[str]
    goal: Goal
    layout: Layout
    columns: list[str]
    kinds: dict[str, Kind]
    keep: set[str]
    group: str | None
    weights: np.ndarray | None


def make_plan(source: Source, notes: list[str], doubts: list[str]) -> Plan:
    """Read the files and settle the roles, adding each choice to `notes` and what may be wrong to `doubts`."""
    inputs, metric = read_inputs(source, notes), given_metric(source)
    inputs.train = without_sum_row(inputs.train, notes)
    reshape: Events | Forecast | None = None
    if inputs.has_test_file and not only_names_series(inputs, source.dayfirst):
        identity = _settle_identity(inputs, source, notes)
    else:
        reshape = rows_from_sample(inputs, source, notes, doubts)
        identity = reshape.identity
        if reshape.was_wide and metric is None and source.task is None:
            source = replace(source, task="regression")
    train, test = inputs.train, inputs.test
    sample = inputs.sample if source.submission is None else None
    tables = [train, test, *inputs.side.values()]
    dropped, kinds = find_columns(source.drop, tables), given_kinds(source, tables)
    keep = [source.keep] if isinstance(source.keep, str) else source.keep
    keep = [name if name in inputs.side else find_columns([name], tables)[0] for name in keep]
    weight, group = ([] if name is None else [train.find(name)] for name in (source.weight, source.group))

    is_wide = isinstance(reshape, Forecast) and bool(reshape.times)
    outputs = list(train.columns)[-1:] if is_wide else _outputs(inputs.sample, test, identity)
    spoken_for = [*identity.columns, *weight, *group, *dropped]
    if is_survival(metric, source):
        targets = event_and_time(train, given_targets(train, source), absent_columns(train, test, spoken_for))
        reason = "an event and its time"
    else:
        asks = [name for name in outputs if sample or (name in train and is_absent(name, test, train))]
        targets, reason = find_targets(train, test, asks, spoken_for, source)
    if set(targets) & {*identity.columns, *weight, *group}:
        raise InputError(
            f"The target {listed(targets)} is also the id, the weight or the group. Check --target and those settings."
        )
    notes += [f"Id: {identity.name} ({identity.reason})", f"Target: {listed(targets)} ({reason})"]
    if inputs.extra is not None and (missing := [name for name in targets if name not in inputs.extra]):
        raise InputError(f"{inputs.extra.name} lacks the target {listed(missing)}. Name it as {train.name} does.")
    inputs.train = train = without_footer(train, train.only(test.columns).without(targets), notes)
    if reshape is None and source.submission is None:
        if reshape := gather_events(inputs, identity, targets, dropped, source.dayfirst):
            notes.append(f"Many rows for each {identity.name}: {train.n_rows:,} become {inputs.train.n_rows:,}")
            kinds |= {f"last {name}": kind for name, kind in kinds.items()}
        train, test = inputs.train, inputs.test

    shared = [name for name in train.columns if name in test and name not in (*spoken_for, *targets)]
    if source.extra_train is None and source.tables is None:
        adopt_original(inputs, targets, shared, notes)
    drop_training_copies(inputs, shared, notes)

    shown = {name: sample.strings(name)[:1000] for name in outputs if sample is not None and name in sample}
    labelled = [train] if inputs.extra is None else [train, inputs.extra]
    goal = find_goal(labelled, targets, metric, pd.DataFrame(shown) if shown else None, source, notes)
    if goal.task.needs_groups and not group:
        raise _no_group(goal, train, test, [*targets, *weight])
    layout = choose_columns(identity, sample, outputs, is_wide, goal, source, doubts)
    known = training_cells(layout, goal, identity, train)
    layout = arrange(layout, identity, test, inputs.sample, known, source.dayfirst, notes)
    keep_linked(inputs, targets, dropped, source.tables is not None, notes, identity.columns)
    columns = _input_columns(inputs, identity, [*targets, *weight, *dropped], [*keep, *group], notes)
    weights = _weights(train.keep(goal.has_label[: train.n_rows]), weight[0]) if weight else None
    stay = {*keep, *group}
    return Plan(inputs, reshape, identity, targets, goal, layout, columns, kinds, stay, (*group, None)[0], weights)


def _settle_identity(inputs: Inputs, source: Source, notes: list[str]) -> Identity:
    """Find the id, and with it which lines of the test file are rows."""
    sample = inputs.sample
    if sample is None or sample.n_rows != inputs.test.n_rows:
        inputs.test = without_sum_row(inputs.test, notes)
    test, key = inputs.test, inputs.shared_labels
    if key and sample is None and source.id is None and all(name in test for name in key):
        return Identity("_".join(key), key, "the labels are given for it")
    identity = find_identity(inputs.train, test, sample if source.submission is None else None, source)
    if test.skipped and not identity.columns and (sample is None or sample.n_rows != test.n_rows):
        notes.append(f"{test.name} has no id, so its {len(test.skipped):,} empty rows are predicted too")
        inputs.test = test.with_empty_rows()
    return identity


def _outputs(sample: Table | None, test: Table, identity: Identity) -> list[str]:
    """The sample's prediction columns."""
    names = [] if sample is None else list(sample.columns)[has_index_column(sample, test) :]
    return [name for name in names if name not in identity.in_sample]


def _no_group(goal: Goal, train: Table, test: Table, spoken_for: list[str]) -> InputError:
    """Suggest the column whose values come in the longest runs without being few."""
    changes = {}
    for name in [name for name in train.columns if name in test and name not in spoken_for][:200]:
        codes, distinct = pd.factorize(train.strings(name)[:100_000])
        if 5 <= len(distinct) <= len(codes) / 2:
            changes[name] = (np.count_nonzero(np.diff(codes)) + 1) / len(distinct)
    example = f', as in `--group "{min(changes, key=changes.__getitem__)}"`' if changes else " with --group"
    return InputError(f"{goal.metric.name} ranks each query's rows. Which column names the query? Set it{example}.")


def _input_columns(
    inputs: Inputs, identity: Identity, spoken_for: list[str], keep: Collection[str], notes: list[str]
) -> list[str]:
    """Those that both files have. An id is one only if it is a date, names groups of rows, or may be a quantity."""
    train, test = inputs.train, inputs.test
    skipped = {name for name in train.columns if name.startswith(UNNAMED) and counts_rows(train, name)}
    if len(identity.columns) == 1 and identity.columns[0] in train:
        ids = train.strings(identity.columns[0])
        is_joined = any(identity.columns[0] in table for table in inputs.side.values())
        is_distinct = ids.nunique() >= (1 if is_joined else 0.5) * ids.count()
        if is_distinct and not looks_like_date(ids[:1000]).all() and (is_joined or not identity.may_be_quantity):
            skipped.add(identity.columns[0])
    skipped = skipped.difference(keep).union(spoken_for)
    columns = [name for name in train.columns if name not in skipped and name in test]
    if not is_stub(test, train):
        columns = [name for name in columns if name in keep or not is_absent(name, test, train)]
    used = {*columns, *skipped, *identity.columns}
    if unused := [name for name in train.columns if name not in used]:
        notes.append(f"Dropped, absent or empty in the test file: {listed(unused)}")
    if unused := [name for name in test.columns if name not in train and name not in used]:
        notes.append(f"Dropped, absent from the training file: {listed(unused)}")
    return columns


def _weights(train: Table, column: str) -> np.ndarray:
    weights = parse_column([train], column, None, "number").values.to_numpy()
    if not (weights >= 0).all() or not weights.any():
        row = int(np.argmin(weights >= 0))
        raise InputError(
            f"{train.name}: the weights in {column!r} must be numbers from 0 up and not all 0, "
            f"but one is {train.strings(column).fillna('')[row]!r}. Mend it, or set another `weight`."
        )
    return weights
