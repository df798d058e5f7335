"""A target whose cells hold several labels each. Every label becomes a binary target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from medalist.competition.files.limits import MAX_CLASSES
from medalist.competition.inference.classes import Target
from medalist.competition.strings import contains
from medalist.runtime.errors import InputError

_JOINERS = ("|", "; ", ";", ", ", ",", " ")


@dataclass(frozen=True)
class Tags:
    """Several labels in one cell.

    Args:
        column: The target column.
        joiner: What stands between the labels.
        is_list: Whether a cell is spelt as a Python list, such as `['a', 'b']`.
    """

    column: str
    joiner: str
    is_list: bool = False

    def split(self, cells: pd.Series) -> tuple[tuple[str, ...], np.ndarray]:
        """Return the labels, and rows x labels with 1 where one of the `cells` has the label. A blank has none."""
        codes, distinct = pd.factorize(cells)
        sets = [self.labels_in(cell) for cell in distinct]
        places = {label: at for at, label in enumerate(sorted(set().union(*sets)))}
        if len(places) > MAX_CLASSES:
            raise InputError(
                f"The target {self.column!r} has {len(places):,} labels, and the limit is {MAX_CLASSES:,}. "
                "Check --target and --metric, or remove the rare labels."
            )
        marks = np.zeros((len(sets) + 1, len(places)))
        for row, labels in enumerate(sets):
            marks[row, [places[label] for label in labels]] = 1
        return tuple(places), marks[codes]

    def labels_in(self, cell: str) -> set[str]:
        """Return the labels in one `cell`."""
        parts = cell.split(self.joiner.strip() or None)
        return {label.strip(" []'\"" if self.is_list else None) for label in parts} - {""}

    def join(self, labels: Sequence[str]) -> str:
        """Return the cell that holds `labels`."""
        return str(list(labels)) if self.is_list else self.joiner.join(labels)

    def as_shown(self, shown: pd.Series, labels: Sequence[str]) -> "Tags":
        """Return the spelling that the sample's cells `shown` have, if they join known `labels`, or else this one."""
        for tags in _spellings(self.column, shown):
            if len(found := set().union(*map(tags.labels_in, shown))) > 1 and found <= set(labels):
                return tags
        return replace(self, joiner=" ", is_list=False) if self.is_list and not _are_lists(shown) else self


def find_tags(target: Target, outputs: Sequence[str], is_expected: bool) -> Tags | None:
    """Tell labels that combine freely from classes with several words, such as `very low`.

    Args:
        target: The only target.
        outputs: The sample's prediction columns.
        is_expected: Whether the metric or the file's format says that there are several labels.
    """
    cells = target.spelt.dropna().drop_duplicates()
    if target.is_numeric or target.strays or set(cells) <= set(outputs):
        return None
    for tags in _spellings(target.name, cells):
        sets = {frozenset(tags.labels_in(cell)) for cell in cells}
        labels = frozenset().union(*sets)
        combine = len(sets) > (1.5 if tags.joiner == " " else 1) * len(labels) and len(set(map(len, sets))) > 1
        if is_expected or combine or tags.is_list or labels == set(outputs):
            return tags
    return None


def _spellings(column: str, cells: pd.Series) -> Iterator[Tags]:
    for joiner in _JOINERS:
        if cells.str.contains(joiner, regex=False).any():
            yield Tags(column, joiner, _are_lists(cells))


def _are_lists(cells: pd.Series) -> bool:
    return bool(contains(cells, r"^\[.*\]$").all())
