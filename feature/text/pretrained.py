"""Sentence embeddings from a pretrained encoder whose weights stay as they are."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.opened import unrecorded
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.checkpoint import Checkpoint, folder_content
from medalist.feature.text.hub import SMALL_ENGLISH
from medalist.feature.text.roles import pairs, prose
from medalist.feature.text.static import is_static, static_vectors
from medalist.feature.text.tokens import as_column, hash_rows, hash_texts, named, read_texts, source
from medalist.feature.text.vectors import dense_cosines, ratio
from medalist.runtime.errors import InputError
from medalist.runtime.resources import Resources


class SentenceEmbedding(Feature):
    """A vector of length one for each text, and zeros for a blank.

    Args:
        column: A column of text.
        model: Any encoder, or static embeddings from Model2Vec: a name on the Hugging Face hub, or a folder.
        max_tokens: Longer texts are cut here.
        pair: A second column, read together with the first as a cross-encoder does.

    Example:
        Model(SVM(), features=[SentenceEmbedding("review")])
    """

    default: ClassVar[bool] = False
    forms = ("scaled", "sparse")

    column: Column
    model: str = SMALL_ENGLISH
    max_tokens: int = 128
    pair: "Column | None" = None

    @property
    def name(self) -> str:
        return f"SentenceEmbedding {' / '.join(map(source, self._columns()))}"

    def resources(self) -> Resources:
        return Resources(gpus=1)

    def __content__(self) -> Any:
        return (*super().__content__(), *folder_content(self.model))

    def _columns(self) -> list[Column]:
        return [self.column] if self.pair is None else [self.column, self.pair]

    def fit(self, data: Data) -> Checkpoint:
        with unrecorded():
            return Checkpoint.of(self.model)

    def transform(self, state: Checkpoint, data: Data) -> np.ndarray:
        texts = pd.concat([as_column(*read_texts(data, column)) for column in self._columns()], axis=1)
        with unrecorded():
            vectors = self._embed(state, texts)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors * (texts != "").to_numpy().any(axis=1, keepdims=True)

    def _embed(self, checkpoint: Checkpoint, texts: pd.DataFrame) -> np.ndarray:
        if is_static(folder := checkpoint.folder()):
            return np.sum([static_vectors(folder, column, self.max_tokens) for _, column in texts.items()], axis=0)
        from medalist.feature.text._encoder import Encoder

        encoder = Encoder(checkpoint)
        examples, rows = encoder.tokenise(texts, self.max_tokens)
        return np.stack(encoder.in_batches(examples, lambda batch: encoder.pooled([examples[i] for i in batch])))[rows]

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(text.column) for text in prose(profile)]


class _Queries(NamedTuple):
    rows: np.ndarray
    """The hashes of the fitted rows."""
    totals: pd.DataFrame
    """For each query's hash: the sums of the values that `_read` gives."""
    best: pd.Series


class EmbeddingSimilarity(Feature):
    """The cosine of two embeddings, also against the query's other rows, and the text's cosine to their texts.

    Args:
        query: The `SentenceEmbedding` of the query.
        text: That of the text, by the same model.
    """

    default: ClassVar[bool] = False

    query: SentenceEmbedding
    text: SentenceEmbedding

    def upstream(self) -> list[Feature]:
        return list(dict.fromkeys([*super().upstream(), *self.query.upstream(), *self.text.upstream()]))

    def fit(self, data: Data) -> _Queries:
        queries, rows, values = self._read(data)
        return _Queries(rows, values.groupby(queries).sum(), values[1].groupby(queries).max())

    def transform(self, state: _Queries, data: Data) -> pd.DataFrame:
        queries, rows, values = self._read(data)
        # A new row is compared with the fitted rows and the other new ones, and a fitted row as it was.
        is_new = ~np.isin(rows, state.rows)
        new = values[is_new].groupby(queries[is_new])
        totals = state.totals.reindex(queries, fill_value=0).to_numpy(float)
        totals = totals + new.sum().reindex(queries, fill_value=0).to_numpy(float) * is_new[:, None]
        best = np.fmax(state.best.reindex(queries).to_numpy(), new[1].max().reindex(queries).where(is_new).to_numpy())
        cosine, found = values[1].to_numpy(), values.to_numpy()[:, 3:]
        columns = {
            "cosine": cosine,
            "cosine above mean": cosine - ratio(totals[:, 1], totals[:, 2]),
            "cosine below best": best - cosine,
            "likeness to others": ratio(((totals[:, 3:] - found) * found).sum(axis=1), totals[:, 0] - 1),
        }
        return named(f"{source(self.query)} / {source(self.text)} embedding", columns)

    def _read(self, data: Data) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """Hashes of each row's query and of the whole row; then a one, its cosine, whether it has one, and its text."""
        asked, found = data[self.query].to_numpy(), data[self.text].to_numpy()
        if asked.shape != found.shape:
            raise InputError("the two embeddings differ in size. Use one model for both.")
        cosine = dense_cosines(asked, found)
        values = pd.DataFrame(np.column_stack([np.ones_like(cosine), cosine, ~np.isnan(cosine), found]))
        return hash_texts(data, self.query.column), hash_rows(data, [self.query.column, self.text.column]), values

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        main = [pair for pair in pairs(profile) if pair.is_main]
        return [cls(SentenceEmbedding(pair.short.column), SentenceEmbedding(pair.long.column)) for pair in main]
