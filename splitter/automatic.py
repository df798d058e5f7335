"""The default splitter: it finds out how the host split train from test, and does the same."""

import numpy as np

from medalist.competition.competition import Competition
from medalist.splitter.base import Splitter
from medalist.splitter.columns import DAY, is_date, spell, times_of
from medalist.splitter.overlap import Overlap, train_test_overlaps
from medalist.splitter.shuffled import PartialOverlap, SameGroups, Stratified, WholeGroups
from medalist.splitter.timeline import moments_of
from medalist.splitter.windows import TimeWindows, horizon_like_test

Choice = tuple[Splitter, str]

_MOSTLY = 0.8
_FEWEST_TIMES = 4
_FEWEST_BLOCKS = 40
_FEWEST_UNSEEN_GROUPS = 10


class AutomaticSplitter(Splitter):
    """Time folds if the test comes later; else groups held apart or shared as the test's are; else stratified."""

    folds: int | None = None

    word = "auto"

    def settle(self, competition: Competition) -> Choice:
        splitter, reason = _by_time(competition) or _by_groups(competition) or _at_random()
        return splitter.replace(folds=self.folds), reason


def _by_time(competition: Competition) -> Choice | None:
    shares = {name: _share_later(competition, name) for name in competition.columns("date")}
    if max(shares.values(), default=0) < _MOSTLY:
        shares = dict.fromkeys(_number_clocks(competition), 1.0)
    if not shares:
        return None
    name = max(shares, key=shares.__getitem__)
    times, dated = times_of(competition, name), is_date(competition, name)
    past, test = moments_of(times[: competition.n_train]), times[competition.test_rows]
    # The test's first time is one ordinary step after training's last; only a wait beyond that is a gap.
    steps, wait = np.diff(past), np.nanmin(test) - past[-1]
    gap = min(wait - np.median(steps), (past[-1] - past[0]) / 6) if wait > 1.25 * np.quantile(steps, 0.99) else 0.0
    horizon, gap = spell(horizon_like_test(past, test, gap), dated), spell(gap, dated)
    reason = f"Time windows on {name}, horizon {horizon}, gap {gap}: {shares[name]:.0%} of test rows follow training."
    return TimeWindows(name, horizon=horizon, gap=gap), reason


def _share_later(competition: Competition, name: str) -> float:
    times = times_of(competition, name)
    train, test = times[: competition.n_train], times[competition.test_rows]
    if np.isnan(train).mean() > 0.2 or len(moments_of(train)) < _FEWEST_TIMES or not len(test):
        return 0.0
    last = np.nanmax(train)
    # The host may have cut inside the last period. A last value that fills much of training is no such period.
    return float((test >= last if (train == last).mean() < 0.4 else test > last).mean())


def _number_clocks(competition: Competition) -> list[str]:
    """Numbers that behave like time: periods such as a week, the finest first, and then stamps such as seconds."""
    periods, stamps = {}, []
    for name in competition.columns("number"):
        values = competition.rows[name].to_numpy()
        train, test = values[: competition.n_train], values[competition.test_rows]
        if not (len(test) and test.min() >= train.max() and _share_later(competition, name) == 1):
            continue
        moments = moments_of(train)
        rows_each = len(train) / len(moments)
        if rows_each >= 10:
            periods[name] = len(moments)
        # Whole numbers that never repeat number the rows, and those with a few rows each number groups.
        elif 1 < rows_each < 1.5 or (np.floor(moments) != moments).any():
            stamps.append(name)
    return [*sorted(periods, key=periods.__getitem__, reverse=True), *stamps]


def _by_groups(competition: Competition) -> Choice | None:
    overlaps = train_test_overlaps(competition)
    if apart := [overlap for overlap in overlaps if overlap.is_held_apart and _can_be_imitated(overlap)]:
        return _held_apart(competition, max(apart, key=lambda overlap: overlap.excess))
    if even := [overlap for overlap in overlaps if overlap.is_stratified]:
        name = max(even, key=lambda overlap: overlap.groups).name
        return SameGroups(name), f"The same {name} groups on both sides: train and test share each one evenly."
    return None


def _can_be_imitated(overlap: Overlap) -> bool:
    """A new level among a handful cannot be: every fold needs some unseen groups of its own."""
    return overlap.is_whole or overlap.unseen * overlap.groups >= _FEWEST_UNSEEN_GROUPS


def _held_apart(competition: Competition, overlap: Overlap) -> Choice:
    name = overlap.name
    dated = is_date(competition, name)
    evidence = (
        f"{overlap.unseen:.0%} of test rows have a {'day' if dated else 'value'} unseen in training, "
        f"against {overlap.by_chance:.0%} after a random split."
    )
    if not overlap.is_whole:
        return PartialOverlap(name, round(overlap.unseen, 2)), f"Partial overlap on {name}: {evidence}"
    if not dated:
        return WholeGroups(name), f"Whole groups of {name}: {evidence}"
    days = _days_in_a_row(competition, name)
    return WholeGroups(name, days), f"Whole days of {name}{f', {days} in a row' * (days > 1)}: {evidence}"


def _days_in_a_row(competition: Competition, name: str) -> int:
    """The usual length of the test's runs of days, if training has enough blocks of that length."""
    days = np.floor(times_of(competition, name) / DAY)
    train, test = moments_of(days[: competition.n_train]), moments_of(days[competition.test_rows])
    runs = np.bincount(np.cumsum(np.diff(test, prepend=test[0]) > 1))
    return int(max(1, min(np.median(runs), len(train) // _FEWEST_BLOCKS)))


def _at_random() -> Choice:
    return Stratified(), "Stratified K-fold: no date or key column tells the test rows from a random sample."
