"""The default splitter: it finds out how the host split train from test, and does the same."""

from dataclasses import KW_ONLY

import numpy as np

from medalist.competition.competition import Competition
from medalist.splitter.base import Choice, Splitter
from medalist.splitter.clock import DAY
from medalist.splitter.columns import is_date, latest_of_query, spell, times_of
from medalist.splitter.copies import ColumnSample, unnamed_overlaps
from medalist.splitter.evidence import FEWEST_TEST_ROWS
from medalist.splitter.folds import FoldKind
from medalist.splitter.neighbours import Nearness, find_nearness, near_copies
from medalist.splitter.order import Order, find_order
from medalist.splitter.overlap import LEAST_EXCESS, NEARLY_ALL, Overlap, train_test_overlaps
from medalist.splitter.shuffled import GivenGroups, KFold, PartialOverlap, SameGroups, Stratified, WholeGroups
from medalist.splitter.timeline import moments_of
from medalist.splitter.windows import TimeWindows, Timing

_FEWEST_BLOCKS = 40
_FEWEST_UNSEEN_GROUPS = 10
_LARGEST_CLUSTER = 0.25


class AutomaticSplitter(Splitter):
    """Imitates the host's split, from two measurements of train against test.

    Order: if test rows follow training rows in some time, the folds are time windows. Closeness: if training rows
    are nearer to each other than test rows are to them, such rows stay together. Otherwise folds are stratified.

    Args:
        folds: The number of folds or windows; by default from the table's size.
        repeats: How many times the rows are dealt. Time windows are never repeated.

    Example:
        Settings(splitter=AutomaticSplitter(folds=10))
    """

    folds: int | None = None
    _: KW_ONLY
    repeats: int = 1

    word = "auto"

    def __post_init__(self) -> None:
        self._require("repeats", 1, whole=True)

    def settle(self, competition: Competition) -> Choice:
        order, partly_later = find_order(competition)
        doubts = []
        if order and _keeps_its_time(competition, order):
            choice = _by_time(competition, order)
        else:
            if later := order or partly_later:
                doubts.append(
                    f"{later.cut.later:.0%} of test rows follow training in {later}, but the folds are not by time, "
                    "so cv may be too good. Set a TimeWindows splitter if the future matters most."
                )
            choice = _by_closeness(competition)
        splitter = choice.splitter.replace(folds=self.folds)
        splitter = splitter.replace(repeats=self.repeats) if isinstance(splitter, KFold) else splitter
        return Choice(splitter, choice.reason, (*doubts, *choice.doubts))


def _keeps_its_time(competition: Competition, order: Order) -> bool:
    """Whether each group of the metric lies at about one time, so that it can stay whole in a window."""
    if not competition.group:
        return True
    times = Timing.of(competition, order.by, order.within).own
    return bool(np.nanquantile(latest_of_query(competition, times) - times, 0.9) <= np.ptp(moments_of(times)) / 20)


def _by_time(competition: Competition, order: Order) -> Choice:
    timing = Timing.of(competition, order.by, order.within)
    gap = timing.gap_like_test()
    horizon, spelt_gap = spell(timing.horizon_like_test(gap), timing.dated), spell(gap, timing.dated)
    reason = (
        f"Time windows on {order}, horizon {horizon}, gap {spelt_gap}: "
        f"{order.cut.follows:.0%} of test rows follow training."
    )
    if odd := np.count_nonzero(np.isnan(timing.own)):
        reason += f" Training rows with a blank or stray time are in no split: {odd:,}."
    by = order.by[0] if len(order.by) == 1 else order.by
    return Choice(TimeWindows(by, horizon=horizon, gap=spelt_gap, within=order.within), reason)


