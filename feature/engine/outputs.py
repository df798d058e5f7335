"""Checking what a feature returned, and putting it in the order of the rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.competition.strings import STRING
from medalist.feature.data import Block, Data
from medalist.runtime.errors import InputError


def as_block(output: Any, name: str, data: Data) -> Block:
    """Return a feature's output as a frame or sparse matrix, with one row for each row of `data`, in order."""
    if output is None:
        raise InputError("it returned nothing. Return one value for each row.")
    if isinstance(output, Mapping):
        output = {title: _aligned(v, data) if isinstance(v, pd.Series) else v for title, v in output.items()}
    elif isinstance(output, pd.Series | pd.DataFrame):
        output = _aligned(output, data)
    block = sparse.csr_matrix(output, dtype=np.float32) if sparse.issparse(output) else _as_frame(output, name)
    _check_length(block.shape[0], data)
    return block


def distinct(names: Sequence[str]) -> list[str]:
    """Return the names, with a number after any that came before."""
    taken: dict[str, None] = {}
    for name in names:
        free, copy = name, 1
        while free in taken:
            copy += 1
            free = f"{name} ({copy})"
        taken[free] = None
    return list(taken)


def _check_length(n_rows: int, data: Data) -> None:
    if n_rows != len(data):
        raise InputError(f"it returned {n_rows} rows for {len(data)}. Return one value for each row, in order.")


def _aligned(output: Any, data: Data) -> Any:
    """A sorted or grouped result still carries the rows' index or ids, which say where each value belongs."""
    _check_length(len(output), data)
    index = output.index
    if isinstance(index, pd.RangeIndex) and index.step == 1 and index.name is None:
        return output.reset_index(drop=True)
    for found, expected in _readings(index, data):
        if found.equals(expected):
            return output.reset_index(drop=True)
        if found.is_unique and expected.is_unique and ((places := found.get_indexer(expected)) >= 0).all():
            return output.take(places).reset_index(drop=True)
    raise InputError(
        f"its index, which begins {list(index[:3])}, does not say which row each value belongs to. "
        "Keep the index of `data`, or return `.to_numpy()` if the values are in the order of the rows."
    )


def _readings(index: pd.Index, data: Data) -> Iterator[tuple[pd.Index, pd.Index]]:
    """What the index, or a level of it, may stand for, with the values that it would then have in row order."""
    levels = [index.get_level_values(level) for level in reversed(range(index.nlevels))]
    inputs = [level.name for level in levels if level.name in data.kinds]
    for level in levels:
        if level.name == data.id_name:
            yield level.astype(STRING), pd.Index(data.ids).astype(STRING)
        elif level.name not in inputs:
            yield level, pd.Index(data.positions)
            yield level, pd.RangeIndex(len(data))
    if len(inputs) == len(levels) > 1:
        yield index, pd.MultiIndex.from_frame(data.frame(index.names))
    elif len(levels) == 1:  # A lookup such as `means.loc[data["shop"]]` is indexed by what was looked up.
        outputs = [name for block in data.upstream.values() if isinstance(block, pd.DataFrame) for name in block]
        for name in inputs or [*sorted(data.reads.columns), *outputs]:
            column = data.ids if name == data.id_name and name not in data.kinds else data[name]
            yield index.astype(object), pd.Index(column).astype(object)


def _as_frame(output: Any, name: str) -> pd.DataFrame:
    frame = output.to_frame(name) if isinstance(output, pd.Series) else pd.DataFrame(output)
    if isinstance(frame.columns, pd.RangeIndex):
        names = [name] if frame.shape[1] == 1 else [f"{name} {i}" for i in frame.columns]
    else:
        names = [str(title) for title in frame.columns]
    frame = frame.set_axis(distinct(names), axis=1).reset_index(drop=True)
    for title, dtype in frame.dtypes.items():
        column = frame[title].convert_dtypes() if dtype == np.dtype(object) else None
        if column is not None:
            frame[title] = column.astype(float if pd.api.types.is_numeric_dtype(column) else STRING)
        elif dtype.kind == "b" or (dtype.kind in "iuf" and not isinstance(dtype, np.dtype)):
            frame[title] = frame[title].astype(float)  # These have no NaN for the rows that cross-fitting leaves blank.
    return frame
