"""Closeness by equal values: whether test rows share a key with training as often as training rows do."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.splitter.columns import levels_of
from medalist.splitter.evidence import is_significant, twin_evidence

FEWEST_GROUPS = 5
NEARLY_ALL = 0.98
LEAST_EXCESS = 0.05


@dataclass(frozen=True)
class Overlap:
    """How the values of a key are shared between known rows and new ones. Blanks are left out.

    Args:
        by: The columns whose values together are the key.
        groups: The number of distinct values in the known rows.
        unseen: The share of new rows whose value no known row has.
        by_chance: The share of known rows whose value no other known row has: `unseen` after a random split.
        apart: The evidence that `unseen` is above that, in nats.
        even: The evidence that each group has the same share of new rows, more exactly than chance allows.
    """

    by: tuple[str, ...]
    groups: int
    unseen: float
    by_chance: float
    apart: float
    even: float

    @classmethod
    def of(cls, by: tuple[str, ...], known: np.ndarray, new: np.ndarray) -> "Overlap | None":
        """Measure the overlap, or return None if one side is all blank.

        Args:
            by: The names of the key's columns.
            known: The key's code in each known row, and -1 where it is blank.
            new: The same for the new rows.
        """
        known, new = known[known >= 0], new[new >= 0]
        if not len(known) or not len(new):
            return None
        levels = max(known.max(), new.max()) + 1
        in_known, in_new = np.bincount(known, minlength=levels), np.bincount(new, minlength=levels)
        unseen, by_chance = float(in_new[in_known == 0].sum() / len(new)), float(np.sum(in_known == 1) / len(known))
        apart = twin_evidence(1 - by_chance, len(known), 1 - unseen, len(new))
        return cls(by, int(np.count_nonzero(in_known)), unseen, by_chance, apart, _evenness(in_known, in_new))

    @property
    def excess(self) -> float:
        """How much more often a new row is unseen than after a random split."""
        return self.unseen - self.by_chance

    @property
    def is_whole(self) -> bool:
        """Whether next to no group is on both sides."""
        return self.unseen >= NEARLY_ALL

    def is_held_apart(self, comparisons: int = 1) -> bool:
        """Tell whether groups were kept apart on purpose.

        Args:
            comparisons: How many keys were looked at.
        """
        return self.excess > LEAST_EXCESS and is_significant(self.apart, comparisons)

    def is_stratified(self, comparisons: int = 1) -> bool:
        """Tell whether every group was shared out on purpose.

        Args:
            comparisons: How many keys were looked at.
        """
        return self.unseen < 1 - NEARLY_ALL and self.groups >= 20 and is_significant(self.even, comparisons)


def _evenness(in_known: np.ndarray, in_new: np.ndarray) -> float:
    """Chernoff's bound on the lower tail of chi-square, over the groups that are large enough for it."""
    sizes, share = in_known + in_new, in_new.sum() / (in_known.sum() + in_new.sum())
    large = sizes * min(share, 1 - share) >= 1
    if sizes[large].sum() < sizes.sum() / 2:
        return 0.0
    expected = sizes[large] * share
    scatter = max(float(np.mean((in_new[large] - expected) ** 2 / (expected * (1 - share)))), 0.01)
    return float((large.sum() - 1) / 2 * (scatter - 1 - np.log(scatter))) if scatter < 0.5 else 0.0


def key_levels(competition: Competition, known: np.ndarray, new: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the codes of each column that could name a group: dates by day, keys, text, categories and some numbers.

    Args:
        competition: Whose columns to look at.
        known: The rows on one side.
        new: The rows on the other.
    """
    for kind in ("date", "key", "text", "category", "number"):
        for name in competition.columns(kind):
            if kind == "number" and not _may_number_groups(competition.rows[name].to_numpy(), known, new):
                continue
            levels = levels_of(competition, name)
            if (levels >= 0).mean() >= 0.5:
                yield name, levels


def _may_number_groups(values: np.ndarray, known: np.ndarray, new: np.ndarray) -> bool:
    """A quick look, as there may be thousands of columns: whole numbers that the two sides do not seem to share."""
    here, there = (values[rows[:: len(rows) // 500 + 1]] for rows in (known, new))
    return bool((np.floor(here) == here).all() and not np.isin(there, here).any())


def train_test_overlaps(competition: Competition) -> list[Overlap]:
    """Return the overlap of train and test in each single column that could name a group.

    Args:
        competition: Whose rows to compare.
    """
    train, test = np.arange(competition.n_train), competition.test_rows
    found = (Overlap.of((name,), codes[train], codes[test]) for name, codes in key_levels(competition, train, test))
    return [overlap for overlap in found if overlap and overlap.groups >= FEWEST_GROUPS]
