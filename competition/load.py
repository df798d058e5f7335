"""From settings to a competition in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.competition import Competition
from medalist.competition.files.discovery import locate
from medalist.competition.files.inputs import with_rows
from medalist.competition.files.reading import read_table
from medalist.competition.files.table import Table, listed
from medalist.competition.inference.columns import Typed, drop_useless, parse_columns, settle_kinds
from medalist.competition.inference.plan import Plan, make_plan
from medalist.competition.inference.rows import as_ids, for_test_file, numbered, order_test_rows, training_ids
from medalist.competition.source import Source, TableLike
from medalist.runtime.errors import InputError

_CONSOLIDATED_CELLS = 50_000_000
"""Up to here a frame is copied into few blocks, which pandas is quicker with; beyond, the memory matters more."""


def load_competition(source: Source) -> Competition:
    """Read the tables and infer whatever `source` leaves unset. Its `notes` give each choice and the reason."""
    return _build(make_plan(source), source)


def load_new_test(source: Source, new_test: TableLike) -> Competition:
    """The same training rows, task, columns, kinds and submission format, with another file's test rows and ids."""
    test = with_rows(read_table(locate(new_test, source), source, "new test"))
    first, plan = load_competition(source), make_plan(source)
    plan.columns = list(first.kinds)
    for kinds in (*first.table_kinds.values(), first.kinds):
        plan.kinds |= kinds
    test = test if plan.identity.columns else test.with_empty_rows()
    plan.inputs.test = test = test.named_like([*plan.inputs.train.columns, *plan.inputs.test.columns])
    if missing := [name for name in dict.fromkeys([*plan.identity.columns, *plan.columns]) if name not in test]:
        raise InputError(f"{test.name} lacks {listed(missing)}, which the first test file has. Add what is missing.")
    plan.layout = for_test_file(plan.layout, plan.identity, test)
    plan.notes.append(f"New test file: {test.name}, {test.n_rows:,} rows")
    return _build(plan, source)


def _build(plan: Plan, source: Source) -> Competition:
    inputs, identity, notes = plan.inputs, plan.identity, plan.notes
    in_train, in_extra = np.split(plan.goal.has_label, [inputs.train.n_rows])
    if not plan.goal.has_label.all():
        notes.append(f"Left out: {np.count_nonzero(~plan.goal.has_label):,} training rows with a blank target")
    train_ids, test_ids = training_ids(identity, inputs.train, notes)[in_train], identity.spell(inputs.test)
    inputs.train = inputs.train.keep(in_train)
    main = [inputs.train, inputs.test, *([] if inputs.extra is None else [inputs.extra.keep(in_extra)])]
    labels, n_train, n_test = plan.goal.labels[plan.goal.has_label], inputs.train.n_rows, inputs.test.n_rows
    side_ids = _take_side_ids(plan)

    typed = parse_columns(main, plan.columns, inputs.side, plan.kinds, source, notes)
    pa.default_memory_pool().release_unused()
    drop_useless(typed, n_train, plan.kinds, notes)
    order = order_test_rows(test_ids, typed.rows, slice(n_train, n_train + n_test))
    positions = np.r_[:n_train, n_train + order, n_train + n_test : len(labels) + n_test]
    _reorder(typed, positions)
    settle_kinds(typed, plan.kinds, identity.columns, notes)

    test_ids = numbered(len(in_train), n_test) if test_ids is None else test_ids.iloc[order]
    extra_ids = "extra " + numbered(0, len(labels) - n_train)
    ids = pd.concat([train_ids, test_ids, extra_ids], ignore_index=True).rename(identity.name)
    for name, cells in side_ids.items():
        typed.tables[name] = {identity.name: as_ids(cells, ids, source.dayfirst)} | typed.tables[name]
        typed.table_kinds[name] = {identity.name: "key", **typed.table_kinds[name]}
    return Competition(
        rows=_frame(typed.rows, len(ids)),
        kinds=typed.kinds,
        ids=ids,
        n_test=n_test,
        labels=labels[:n_train],
        task=plan.goal.task,
        metric=plan.goal.metric,
        layout=replace(plan.layout, order=np.argsort(order)[plan.layout.order]),
        weights=plan.weights,
        extra_labels=labels[n_train:] if len(labels) > n_train else None,
        tables={name: _frame(columns, inputs.side[name].n_rows) for name, columns in typed.tables.items()},
        table_kinds=typed.table_kinds,
        notes=notes,
        set_aside=_set_aside(main, plan, source, positions),
    )


def _set_aside(
    main: list[Table], plan: Plan, source: Source, positions: np.ndarray
) -> dict[str, Callable[[], pd.Series]]:
    """What parsing left of the training file. A column may have been dropped for being unreadable, so it waits."""
    names = [name for name in main[0].columns if name not in (*plan.goal.task.targets, plan.identity.name)]
    tables = [replace(table, columns={n: table.columns[n] for n in names if n in table}) for table in main]
    kinds = plan.kinds

    @cache
    def parse(name: str) -> pd.Series:
        values = parse_columns(tables, [name], {}, kinds, source, []).rows[name]
        return pd.Series(values.array.take(positions), name=name)

    return {name: partial(parse, name) for name in names}


def _take_side_ids(plan: Plan) -> dict[str, pd.Series]:
    """Take the id column out of the side tables: it is matched to the ids, not typed like the inputs."""
    if len(plan.identity.columns) != 1 or (column := plan.identity.columns[0]) in plan.columns:
        return {}
    side_ids = {name: table.strings(column) for name, table in plan.inputs.side.items() if column in table}
    for name in side_ids:
        del plan.inputs.side[name].columns[column]
    return side_ids


def _reorder(typed: Typed, positions: np.ndarray) -> None:
    if (np.diff(positions) < 0).any():
        for name, column in typed.rows.items():
            typed.rows[name] = pd.Series(column.array.take(positions), copy=False)


def _frame(columns: dict[str, pd.Series], n_rows: int) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pd.RangeIndex(n_rows), copy=n_rows * len(columns) <= _CONSOLIDATED_CELLS)
