"""Which of a query's words a text has, and where."""

import numpy as np
import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import pairs
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import Tokens, named_pair, read_tokens
from medalist.feature.text.vectors import count_ngrams, extend, frequencies, idf, ratio, row_dots, tfidf

_QUALIFIER = "^(for|with|without|in|fit|fits|compat|compatible|by|from)$"
"""What follows one of these describes the thing and is not the thing: a "case for phone" is no phone."""


class WordOverlap(OnePass, Feature):
    """Shared words and longer n-grams: their count, share of the query, Jaccard, Dice, TF-IDF cosine and BM25.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
        longest: The most words in an n-gram.

    Example:
        WordOverlap(CleanText("query"), CleanText("title"), longest=3)
    """

    query: Column
    text: Column
    longest: int = 2

    def _apply(self, state: TextState, data: Data) -> pd.DataFrame:
        tokens, queries, texts = read_tokens(data, self.query, self.text, state=state)
        columns: dict[str, np.ndarray] = {}
        for size in range(1, self.longest + 1):
            ngrams = state.part(f"size {size}")
            counts = count_ngrams(tokens, (size, size), ngrams)
            asked, found = counts[queries].sign(), counts[texts].sign()
            shared, n_asked, n_found = row_dots(asked, found), np.diff(asked.indptr), np.diff(found.indptr)
            vectors = tfidf(counts, ngrams)
            columns |= {
                f"shared {size}-grams": shared,
                f"{size}-gram share": ratio(shared, np.where(n_found, n_asked, 0)),
                f"{size}-gram jaccard": ratio(shared, n_asked + n_found - shared),
                f"{size}-gram dice": ratio(2 * shared, n_asked + n_found),
                f"{size}-gram cosine": row_dots(vectors[queries], vectors[texts]),
            }
        return named_pair(self.query, self.text, columns | _weighted(state, tokens, queries, texts))

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile)]


class WordPositions(Feature):
    """Where in the text the query's words stand, and whether its first word, last word and numbers are there.

    Args:
        query: The shorter text: a column, or a feature such as `CleanText`.
        text: The text that it is compared with.
    """

    query: Column
    text: Column

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        tokens, queries, texts = read_tokens(data, self.query, self.text)
        asked = tokens.take(queries)
        first, last, count = locate(tokens, asked, texts)
        present, length = count > 0, tokens.lengths[texts]
        qualifiers = np.where(tokens.matches(_QUALIFIER) & (tokens.places > 0), tokens.places, np.inf)
        head = np.fmin(tokens.reduce(np.minimum, qualifiers), tokens.lengths)[texts]
        start, end = asked.reduce(np.fmin, first), asked.reduce(np.fmax, last)
        is_number = asked.matches(r"^\d")
        columns = {
            "first match": start,
            "first match share": ratio(start, length),
            "words after last match": length - 1 - end,
            "mean position": ratio(asked.total(np.nan_to_num(first)), asked.total(present) * length),
            "match density": ratio(asked.total(present), asked.reduce(np.fmax, first) - start + 1),
            "has first word": asked.first(present),
            "has last word": asked.last(present),
            "first word position": asked.first(first),
            "words after last word": length - 1 - asked.last(last),
            "last word to qualifier": head - 1 - asked.last(first),
            "share before qualifier": ratio(asked.total(first < head[asked.owners]), asked.lengths),
            "matches after qualifier": asked.total(first > head[asked.owners]),
            "last missing word": asked.lengths - asked.reduce(np.fmax, np.where(present, np.nan, asked.places)),
            "number share": ratio(asked.total(present & is_number), asked.total(is_number)),
            "missing words": asked.total(~present & ~is_number),
        }
        return named_pair(self.query, self.text, columns)

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(pair.query, pair.text) for pair in pairs(profile) if pair.is_main]


def locate(tokens: Tokens, asked: Tokens, texts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find each word of `asked` in its row's text: its first and last position (blank if absent) and its count."""
    cells = tokens.owners << 32 | tokens.ids
    order = np.argsort(cells, kind="stable")
    cells, places = cells[order], np.append(tokens.places[order], 0)
    wanted = texts[asked.owners] << 32 | asked.ids
    low, high = np.searchsorted(cells, wanted), np.searchsorted(cells, wanted, "right")
    return np.where(high > low, places[low], np.nan), np.where(high > low, places[high - 1], np.nan), high - low


def _weighted(state: TextState, tokens: Tokens, queries: np.ndarray, texts: np.ndarray) -> dict[str, np.ndarray]:
    """Matches weighted by how rare each word is among the texts."""

    def measure() -> tuple[np.ndarray, int, float]:
        distinct = np.unique(texts)
        return frequencies(count_ngrams(tokens)[distinct]), len(distinct), max(tokens.lengths[distinct].mean(), 1)

    texts_with_word, n_texts, mean_length = state.learn("texts", measure)
    asked = tokens.take(queries)
    count = locate(tokens, asked, texts)[2]
    # A word that only a new row's text has is in one text, as it would be had the row been fitted.
    texts_with_word = extend(texts_with_word, max(len(tokens.vocabulary), 1))[asked.ids]
    rarity = idf(np.maximum(texts_with_word, count > 0), n_texts)
    length = tokens.lengths[texts][asked.owners] / mean_length
    return {
        "bm25": asked.total(rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length))),
        "rarity share": ratio(asked.total(rarity * (count > 0)), asked.total(rarity)),
        "rarest match": asked.reduce(np.maximum, rarity * (count > 0)),
        "rarest miss": asked.reduce(np.maximum, rarity * (count == 0)),
        "matches": asked.total(count),
    }
