"""What each table and column is for, settled before the work of typing the columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.competition import Kind
from medalist.competition.files.inputs import Inputs, keep_linked, read_inputs
from medalist.competition.files.table import UNNAMED, Table, listed
from medalist.competition.inference.columns import find_columns, given_kinds
from medalist.competition.inference.dates import looks_like_date
from medalist.competition.inference.ids import Identity, find_identity
from medalist.competition.inference.labels import Goal, find_goal
from medalist.competition.inference.rows import lay_out
from medalist.competition.inference.targets import find_targets, is_absent
from medalist.competition.inference.values import parse_column
from medalist.competition.source import Source
from medalist.competition.submission.layout import Layout
from medalist.runtime.errors import InputError


@dataclass
class Plan:
    inputs: Inputs
    identity: Identity
    goal: Goal
    layout: Layout
    columns: list[str]
    """The inputs."""
    kinds: dict[str, Kind]
    """Those that are not to be inferred."""
    weights: np.ndarray | None
    notes: list[str]


def make_plan(source: Source) -> Plan:
    notes: list[str] = []
    inputs = read_inputs(source, notes)
    train, test, sample = inputs.train, inputs.test, inputs.sample
    tables = [train, test, *inputs.side.values()]
    dropped = find_columns([source.drop] if isinstance(source.drop, str) else source.drop, tables)
    weight = [] if source.weight is None else [train.find(source.weight)]

    identity = find_identity(train, test, sample, source)
    if test.skipped and not identity.columns and (sample is None or sample.n_rows != test.n_rows):
        notes.append(f"{test.name} has no id, so its {len(test.skipped):,} empty rows are predicted too")
        inputs.test = test = test.with_empty_rows()
    outputs = [name for name in (sample.columns if sample else ()) if name not in identity.in_sample]
    targets, reason = find_targets(train, test, outputs, [*identity.columns, *weight, *dropped], source)
    if set(targets) & {*identity.columns, *weight}:
        raise InputError(f"The target {listed(targets)} is also the id or the weight. Check --target, --id, `weight`.")
    notes += [f"Id: {identity.name} ({identity.reason})", f"Target: {listed(targets)} ({reason})"]
    if inputs.extra is not None and (missing := [name for name in targets if name not in inputs.extra]):
        raise InputError(f"{inputs.extra.name} lacks the target {listed(missing)}. Name it as {train.name} does.")

    asked = pd.DataFrame({name: sample.strings(name)[:1000] for name in outputs}) if sample and outputs else None
    goal = find_goal([train] if inputs.extra is None else [train, inputs.extra], targets, asked, source, notes)
    layout = lay_out(identity, test, sample, goal, source.dayfirst, notes)
    keep_linked(inputs, targets, dropped, source.tables is not None, notes)
    columns = _input_columns(inputs, identity, [*targets, *weight, *dropped], notes)
    weights = _weights(train.keep(goal.has_label[: train.n_rows]), weight[0]) if weight else None
    return Plan(inputs, identity, goal, layout, columns, given_kinds(source, tables), weights, notes)


def _input_columns(inputs: Inputs, identity: Identity, spoken_for: list[str], notes: list[str]) -> list[str]:
    """Those that both files have. An id is one only if it is a date, or names groups of rows."""
    train, test = inputs.train, inputs.test
    skipped = set(spoken_for)
    if len(identity.columns) == 1 and identity.columns[0] in train:
        ids = train.strings(identity.columns[0])
        is_joined = any(identity.columns[0] in table for table in inputs.side.values())
        if ids.nunique() >= (1 if is_joined else 0.5) * ids.count() and not looks_like_date(ids[:1000]).all():
            skipped.add(identity.columns[0])
    # A saved DataFrame's row numbers are an id too.
    skipped |= {name for name in train.columns if name.startswith(UNNAMED) and _counts_rows(train, name)}
    columns = [name for name in train.columns if name not in skipped and not is_absent(name, test, train)]
    used = {*columns, *skipped, *identity.columns}
    if unused := [name for name in train.columns if name not in used]:
        notes.append(f"Dropped, absent or empty in the test file: {listed(unused)}")
    if unused := [name for name in test.columns if name not in train and name not in used]:
        notes.append(f"Dropped, absent from the training file: {listed(unused)}")
    return columns


def _counts_rows(table: Table, column: str) -> bool:
    cells = table.strings(column)
    return bool(cells.str.fullmatch(r"\d+").all() and cells.is_unique)


def _weights(train: Table, column: str) -> np.ndarray:
    weights = parse_column([train], column, None, "number").values.to_numpy()
    if not (weights >= 0).all() or not weights.any():
        row = int(np.argmin(weights >= 0))
        raise InputError(
            f"{train.name}: the weights in {column!r} must be numbers from 0 up and not all 0, "
            f"but one is {train.strings(column).fillna('')[row]!r}. Mend it, or set another `weight`."
        )
    return weights
