"""Pretrained sentence embeddings. They need the `pretrained` extra, and a default run never uses them."""

from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import pairs, prose
from medalist.feature.text.tokens import named, read_texts, source
from medalist.feature.text.vectors import dense_cosines, ratio
from medalist.runtime.errors import InputError


class SentenceEmbedding(Feature):
    """A sentence-transformers vector of length one for each text, and zeros for a blank."""

    default: ClassVar[bool] = False
    forms = ("scaled", "sparse")

    column: Column
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A name on the Hugging Face hub, or a folder."""
    max_tokens: int = 128

    @property
    def name(self) -> str:
        return f"SentenceEmbedding {source(self.column)}"

    def compute(self, data: Data) -> np.ndarray:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise InputError("it needs sentence-transformers. Run: pip install 'medalist[pretrained]'") from error
        try:
            encoder = SentenceTransformer(str(self.model))
        except (OSError, ValueError) as error:
            raise InputError(f"the model {self.model!r} did not load. Give a hub name or a folder. {error}") from error
        encoder.max_seq_length = min(self.max_tokens, encoder.max_seq_length or self.max_tokens)
        distinct, rows = read_texts(data, self.column)
        texts = distinct.to_pylist()
        vectors = encoder.encode(texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False)
        return np.where(np.array([[bool(text)] for text in texts]), vectors, 0)[rows]

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(text.column) for text in prose(profile)]


class EmbeddingSimilarity(Feature):
    """The cosine of two embeddings, also against the query's other rows, and the text's cosine to their texts."""

    default: ClassVar[bool] = False

    query: Feature
    text: Feature

    def compute(self, data: Data) -> pd.DataFrame:
        asked, found = data[self.query], data[self.text]
        if asked.shape != found.shape:
            raise InputError("the two embeddings differ in size. Use one model for both.")
        queries = pd.factorize(pd.util.hash_pandas_object(asked, index=False))[0]
        cosine = pd.Series(dense_cosines(asked.to_numpy(), found.to_numpy()))
        others = (found.groupby(queries).transform("sum") - found).to_numpy()
        columns = {
            "cosine": cosine,
            "cosine above mean": cosine - cosine.groupby(queries).transform("mean"),
            "cosine below best": cosine.groupby(queries).transform("max") - cosine,
            "likeness to others": ratio((others * found.to_numpy()).sum(axis=1), np.bincount(queries)[queries] - 1),
        }
        return named(f"{source(self.query)} / {source(self.text)} embedding", columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        main = [pair for pair in pairs(profile) if pair.is_main]
        return [cls(SentenceEmbedding(pair.short.column), SentenceEmbedding(pair.long.column)) for pair in main]
