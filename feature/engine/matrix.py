"""Feature outputs side by side, in the form that a learner needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.data import Block
from medalist.feature.engine.compute import distinct
from medalist.feature.engine.scaling import standardise
from medalist.runtime.errors import InputError
from medalist.runtime.memo import remember

Form = Literal["trees", "scaled", "sparse"]
"""trees: dense, blanks kept, categories as codes.
scaled: dense, filled and standardised, the common levels of categories one-hot.
sparse: the scaled numbers, every level one-hot, and the sparse outputs, which no other form takes.
"""

COMMON_LEVELS = 32
ROWS_AT_ONCE = 20_000
LARGEST = 1e30  # Well inside single precision, which learners compute in.


@dataclass(frozen=True, eq=False)
class Part:
    """One feature's output on its way into a matrix."""

    name: str
    key: str
    block: Block
    keeps_shape: bool = False
    """Scale it linearly and no more: other trials' predictions must not be squashed."""


@dataclass(frozen=True, eq=False)
class Matrices:
    values: list[Any]
    """A float32 matrix for each set of rows asked for."""
    names: list[str]
    """The output column, or the sparse feature, that each matrix column came from."""
    categories: list[int]
    """The columns that hold label codes; only the trees form has any."""


def assemble(parts: Sequence[Part], form: Form, rows: Sequence[np.ndarray], columns: Sequence[str] | None) -> Matrices:
    """`columns` keeps only the output columns, and the whole features, of those names."""
    taken = [part for part in parts if form == "sparse" or not sparse.issparse(part.block)]
    chosen = [_choose(part, columns) for part in taken]
    chosen = [part for part in chosen if part.block.shape[1]]
    if not chosen:
        raise InputError(f"No feature gives a column to the {form} matrix. Add features, or choose other columns.")
    return _for_trees(chosen, rows) if form == "trees" else _scaled(chosen, form, rows)


def _choose(part: Part, columns: Sequence[str] | None) -> Part:
    if columns is None or part.name in columns or part.keeps_shape:
        return part
    block = part.block
    kept = block.loc[:, block.columns.isin(columns)] if isinstance(block, pd.DataFrame) else pd.DataFrame()
    return Part(part.name, f"{part.key} {list(kept.columns)}", kept)


