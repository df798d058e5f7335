"""From settings to a competition in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.competition import Competition, Kind, as_integers
from medalist.competition.files.new_rows import FileRoles
from medalist.competition.files.table import Table
from medalist.competition.inference.columns import Typed, as_frame, drop_useless, parse_columns, settle_kinds
from medalist.competition.inference.leaks import remove_leaks
from medalist.competition.inference.plan import Plan, make_plan
from medalist.competition.inference.rows import (
    TEST_PREFIX,
    are_integers,
    numbered,
    order_test_rows,
    side_ids,
    training_ids,
)
from medalist.competition.inference.targets import is_stub
from medalist.competition.metrics.on_rows import load_for_own_metric, needs_rows
from medalist.competition.schema import Schema
from medalist.competition.source import Source


def load_competition(source: Source) -> Competition:
    """Read the tables and infer whatever `source` leaves unset. The result's `notes` give each choice and the reason.

    Args:
        source: The settings.

    Example:
        >>> competition = load_competition(Source(input="input", metric="auc"))
    """
    if not needs_rows(source.metric):
        return _load(source)
    competition = load_for_own_metric(_load, source)
    competition.notes[:] = [note for note in competition.notes if not note.startswith("Metric: ")]
    schema = competition.schema
    competition.schema = schema and replace(schema, metric=competition.metric, layout=competition.layout.without_rows())
    return competition


def _load(source: Source) -> Competition:
    notes: list[str] = []
    doubts: list[str] = []
    plan = make_plan(source, notes, doubts)
    inputs, identity, goal = plan.inputs, plan.identity, plan.goal
    in_train, in_extra = np.split(goal.has_label, [inputs.train.n_rows])
    if not goal.has_label.all():
        notes.append(f"Left out: {np.count_nonzero(~goal.has_label):,} training rows with a blank target")
    train_ids, test_ids = training_ids(identity, inputs.train, notes)[in_train], identity.spell(inputs.test)
    inputs.train = inputs.train.keep(in_train)
    main = [inputs.train, inputs.test, *([] if inputs.extra is None else [inputs.extra.keep(in_extra)])]
    labels, n_train, n_test = goal.labels[goal.has_label], inputs.train.n_rows, inputs.test.n_rows
    stub = inputs.test if is_stub(inputs.test, inputs.train) else None
    id_cells = _take_side_ids(plan)

    typed = parse_columns(main, plan.columns, inputs.side, plan.kinds, source.dayfirst, stub, notes)
    pa.default_memory_pool().release_unused()
    drop_useless(typed, n_train, {*plan.kinds, *plan.keep}, notes)
    settle_kinds(typed, plan.kinds, _naming_columns(plan, typed, n_train, n_test), n_train, stub is not None, notes)
    order = order_test_rows(test_ids, typed.rows, slice(n_train, n_train + n_test))
    positions = np.r_[:n_train, n_train + order, n_train + n_test : len(labels) + n_test]
    _reorder(typed, positions)

    test_ids = numbered(len(in_train), n_test) if test_ids is None else test_ids.iloc[order]
    test_ids = TEST_PREFIX + test_ids if inputs.ids_overlap else test_ids
    extra_ids = "extra " + numbered(0, len(labels) - n_train)
    ids = pd.concat([train_ids, test_ids, extra_ids], ignore_index=True).rename(identity.name)
    has_integer_ids = are_integers(ids.iloc[: n_train + n_test])
    for name, cells in id_cells.items():
        start = inputs.side[name].n_training_rows if inputs.ids_overlap else None
        keys = side_ids(cells, start, ids, has_integer_ids, source.dayfirst)
        typed.tables[name] = {identity.name: keys} | typed.tables[name]
    id_values = as_integers(ids, n_train + n_test) if has_integer_ids and id_cells else ids
    keep = {*plan.keep, *identity.columns}
    leaks = remove_leaks(typed, id_values, labels[:n_train], goal.task, n_test, keep, source.tables or ())

    def kinds_of(columns: dict[str, pd.Series]) -> dict[str, Kind]:
        return {name: typed.schemas[name].kind if name in typed.schemas else "key" for name in columns}

    rows, kinds = as_frame(typed.rows, len(ids)), kinds_of(typed.rows)
    table_kinds = {name: kinds_of(columns) for name, columns in typed.tables.items()}
    leaked = {name: cells.rename(name).copy for name, cells in leaks.columns.items()}
    used = set(kinds).union(*table_kinds.values())
    schema = Schema(
        roles=_used_roles(inputs.roles, table_kinds),
        reshape=plan.reshape,
        identity=identity,
        first_id=len(in_train),
        has_integer_ids=has_integer_ids,
        columns={name: column for name, column in typed.schemas.items() if name in used},
        kinds=kinds,
        table_kinds=table_kinds,
        layout=plan.layout.without_rows(),
        metric=goal.metric,
        group=plan.group,
        dayfirst=source.dayfirst,
    )
    return Competition(
        rows=rows,
        kinds=kinds,
        ids=ids,
        n_test=n_test,
        labels=labels[:n_train],
        task=goal.task,
        metric=goal.metric,
        layout=plan.layout.for_sorted_rows(order, rows.iloc[n_train : n_train + n_test]),
        weights=plan.weights,
        extra_labels=labels[n_train:] if len(labels) > n_train else None,
        tables={name: as_frame(columns, inputs.side[name].n_rows) for name, columns in typed.tables.items()},
        table_kinds=table_kinds,
        notes=notes + leaks.notes,
        doubts=doubts + leaks.doubts,
        group=plan.group,
        set_aside=_set_aside(main, plan, source, positions) | leaked,
        schema=schema,
        has_integer_ids=has_integer_ids,
    )


def _naming_columns(plan: Plan, typed: Typed, n_train: int, n_test: int) -> list[str]:
    """The group, and the parts of the id but for one that counts on past the training rows, as a day's number does."""
    parts = () if plan.identity.may_be_quantity else plan.identity.columns
    numbers = {name: typed.rows[name] for name in parts if name in typed.rows and typed.rows[name].dtype.kind == "f"}
    later = [name for name, cells in numbers.items() if cells[n_train:][:n_test].median() > cells[:n_train].max()]
    later = later[-1:] if len(parts) > 1 else []
    return [name for name in (*parts, plan.group) if name and name not in later]


