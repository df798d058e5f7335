"""The size and shape of a text, whatever it says."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from medalist.feature.base import Column, Feature
from medalist.feature.data import Data
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.roles import texts
from medalist.feature.text.tokens import Tokens, named, read_texts, source
from medalist.feature.text.vectors import count_ngrams, ratio

_MARKS = {
    "capitals": r"\p{Lu}", "digits": r"\d", "punctuation": r"\pP", "commas": "[,，]", "stops": "[.。]",
    "semicolons": "[;:；：]", "questions": "[?？]", "exclamations": "[!！]", "quotes": "[\"'“”]",
    "tags": "[#@]|https?://",
}  # fmt: skip


class TextCounts(Feature):
    """Characters, words, word length, repetition, and the share of capitals, digits and kinds of punctuation.

    Args:
        column: A column of text.
    """

    column: Column

    def transform(self, state: None, data: Data) -> pd.DataFrame:
        distinct, rows = read_texts(data, self.column)
        words, characters = Tokens.split(distinct), pc.utf8_length(distinct).to_numpy()
        columns = {
            "characters": characters,
            "words": words.lengths,
            "word length": ratio(words.total(pc.utf8_length(words.vocabulary).to_numpy()[words.ids]), words.lengths),
            "distinct words": ratio(np.diff(count_ngrams(words).indptr), words.lengths),
        }
        for name, pattern in _MARKS.items():
            per_word = pc.count_substring_regex(words.vocabulary, pattern).to_numpy()
            columns[name] = ratio(words.total(per_word[words.ids]), characters)
        return named(source(self.column), {name: values[rows] for name, values in columns.items()})

    @classmethod
    def suggest(cls, profile: DataProfile) -> list[Feature]:
        return [cls(text.column) for text in texts(profile)]
