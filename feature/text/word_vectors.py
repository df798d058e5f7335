"""Word vectors learnt from the competition's own text, the test rows' included."""

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import prose
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import Tokens, read_tokens, source
from medalist.feature.text.vectors import count_cells, count_ngrams, frequencies, latent, tfidf, unit_rows


class WordVectors(OnePass, Feature):
    """The TF-IDF mean of a text's word vectors: the SVD of each word's mutual information with its neighbours.

    Args:
        column: A column of text, or a feature such as `CleanText`.
        size: The length of a vector.
        window: How many words to either side are a word's neighbours.
        min_texts: Leave out the words that fewer distinct texts have.
    """

    forms = ("trees", "scaled")

    column: Column
    size: int = 32
    window: int = 4
    min_texts: int = 3

    @property
    def name(self) -> str:
        return f"WordVectors {source(self.column)}"

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        tokens, rows = read_tokens(data, self.column, state=state)
        common = state.learn("common", lambda: frequencies(count_ngrams(tokens)) >= self.min_texts)
        kept = tokens.keep(np.isin(tokens.ids, np.flatnonzero(common)))
        counts = count_cells(kept.owners, kept.ids, (len(kept), len(common)))
        vectors = state.learn("vectors", lambda: self._vectors(kept, len(common)))
        return pd.DataFrame((tfidf(counts, state) @ vectors)[rows])

    def _vectors(self, tokens: Tokens, n_words: int) -> np.ndarray:
        shape = (n_words, n_words)
        together = sparse.csr_matrix(shape, dtype=np.float32)
        for gap in range(1, self.window + 1):
            later = np.flatnonzero(tokens.places >= gap)
            together += count_cells(tokens.ids[later], tokens.ids[later - gap], shape) / gap
        return latent(unit_rows(_mutual_information(together + together.T)), TextState(), self.size, centre=True)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(text.style) for text in prose(profile) if 300_000 < text.volume < 50_000_000 and not text.unspaced]


def _mutual_information(together: sparse.csr_matrix) -> sparse.csr_matrix:
    """Positive pointwise mutual information. The power of 0.75 keeps rare neighbours from dominating."""
    cells = together.tocoo()
    totals = np.bincount(cells.row, cells.data, cells.shape[0])
    chance = totals[cells.row] * totals[cells.col] ** 0.75 / (totals**0.75).sum()
    return sparse.csr_matrix((np.log(np.maximum(cells.data / chance, 1)), cells.coords), cells.shape, np.float32)
