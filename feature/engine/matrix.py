"""Feature outputs side by side, in the form that a learner needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.data import Block
from medalist.feature.engine.encoders import COMMON_LEVELS, Encoder, ScaledEncoder, TreeEncoder, Unchanged
from medalist.feature.engine.outputs import distinct
from medalist.runtime.errors import InputError
from medalist.runtime.memo import remember

Form = Literal["trees", "scaled", "sparse", "raw"]
"""trees: dense, blanks kept, categories as codes.
scaled: dense, filled and standardised, the common levels of categories one-hot.
sparse: the scaled numbers, every level one-hot, and the sparse outputs, which no other form takes.
raw: a DataFrame of the dense outputs as they are, text included.
"""

ROWS_AT_ONCE = 20_000
LARGEST = 1e30  # Well inside single precision, which learners compute in.


@dataclass(frozen=True, eq=False)
class Part:
    """One feature's output on its way into a matrix.

    Args:
        name: The feature's name.
        key: Equal for equal outputs.
        block: The output for all rows.
        keeps_shape: Scale it linearly and no more: other trials' predictions must not be squashed.
    """

    name: str
    key: str
    block: Block
    keeps_shape: bool = False


@dataclass(frozen=True, eq=False)
class MatrixEncoder:
    """Builds the matrix for new rows exactly as it was built for training.

    Args:
        form: The matrix form.
        encoders: The encoder of each feature that gives columns, by the feature's place in the model.
    """

    form: Form
    encoders: dict[int, Encoder]

    def transform(self, blocks: Sequence[Block]) -> Any:
        """Return the matrix.

        Args:
            blocks: The output of each of the model's features for the new rows.
        """
        pieces = [piece for place, encoder in self.encoders.items() for piece in encoder.transform(blocks[place])]
        return _gather(pieces, self.form, np.arange(pieces[0].shape[0]))


@dataclass(frozen=True, eq=False)
class Matrices:
    """Matrices with the same columns.

    Args:
        values: A float32 matrix, or in the raw form a DataFrame, for each set of rows asked for.
        names: The output column, or the sparse feature, that each matrix column came from.
        categories: The columns that hold label codes; only the trees form has any.
        encoder: Builds the same columns for new rows.
    """

    values: list[Any]
    names: list[str]
    categories: list[int]
    encoder: MatrixEncoder


def assemble(parts: Sequence[Part], form: Form, rows: Sequence[np.ndarray], columns: Sequence[str] | None) -> Matrices:
    """Build a matrix for each set of rows.

    Args:
        parts: The features' outputs.
        form: The matrix form.
        rows: Sets of positions among all rows.
        columns: Keep only the output columns, and the whole features, of these names.
    """
    encoders: dict[int, Encoder] = {}
    pieces: list[Any] = []
    names: list[str] = []
    categories: list[int] = []
    for place, part in enumerate(parts):
        if (chosen := _choose(part, form, columns)).block.shape[1]:
            encoder, own = remember((form, chosen.key), partial(_encode, chosen, form), _bytes)
            encoders[place] = encoder
            categories += [len(names) + column for column in encoder.categories]
            names += encoder.names
            pieces += own
    if not names:
        raise InputError(f"No feature gives a column to the {form} matrix. Add features, or choose other columns.")
    values = [_gather(pieces, form, chosen) for chosen in rows]
    return Matrices(values, distinct(names) if form == "trees" else names, categories, MatrixEncoder(form, encoders))


def _choose(part: Part, form: Form, columns: Sequence[str] | None) -> Part:
    is_whole = columns is None or part.name in columns or part.keeps_shape
    if sparse.issparse(part.block):
        return part if is_whole and form == "sparse" else Part(part.name, part.key, pd.DataFrame())
    if is_whole:
        return part
    kept = part.block.loc[:, part.block.columns.isin(columns)]
    return Part(part.name, f"{part.key} {list(kept.columns)}", kept)


def _encode(part: Part, form: Form) -> tuple[Encoder, list[Any]]:
    encoder: Encoder
    if form == "raw" or sparse.issparse(part.block):
        encoder = Unchanged(part.block, part.name)
    elif form == "trees":
        encoder = TreeEncoder(part.block)
    else:
        encoder = ScaledEncoder(part.block, COMMON_LEVELS if form == "scaled" else None, part.keeps_shape)
    return encoder, encoder.transform(part.block)


def _bytes(encoded: tuple[Encoder, list[Any]]) -> int:
    return sum(piece.nbytes if isinstance(piece, np.ndarray) else 8 * piece.size for piece in encoded[1])


def _gather(pieces: list[Any], form: Form, rows: np.ndarray) -> Any:
    """Some rows of the pieces, side by side."""
    if form == "raw":
        frame = pd.concat([piece.iloc[rows].reset_index(drop=True) for piece in pieces], axis=1)
        return frame.set_axis(distinct(list(frame.columns)), axis=1)
    if form == "trees":
        # Filled a column at a time, straight from the mapped files, so that no second copy of the data ever exists.
        matrix = np.empty((len(rows), len(pieces)), np.float32, order="F")
        for place, values in enumerate(pieces):
            np.clip(values[rows], -LARGEST, LARGEST, out=matrix[:, place])
        return matrix
    width = sum(piece.shape[1] for piece in pieces)
    if form == "sparse" and sum(piece.shape[1] for piece in pieces if sparse.issparse(piece)) > width / 2:
        # Unit-variance numbers would drown the sparse rows, whose whole length is about one.
        shrunk = [piece[rows] if sparse.issparse(piece) else sparse.csr_matrix(piece[rows] / 5) for piece in pieces]
        return sparse.hstack(shrunk, format="csr", dtype=np.float32)
    matrix = np.empty((len(rows), width), np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        taken = [piece[rows[start : start + ROWS_AT_ONCE]] for piece in pieces]
        dense = [values.toarray() if sparse.issparse(values) else values for values in taken]
        np.concatenate(dense, axis=1, out=matrix[start : start + ROWS_AT_ONCE])
    return matrix
