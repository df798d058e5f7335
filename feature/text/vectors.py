"""N-gram matrices, and the arithmetic on their rows that the text features share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.text.tokens import Tokens
from medalist.runtime.errors import InputError


def count_ngrams(tokens: Tokens, sizes: Sequence[int] = (1, 1)) -> sparse.csr_matrix:
    """Texts x n-grams, from the shortest to the longest of `sizes`. A single token's column is its id."""
    if len(sizes) != 2 or not 1 <= sizes[0] <= sizes[1]:
        raise InputError(f"ngrams is {sizes!r}. Give the shortest and the longest size, such as (1, 2).")
    starts, grams, width = np.arange(len(tokens.ids)), tokens.ids.astype(np.int64), len(tokens.vocabulary)
    room = tokens.lengths[tokens.owners] - tokens.places
    blocks = []
    for size in range(1, sizes[1] + 1):
        if size > 1:
            # An n-gram is a shorter one and a token, so numbering those pairs is exact and needs no strings.
            fits = room[starts] >= size
            starts = starts[fits]
            grams, found = pd.factorize(grams[fits] * len(tokens.vocabulary) + tokens.ids[starts + size - 1])
            width = len(found)
        if size >= sizes[0]:
            blocks.append(count_cells(tokens.owners[starts], grams, (len(tokens), width)))
    return sparse.hstack(blocks, format="csr")


def count_cells(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """How often each (row, column) occurs. One flat sort is several times faster than scipy's sort per row."""
    cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) << 32)
    return sparse.csr_matrix((counts.astype(np.float32), cells & 0xFFFFFFFF, starts), (shape[0], max(shape[1], 1)))


def frequencies(matrix: sparse.csr_matrix) -> np.ndarray:
    """The number of rows that have each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def idf(counts: sparse.csr_matrix) -> np.ndarray:
    return (1 + np.log((1 + counts.shape[0]) / (1 + frequencies(counts)))).astype(np.float32)


def tfidf(counts: sparse.csr_matrix, rarity: float = 1.0) -> sparse.csr_matrix:
    """Rows of length one, from damped counts and the inverse document frequency to the power `rarity`."""
    return unit_rows(with_values(counts, (1 + np.log(counts.data)) * (idf(counts) ** rarity)[counts.indices]))


def with_values(matrix: sparse.csr_matrix, values: np.ndarray) -> sparse.csr_matrix:
    return sparse.csr_matrix((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    lengths = np.sqrt(row_sums(with_values(matrix, matrix.data**2)))
    return with_values(matrix, matrix.data / np.repeat(np.maximum(lengths, 1e-12), np.diff(matrix.indptr)))


def drop_rare(matrix: sparse.csr_matrix, min_rows: int, max_columns: int | None = None) -> sparse.csr_matrix:
    """The most frequent columns among those that `min_rows` rows have; one empty column if there is none."""
    counts = frequencies(matrix)
    common = np.flatnonzero(counts >= min_rows)
    if max_columns is not None:
        common = np.sort(common[np.argsort(-counts[common], kind="stable")[:max_columns]])
    return matrix[:, common] if len(common) else sparse.csr_matrix((matrix.shape[0], 1), dtype=np.float32)


def row_sums(matrix: sparse.csr_matrix) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1], np.float32)


def row_extremes(matrix: sparse.csr_matrix) -> np.ndarray:
    """The least and the greatest stored value of each row, or zero if there is none."""
    extremes, filled = np.zeros((2, matrix.shape[0]), np.float32), np.diff(matrix.indptr) > 0
    extremes[:, filled] = [how.reduceat(matrix.data, matrix.indptr[:-1][filled]) for how in (np.minimum, np.maximum)]
    return extremes


def row_dots(left: sparse.csr_matrix, right: sparse.csr_matrix) -> np.ndarray:
    return row_sums(left.multiply(right))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Blank where `below` is zero."""
    return above / np.where(below == 0, np.nan, below)


def dense_cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return ratio(np.einsum("ij,ij->i", left, right), np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1))


def latent(matrix: sparse.csr_matrix, size: int, centre: bool = False) -> np.ndarray:
    """The rows along the `size` leading singular directions, by randomised subspace iteration."""
    rows = np.random.default_rng(0).standard_normal((matrix.shape[0], size + 8), np.float32)
    for _ in range(3):
        rows = rows - rows.mean(axis=0) if centre else rows
        rows = matrix @ (matrix.T @ _orthonormal(rows))
    basis = _orthonormal(rows - rows.mean(axis=0) if centre else rows)
    directions = _orthonormal(matrix.T @ basis)[:, :size]
    # Projecting gives equal rows equal values, and empty rows exactly zero.
    rows = matrix @ directions
    return np.pad(rows - rows.mean(axis=0) if centre else rows, [(0, 0), (0, size - rows.shape[1])])


def _orthonormal(tall: np.ndarray) -> np.ndarray:
    """The left singular vectors, largest first. The small Gram matrix makes that far cheaper than a QR."""
    exact = tall.astype(np.float64)
    values, vectors = np.linalg.eigh(exact.T @ exact)
    real = np.flatnonzero(values > values.max(initial=0) * 1e-11)[::-1]
    return tall @ (vectors[:, real] / np.sqrt(values[real])).astype(np.float32)
