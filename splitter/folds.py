"""Folds as data, and every inner split that has to obey them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.runtime.keys import content_key, lasting_key
from medalist.splitter.assignment import (
    deal_groups,
    deal_rows,
    evenly_chosen,
    redraw,
    row_tickets,
    shuffled_groups,
)
from medalist.splitter.columns import groups_of, latest_of_query, times_of, with_whole_queries
from medalist.splitter.timeline import moments_of, step_back, time_parts

FULL = -1
"""The split that trains on all training rows and validates none."""
NEITHER, TRAIN, VALID = 0, 1, 2
Pairs: TypeAlias = list[tuple[np.ndarray, np.ndarray]]

_INNER_PARTS = 4
_HELD_BACK_PARTS = 5
_TIME_BLOCKS = 8


@dataclass(frozen=True)
class FoldKind:
    """What a split must keep apart.

    Args:
        name: "random", "group" or "time".
        group: The columns that name a group.
        unseen: The share of validation rows whose group is absent from training; below 1 for partial overlap.
        days: The length of the blocks into which a date column groups.
        time: The column that gives the time, or the coarsest of several.
        gap: How long after the end of training validation starts; a float if time is a number.
        horizon: How long validation then runs.
        finer: The columns that divide `time`, such as the month of a year.
        within: The columns that name an entity, if time counts back from each entity's last training row.
        near: Whether a group is a cluster of rows that are near in the `group` columns, and not only equal.
    """

    name: Literal["random", "group", "time"] = "random"
    group: tuple[str, ...] = ()
    unseen: float = 1.0
    days: int = 1
    time: str | None = None
    gap: pd.Timedelta | float = 0.0
    horizon: pd.Timedelta | float = 0.0
    finer: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    near: bool = False

    @property
    def time_columns(self) -> tuple[str, ...]:
        """All the columns that give the time, the coarsest first; none unless the folds are by time."""
        return () if self.time is None else (self.time, *self.finer)

    def lengths(self) -> tuple[float, float]:
        """Return the gap and the horizon in the units of `Folds.times`."""
        gap, horizon = (s.total_seconds() if isinstance(s, pd.Timedelta) else s for s in (self.gap, self.horizon))
        return gap, horizon


class Layout(NamedTuple):
    """What a splitter makes.

    Args:
        roles: Splits x training rows, each NEITHER, TRAIN or VALID.
        kind: What the splits keep apart.
        groups: Each training row's group, if the kind's columns alone do not give it.
        times: Each training row's time, likewise.
    """

    roles: np.ndarray
    kind: FoldKind
    groups: np.ndarray | None = None
    times: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Folds:
    """The splits of the training rows, and the inner splits that obey their kind.

    Args:
        roles: Splits x training rows, each NEITHER, TRAIN or VALID.
        kind: What the splits keep apart.
        reason: A line that says why they were chosen.
        tickets: A hash of each row's id, from which the inner splits draw their chance.
        key_by_id: A hash of each id's roles, whatever the order of the rows.
        groups: Each training row's group, if groups are kept together.
        times: Each training row's time, under time folds.
        doubts: Findings that put the estimate in doubt, a line each.

    Example:
        for split in range(folds.n_splits):
            train, valid = rows.iloc[folds.train(split)], rows.iloc[folds.valid(split)]
    """

    roles: np.ndarray
    kind: FoldKind
    reason: str
    tickets: np.ndarray
    key_by_id: str
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    doubts: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        competition: Competition,
        roles: np.ndarray,
        kind: FoldKind,
        reason: str = "",
        tickets: np.ndarray | None = None,
        *,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
        doubts: Sequence[str] = (),
    ) -> "Folds":
        """Make folds from their roles. If the metric scores groups, the inner splits keep those whole too.

        Args:
            competition: Whose training rows are split.
            roles: Splits x training rows, each NEITHER, TRAIN or VALID.
            kind: What the splits keep apart.
            reason: A line that says why they were chosen.
            tickets: The hashes of the ids, if they are at hand.
            groups: Each training row's group; by default read from the kind's columns.
            times: Each training row's time, likewise.
            doubts: Findings that put the estimate in doubt.
        """
        tickets = row_tickets(competition.train_ids) if tickets is None else tickets
        if groups is None and kind.group:
            groups = groups_of(competition, kind.group, kind.days)
        if times is None and kind.time:
            times = times_of(competition, kind.time_columns)[: competition.n_train]
        if competition.group:
            if kind.name == "random" or kind.unseen < 1:
                kind, groups = FoldKind("group", (competition.group,)), None
            groups = with_whole_queries(competition, groups)
            times = None if times is None else latest_of_query(competition, times)
        groups = None if groups is None else shuffled_groups(tickets, groups)
        roles = np.ascontiguousarray(roles, np.int8)
        key = lasting_key(roles[:, competition.id_order])
        return cls(roles, kind, reason, tickets, key, groups, times, list(doubts))

    def first(self, n_splits: int, competition: Competition) -> "Folds":
        """Return the folds as they were before further repeats were added, with the keys that they had then.

        Args:
            n_splits: How many splits to keep.
            competition: Whose training rows are split.
        """
        roles = self.roles[:n_splits]
        return replace(self, roles=roles, key_by_id=lasting_key(roles[:, competition.id_order]))

    @property
    def n_splits(self) -> int:
        """The number of splits, over all repeats."""
        return len(self.roles)

    @cached_property
    def repeats(self) -> list[range]:
        """The splits of each repeat of K-fold, which validate every row once; empty for other folds."""
        found: list[range] = []
        count = np.zeros(self.roles.shape[1], np.int16)
        for split, roles in enumerate(self.roles):
            count += roles == VALID
            if count.min() == count.max():
                found.append(range(found[-1].stop if found else 0, split + 1))
        return found if self.roles.all() and count.min() == count.max() == len(found) else []

    @cached_property
    def key(self) -> str:
        """Covers the roles, in the order of the training rows, the kind, and the groups and times."""
        named = [values for values in (self.groups, self.times) if values is not None]
        return content_key(self.roles, repr(self.kind), *named)

    def __content__(self) -> str:
        return self.key

    def train(self, split: int) -> np.ndarray:
        """Return the positions of a split's training rows.

        Args:
            split: Its number, or FULL for all rows.
        """
        return np.arange(self.roles.shape[1]) if split == FULL else np.flatnonzero(self.roles[split] == TRAIN)

    def valid(self, split: int) -> np.ndarray:
        """Return the positions of a split's validation rows.

        Args:
            split: Its number, or FULL for none.
        """
        return np.arange(0) if split == FULL else np.flatnonzero(self.roles[split] == VALID)

    @cached_property
    def scored_rows(self) -> np.ndarray:
        """The validation rows of all the splits, one split after another."""
        return np.concatenate([self.valid(split) for split in range(self.n_splits)])

    @cached_property
    def scored_splits(self) -> np.ndarray:
        """The split of each of `scored_rows`."""
        return np.repeat(np.arange(self.n_splits), (self.roles == VALID).sum(axis=1))

    def cross_fit(self, split: int) -> Pairs:
        """Return (known, wanted) rows among a split's training rows. Labels of the known may describe the wanted.

        Args:
            split: Its number, or FULL.
        """
        rows = self.train(split)
        if self.times is not None:
            return self._past_and_next(rows, self.times[rows])
        repeat = next((repeat for repeat in self.repeats if max(split, 0) in repeat), ())
        if self.kind.name == "random" and len(repeat) > _INNER_PARTS:
            # The other folds are already stratified, and many of them are merged into a few parts.
            parts = self._folds_of(rows, [other for other in repeat if other != split])
            parts = parts % _INNER_PARTS if len(repeat) > _INNER_PARTS + 1 else parts
        else:
            parts = self._deal(rows, _INNER_PARTS, seed=split, unseen=self.kind.unseen)
        return [(rows[known], rows[wanted]) for known, wanted in _each_against_rest(parts) if len(known)]

    def holdout(self, rows: np.ndarray, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return (fit, held) positions into some rows. One group or one time alone is cut at random.

        Args:
            rows: Positions of training rows.
            share: About how many of them to hold.
            seed: Another seed holds other rows, unless the folds are by time.
        """
        if self.times is not None and len(moments_of(times := self.times[rows])) > 1:
            held = time_parts(times, [1 - share]) > 0
            before_gap = times <= np.nanmax(times[~held], initial=-np.inf) - self.kind.lengths()[0]
            return np.flatnonzero(before_gap if before_gap.any() else ~held), np.flatnonzero(held)
        if self.groups is not None and (count := len(np.unique(self.groups[rows]))) > 1:
            parts = self._deal(rows, min(count, 100), seed, self.kind.unseen)
        else:
            parts = np.unique(redraw(self.tickets[rows], seed), return_inverse=True)[1]
        held = evenly_chosen(parts.max() + 1, share)[parts]
        return np.flatnonzero(~held), np.flatnonzero(held)

    def stopping_parts(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a part for each validation row, and a matrix whose row p marks the parts that may stop training for p.

        A row is empty for the earliest part in time, and where the rows are all of one group.

        Args:
            split: Its number.
        """
        rows = self.valid(split)
        if not len(rows):
            return rows, np.zeros((0, 0), bool)
        if self.times is not None:
            parts = time_parts(self.times[rows], [1 / 8, 1 / 4, 1 / 2])
            return parts, np.tri(parts.max() + 1, k=-1, dtype=bool)
        parts = self._deal(rows, _INNER_PARTS, seed=split)
        return parts, ~np.eye(parts.max() + 1, dtype=bool)

    def held_back(self) -> Pairs:
        """Return (choose, score) positions into `scored_rows`. What is chosen on one is scored fairly on the other.

        There are five pairs at most, and all the repeats of a row are on the same side.
        """
        rows = self.scored_rows
        if self.times is not None:
            parts = time_parts(self.times[rows], [1 / 8, 1 / 4, 1 / 2, 3 / 4])
            return [(np.flatnonzero(parts < part), np.flatnonzero(parts == part)) for part in range(parts.max() + 1)]
        if self.repeats and self.kind.unseen == 1:
            return _each_against_rest(self._folds_of(rows, self.repeats[0]) % _HELD_BACK_PARTS)
        distinct, position = np.unique(rows, return_inverse=True)
        return _each_against_rest(self._deal(distinct, _HELD_BACK_PARTS, seed=0)[position])

    def units(self) -> np.ndarray:
        """Return what a bootstrap resamples, numbered for each of `scored_rows`: a row, a group or a block of time."""
        rows = self.scored_rows
        if self.times is not None and len(moments_of(self.times[rows])) > 1:
            return time_parts(self.times[rows], np.arange(1, 20) / 20)
        return np.unique((self.tickets if self.groups is None else self.groups)[rows], return_inverse=True)[1]

    def _folds_of(self, rows: np.ndarray, splits: Sequence[int]) -> np.ndarray:
        return (self.roles[list(splits)] == VALID).argmax(axis=0)[rows]

    def _deal(self, rows: np.ndarray, parts: int, seed: int, unseen: float = 1.0) -> np.ndarray:
        # The offset keeps inner splits from repeating the draw that made the outer ones.
        tickets = redraw(self.tickets[rows], seed + 2**40)
        if self.groups is None:
            return deal_rows(tickets, parts)
        return deal_groups(tickets, self.groups[rows], parts, unseen)

    def _past_and_next(self, rows: np.ndarray, times: np.ndarray) -> Pairs:
        gap, horizon = self.kind.lengths()
        moments = moments_of(times)
        pairs: Pairs = []
        end = moments[-1]
        while True:
            # Every pair costs a pass over its past, so with a short horizon the older blocks grow longer.
            blocks_left = 2 * _TIME_BLOCKS - len(pairs)
            length = horizon if len(pairs) < _TIME_BLOCKS else max(horizon, (end - moments[0]) / blocks_left)
            start = step_back(moments, end, length)
            if start - gap < moments[0] and not pairs:
                start = step_back(moments, end, (end - gap - moments[0]) / 2)
            if start - gap < moments[0] or blocks_left == 1:
                return pairs[::-1]
            pairs.append((rows[times <= start - gap], rows[(times > start) & (times <= end)]))
            end = start


def _each_against_rest(parts: np.ndarray) -> Pairs:
    return [(np.flatnonzero(parts != p), np.flatnonzero(parts == p)) for p in np.flatnonzero(np.bincount(parts))]
