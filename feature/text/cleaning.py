"""From raw text to words and spaces, which the other text features read."""

import html
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from medalist.feature.base import Column
from medalist.feature.data import Data
from medalist.feature.text.tokens import CleanedText, Tokens, as_column, read_texts, read_tokens, strings, tokenise
from medalist.runtime.errors import unknown

MARKUP = r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->|</?[a-z][^<>]*>"
_NOISE = re.compile(rf"{MARKUP}|(?<=http)s?://\S+")
_STOP_WORDS = (
    "a about after all also am an and any are as at be been but by can could did do does for from had has have he her "
    "him his how i if in into is it its me my of on or our she so than that the their them then there these they this "
    "those to was we were what when which who will with would you your 的 了 是 在 和 也 就 都"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_UNITS = {
    "inch": "inches", "ft": "foot feet", "yd": "yard yards yds", "mm": "millimeter millimeters millimetre millimetres",
    "cm": "centimeter centimeters centimetre centimetres", "sq": "square", "cu": "cubic", "lb": "lbs pound pounds",
    "oz": "ounce ounces", "kg": "kgs kilogram kilograms", "gal": "gallon gallons gals", "qt": "quart quarts",
    "liter": "liters litre litres l", "volt": "volts v", "watt": "watts w", "amp": "amps ampere amperes",
    "hp": "horsepower", "gb": "gigabyte gigabytes", "tb": "terabyte terabytes", "pack": "pk packs",
    "piece": "pc pcs pieces", "degree": "degrees deg °", "percent": "%", "x": "by × *",
}  # fmt: skip
_AFTER_NUMBER = {"in": "inch", '"': "inch", "”": "inch", "'": "ft", "’": "ft"} | {
    spelling: unit for unit, spellings in _UNITS.items() for spelling in spellings.split()
}


def without_noise(text: str) -> str:
    """Remove markup, and all of a link but "http". They would take many of a pretrained model's tokens."""
    return html.unescape(_NOISE.sub(" ", text))


class CleanText(CleanedText):
    """A column as words with one space between them. The steps run in the order of the arguments.

    Args:
        column: A column of text.
        html: Remove tags, scripts and styles, and decode entities.
        lower: Put it in lower case.
        units: Spell numbers and the units after them in one way: `5 in.`, `5"` and `five inches` become `5 inch`.
        punctuation: Keep each mark as a word.
        synonyms: Words or phrases, such as known misspellings, and what replaces each.
        stop_words: Words to drop. True is a short English and Chinese list.
        stem: The language of the Snowball stemmer, or None for no stemming.

    Example:
        Tfidf(CleanText("title", synonyms={"fridge": "refrigerator"}, stop_words=True))
    """

    html: bool = True
    lower: bool = True
    units: bool = True
    punctuation: bool = False
    synonyms: Mapping[str, str] | None = None
    stop_words: bool | Sequence[str] = False
    stem: str | None = "english"

    def transform(self, state: None, data: Data) -> pd.Series:
        texts, rows = read_texts(data, self.column)
        words = self._words(texts)
        if self.synonyms:
            phrases, replacements = (self._words(strings(side)) for side in (self.synonyms, self.synonyms.values()))
            table = dict(zip(phrases.joined().to_pylist(), replacements.joined().to_pylist(), strict=True))
            words = Tokens.split(strings(_replace_phrases(words.joined().to_pylist(), table)))
        if self.stop_words:
            listed = _STOP_WORDS if self.stop_words is True else self.stop_words
            dropped = {word.lower() for word in (listed.split() if isinstance(listed, str) else listed)}
            words = words.rewrite(lambda word: "" if word.lower() in dropped else word)
        if self.stem:
            stem = _stemmer(self.stem)
            words = words.rewrite(lambda word: stem(word.lower()) if len(word) > 3 and word.isalpha() else word)
        return as_column(words.joined(), rows)

    def _words(self, texts: pa.Array) -> Tokens:
        chunks = Tokens.split(pc.replace_substring_regex(texts, MARKUP, " ") if self.html else texts)
        spellings = strings(map(html.unescape, chunks.vocabulary.to_pylist())) if self.html else chunks.vocabulary
        spellings = pc.utf8_lower(spellings) if self.lower else spellings
        if self.units:
            spellings = pc.replace_substring_regex(spellings, r"(\d),(\d{3})\b", r"\1\2")
            spellings = pc.replace_substring_regex(spellings, "''", '"')
        if not self.punctuation:
            spellings = pc.replace_substring_regex(spellings, r"(\pL)['’]s\b", r"\1")
        words = chunks.respell(tokenise(spellings))
        words = _normalise_units(words) if self.units else words
        return words if self.punctuation else words.without_punctuation()


class JoinText(CleanedText):
    """The words of `column`, then the first `max_words` of `then`: a title and the start of its description.

    Args:
        column: The first text.
        then: The text whose start is appended.
        max_words: How many words of `then` to take.
    """

    then: Column
    max_words: int = 50

    def transform(self, state: None, data: Data) -> pd.Series:
        tokens, first, second = read_tokens(data, self.column, self.then)
        starts = tokens.keep(tokens.places < self.max_words).joined()
        return (as_column(tokens.joined(), first) + " " + as_column(starts, second)).str.strip()


def _normalise_units(words: Tokens) -> Tokens:
    digits = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}
    plain = [digits.get(word, word) for word in words.vocabulary.to_pylist()]
    words = Tokens(words.ids, words.offsets, strings(plain))
    is_number = words.matches(r"^\d")
    # A hyphen may stand between a number and its unit, as in "18-volt".
    ends_number = is_number | (words.matches("^-$") & np.roll(is_number, 1) & (words.places > 0))
    after_number = np.roll(ends_number, 1) & (words.places > 0)
    either = strings([*plain, *(_AFTER_NUMBER.get(word, word) for word in plain)])
    return Tokens(words.ids + len(plain) * after_number, words.offsets, either).respell(either)


def _replace_phrases(texts: list[str], table: dict[str, str]) -> list[str]:
    longest_first = "|".join(map(re.escape, sorted(filter(None, table), key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\S)(?:{longest_first})(?!\S)")
    return [pattern.sub(lambda found: table.get(found[0], ""), text) for text in texts]


def _stemmer(language: str) -> Callable[[str], str]:
    if language not in Stemmer.algorithms():
        raise unknown("stemmer language", language, Stemmer.algorithms())
    return Stemmer.Stemmer(language, 0).stemWord
