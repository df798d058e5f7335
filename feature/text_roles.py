"""What the text columns are for, judged by their values: prose on its own, or a query and the text that it found."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from medalist.feature.base import Column
from medalist.feature.survey import Survey
from medalist.feature.text_cleaning import CleanText
from medalist.feature.text_spelling import Spelling
from medalist.feature.text_tokens import UNSPACED

_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_]{3,5}")
_MOST_PAIRS = 4


@dataclass(frozen=True)
class Text:
    name: str
    length: float
    """The mean number of characters."""
    volume: float
    """The characters in all rows, which is what the time to make n-grams follows."""
    unspaced: bool
    """Whether it is mostly in a script without spaces, such as Chinese."""
    repeats: bool

    @property
    def stems(self) -> CleanText:
        return CleanText(self.name, stem=None) if self.unspaced else CleanText(self.name)


@dataclass(frozen=True)
class Pair:
    """Two columns that share more words within a row than between rows."""

    short: Text
    long: Text
    query: Column
    """The shorter column, cleaned."""
    is_main: bool
    """Whether `long` is the briefest text that goes with this query, as a title is and a description is not."""

    @property
    def text(self) -> Column:
        return self.long.stems

    @property
    def is_search(self) -> bool:
        return self.short.repeats and self.short.length < 60


def pairs(survey: Survey) -> list[Pair]:
    return survey.data.once("text pairs", lambda _: _find_pairs(survey))


def searches(survey: Survey) -> list[Pair]:
    """Each short, repeating query with its main text."""
    return [pair for pair in pairs(survey) if pair.is_search and pair.is_main]


def prose(survey: Survey) -> list[Text]:
    """The text columns whose own wording matters: all but queries, and the texts that a text query is matched to."""
    matched = [pair for pair in pairs(survey) if pair.is_search]
    taken = {text.name for pair in matched for text in (pair.short, pair.long)}
    return [_describe(survey, name) for name in survey.columns("text") if name not in taken]


def _values(survey: Survey, name: str) -> pd.Series:
    return survey.sample[name].iloc[:: -(-len(survey.sample) // 400)].astype("str").fillna("")


def _describe(survey: Survey, name: str) -> Text:
    values = _values(survey, name)
    length = float(values.str.len().mean())
    unspaced = bool(values.str.contains(f"[{UNSPACED}]").sum() > (values != "").sum() / 2)
    column = survey.sample[name]
    return Text(name, length, length * len(survey.data), unspaced, column.nunique() * 3 <= column.count())


def _find_pairs(survey: Survey) -> list[Pair]:
    if not (texts := survey.columns("text")):
        return []
    names = [*texts[:10], *survey.columns("category", "key")[:50]]
    words = {name: [set(_WORD.findall(value.lower())) for value in _values(survey, name)] for name in names}
    described = sorted((_describe(survey, name) for name in names if any(words[name])), key=lambda text: text.length)
    found: list[Pair] = []
    for short, long in combinations(described, 2):
        own, other = words[short.name], words[long.name]
        is_found_text = any(pair.is_search and pair.long is short for pair in found)
        if long.name not in texts or is_found_text or _shared(own, other) - _shared(own, other[::-1]) < 0.15:
            continue
        main = next((pair for pair in found if pair.short is short), None)
        query = short.stems if short.unspaced or not short.repeats else Spelling(short.stems, long.stems)
        found.append(Pair(short, long, main.query if main else query, is_main=main is None))
    return found[:_MOST_PAIRS]


def _shared(own: list[set[str]], other: list[set[str]]) -> float:
    return float(np.mean([len(a & b) / len(a) for a, b in zip(own, other, strict=True) if a and b] or [0]))
