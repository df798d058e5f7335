"""Labelled rows from outside the competition, such as the data set that a Playground competition was made from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medalist.competition.files.inputs import Inputs
from medalist.competition.files.table import Table
from medalist.competition.inference.classes import MOST_NUMBERED_CLASSES, Target
from medalist.competition.inference.numbers import plain_numbers
from medalist.competition.inference.values import parse_column
from medalist.competition.inference.words import folded
from medalist.runtime.errors import InputError

_MOST_COMPARED = 50


def adopt_original(inputs: Inputs, targets: Sequence[str], columns: Sequence[str], notes: list[str]) -> None:
    """Make a table with the targets and nearly all input `columns` the extra rows, unless it is the host's rows."""
    found = {
        name: table
        for name, table in inputs.side.items()
        if all(target in table for target in targets) and sum(c in table for c in columns) >= max(0.8 * len(columns), 1)
    }
    if len(found) != 1:
        return
    ((name, table),) = found.items()
    table = table.only([*targets, *(c for c in columns if c in table and _is_typed_alike(inputs.train, table, c))])
    compared = [column for column in columns if column in table]
    if len(compared) < len(columns) / 2 or not all(_has_like_labels(inputs.train, table, t) for t in targets):
        return
    train, test, outside = _hashes([inputs.train, inputs.test, table], compared)
    if max(np.isin(train, outside).mean(), np.isin(test, outside).mean(), np.isin(outside, test).mean()) < 0.5:
        inputs.extra = table
        del inputs.side[name]
        notes.append(
            f"Extra training file: {table.name}, {table.n_rows:,} rows (it has the training columns and the target). "
            "To leave it out, set `extra_train=False`"
        )


def drop_training_copies(inputs: Inputs, columns: Sequence[str], notes: list[str]) -> None:
    """Leave out the extra rows that copy training rows, if test rows have far fewer copies: they would flatter `cv`."""
    if inputs.extra is None or not (compared := [column for column in columns if column in inputs.extra]):
        return
    train, test, outside = _hashes([inputs.train, inputs.test, inputs.extra], compared)
    if np.isin(train, outside).mean() > 2 * np.isin(test, outside).mean():
        is_copy = np.isin(outside, train)
        notes.append(f"Left out: {is_copy.sum():,} rows of {inputs.extra.name} that copy training rows")
        inputs.extra = None if is_copy.all() else inputs.extra.keep(~is_copy)


def _is_typed_alike(train: Table, table: Table, column: str) -> bool:
    try:
        return len({parse_column([one], column, True).values.dtype.kind for one in (train, table)}) == 1
    except InputError:
        return False


def _has_like_labels(train: Table, table: Table, name: str) -> bool:
    own, joint = Target.of([train], name), Target.of([train, table], name)
    return joint.n_levels == own.n_levels or (joint.is_numeric and own.n_levels > MOST_NUMBERED_CLASSES)


def _hashes(tables: Sequence[Table], columns: Sequence[str]) -> list[np.ndarray]:
    """A number for each row of each table, equal for rows with the same values, as `7` and `7.0` are."""
    frames: list[dict[str, object]] = [{} for _ in tables]
    for column in columns[:_MOST_COMPARED]:
        numbers = [plain_numbers(table, column) for table in tables]
        for frame, table, values in zip(frames, tables, numbers, strict=True):
            is_numeric = values is not None and all(other is not None for other in numbers)
            frame[column] = (
                pd.Series(values).clip(-1e38, 1e38).astype("float32")
                if is_numeric
                else folded(table.strings(column).str.strip())
            )
    return [pd.util.hash_pandas_object(pd.DataFrame(frame), index=False).to_numpy() for frame in frames]
