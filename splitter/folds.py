"""Folds as data, and every inner split that has to obey them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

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
from medalist.splitter.columns import groups_of, times_of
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
    """What a split must keep apart."""

    name: Literal["random", "group", "time"] = "random"
    group: tuple[str, ...] = ()
    unseen: float = 1.0
    """The share of validation rows whose group is absent from training; below 1 for partial overlap."""
    days: int = 1
    """The length of the blocks into which a date column groups."""
    time: str | None = None
    gap: pd.Timedelta | float = 0.0
    horizon: pd.Timedelta | float = 0.0
    """Validation runs from `gap` to `gap + horizon` after training ends. Both are floats if time is a number."""

    def lengths(self) -> tuple[float, float]:
        """The gap and the horizon in the units of `Folds.times`."""
        gap, horizon = (s.total_seconds() if isinstance(s, pd.Timedelta) else s for s in (self.gap, self.horizon))
        return gap, horizon


@dataclass(frozen=True, eq=False)
class Folds:
    roles: np.ndarray
    """Splits x training rows, each NEITHER, TRAIN or VALID."""
    kind: FoldKind
    reason: str
    tickets: np.ndarray
    """A hash of each row's id, from which the inner splits draw their chance."""
    key_by_id: str
    """Covers each id's roles, whatever the order of the rows."""
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        competition: Competition,
        roles: np.ndarray,
        kind: FoldKind,
        reason: str = "",
        tickets: np.ndarray | None = None,
    ) -> "Folds":
        tickets = row_tickets(competition.train_ids) if tickets is None else tickets
        groups = shuffled_groups(tickets, groups_of(competition, kind.group, kind.days)) if kind.group else None
        times = times_of(competition, kind.time)[: competition.n_train] if kind.time else None
        roles = np.ascontiguousarray(roles, np.int8)
        return cls(roles, kind, reason, tickets, lasting_key(roles[:, competition.id_order]), groups, times)

    @property
    def n_splits(self) -> int:
        return len(self.roles)

    @cached_property
    def key(self) -> str:
        """Covers the roles, in the order of the training rows, the kind, and the groups and times that it names."""
        named = [values for values in (self.groups, self.times) if values is not None]
        return content_key(self.roles, repr(self.kind), *named)

    def __content__(self) -> str:
        return self.key

    def train(self, split: int) -> np.ndarray:
        return np.arange(self.roles.shape[1]) if split == FULL else np.flatnonzero(self.roles[split] == TRAIN)

    def valid(self, split: int) -> np.ndarray:
        return np.arange(0) if split == FULL else np.flatnonzero(self.roles[split] == VALID)

    @cached_property
    def scored_rows(self) -> np.ndarray:
        """The validation rows of all the splits, one split after another."""
        return np.concatenate([self.valid(split) for split in range(self.n_splits)])

    @cached_property
    def scored_splits(self) -> np.ndarray:
        return np.repeat(np.arange(self.n_splits), (self.roles == VALID).sum(axis=1))

    def cross_fit(self, split: int) -> Pairs:
        """(known, wanted) rows within `train(split)`: the labels of the known may be used to describe the wanted."""
        rows = self.train(split)
        if self.times is not None:
            return self._past_and_next(rows, self.times[rows])
        if self.kind.name == "random" and self._is_k_fold and self.n_splits > _INNER_PARTS:
            parts = (self.roles[:, rows] == VALID).argmax(axis=0)
        else:
            parts = self._deal(rows, _INNER_PARTS, seed=split, unseen=self.kind.unseen)
        return [(rows[known], rows[wanted]) for known, wanted in _each_against_rest(parts) if len(known)]

    def holdout(self, rows: np.ndarray, share: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """(fit, held) positions into `rows`, with about `share` held. One group or one time alone is cut at random."""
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
        """A part for each of `valid(split)`, and a matrix whose row p marks the parts that may stop training for p.

        A row is empty for the earliest part in time, and where the rows are all of one group.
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
        """(choose, score) positions into `scored_rows`: what is chosen on the first is scored fairly on the second."""
        rows = self.scored_rows
        if self.times is not None:
            parts = time_parts(self.times[rows], [1 / 8, 1 / 4, 1 / 2, 3 / 4])
            return [(np.flatnonzero(parts < part), np.flatnonzero(parts == part)) for part in range(parts.max() + 1)]
        if self._is_k_fold and self.kind.unseen == 1:
            return _each_against_rest(self.scored_splits)
        distinct, position = np.unique(rows, return_inverse=True)
        return _each_against_rest(self._deal(distinct, _HELD_BACK_PARTS, seed=0)[position])

    def units(self) -> np.ndarray:
        """What a bootstrap resamples, numbered from 0 for each of `scored_rows`: a row, a group or a block of time."""
        rows = self.scored_rows
        if self.times is not None and len(moments_of(self.times[rows])) > 1:
            return time_parts(self.times[rows], np.arange(1, 20) / 20)
        return np.unique((self.tickets if self.groups is None else self.groups)[rows], return_inverse=True)[1]

    @cached_property
    def _is_k_fold(self) -> bool:
        return bool(((self.roles == VALID).sum(axis=0) == 1).all() and self.roles.all())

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
