"""Which texts a pretrained encoder should read, and which encoders suit them."""

import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

from medalist.feature.base import Column, Feature
from medalist.feature.engine.profile import DataProfile
from medalist.feature.text.hub import SMALL_ENGLISH
from medalist.feature.text.pretrained import EmbeddingSimilarity, SentenceEmbedding
from medalist.feature.text.roles import Text, pairs, prose

STATIC_ENGLISH = "minishlab/potion-base-8M"
SMALL_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SMALL_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LARGE_ENGLISH = "sentence-transformers/all-mpnet-base-v2"
LARGE_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"

_SAMPLE = 500
_ENGLISH = re.compile(r"\b(the|and|of|to|with|for|is|this|that|it|you)\b")
_OTHER_LANGUAGES = re.compile(
    r"\b(de|la|le|les|et|est|une|que|el|los|las|con|para|por|não|um|uma|che|di|il|non|und|der|das|ist|nicht|ein|mit"
    r"|für|het|een|niet|och|att|det|og|ikke|yang|dan|tidak|ini|nie|się|jest|bir|ve|bu|na|ya|kwa|ang|ng|hai|nahi)\b"
)
"""Common words of other languages in the Latin script."""


@dataclass(frozen=True, eq=False)
class Reading:
    """The text, or the two texts, that say most about a row.

    Args:
        columns: One or two. Of a pair, the shorter comes first.
        sample: Their values in some evenly spaced rows.
        distinct_rows: How many rows' worth of text is left once repeats are taken out.
        is_pair: Whether they are two texts that share words.
        is_search: Whether they are a query and what it found.
    """

    columns: list[Column]
    sample: pd.DataFrame
    distinct_rows: float
    is_pair: bool
    is_search: bool

    @classmethod
    def of(cls, profile: DataProfile) -> Self | None:
        """Return the first main pair, or else the longest prose, or None if there is no text.

        Args:
            profile: The competition's rows.
        """
        written = sorted(prose(profile), key=lambda text: -text.length)
        # A tag that is nearly always in its text adds nothing to it.
        pair = next((p for p in pairs(profile) if p.is_main and not (p.is_search and p.long in written)), None)
        chosen = [pair.short, pair.long] if pair else [t for t in written[:2] if t is written[0] or t.length > 30][::-1]
        if not chosen:
            return None
        values = pd.concat([_values(profile, text) for text in chosen], axis=1, ignore_index=True)
        distinct = sum(values[place].nunique() * text.length for place, text in enumerate(chosen))
        return cls(
            [text.column for text in chosen],
            values.iloc[:: -(-len(values) // _SAMPLE)].astype("string").fillna(""),
            distinct / (sum(text.length for text in chosen) or 1),
            is_pair=pair is not None,
            is_search=pair is not None and pair.is_search,
        )

    @property
    def is_english(self) -> bool:
        """Whether nearly all letters are ASCII, and the common words of English outnumber those of other languages."""
        written = " ".join(text[:1000] for text in self.sample.to_numpy().ravel()).lower()
        letters = "".join(filter(str.isalpha, written))
        is_ascii = len(letters.encode("ascii", "ignore")) >= 0.95 * len(letters)
        return is_ascii and len(_OTHER_LANGUAGES.findall(written)) <= len(_ENGLISH.findall(written)) / 2

    def models(self) -> tuple[str, str, str]:
        """Return a small model to embed with, a small one to fine-tune, and a large one for both."""
        if not self.is_english:
            return SMALL_MULTILINGUAL, SMALL_MULTILINGUAL, LARGE_MULTILINGUAL
        return SMALL_ENGLISH, SMALL_RERANKER if self.is_search else SMALL_ENGLISH, LARGE_ENGLISH

    def embeddings(self, model: str) -> list[Feature]:
        """Return the frozen features: a search's similarities, or else each text's vector, and a pair's similarities.

        Args:
            model: A name on the Hugging Face hub, or a folder.
        """
        vectors = [SentenceEmbedding(column, model) for column in self.columns]
        similarity = [EmbeddingSimilarity(*vectors)] if self.is_pair else []
        return [*([] if self.is_search else vectors), *similarity]


def _values(profile: DataProfile, text: Text) -> pd.Series:
    column = text.column
    values = profile.data[column] if isinstance(column, str) else column.compute(profile.data).iloc[:, 0]
    return values.reset_index(drop=True)
