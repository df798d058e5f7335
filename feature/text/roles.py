"""What the text columns are for, judged by their values: prose on its own, or a query and the text that it found."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from medalist.feature.base import Column
from medalist.feature.engine.profile import DataProfile
from medalist.feature.relational.side_rows import find_links
from medalist.feature.relational.tables import Join
from medalist.feature.text.cleaning import CleanText, JoinText
from medalist.feature.text.spelling import Spelling
from medalist.feature.text.tokens import UNSPACED, strings

_WORD = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_]{3,5}")
_SAMPLE = 400
_MOST_PAIRS = 5


@dataclass(frozen=True, eq=False)
class Text:
    """What a sample of a text column shows.

    Args:
        column: Its name, or the `Join` that brings it from a side table.
        length: The mean number of characters.
        volume: The characters in all rows, which the time to make n-grams follows.
        unspaced: Whether it is mostly in a script without spaces, such as Chinese.
        repeats: Whether it has three or more rows for each distinct value.
        sample: The words of some evenly spaced rows.
    """

    column: Column
    length: float
    volume: float
    unspaced: bool
    repeats: bool
    sample: list[set[str]]

    @property
    def stems(self) -> CleanText:
        """The column cleaned for matching: stemmed, and with one spelling for each unit."""
        return CleanText(self.column, stem=None) if self.unspaced else CleanText(self.column)

    @property
    def style(self) -> CleanText:
        """The column with its stop words, endings and punctuation, which carry style and tone."""
        return CleanText(self.column, units=False, punctuation=True, stem=None)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns that share more words within a row than between rows.

    Args:
        short: The column with the shorter texts.
        long: The other one.
        query: The shorter column, cleaned.
        text: The longer one, cleaned.
        is_main: Whether `long` is the briefest text that goes with this query, as a title is and a description is not.
    """

    short: Text
    long: Text
    query: Column
    text: Column
    is_main: bool

    @property
    def is_search(self) -> bool:
        """Whether the shorter column is brief and repeats, as a search query does."""
        return self.short.repeats and self.short.length < 60


def texts(profile: DataProfile) -> list[Text]:
    """Return the text columns, with those of side tables that have one row per key."""
    return profile.once(_find_texts)


def pairs(profile: DataProfile) -> list[Pair]:
    """Return the pairs of columns that share words within a row."""
    return profile.once(_find_pairs)


def searches(profile: DataProfile) -> list[Pair]:
    """Return each short, repeating query with its main text."""
    return [pair for pair in pairs(profile) if pair.is_search and pair.is_main]


def prose(profile: DataProfile) -> list[Text]:
    """Return the texts whose own wording matters: all but a search's query and what it found.

    A "query" that is nearly always in its text is only a tag, and leaves that text as prose.
    """
    found = [pair for pair in pairs(profile) if pair.is_search]
    tags = [pair.short for pair in found if pair.is_main and _shared(pair.short.sample, pair.long.sample) > 0.85]
    taken = [text for pair in found if pair.short not in tags for text in (pair.short, pair.long)]
    return [text for text in texts(profile) if text not in taken]


def _describe(column: Column, values: pd.Series) -> Text:
    sample = values.iloc[:: -(-len(values) // _SAMPLE)].astype("string").fillna("")
    length = float(sample.str.len().mean())
    in_script = pc.match_substring_regex(strings(sample), f"[{UNSPACED}]")
    unspaced = bool(in_script.true_count > (sample != "").sum() / 2)
    first = values.iloc[:200_000]
    words = [set(_WORD.findall(value[:2000].lower())) for value in sample]
    return Text(column, length, length * len(values), unspaced, first.nunique() * 3 <= first.count(), words)


def _find_texts(profile: DataProfile) -> list[Text]:
    found = [_describe(name, profile.data[name]) for name in profile.columns("text")]
    for link in profile.once(find_links):
        for name, kind in profile.data.table_kinds[link.table].items():
            if kind == "text" and not link.many and name not in (*link.on.values(), *profile.columns("text")):
                join = Join(link.table, link.on, [name], link.via)
                found.append(_describe(join, join.compute(profile.data).iloc[:, 0]))
    return found


def _find_pairs(profile: DataProfile) -> list[Pair]:
    if not (written := texts(profile)[:10]):
        return []
    # A query with few distinct values is read as a category.
    labels = [_describe(name, profile.data[name]) for name in profile.columns("category", "key")[:50]]
    found: list[Pair] = []
    for short, long in combinations(sorted([*written, *labels], key=lambda text: text.length), 2):
        if long not in written or any(pair.is_search and pair.long is short for pair in found):
            continue
        if _shared(short.sample, long.sample) - _shared(short.sample, long.sample[::-1]) > 0.15:
            main = next((pair for pair in found if pair.short is short), None)
            query = Spelling(short.stems, long.stems) if short.repeats and not short.unspaced else short.stems
            found.append(Pair(short, long, main.query if main else query, long.stems, is_main=main is None))
            if main and long.volume < 20_000_000:
                found.append(Pair(short, long, main.query, JoinText(main.text, long.stems), is_main=False))
    return found[:_MOST_PAIRS]


def _shared(own: list[set[str]], other: list[set[str]]) -> float:
    return float(np.mean([len(a & b) / len(a) for a, b in zip(own, other, strict=True) if a and b] or [0]))
