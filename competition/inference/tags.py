"""A target whose cells hold several labels each. Every label becomes a binary target."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """

    column: str
    joiner: str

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
        return {label.strip() for label in cell.split(self.joiner.strip() or None)} - {""}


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
    for joiner in _JOINERS:
        if contains(cells, joiner.replace("|", r"\|")).any():
            tags = Tags(target.name, joiner)
            sets = {frozenset(tags.labels_in(cell)) for cell in cells}
            labels = frozenset().union(*sets)
            combine = len(sets) > (1.5 if joiner == " " else 1) * len(labels) and len(set(map(len, sets))) > 1
            if is_expected or combine or labels == set(outputs):
                return tags
    return None
