"""Spelling correction that needs no dictionary beyond the competition's own text."""

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.feature.base import Column
from medalist.feature.data import Data
from medalist.feature.text.state import OnePass, TextState
from medalist.feature.text.tokens import CleanedText, as_column, read_tokens, strings
from medalist.feature.text.vectors import count_ngrams, extend, frequencies

_MOST_WORDS = 20_000
"""Suspects and known words are compared each with each, so only the most frequent of either take part."""


class Spelling(OnePass, CleanedText):
    """`column` with each word that `against` hardly uses replaced by a near one that it does, or cut in two.

    In new rows a word keeps the spelling that fitting gave it, and unseen words are corrected in the same way.

    Args:
        column: The text to correct.
        against: The well-spelt text, such as the titles beside the queries. By default the column itself.
        min_texts: A word is right if this many of the distinct well-spelt texts have it.
    """

    against: "Column | None" = None
    min_texts: int = 2

    def _apply(self, state: TextState, data: Data) -> pd.Series:
        tokens, own, other = read_tokens(data, self.column, self.against or self.column, state=state)
        counts, words = count_ngrams(tokens), tokens.vocabulary.to_pylist()
        used, trusted = frequencies(counts[np.unique(own)]), frequencies(counts[np.unique(other)])
        settled, fitted = state.learn("frequencies", lambda: (np.flatnonzero(used), trusted))
        if not state.fitting:
            used[settled] = 0
            trusted += extend(fitted, len(trusted))
        new = self._corrections(words, used, trusted, counts[own], counts[other])
        for word, spelling in (new | state.learn("corrections", lambda: new)).items():
            words[word] = spelling
        return as_column(tokens.take(np.arange(own.max(initial=-1) + 1)).respell(strings(words)).joined(), own)

    def _corrections(
        self, words: list[str], used: np.ndarray, trusted: np.ndarray, own: sparse.csr_matrix, other: sparse.csr_matrix
    ) -> dict[int, str]:
        """The new spellings by word number. `own` and `other` count the words of each row's two texts."""
        letters = np.array([len(word) if word.isalpha() else 0 for word in words] or [0])
        known = _most_frequent(trusted, (trusted >= self.min_texts) & (letters > 1))
        suspects = _most_frequent(used, (used > 0) & (trusted < self.min_texts) & (letters > 3))
        beside = (own[:, suspects].T @ other).tocsr()
        popularity = {words[word]: int(trusted[word]) for word in known}
        corrections = {}
        for index, (suspect, near) in enumerate(zip(suspects, _near(words, suspects, known), strict=True)):
            neighbours = set(beside.indices[beside.indptr[index] : beside.indptr[index + 1]].tolist())
            if self.against is not None and suspect in neighbours:
                continue
            # A word in the same row is the likeliest meaning, even if it is two slips away.
            choices = [
                (word in neighbours, -slips, trusted[word], word)
                for word, slips in near
                if slips == 1 or word in neighbours
            ]
            best = max(choices, default=None)
            halves = None if best and best[0] else _cut(words[suspect], popularity)
            corrections[int(suspect)] = halves or words[best[-1] if best else suspect]
        return corrections


def _most_frequent(counts: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    chosen = np.flatnonzero(eligible)
    return chosen[np.argsort(-counts[chosen], kind="stable")[:_MOST_WORDS]]


def _near(words: list[str], suspects: np.ndarray, known: np.ndarray) -> list[list[tuple[int, int]]]:
    """For each suspect, the known words within two edits (one for a short word), with that distance."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    choices = [words[word] for word in known]
    near = []
    for start in range(0, len(suspects), 1000):
        batch = [words[word] for word in suspects[start : start + 1000]]
        distances = cdist(batch, choices, scorer=OSA.distance, score_cutoff=2, dtype=np.uint8)
        for word, slips in zip(batch, distances, strict=True):
            close = np.flatnonzero(slips <= (2 if len(word) > 4 else 1))
            near.append(list(zip(known[close].tolist(), slips[close].tolist(), strict=True)))
    return near


def _cut(word: str, popularity: dict[str, int]) -> str | None:
    """Two known words that were run together."""
    cuts = [(min(popularity.get(word[:at], 0), popularity.get(word[at:], 0)), at) for at in range(3, len(word) - 2)]
    count, at = max(cuts, default=(0, 0))
    return f"{word[:at]} {word[at:]}" if count else None
