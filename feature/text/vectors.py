"""N-gram matrices, and the arithmetic on their rows that the text features share.

scikit-learn's transformers are too slow here. On 7,613 tweets `TfidfVectorizer` takes 1.9 s for character 2- to
5-grams and 0.20 s for word 1- and 2-grams, against 0.19 s and 0.02 s. `TruncatedSVD` takes 0.8 s for 48 components of
the former, against 0.5 s, and cannot centre them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from medalist.feature.text.state import TextState
from medalist.feature.text.tokens import Tokens
from medalist.runtime.errors import InputError

_SCRAMBLE = 0x2545F4914F6CDD1D
"""Odd, so that distinct keys stay distinct when multiplied by it. It spreads them over pandas' hash table."""


def count_ngrams(tokens: Tokens, sizes: Sequence[int] = (1, 1), state: TextState | None = None) -> sparse.csr_matrix:
    """Count texts x n-grams, from the shortest to the longest of `sizes`. A single token's column is its id.

    The n-grams that `state` was fitted on keep their columns, and unseen ones come after them all.
    """
    if len(sizes) != 2 or not 1 <= sizes[0] <= sizes[1]:
        raise InputError(f"ngrams is {sizes!r}. Give the shortest and the longest size, such as (1, 2).")
    state = state or TextState()
    starts, grams, width = np.arange(len(tokens.ids)), tokens.ids.astype(np.int64), len(tokens.vocabulary)
    room = tokens.lengths[tokens.owners] - tokens.places
    blocks = []
    for size in range(1, sizes[1] + 1):
        if size > 1:
            # An n-gram is a shorter one and a token, so numbering those pairs is exact and needs no strings.
            fits = room[starts] >= size
            starts = starts[fits]
            pairs = grams[fits] << 32 | tokens.ids[starts + size - 1]
            grams, width = state.number(f"{size}-grams", pairs * _SCRAMBLE)
        if size >= sizes[0]:
            blocks.append(count_cells(tokens.owners[starts], grams, (len(tokens), width)))
    widths = state.learn("widths", lambda: [block.shape[1] for block in blocks])
    unseen = np.concatenate([np.arange(block.shape[1]) >= width for block, width in zip(blocks, widths, strict=True)])
    counts = sparse.hstack(blocks, format="csr")
    return counts[:, np.argsort(unseen, kind="stable")].sorted_indices() if unseen.any() else counts


def count_cells(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    """Count how often each (row, column) occurs. One flat sort is several times faster than scipy's sort per row."""
    cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) << 32)
    return sparse.csr_matrix((counts.astype(np.float32), cells & 0xFFFFFFFF, starts), (shape[0], max(shape[1], 1)))


def frequencies(matrix: sparse.csr_matrix) -> np.ndarray:
    """Count the rows that have each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def idf(texts_with_term: np.ndarray, n_texts: int) -> np.ndarray:
    """Return the smoothed inverse document frequency."""
    return (1 + np.log((1 + n_texts) / (1 + texts_with_term))).astype(np.float32)


def extend(values: np.ndarray, length: int, unseen: float = 0) -> np.ndarray:
    """Lengthen a value for each fitted term with `unseen` for each further term."""
    return np.pad(values, (0, length - len(values)), constant_values=unseen)


def tfidf(counts: sparse.csr_matrix, state: TextState, rarity: float = 1.0) -> sparse.csr_matrix:
    """Return rows of length one, from damped counts and the inverse document frequency to the power `rarity`.

    An unseen term weighs as much as one that a single fitted text has.
    """
    texts_with_term, n_texts = state.learn("frequencies", lambda: (frequencies(counts), counts.shape[0]))
    weights = idf(extend(texts_with_term, counts.shape[1], 1), n_texts) ** rarity
    return unit_rows(with_values(counts, (1 + np.log(counts.data)) * weights[counts.indices]))


def with_values(matrix: sparse.csr_matrix, values: np.ndarray) -> sparse.csr_matrix:
    """Return a matrix with the same cells and other values."""
    return sparse.csr_matrix((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Scale each row to length one."""
    lengths = np.sqrt(row_sums(with_values(matrix, matrix.data**2)))
    return with_values(matrix, matrix.data / np.repeat(np.maximum(lengths, 1e-12), np.diff(matrix.indptr)))


def drop_rare(
    matrix: sparse.csr_matrix, state: TextState, min_rows: int, max_columns: int | None = None
) -> sparse.csr_matrix:
    """Keep the most frequent columns among those that `min_rows` fitted rows have, or else one empty column."""

    def choose() -> np.ndarray:
        counts = frequencies(matrix)
        common = np.flatnonzero(counts >= min_rows)
        if max_columns is None:
            return common
        return np.sort(common[np.argsort(-counts[common], kind="stable")[:max_columns]])

    common = state.learn("common", choose)
    return matrix[:, common] if len(common) else sparse.csr_matrix((matrix.shape[0], 1), dtype=np.float32)


def row_sums(matrix: sparse.csr_matrix) -> np.ndarray:
    """Sum each row."""
    return matrix @ np.ones(matrix.shape[1], np.float32)


def row_extremes(matrix: sparse.csr_matrix) -> np.ndarray:
    """Return the least and the greatest stored value of each row, or zero if there is none."""
    extremes, filled = np.zeros((2, matrix.shape[0]), np.float32), np.diff(matrix.indptr) > 0
    extremes[:, filled] = [how.reduceat(matrix.data, matrix.indptr[:-1][filled]) for how in (np.minimum, np.maximum)]
    return extremes


def row_dots(left: sparse.csr_matrix, right: sparse.csr_matrix) -> np.ndarray:
    """Return the dot product of each row with its counterpart."""
    return row_sums(left.multiply(right))


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divide, with a blank where `below` is zero."""
    return above / np.where(below == 0, np.nan, below)


def dense_cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the cosine of each row with its counterpart."""
    return ratio(np.einsum("ij,ij->i", left, right), np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1))


def latent(matrix: sparse.csr_matrix, state: TextState, size: int, centre: bool = False) -> np.ndarray:
    """Project the rows on the `size` leading singular directions of the fitted rows."""
    rows = matrix @ state.learn("directions", lambda: _singular_directions(matrix, size, centre))
    centred = rows - state.learn("mean", lambda: rows.mean(axis=0)) if centre else rows
    return np.pad(centred, [(0, 0), (0, size - rows.shape[1])])


def _singular_directions(matrix: sparse.csr_matrix, size: int, centre: bool) -> np.ndarray:
    """Randomised subspace iteration."""
    rows = np.random.default_rng(0).standard_normal((matrix.shape[0], size + 8), np.float32)
    for _ in range(3):
        rows = rows - rows.mean(axis=0) if centre else rows
        rows = matrix @ (matrix.T @ _orthonormal(rows))
    basis = _orthonormal(rows - rows.mean(axis=0) if centre else rows)
    return np.ascontiguousarray(_orthonormal(matrix.T @ basis)[:, :size])


def _orthonormal(tall: np.ndarray) -> np.ndarray:
    """The left singular vectors, largest first. The small Gram matrix makes that far cheaper than a QR."""
    exact = tall.astype(np.float64)
    values, vectors = np.linalg.eigh(exact.T @ exact)
    real = np.flatnonzero(values > values.max(initial=0) * 1e-11)[::-1]
    return tall @ (vectors[:, real] / np.sqrt(values[real])).astype(np.float32)
