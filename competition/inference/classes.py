"""One target column: its numbers, or its classes and their order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.files.limits import MAX_CLASSES
from medalist.competition.files.table import Table, listed
from medalist.competition.inference.cells import is_blank
from medalist.competition.inference.values import Format, parse_column
from medalist.competition.inference.words import Levels, folded, plain_names
from medalist.competition.strings import STRING, contains
from medalist.runtime.errors import InputError

MOST_NUMBERED_CLASSES = 20
"""With no other hint, a whole-number target with more values than this is a quantity."""
NO_AND_YES = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("否", "是"))
_STRAY_SHARE = 0.01
_NUMBER = r"^\W{0,3}\d[\d.,' ]*(e[-+]?\d+)? ?[%\pL]{0,3}$"


def is_no_and_yes(classes: Sequence[str]) -> bool:
    """Whether `classes` are a negative and then a positive answer, in any letter case."""
    return tuple(label.lower().removesuffix(".0") for label in classes) in NO_AND_YES


@dataclass
class Target:
    """A target column of the labelled tables, end to end.

    Args:
        name: Its name.
        values: Numbers, or else words with one spelling for all variants in letter case.
        spelt: The cells.
        n_levels: The number of different values.
        format: How its numbers are spelt.
        strays: The cells that keep a column of numbers from being numbers.
        are_strays_rare: Whether they are too few to be classes.
    """

    name: str
    values: pd.Series
    spelt: pd.Series
    n_levels: int
    format: Format
    strays: Sequence[str] = ()
    are_strays_rare: bool = False

    @classmethod
    def of(cls, tables: Sequence[Table], name: str) -> "Target":
        """Read the column `name` of `tables`."""
        parsed = parse_column(tables, name, dayfirst=True)
        spelt = pd.concat([table.strings(name) for table in tables], ignore_index=True).str.strip()
        if parsed.values.dtype.kind == "f" and not parsed.strays:
            return cls(name, parsed.values, spelt, parsed.values.nunique(), parsed.format)
        words = parse_column(tables, name, dayfirst=True, kind="category").values
        values = Levels(Levels.fit(words, len(words)).spellings).apply(words).astype(STRING)
        # `NA` is a class among words, but not beside a pair such as yes and no, where it has to be a blank.
        unsure = is_blank(values) & (values.str.lower() != "none")
        values = values.mask(unsure) if values[~unsure].nunique() == 2 and unsure.mean() < 0.05 else values
        n_levels = values.nunique()
        is_number = contains(pd.Series(words.cat.categories), _NUMBER).to_numpy()
        is_quantity = is_number.sum() > max(MOST_NUMBERED_CLASSES, n_levels / 2)
        is_mostly_numbers = is_quantity or is_number[words.cat.codes[words.notna()]].mean() > 0.9
        strays = parse_column(tables, name, True, "number").strays if is_mostly_numbers else {}
        are_rare = sum(strays.values()) <= _STRAY_SHARE * len(values)
        is_odd = len(strays) < n_levels / 2 and (is_quantity or are_rare)
        return cls(name, values, spelt, n_levels, parsed.format, list(strays) if is_odd else [], are_rare)

    @property
    def is_numeric(self) -> bool:
        """Whether every label is a number."""
        return self.values.dtype.kind == "f"

    @property
    def is_whole(self) -> bool:
        """Whether every label is a whole number."""
        return self.is_numeric and not (self.values % 1 > 0).any()

    def classify(self, order: Sequence[object] | None) -> tuple[np.ndarray, tuple[str, ...]]:
        """Return each row's position among the classes, and the classes as the file spells them.

        Args:
            order: The user's `classes`. By default they are sorted.
        """
        if self.n_levels > MAX_CLASSES:
            raise InputError(
                f"The target {self.name!r} has {self.n_levels:,} classes, and the limit is {MAX_CLASSES:,}. "
                "Check --target and --metric, or merge the rare classes."
            )
        codes, levels = pd.factorize(self.values, sort=True)
        found, first = np.unique(codes, return_index=True)
        classes = self.spelt.iloc[first[found >= 0]].tolist()
        if not self.is_numeric:
            classes = [
                usual if usual.lower() == own.lower() else own for usual, own in zip(levels, classes, strict=True)
            ]
        if order is None and is_no_and_yes(classes[::-1]):
            order = classes[::-1]
        if order is not None:
            places = self._places(classes, labels := [str(label) for label in order])
            codes = np.append(places, -1)[codes]
            spelling = dict(zip(places, classes, strict=True))
            classes = [spelling.get(at, label) for at, label in enumerate(labels)]
        return np.where(codes < 0, np.nan, codes), tuple(classes)

    def _places(self, classes: list[str], order: list[str]) -> np.ndarray:
        for plain in (plain_names, folded):
            known, ours = (pd.Index(plain(pd.Series(labels, dtype=STRING))) for labels in (order, classes))
            if known.is_unique and ours.is_unique and (places := known.get_indexer(ours)).min() >= 0:
                return places
        raise InputError(f"`classes` must list each label of {self.name!r} once: {listed(classes, 20)}.")
