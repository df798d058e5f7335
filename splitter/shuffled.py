"""Splitters that deal rows or groups at random: holdout, K-fold and the rules about groups."""

from dataclasses import KW_ONLY

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.assignment import deal_groups, deal_rows, evenly_chosen, redraw, shuffled_groups
from medalist.splitter.base import Splitter, usual_fold_count
from medalist.splitter.columns import Names, as_names, column, groups_of, quantile_bins, target_strata
from medalist.splitter.folds import TRAIN, VALID, FoldKind


class Holdout(Splitter):
    """One split that validates a `share` of the rows, stratified on the target or on the columns `by`."""

    share: float = 0.2
    by: Names = ()
    repeats: int = 1

    word = "holdout"

    def __post_init__(self) -> None:
        self._require("share", 0.001, 0.999)
        self._require("repeats", 1, whole=True)

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        strata = _strata(competition, self.by, tickets)
        chosen = evenly_chosen(len(tickets), self.share)
        held = [chosen[deal_rows(redraw(tickets, repeat), len(tickets), *strata)] for repeat in range(self.repeats)]
        return np.where(held, VALID, TRAIN)


class KFold(Splitter):
    """Validates every row once per repeat. Subclasses change how the rows are dealt."""

    _: KW_ONLY
    folds: int | None = None
    repeats: int = 1

    word = "kfold"

    def __post_init__(self) -> None:
        if self.folds is not None:
            self._require("folds", 2, whole=True)
        self._require("repeats", 1, whole=True)

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        """Each training row's fold."""
        return deal_rows(tickets, folds)

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        folds = self.folds or usual_fold_count(competition.n_train)
        if folds > max(competition.n_train, 2):
            raise InputError(f"{self!r} has more folds than the {competition.n_train} training rows. Use fewer.")
        dealt = [self.deal(competition, redraw(tickets, repeat), folds) for repeat in range(self.repeats)]
        held = [parts == fold for parts in dealt for fold in range(self.folds or parts.max() + 1)]
        return np.where(held, np.int8(VALID), np.int8(TRAIN))


class Stratified(KFold):
    """Every fold has the same mix of the target, or else of the columns `by`. Continuous values are binned."""

    by: Names = ()

    word = "stratified"

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        return deal_rows(tickets, folds, *_strata(competition, self.by, tickets))


class SameGroups(KFold):
    """Every group of two rows or more is in training whenever one of its rows is validated."""

    by: Names

    word = "same"

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        groups = shuffled_groups(tickets, groups_of(competition, self.by))
        return deal_rows(tickets, folds, groups)


class WholeGroups(KFold):
    """No group is on both sides. A date column groups into blocks of `days`."""

    by: Names
    days: int = 1

    word = "group"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("days", 1, whole=True)

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        groups = groups_of(competition, self.by, self.days)
        if (count := groups.max() + 1) < (self.folds or 2):
            raise InputError(f"{self!r} finds only {count} groups. Use fewer folds or another column.")
        strata = target_strata(competition) if competition.task.kind == "binary" else None
        return deal_groups(tickets, groups, folds, strata=strata)

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        return FoldKind("group", as_names(self.by), days=self.days)


class PartialOverlap(KFold):
    """A share `unseen` of each fold's rows are of groups absent from its training rows; the rest are of seen ones."""

    by: Names
    unseen: float = 0.5

    word = "overlap"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("unseen", 0, 1)

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        return deal_groups(tickets, groups_of(competition, self.by), folds, self.unseen)

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        return FoldKind("group", as_names(self.by), float(self.unseen))


def _strata(competition: Competition, by: Names, tickets: np.ndarray) -> list[np.ndarray]:
    """The target is never added to `by`: balancing it within small groups lets a group's mean give away its rows."""
    strata = []
    for name in as_names(by) or competition.task.targets[:1]:
        if name in competition.task.targets:
            strata.append(target_strata(competition))
        elif (values := column(competition, name)[: competition.n_train]).dtype.kind == "f" and (values % 1 > 0).any():
            strata.append(quantile_bins(values.to_numpy()))
        else:
            strata.append(shuffled_groups(tickets, groups_of(competition, name)))
    return strata
