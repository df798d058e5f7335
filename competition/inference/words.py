"""Columns of words: which cells are blank, and which spellings are one level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.inference.cells import BLANK_WORDS, BLANKS, Cells
from medalist.competition.inference.numbers import NumberFormat
from medalist.competition.strings import STRING, contains, fullmatch, substitute

_MOST_REMEMBERED = 50_000
INTEGER = r"0|-?[1-9]\d{0,14}"
"""Short enough to stay exact as a float."""


@dataclass(frozen=True)
class WordFormat:
    """How a column spells its words.

    Args:
        real: The words such as `na` and `none` that are levels here, and not blanks.
        empty: The level that an empty cell stands for, where the files had `NA` and no empty cells.
        numbers: The format of the numbers, if the words are numbers that name things.
    """

    real: frozenset[str] = frozenset()
    empty: str | None = None
    numbers: NumberFormat | None = None

    @classmethod
    def fit(cls, parts: Sequence[Cells]) -> "WordFormat":
        """Find the format from all of `parts`. A file with `NA` where another has empty cells means blank by it."""
        unsure = [part.spellings[~part.is_filled] for part in parts]
        has_blanks = [
            (part.codes < 0).any() or cells.str.lower().isin(BLANKS).any()
            for part, cells in zip(parts, unsure, strict=True)
        ]
        deciding = [cells for cells, blanks in zip(unsure, has_blanks, strict=True) if blanks or not any(has_blanks)]
        real = {word for cells in deciding for word in cells if word.lower() in BLANK_WORDS}
        return cls(frozenset(map(str.lower, real)), real.pop() if len(real) == 1 and not any(has_blanks) else None)

    def read_all(self, parts: Sequence[Cells]) -> pd.Series:
        """The rows of all `parts` end to end, as a category with sorted levels."""
        names = [self._names(part) for part in parts]
        positions, levels = pd.factorize(pd.concat(names, ignore_index=True), sort=True)
        own = np.split(positions, np.cumsum([len(name) for name in names])[:-1])
        codes = np.concatenate([part.spread(found, -1) for part, found in zip(parts, own, strict=True)])
        words = pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels, dtype=STRING)))
        if self.empty is None or not words.hasnans:
            return words
        return words.cat.set_categories(words.cat.categories.union(pd.Index([self.empty], STRING))).fillna(self.empty)

    def _names(self, part: Cells) -> pd.Series:
        if self.numbers is None:
            return part.spellings.where(part.is_filled | part.spellings.str.lower().isin(self.real))
        values = self.numbers.read(part)
        is_name = (
            fullmatch(part.spellings, r"\d+(\.0)?") & (np.floor(values) == values) & ~contains(part.spellings, "%")
        )
        return plain_names(part.spellings).where(is_name | np.isnan(values), number_names(values)).where(part.is_filled)


@dataclass(frozen=True)
class Levels:
    """The levels of a category or key.

    Args:
        spellings: The spellings that stand for all their variants in letter case and spacing.
        are_integers: Whether the levels are integers and not strings.
    """

    spellings: tuple[str, ...] = ()
    are_integers: bool = False

    @classmethod
    def fit(cls, column: pd.Series, n_train: int) -> "Levels":
        """Find the levels of `column`. Each takes the commonest spelling among the first `n_train` rows."""
        if column.dtype.kind == "f":
            return cls(are_integers=not ((column % 1 > 0) | (column.abs() >= 1e15)).any())
        levels = pd.Series(column.cat.categories)
        if len(levels) and fullmatch(levels, INTEGER).all():
            return cls(are_integers=True)
        if len(levels) > _MOST_REMEMBERED or not contains(levels, r"\p{Lu}|\p{Ll}|\s").any():
            return cls()
        counts = np.bincount(column.cat.codes.to_numpy()[:n_train].astype(int) + 1, minlength=len(levels) + 1)[1:]
        if _case_matters(levels[counts > 0]):
            return cls()
        commonest_first = levels.iloc[np.argsort(-counts, kind="stable")]
        return cls(tuple(commonest_first[~folded(commonest_first).duplicated()].tolist()))

    def apply(self, column: pd.Series) -> pd.Series:
        """Turn a `column` of numbers or words into a category with these levels, and any new ones."""
        if column.dtype.kind == "f" and self.are_integers:
            codes, numbers = pd.factorize(column.where((column % 1 == 0) & (column.abs() < 1e15)), sort=True)
            return pd.Series(pd.Categorical.from_codes(codes, numbers.astype("int64")))
        if column.dtype.kind == "f":
            codes, numbers = pd.factorize(column, sort=True)
            names = number_names(numbers.to_numpy())
        else:
            codes, names = column.cat.codes.to_numpy(), pd.Series(column.cat.categories, dtype=STRING)
        if self.are_integers:
            names = plain_names(names)
            kept = fullmatch(names, INTEGER).to_numpy()
            names = names[kept].astype("int64")
        else:
            kept = np.ones(len(names), bool)
            if self.spellings:
                known = pd.Series(self.spellings, dtype=STRING)
                places = pd.Index(folded(known)).get_indexer(folded(names))
                names = names.mask(places >= 0, known.take(places).set_axis(names.index))
        positions = np.full(len(kept) + 1, -1)
        positions[:-1][kept], levels = pd.factorize(names, sort=True)
        return pd.Series(pd.Categorical.from_codes(positions[codes], levels))


def folded(spellings: pd.Series) -> pd.Series:
    """One spelling for all variants in letter case and spacing."""
    return substitute(spellings.str.lower(), r"\s+", " ")


def number_names(values: np.ndarray) -> pd.Series:
    """Numbers as the names of levels: `7`, never `7.0`."""
    whole = (values == np.round(values)) & (np.abs(values) < 2.0**63)
    names = pd.Series(np.where(whole, values, 0).astype(np.int64)).astype(STRING)
    return names if whole.all() else names.where(whole, pd.Series(values).astype(STRING))


def plain_names(spellings: pd.Series) -> pd.Series:
    """One spelling for `7`, `007` and `7.0`, so that keys match between files."""
    return substitute(spellings.str.strip(), r"^0*(\d+)([.,]0)?$", r"\1")


def _case_matters(levels: pd.Series) -> bool:
    """Whether one file tells codes such as `kr`, `kR` and `KR` apart. `Yes` and `yes` are no codes."""
    alike = levels[folded(levels).duplicated(keep=False)]
    if alike.empty or folded(levels).nunique() <= 3:
        return False
    is_word = fullmatch(alike, r".*\s.*|\pL{3,}|(?i:no)") & ~contains(alike, r"^\S*\p{Ll}\p{Lu}\S*$")
    return bool(alike.str.len().median() <= 2 or len(levels) > 64) and not is_word.mean() > 0.8
