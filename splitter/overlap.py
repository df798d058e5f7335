"""Measuring how two sets of rows overlap, against what a random split would give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.splitter.columns import is_date, levels_of, spell, times_of, to_span
from medalist.splitter.folds import TRAIN, VALID, FoldKind

_FEWEST_GROUPS = 5
_NEARLY_ALL = 0.98


@dataclass(frozen=True)
class Overlap:
    """How the values of one column are shared between known rows and new ones. Blanks are left out."""

    name: str
    groups: int
    unseen: float
    """The share of new rows whose value no known row has."""
    by_chance: float
    """What that share would be after a random split, give or take `noise`."""
    noise: float
    scatter: float
    """How much the groups' shares of new rows vary: 1 after a random split, near 0 after a stratified one."""

    @classmethod
    def of(cls, name: str, known: np.ndarray, new: np.ndarray) -> "Overlap | None":
        known, new = known[known >= 0], new[new >= 0]
        if not len(known) or not len(new):
            return None
        levels = max(known.max(), new.max()) + 1
        in_known, in_new = np.bincount(known, minlength=levels), np.bincount(new, minlength=levels)
        sizes, share = in_known + in_new, len(new) / (len(known) + len(new))
        all_new = share**sizes
        expected = sizes[sizes > 0] * share
        return cls(
            name,
            groups=int(np.count_nonzero(in_known)),
            unseen=float(in_new[in_known == 0].sum() / len(new)),
            by_chance=float((sizes * all_new).sum() / len(new)),
            noise=float(np.sqrt((sizes**2.0 * all_new * (1 - all_new))[sizes > 1].sum()) / len(new)),
            scatter=float(np.mean((in_new[sizes > 0] - expected) ** 2 / (expected * (1 - share)))),
        )

    @property
    def excess(self) -> float:
        return self.unseen - self.by_chance

    @property
    def is_held_apart(self) -> bool:
        return self.excess > max(0.05, 5 * self.noise)

    @property
    def is_whole(self) -> bool:
        return self.unseen >= _NEARLY_ALL

    @property
    def is_stratified(self) -> bool:
        """Whether the groups are shared out more evenly than chance could do."""
        return self.unseen < 1 - _NEARLY_ALL and self.groups >= 20 and self.scatter < min(0.5, 1 - 4 / self.groups**0.5)


def _key_levels(competition: Competition, known: np.ndarray, new: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The codes of each column that could name a group: dates by day, keys, text, categories and some numbers."""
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
    train, test = np.arange(competition.n_train), competition.test_rows
    found = (Overlap.of(name, codes[train], codes[test]) for name, codes in _key_levels(competition, train, test))
    return [overlap for overlap in found if overlap and overlap.groups >= _FEWEST_GROUPS]


def observed_kind(competition: Competition, roles: np.ndarray) -> FoldKind:
    """The kind of folds that came without one, as far as the data shows it."""
    splits = [(np.flatnonzero(split == TRAIN), np.flatnonzero(split == VALID)) for split in roles]
    # One split alone cannot tell a number that is time from one that is a group, but time keeps both apart.
    for name in [*competition.columns("date"), *competition.columns("number")]:
        if kind := _time_kind(competition, name, splits):
            return kind
    best, most = FoldKind(), 0.0
    for name, levels in _key_levels(competition, *splits[0]):
        found = [Overlap.of(name, levels[train], levels[valid]) for train, valid in splits]
        overlaps = [overlap for overlap in found if overlap and overlap.is_held_apart]
        if len(overlaps) == len(splits) and (excess := np.mean([overlap.excess for overlap in overlaps])) > most:
            unseen = float(np.mean([overlap.unseen for overlap in overlaps]))
            best, most = FoldKind("group", (name,), 1.0 if unseen == 1 else min(round(unseen, 2), 0.99)), float(excess)
    return best


def describe_kind(kind: FoldKind, competition: Competition) -> str:
    if kind.time:
        return f"time by {kind.time}, horizon {spell(kind.lengths()[1], is_date(competition, kind.time))}"
    if kind.group:
        return f"groups of {' and '.join(kind.group)}, {kind.unseen:.0%} of validation rows unseen"
    return "no column is kept apart, so rows count as independent"


def _time_kind(competition: Competition, name: str, splits: list[tuple[np.ndarray, np.ndarray]]) -> FoldKind | None:
    times = times_of(competition, name)
    gaps, reaches = [], []
    for train, valid in splits:
        last, later = np.nanmax(times[train], initial=-np.inf), times[valid]
        if not (later >= last).all() or not np.nanmin(times[train], initial=np.inf) < last < later.max():
            return None
        skipped = times[: competition.n_train][times[: competition.n_train] < later.min()]
        gaps.append(max(skipped.max() - last, 0.0))
        reaches.append(later.max() - last - gaps[-1])
    gap, horizon = (to_span(length, is_date(competition, name)) for length in (min(gaps), max(reaches)))
    return FoldKind("time", time=name, gap=gap, horizon=horizon)