def _by_closeness(competition: Competition) -> Choice:
    if competition.n_test < FEWEST_TEST_ROWS:
        doubt = (
            f"The test file has only {competition.n_test} rows, too few to show how the host split the data. "
            "If the hidden rows are later or of other groups, set a splitter."
        )
        choice = _by_default(competition, "the test file is too small to tell more.")
        return choice._replace(doubts=(doubt,) * (competition.n_test > 0 and competition.n_train >= 500))
    overlaps, comparisons = train_test_overlaps(competition), len(competition.kinds)
    named = _most_apart(overlaps, comparisons)
    if competition.group:
        is_coarser = named and named.is_whole and named.by != (competition.group,)
        return _held_apart(competition, named) if named and is_coarser else _by_default(competition, "")
    if named and named.is_whole and named.excess > 0.9:
        return _held_apart(competition, named)

    sample = ColumnSample.of(competition)
    unnamed = _most_apart(unnamed_overlaps(competition, sample), comparisons**2)
    # A key with a name is plainer than one without, and equal values than near ones, so each must be beaten clearly.
    best = unnamed if unnamed and (not named or unnamed.excess > named.excess + LEAST_EXCESS) else named
    nearness = None if best and best.excess > 0.9 else find_nearness(competition, sample)
    doubts: tuple[str, ...] = ()
    if nearness and (not best or nearness.excess > best.excess + 2 * LEAST_EXCESS):
        if nearness.shows_copies and (clusters := _clustered(competition, nearness)):
            return clusters
        if not best and nearness.excess >= 0.2:
            doubts = (
                f"Test rows lie further from training than validation rows will: {_told(nearness)} cv may be too good.",
            )
    if best:
        return _held_apart(competition, best)
    if even := [overlap for overlap in overlaps if overlap.is_stratified(comparisons)]:
        (name,) = max(even, key=lambda overlap: overlap.groups).by
        reason = f"The same {name} groups on both sides: train and test share each one evenly."
        return Choice(SameGroups(name), reason, doubts)
    return _by_default(competition, "the host's split shows no clean cut in time or by group.")._replace(doubts=doubts)


def _most_apart(overlaps: list[Overlap], comparisons: int) -> Overlap | None:
    """A new level among a handful cannot be imitated: every fold needs some unseen groups of its own."""
    apart = [
        overlap
        for overlap in overlaps
        if overlap.is_held_apart(comparisons)
        and (overlap.is_whole or overlap.unseen * overlap.groups >= _FEWEST_UNSEEN_GROUPS)
    ]
    return max(apart, key=lambda overlap: (round(overlap.excess, 2), -len(overlap.by), -overlap.groups), default=None)


def _held_apart(competition: Competition, overlap: Overlap) -> Choice:
    by, name = overlap.by[0] if len(overlap.by) == 1 else overlap.by, _listed(overlap.by)
    dated = isinstance(by, str) and is_date(competition, by)
    evidence = (
        f"{overlap.unseen:.0%} of test rows have a {'day' if dated else 'value'} unseen in training, "
        f"against {overlap.by_chance:.0%} after a random split."
    )
    if not overlap.is_whole:
        return Choice(PartialOverlap(by, round(overlap.unseen, 2)), f"Partial overlap on {name}: {evidence}")
    if not dated:
        return Choice(WholeGroups(by), f"Whole groups of {name}: {evidence}")
    days = _days_in_a_row(competition, name)
    return Choice(WholeGroups(name, days), f"Whole days of {name}{f', {days} in a row' * (days > 1)}: {evidence}")


def _days_in_a_row(competition: Competition, name: str) -> int:
    """The usual length of the test's runs of days, if training has enough blocks of that length."""
    days = np.floor(times_of(competition, name) / DAY)
    train, test = moments_of(days[: competition.n_train]), moments_of(days[competition.test_rows])
    runs = np.bincount(np.cumsum(np.diff(test, prepend=test[0]) > 1))
    return int(max(1, min(np.median(runs), len(train) // _FEWEST_BLOCKS)))


def _clustered(competition: Competition, nearness: Nearness) -> Choice | None:
    """None if the rows run together in one chain, as those of a dense cloud do."""
    groups = near_copies(competition, nearness)
    sizes = np.bincount(groups)
    if sizes.max() > _LARGEST_CLUSTER * len(groups):
        return None
    unseen = 1.0 if nearness.test < 5 * (1 - NEARLY_ALL) else round(1 - nearness.test, 2)
    splitter = GivenGroups(groups, FoldKind("group", nearness.by, unseen, near=True))
    return Choice(splitter, f"Near copies stay together, in {len(sizes):,} clusters: {_told(nearness)}")


def _told(nearness: Nearness) -> str:
    return (
        f"{nearness.train:.0%} of training rows have a near neighbour in training by {_listed(nearness.by)}, "
        f"and {nearness.test:.0%} of test rows."
    )


def _listed(names: tuple[str, ...]) -> str:
    return " + ".join(names) if len(names) <= 5 else f"{' + '.join(names[:3])} and {len(names) - 3} more columns"


def _by_default(competition: Competition, why: str) -> Choice:
    if competition.group:
        return Choice(WholeGroups(competition.group), f"Whole groups of {competition.group}, which the metric scores.")
    return Choice(Stratified(), f"Stratified K-fold: {why}")
