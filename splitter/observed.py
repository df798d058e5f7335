"""Reading the kind off folds that came without one: from a user's rule, or from a plain file."""

import numpy as np

from medalist.competition.competition import Competition
from medalist.splitter.columns import is_date, spell, times_of, to_span
from medalist.splitter.folds import TRAIN, VALID, FoldKind
from medalist.splitter.overlap import Overlap, key_levels


def observed_kind(competition: Competition, roles: np.ndarray) -> FoldKind:
    """Return the kind of some folds, as far as the data shows it.

    Args:
        competition: Whose columns to look at.
        roles: Splits x training rows.
    """
    splits = [(np.flatnonzero(split == TRAIN), np.flatnonzero(split == VALID)) for split in roles]
    # One split alone cannot tell a number that is time from one that is a group, but time keeps both apart.
    for name in [*competition.columns("date"), *competition.columns("number")]:
        if kind := _time_kind(competition, name, splits):
            return kind
    best, most = FoldKind(), 0.0
    for name, levels in key_levels(competition, *splits[0]):
        found = [Overlap.of((name,), levels[train], levels[valid]) for train, valid in splits]
        overlaps = [overlap for overlap in found if overlap and overlap.is_held_apart()]
        if len(overlaps) == len(splits) and (excess := np.mean([overlap.excess for overlap in overlaps])) > most:
            unseen = float(np.mean([overlap.unseen for overlap in overlaps]))
            best, most = FoldKind("group", (name,), 1.0 if unseen == 1 else min(round(unseen, 2), 0.99)), float(excess)
    return best


def describe_kind(kind: FoldKind, competition: Competition) -> str:
    """Return a kind in words."""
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