def _is_category(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufmM"


def _codes(column: pd.Series) -> np.ndarray:
    """Levels numbered from 1 in their own order; blank is 0."""
    return column.astype("category").cat.codes.to_numpy().astype(np.int32) + 1


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    return column.to_numpy() if column.dtype in (np.float32, np.float64) else column.to_numpy(float, na_value=np.nan)


def _offset(values: np.ndarray) -> float:
    """What to subtract so that single precision still tells the values apart."""
    sample = values[:: 1 + len(values) // 1000]
    sample = np.sort(sample[np.isfinite(sample)])
    if values.dtype != np.float64 or not len(sample):
        return 0.0
    low, middle, high = sample[[len(sample) // 20, len(sample) // 2, -1 - len(sample) // 20]]
    return float(middle) if abs(middle) > max(1.0, 100 * (high - low)) else 0.0


def _tree_columns(part: Part) -> list[tuple[str, np.ndarray, float | None]]:
    """Each column's name, values and offset; a category has no offset."""
    columns: list[tuple[str, np.ndarray, float | None]] = []
    for name, column in part.block.items():
        values = _codes(column) if _is_category(column) else _numbers(column)
        columns.append((str(name), values, None if _is_category(column) else _offset(values)))
    return columns


def _tree_bytes(columns: list[tuple[str, np.ndarray, float | None]]) -> int:
    return sum(values.nbytes for _, values, _ in columns)


def _for_trees(parts: Sequence[Part], rows: Sequence[np.ndarray]) -> Matrices:
    columns = [
        column for part in parts for column in remember(("trees", part.key), partial(_tree_columns, part), _tree_bytes)
    ]
    # Filled a column at a time, straight from the mapped files, so that no second copy of the data ever exists.
    matrices = [np.empty((len(chosen), len(columns)), np.float32, order="F") for chosen in rows]
    for place, (_, values, offset) in enumerate(columns):
        for matrix, chosen in zip(matrices, rows, strict=True):
            np.clip(values[chosen] - (offset or 0.0), -LARGEST, LARGEST, out=matrix[:, place])
    categories = [place for place, (_, _, offset) in enumerate(columns) if offset is None]
    return Matrices(matrices, distinct([name for name, _, _ in columns]), categories)


def _one_hot(column: pd.Series, most: int | None) -> sparse.csr_matrix:
    """Levels seen once say nothing about another row, and get no column."""
    codes = _codes(column)
    counts = np.bincount(codes)
    levels = np.argsort(-counts, kind="stable")[: max(1, (counts > 1).sum())]
    if most is not None and len(levels) > most:
        levels = levels[: np.clip((counts > len(codes) / 100).sum(), 1, most)]
    places = np.full(len(counts), -1)
    places[levels] = np.arange(len(levels))
    rows = np.flatnonzero(places[codes] >= 0)
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_matrix((ones, (rows, places[codes[rows]])), (len(codes), len(levels)))


def _scaled_pieces(part: Part, form: Form) -> list[tuple[Any, list[str]]]:
    """Dense or sparse pieces over all rows, each with its columns' names."""
    block = part.block
    if not isinstance(block, pd.DataFrame):
        return [(block, [part.name] * block.shape[1])]
    pieces: list[tuple[Any, list[str]]] = []
    numbers = {str(name): _numbers(column) for name, column in block.items() if not _is_category(column)}
    if numbers:
        if part.keeps_shape:
            names, values = list(numbers), np.column_stack(list(numbers.values()))
            centred = np.nan_to_num(values - np.nanmean(values, axis=0))
            pieces.append(((centred / (np.nanstd(values) or 1.0)).astype(np.float32), names))
        else:
            scaled, sources = standardise(list(numbers.values()))
            pieces.append((scaled, np.array(list(numbers), object)[sources].tolist()))
    for name in block.columns.difference(list(numbers), sort=False):
        levels = _one_hot(block[name], COMMON_LEVELS if form == "scaled" else None)
        pieces.append((levels, [name] * levels.shape[1]))
    return pieces


def _bytes(pieces: list[tuple[Any, list[str]]]) -> int:
    return sum(8 * values.nnz if sparse.issparse(values) else values.nbytes for values, _ in pieces)


def _scaled(parts: Sequence[Part], form: Form, rows: Sequence[np.ndarray]) -> Matrices:
    pieces = [
        piece for part in parts for piece in remember((form, part.key), partial(_scaled_pieces, part, form), _bytes)
    ]
    names = [name for _, piece_names in pieces for name in piece_names]
    sparse_width = sum(values.shape[1] for values, _ in pieces if sparse.issparse(values))
    is_dense = form == "scaled" or sparse_width <= len(names) / 2
    matrices = []
    for chosen in rows:
        if is_dense:
            matrices.append(np.empty((len(chosen), len(names)), np.float32))
            for start in range(0, len(chosen), ROWS_AT_ONCE):
                taken = [values[chosen[start : start + ROWS_AT_ONCE]] for values, _ in pieces]
                dense = [values.toarray() if sparse.issparse(values) else values for values in taken]
                np.concatenate(dense, axis=1, out=matrices[-1][start : start + ROWS_AT_ONCE])
        else:
            taken = [values[chosen] for values, _ in pieces]
            # Unit-variance numbers would drown the sparse rows, whose whole length is about one.
            shrunk = [values if sparse.issparse(values) else sparse.csr_matrix(values / 5) for values in taken]
            matrices.append(sparse.hstack(shrunk, format="csr", dtype=np.float32))
    return Matrices(matrices, names, [])
