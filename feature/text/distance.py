"""How alike two texts are when their words do not match exactly."""

import zlib
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import pairs
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import Tokens, named_pair, read_texts, read_tokens
from medalist.feature.text.vectors import count_ngrams, dense_cosines, drop_rare, latent, ratio, row_dots, tfidf


class EditDistance(Feature):
    """Edit similarity of the whole texts, of the query to its best stretch of the text, and of each query word.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        max_characters: How much of each text is compared.
    """

    query: Column
    text: Column
    max_characters: int = 300

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        from rapidfuzz import fuzz
        from rapidfuzz.process import cpdist

        tokens, queries, texts = read_tokens(data, self.query, self.text)
        cut = pc.utf8_slice_codeunits(tokens.joined(), 0, self.max_characters).to_numpy(zero_copy_only=False)
        asked = tokens.take(queries)
        words = tokens.vocabulary.to_numpy(zero_copy_only=False)[asked.ids]
        each = cpdist(words, cut[texts[asked.owners]], scorer=fuzz.partial_ratio) / 100
        columns = {
            "edit similarity": cpdist(cut[queries], cut[texts], scorer=fuzz.ratio) / 100,
            "best stretch": cpdist(cut[queries], cut[texts], scorer=fuzz.partial_ratio) / 100,
            "mean word similarity": ratio(asked.total(each), asked.lengths),
            "least word similarity": asked.reduce(np.minimum, each),
            "first word similarity": asked.first(each),
            "last word similarity": asked.last(each),
        }
        return named_pair(self.query, self.text, columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.is_main]


class CharacterOverlap(OnePass, Feature):
    """Shared character n-grams, spaces aside, so that "tool box" meets "toolbox".

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        size: The number of characters in an n-gram.
    """

    query: Column
    text: Column
    size: int = 3

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        words, queries, texts = read_tokens(data, self.query, self.text)
        characters = Tokens.characters(words.joined("")).renumber(state)
        vectors = tfidf(count_ngrams(characters, (self.size, self.size), state), state)
        asked, found = vectors[queries], vectors[texts]
        columns = {
            "character cosine": row_dots(asked, found),
            "character share": row_dots(asked.power(2), found.sign()),
        }
        return named_pair(self.query, self.text, columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(p.query, p.text) for p in pairs(profile) if p.is_main and p.long.volume < 50_000_000]


class LatentCosine(OnePass, Feature):
    """The cosine after latent semantic analysis, in which words that share texts stand for one another.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        size: The number of components.
    """

    query: Column
    text: Column
    size: int = 64

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        tokens, queries, texts = read_tokens(data, self.query, self.text, state=state)
        vectors = latent(tfidf(drop_rare(count_ngrams(tokens), state, 2), state), state, self.size)
        return named_pair(self.query, self.text, {"latent cosine": dense_cosines(vectors[queries], vectors[texts])})

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.long.volume < 20_000_000]


class CompressionDistance(Feature):
    """Normalised compression distance: near zero if one text adds little to the other's compressed size.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
    """

    default: ClassVar[bool] = False

    query: Column
    text: Column

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        (queries, query_rows), (texts, text_rows) = read_texts(data, self.query), read_texts(data, self.text)
        left, right = queries.to_pylist(), texts.to_pylist()
        together = _sizes([f"{left[i]} {right[j]}" for i, j in zip(query_rows, text_rows, strict=True)])
        apart = np.stack([_sizes(left)[query_rows], _sizes(right)[text_rows]])
        distance = (together - apart.min(axis=0)) / apart.max(axis=0)
        return named_pair(self.query, self.text, {"compression distance": distance})

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.is_main]


def _sizes(texts: list[str]) -> np.ndarray:
    return np.array([len(zlib.compress(text.encode(), wbits=-12)) for text in texts])
