"""Texts as flat arrays of token numbers, so that no Python loop runs over rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.relational.tables import Join
from medalist.feature.text.state import TextState
from medalist.runtime.errors import InputError, unknown

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
"""Scripts that are written without spaces. Each of their characters counts as a word."""
_TOKEN = rf"\d+(?:[./]\d+)*|(?:[^\P{{L}}{UNSPACED}]|\p{{M}})+|\S"

TextColumns: TypeAlias = "Data | Mapping[Column, pd.Series]"


@dataclass(frozen=True, eq=False)
class Tokens:
    """Tokenised texts. Text `i` is `vocabulary[ids[offsets[i]:offsets[i + 1]]]`.

    Args:
        ids: The number of every token of every text.
        offsets: Where each text starts in `ids`, and where the last one ends.
        vocabulary: The spelling of each number.
    """

    ids: np.ndarray
    offsets: np.ndarray
    vocabulary: pa.Array

    @classmethod
    def split(cls, texts: pa.Array) -> "Tokens":
        """Split `texts` at white space."""
        lists = pc.utf8_split_whitespace(texts)
        words = lists.flatten()
        encoded = words.dictionary_encode()
        tokens = cls(encoded.indices.to_numpy(), lists.offsets.to_numpy().astype(np.int64), encoded.dictionary)
        return tokens.keep(pc.binary_length(words).to_numpy() > 0)

    @classmethod
    def characters(cls, texts: pa.Array) -> "Tokens":
        """Split `texts` into characters."""
        points = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), np.uint32)
        ids, alphabet = pd.factorize(points)
        return cls(ids, _offsets(pc.utf8_length(texts).to_numpy()), strings(map(chr, alphabet)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each text."""
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """The text that each token is in."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def places(self) -> np.ndarray:
        """Each token's position in its text."""
        return np.arange(len(self.ids)) - self.offsets[self.owners]

    def renumber(self, state: TextState) -> "Tokens":
        """Number the tokens by the vocabulary in `state`, with unseen ones after it."""
        known = state.learn("vocabulary", lambda: self.vocabulary)
        if state.fitting:
            return self
        merged = pa.concat_arrays([known, self.vocabulary]).dictionary_encode()
        return Tokens(merged.indices.to_numpy()[len(known) :][self.ids], self.offsets, merged.dictionary)

    def matches(self, pattern: str) -> np.ndarray:
        """Return whether the regular expression `pattern` is found in each token."""
        return pc.match_substring_regex(self.vocabulary, pattern).to_numpy(zero_copy_only=False)[self.ids]

    def keep(self, chosen: np.ndarray) -> "Tokens":
        """Keep the tokens for which `chosen` is true."""
        return Tokens(self.ids[chosen], _offsets(chosen)[self.offsets], self.vocabulary)

    def without_punctuation(self) -> "Tokens":
        """Keep the tokens that have a letter or a digit."""
        return self.keep(self.matches(r"[\pL\pN]"))

    def take(self, texts: np.ndarray) -> "Tokens":
        """Return the texts at the positions `texts`, which may repeat."""
        lengths = self.lengths[texts]
        offsets = _offsets(lengths)
        sources = np.arange(offsets[-1]) + np.repeat(self.offsets[texts] - offsets[:-1], lengths)
        return Tokens(self.ids[sources], offsets, self.vocabulary)

    def respell(self, spellings: pa.Array) -> "Tokens":
        """Replace each word of the vocabulary by its entry in `spellings`: none, one or several words."""
        pieces = Tokens.split(spellings).take(self.ids)
        return Tokens(pieces.ids, pieces.offsets[self.offsets], pieces.vocabulary)

    def rewrite(self, change: Callable[[str], str]) -> "Tokens":
        """Replace each word by `change(word)`, which is called once for each distinct word."""
        return self.respell(strings(map(change, self.vocabulary.to_pylist())))

    def joined(self, separator: str = " ") -> pa.Array:
        """Return the texts as strings, with `separator` between their tokens."""
        lists = pa.LargeListArray.from_arrays(self.offsets, self.vocabulary.take(self.ids))
        return pc.binary_join(lists, pa.scalar(separator, pa.large_string()))

    def reduce(self, how: np.ufunc, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        """Combine one of `values` per token into one per text by `how`. A text without tokens gets `empty`."""
        result = np.full(len(self), empty, float)
        filled = self.lengths > 0
        result[filled] = how.reduceat(values.astype(float), self.offsets[:-1][filled])
        return result

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum the tokens' `values` in each text."""
        return self.reduce(np.add, values, 0)

    def first(self, values: np.ndarray) -> np.ndarray:
        """Pick the entry of `values` for each text's first token."""
        return self.total(np.where(self.places == 0, values, 0))

    def last(self, values: np.ndarray) -> np.ndarray:
        """Pick the entry of `values` for each text's last token."""
        return self.total(np.where(self.places == self.lengths[self.owners] - 1, values, 0))


class CleanedText(Feature):
    """The base of features whose output is already words with one space between them.

    Args:
        column: A column of text, or a feature that gives one.
    """

    default: ClassVar[bool] = False

    column: Column

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {source(self.column)}"


def strings(values: Iterable[str]) -> pa.Array:
    """Make an Arrow array of strings."""
    return pa.array(list(values), pa.large_string())


def tokenise(chunks: pa.Array) -> pa.Array:
    """Put a space after every word, number, punctuation mark and Chinese character."""
    return pc.replace_substring_regex(chunks, _TOKEN, r"\0 ")


def read_texts(data: TextColumns, column: Column) -> tuple[pa.Array, np.ndarray]:
    """Return a column's distinct texts, with blank as the empty one, and which of them each row has."""
    values = data[column]
    if not isinstance(values, pd.Series):
        raise InputError(f"{column!r} is not one column of text. Give a column's name, or a feature such as CleanText.")
    rows, texts = pd.factorize(values, use_na_sentinel=False)
    return strings(texts.astype("string").fillna("").tolist()), rows


def hash_texts(data: TextColumns, column: Column) -> np.ndarray:
    """Return a 64-bit hash of each row's text, by which equal texts are found in other rows."""
    texts, rows = read_texts(data, column)
    return pd.util.hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)[rows]