def _set_aside(
    main: list[Table], plan: Plan, source: Source, positions: np.ndarray
) -> dict[str, Callable[[], pd.Series]]:
    """What parsing left of the training file. A column may have been dropped for being unreadable, so it waits."""
    names = [name for name in main[0].columns if name not in (*plan.targets, plan.identity.name)]
    tables, kinds = [table.only(names) for table in main], plan.kinds

    @cache
    def parse(name: str) -> pd.Series:
        values = parse_columns(tables, [name], {}, kinds, source.dayfirst, None, []).rows[name]
        return pd.Series(values.array.take(positions), name=name)

    return {name: partial(parse, name) for name in names}


def _take_side_ids(plan: Plan) -> dict[str, pd.Series]:
    """Take the id column out of the side tables: it is matched to the ids, not typed like the inputs."""
    column, side = plan.identity.name, plan.inputs.side
    if column in plan.columns or not (plan.identity.columns or plan.identity.in_sample):
        return {}
    cells = {name: table.strings(column) for name, table in side.items() if column in table}
    side |= {name: side[name].without([column]) for name in cells}
    return cells


def _used_roles(roles: FileRoles, table_kinds: dict[str, dict[str, Kind]]) -> FileRoles:
    """New rows need not bring the side tables and columns that were left out."""
    side = {name: replace(role, kept=(*table_kinds[name],)) for name, role in roles.side.items() if name in table_kinds}
    return replace(roles, side=side)


def _reorder(typed: Typed, positions: np.ndarray) -> None:
    if (np.diff(positions) < 0).any():
        for name, column in typed.rows.items():
            typed.rows[name] = pd.Series(column.array.take(positions), copy=False)
