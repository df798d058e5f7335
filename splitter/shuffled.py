"""Splitters that deal rows or groups at random: holdout, K-fold and the rules about groups."""

from dataclasses import KW_ONLY

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.assignment import deal_groups, deal_rows, evenly_chosen, redraw, shuffled_groups
from medalist.splitter.base import Splitter, usual_fold_count
from medalist.splitter.columns import (
    Names,
    as_names,
    column,
    groups_of,
    quantile_bins,
    target_strata,
    with_whole_queries,
)
from medalist.splitter.folds import TRAIN, VALID, FoldKind, Layout


class Holdout(Splitter):
    """One stratified split.

    Args:
        share: The share of the rows that is validated.
        by: The columns to stratify on; by default the target.
        repeats: The number of such splits. Raising it keeps the earlier ones.

    Example:
        Settings(splitter=Holdout(share=0.25))
    """

    share: float = 0.2
    by: Names = ()
    repeats: int = 1

    word = "holdout"

    def __post_init__(self) -> None:
        self._require("share", 0.001, 0.999)
        self._require("repeats", 1, whole=True)

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        draws = [redraw(tickets, repeat) for repeat in range(self.repeats)]
        if competition.group:
            dealt = [shuffled_groups(draw, with_whole_queries(competition)) for draw in draws]
        else:
            strata = _strata(competition, self.by, tickets)
            dealt = [deal_rows(draw, len(tickets), *strata) for draw in draws]
        return np.where([evenly_chosen(parts.max() + 1, self.share)[parts] for parts in dealt], VALID, TRAIN)


class KFold(Splitter):
    """Random folds that validate every row once per repeat. Subclasses change how the rows are dealt.

    Where the metric scores groups of rows, every kind of K-fold deals those groups whole.

    Args:
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.

    Example:
        Settings(splitter=KFold(folds=10, repeats=2))
    """

    _: KW_ONLY
    folds: int | None = None
    repeats: int = 1

    word = "kfold"

    def __post_init__(self) -> None:
        if self.folds is not None:
            self._require("folds", 2, whole=True)
        self._require("repeats", 1, whole=True)

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        """Return each training row's fold.

        Args:
            competition: Whose training rows to deal.
            tickets: A random number for each row, which differs from repeat to repeat.
            folds: The number of folds.
        """
        return deal_rows(tickets, folds)

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        folds = self.folds or usual_fold_count(competition.n_train)
        if folds > max(competition.n_train, 2):
            raise InputError(f"{self!r} has more folds than the {competition.n_train} training rows. Use fewer.")
        whole = WholeGroups(competition.group, folds=self.folds) if competition.group else None
        dealer = self if whole is None or isinstance(self, WholeGroups) else whole
        dealt = [dealer.deal(competition, redraw(tickets, repeat), folds) for repeat in range(self.repeats)]
        held = [parts == fold for parts in dealt for fold in range(self.folds or parts.max() + 1)]
        return np.where(held, np.int8(VALID), np.int8(TRAIN))


class Stratified(KFold):
    """Every fold has the same mix of the target, or of some columns. Continuous values are binned.

    Args:
        by: The columns to stratify on; by default the target.
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.

    Example:
        Settings(splitter=Stratified(by="region", repeats=3))
    """

    by: Names = ()

    word = "stratified"

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        return deal_rows(tickets, folds, *_strata(competition, self.by, tickets))


class SameGroups(KFold):
    """Every group of two rows or more is in training whenever one of its rows is validated.

    Args:
        by: The columns that name a group.
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.

    Example:
        Settings(splitter=SameGroups("query"))
    """

    by: Names

    word = "same"

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        groups = shuffled_groups(tickets, groups_of(competition, self.by))
        return deal_rows(tickets, folds, groups)


class WholeGroups(KFold):
    """No group is on both sides. A row that is blank in the group's columns is a group by itself.

    Args:
        by: The columns that name a group.
        days: The length of the blocks into which a date column groups.
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.

    Example:
        Settings(splitter=WholeGroups(["store", "dept"]))
    """

    by: Names
    days: int = 1

    word = "group"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("days", 1, whole=True)

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        groups = groups_of(competition, self.by, self.days)
        groups = with_whole_queries(competition, groups) if competition.group else groups
        if (count := groups.max() + 1) < (self.folds or 2):
            raise InputError(f"{self!r} finds only {count} groups. Use fewer folds or another column.")
        return deal_groups(tickets, groups, folds, strata=_positives(competition))

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        return FoldKind("group", as_names(self.by), days=self.days)


class PartialOverlap(KFold):
    """Some of each fold's rows are of groups absent from its training rows, and the rest are of seen ones.

    Args:
        by: The columns that name a group.
        unseen: The share of each fold's rows whose group is absent.
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.

    Example:
        Settings(splitter=PartialOverlap("query", unseen=0.3))
    """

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


class GivenGroups(KFold):
    """Deals groups that no column names, such as clusters of near copies.

    Args:
        groups: Each training row's group.
        described: The kind of the folds, with the share of unseen rows.
        folds: The number of folds; by default from the table's size.
        repeats: How many times the rows are dealt. Raising it keeps the earlier splits and adds new ones.
    """

    groups: np.ndarray
    described: FoldKind

    def __repr__(self) -> str:
        return f"K-fold on {self.groups.max() + 1:,} clusters"

    def deal(self, competition: Competition, tickets: np.ndarray, folds: int) -> np.ndarray:
        strata = _positives(competition) if self.described.unseen == 1 else None
        return deal_groups(tickets, self.groups, folds, self.described.unseen, strata)

    def layout(self, competition: Competition, tickets: np.ndarray) -> Layout:
        return Layout(super().layout(competition, tickets).roles, self.described, self.groups)


def _positives(competition: Competition) -> np.ndarray | None:
    """Whole groups can be balanced only for a binary target: by whether they have a row of the rarer class."""
    return target_strata(competition) if competition.task.is_binary else None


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
