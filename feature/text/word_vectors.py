"""Word vectors learnt from the competition's own text, the test rows' included."""

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import prose
from medalist.feature.text.tokens import read_tokens, source
from medalist.feature.text.vectors import count_cells, count_ngrams, frequencies, latent, tfidf, unit_rows


class WordVectors(Feature):
    """The TF-IDF mean of a text's word vectors: the SVD of each word's mutual information with its neighbours."""

    forms = ("trees", "scaled")

    column: Column
    size: int = 32
    window: int = 4
    min_texts: int = 3

    @property
    def name(self) -> str:
        return f"WordVectors {source(self.column)}"

    def compute(self, data: Data) -> pd.DataFrame:
        tokens, rows = read_tokens(data, self.column)
        tokens = tokens.keep(frequencies(count_ngrams(tokens))[tokens.ids] >= self.min_texts)
        counts = count_ngrams(tokens)
        shape = (counts.shape[1], counts.shape[1])
        together = sparse.csr_matrix(shape, dtype=np.float32)
        for gap in range(1, self.window + 1):
            later = np.flatnonzero(tokens.places >= gap)
            together += count_cells(tokens.ids[later], tokens.ids[later - gap], shape) / gap
        vectors = latent(unit_rows(_mutual_information(together + together.T)), self.size, centre=True)
        return pd.DataFrame((tfidf(counts) @ vectors)[rows])

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(text.style) for text in prose(profile) if 300_000 < text.volume < 50_000_000 and not text.unspaced]


def _mutual_information(together: sparse.csr_matrix) -> sparse.csr_matrix:
    """Positive pointwise mutual information. The power of 0.75 keeps rare neighbours from dominating."""
    cells = together.tocoo()
    totals = np.bincount(cells.row, cells.data, cells.shape[0])
    chance = totals[cells.row] * totals[cells.col] ** 0.75 / (totals**0.75).sum()
    return sparse.csr_matrix((np.log(np.maximum(cells.data / chance, 1)), cells.coords), cells.shape, np.float32)
