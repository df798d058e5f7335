"""New rows, read as a run read its test rows."""

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.files.new_rows import NewInputs, read_new_inputs
from medalist.competition.files.reading import with_rows
from medalist.competition.files.table import Table, listed, loose
from medalist.competition.inference.columns import as_frame
from medalist.competition.inference.events import Events
from medalist.competition.inference.forecast import Forecast
from medalist.competition.inference.rows import TEST_PREFIX, are_integers, numbered, order_test_rows, side_ids
from medalist.competition.schema import Schema
from medalist.competition.source import TableLike
from medalist.competition.submission.rows import arrange
from medalist.runtime.errors import InputError


def load_new_rows(schema: Schema, new: TableLike) -> Competition:
    """Read rows to predict, with their side tables and sample submission. No training file is needed.

    Args:
        schema: The run's `Competition.schema`.
        new: A test file, a DataFrame, or a folder or archive laid out like the input folder.

    Returns:
        A competition with test rows only. Its `tables` are those that came with the rows, and its `layout` writes
        their submission.

    Example:
        >>> new = load_new_rows(competition.schema, "hidden/")
        >>> data = Data.of_new(new.rows, new.id_values, new.tables)
    """
    notes: list[str] = []
    doubts: list[str] = []
    inputs, identity = _reshaped(read_new_inputs(new, schema.roles, notes), schema), schema.identity
    test, sample = inputs.test, inputs.sample
    if not identity.columns and (sample is None or sample.n_rows != test.n_rows):
        test = test.with_empty_rows()
    _require(test, [*identity.columns, *schema.kinds])
    by_id = [name for name, kinds in schema.table_kinds.items() if identity.name in kinds]
    if schema.roles.ids_overlap and (missing := [name for name in by_id if name not in inputs.side]):
        raise InputError(
            f"Each file numbers its rows anew, so the new rows need their own {listed(missing)}. "
            "Give a folder that holds the new rows and their side tables."
        )
    known = pd.DataFrame(schema.layout.known)
    layout = arrange(schema.layout, identity, test, sample, lambda _: known, schema.dayfirst, notes)
    columns = {name: schema.columns[name].read(test, name, doubts) for name in schema.kinds}
    ids = identity.spell(test)
    order = order_test_rows(ids, columns, slice(0, test.n_rows))
    rows = as_frame(columns, test.n_rows).take(order).reset_index(drop=True)
    ids = numbered(schema.first_id, test.n_rows) if ids is None else ids.take(order).reset_index(drop=True)
    ids = (TEST_PREFIX + ids if schema.roles.ids_overlap else ids).rename(identity.name)
    has_integer_ids = schema.has_integer_ids and are_integers(ids)

    tables = {}
    for name, table in inputs.side.items():
        if name in schema.table_kinds:
            start = 0 if schema.roles.ids_overlap else None
            columns = {
                column: schema.columns[column].read(table, column, doubts)
                if column != identity.name or column in schema.kinds
                else side_ids(table.strings(column), start, ids, has_integer_ids, schema.dayfirst)
                for column in schema.table_kinds[name]
            }
            tables[name] = as_frame(columns, table.n_rows)
    return Competition(
        rows=rows,
        kinds=schema.kinds,
        ids=ids,
        n_test=test.n_rows,
        labels=np.empty((0, len(layout.task.targets))),
        task=layout.task,
        metric=schema.metric,
        layout=layout.for_sorted_rows(order, rows),
        tables=tables,
        table_kinds={name: schema.table_kinds[name] for name in tables},
        notes=notes,
        doubts=doubts,
        group=schema.group,
        schema=schema,
        has_integer_ids=has_integer_ids,
    )


def _require(test: Table, columns: list[str]) -> None:
    if missing := [name for name in dict.fromkeys(columns) if name not in test]:
        raise InputError(f"{test.name} lacks {listed(missing)}, which the first test file has. Add what is missing.")


def _reshaped(inputs: NewInputs, schema: Schema) -> NewInputs:
    """With one row for each thing that is predicted."""
    reshape, test = schema.reshape, with_rows(inputs.test)
    if isinstance(reshape, Events):
        _require(test, [*reshape.key, *reshape.varying])
        inputs.test, inputs.side[reshape.table] = reshape.rows(test), reshape.side(test)
    elif isinstance(reshape, Forecast) and all(name in test for name in reshape.identity.in_sample):
        if list(map(loose, test.header)) == list(map(loose, schema.layout.header)):
            inputs.sample = inputs.sample or test
        if any(name not in test for name in (*schema.identity.columns, *schema.kinds)):
            inputs.test = reshape.rows(test)
    return inputs