def hash_rows(data: TextColumns, columns: Iterable[Column]) -> np.ndarray:
    """Return a 64-bit hash of each row's texts in several columns."""
    hashes = np.column_stack([hash_texts(data, column) for column in columns])
    return pd.util.hash_pandas_object(pd.DataFrame(hashes), index=False).to_numpy()


def read_tokens(
    data: TextColumns, *columns: Column, unit: str = "word", state: TextState | None = None
) -> tuple[Any, ...]:
    """Return the tokens of the columns' distinct texts, then for each column which text each row has.

    Text that no feature has cleaned is put in lower case, tokenised and stripped of punctuation first. The columns
    share one vocabulary, which starts with that of `state`.
    """
    if unit not in ("word", "char"):
        raise unknown("unit", unit, ["word", "char"])
    parts: list[pa.Array] = []
    rows = []
    for column in columns:
        texts, which = read_texts(data, column)
        if unit == "word" and not isinstance(column, CleanedText):
            chunks = Tokens.split(pc.utf8_lower(texts))
            texts = chunks.respell(tokenise(chunks.vocabulary)).without_punctuation().joined()
        rows.append(which + sum(map(len, parts)))
        parts.append(texts)
    tokens = (Tokens.split if unit == "word" else Tokens.characters)(pa.concat_arrays(parts))
    return tokens.renumber(state or TextState()), *rows


def as_column(texts: pa.Array, rows: np.ndarray) -> pd.Series:
    """Undo `read_texts`."""
    return texts.take(rows).to_pandas()


def source(column: Column) -> str:
    """Return the name of the input column behind any cleaning, for naming outputs."""
    if isinstance(column, str):
        return column
    if isinstance(column, Join) and column.columns:
        return f"{column.table}.{column.columns if isinstance(column.columns, str) else column.columns[0]}"
    if hasattr(column, "column") and hasattr(column, "then"):
        return f"{source(column.column)} + {source(column.then)}"
    return source(column.column) if hasattr(column, "column") else column.name


def named(prefix: str, columns: dict[str, Any]) -> pd.DataFrame:
    """Make a frame of numbers whose column names start with `prefix`."""
    return pd.DataFrame({f"{prefix} {name}": np.asarray(values, np.float32) for name, values in columns.items()})


def named_pair(query: Column, text: Column, columns: dict[str, Any]) -> pd.DataFrame:
    """Make a frame of numbers that is named after two columns."""
    return named(f"{source(query)} / {source(text)}", columns)


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
