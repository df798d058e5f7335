"""Order: finding the column, or columns, in which the test rows follow the training rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.splitter.clock import Clock, as_times, level_as_time, without_outliers
from medalist.splitter.columns import column, groups_of, is_date
from medalist.splitter.evidence import is_significant, sample_rows
from medalist.splitter.timeline import Cut, moments_of

_SAMPLE = 20_000
_PAIRS = 300
_MOST_ENTITY_COLUMNS = 30
_FEWEST_TIMES = 4
_FEWEST_ROWS_BY_NUMBER = 6
_NEARLY_ALL, _MOST = 0.95, 0.8
_TIME_WORDS = re.compile(
    r"(^|[^a-z])(t|ts|dt|year|month|week|day|date|time|hour|second|period|step|epoch|elapsed|era)s?($|[^a-z])"
    r"|stamp|datetime"
)
_ID_WORDS = re.compile(r"(^|[^a-z])(id|no|number|index|key|serial|row)($|[^a-z])")
_PARTS_OF_A_YEAR = {r"month|mo|mnth|mm": 12, r"quarter|qtr": 4, r"week|wk": 54, r"day|doy": 366}


@dataclass(frozen=True)
class Order:
    """A time in which test rows follow training rows.

    Args:
        by: The columns that give the time, the coarsest first.
        within: The columns that name an entity, if each has its own last training time.
        cut: How well the time separates the two.
    """

    by: tuple[str, ...]
    within: tuple[str, ...]
    cut: Cut

    def __str__(self) -> str:
        return " and ".join(self.by) + (f" within each {' and '.join(self.within)}" if self.within else "")


def find_order(competition: Competition) -> tuple[Order | None, Order | None]:
    """Return the best time that the test follows, or else one that a good part of it follows.

    Every column is screened by a sign test on pairs of a test row and a training row, and the few that pass are
    measured on more rows.

    Args:
        competition: Whose training and test rows to compare.
    """
    if not competition.n_test:
        return None, None
    train, test = sample_rows(competition, _SAMPLE)
    values = {name: as_times(competition.rows[name]) for name in _time_columns(competition)}
    pairs = min(len(train), _PAIRS)
    rising = _rising(values, train[np.arange(min(len(test), pairs))], test[:pairs])
    overall = [_measure(competition, name, (), values) for name in rising]
    found = [order for order in overall if _is_followed(competition, order, len(values))]

    if not any(order.cut.is_clean for order in found):
        # What follows overall and yet is no time, such as a serial number, also follows within every entity.
        spent = {order.by[0] for order in overall if order.cut.is_clean and order.cut.later >= _NEARLY_ALL}
        others = {name: times for name, times in values.items() if name not in spent}
        for name, within in _rising_within_entities(competition, others, train, test):
            order = _measure(competition, name, within, values)
            found += [order] * _is_followed(competition, order, len(values) * _MOST_ENTITY_COLUMNS)
    if found:
        return max(found, key=lambda order: _preference(competition, order)), None
    dates = [o for o in overall if is_date(competition, o.by[0]) or _TIME_WORDS.search(_words(o.by[0]))]
    partly = [
        o for o in dates if o.cut.later >= 0.3 and o.cut.dropped <= 0.05 and is_significant(o.cut.evidence, len(values))
    ]
    return None, max(partly, key=lambda order: order.cut.later, default=None)


def _time_columns(competition: Competition) -> list[str]:
    """Dates, numbers, and categories whose levels read as times. Keys of plain numbers need a name that says so."""
    names = competition.columns("date", "number")
    for name in competition.columns("category", "key"):
        levels = competition.rows[name].cat.categories
        try:
            [level_as_time(str(level)) for level in levels]
        except ValueError:
            continue
        if len(levels) and (_TIME_WORDS.search(_words(name)) or re.search("[a-zA-Z]", str(levels[0]))):
            names.append(name)
    return [name for name in names if name != competition.group]


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _rising(values: dict[str, np.ndarray], train: np.ndarray, test: np.ndarray, odds: float = 2) -> list[str]:
    """The columns, 10 at most, in which test rows are mostly later than the training rows paired with them."""
    leads = {}
    for name, times in values.items():
        steps = times[test] - times[train]
        later, earlier = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if later >= odds * earlier and later - earlier > min(3 * np.sqrt(later + earlier), len(test) / 2):
            leads[name] = later - earlier
    return sorted(leads, key=lambda name: -leads[name])[:10]


def _rising_within_entities(
    competition: Competition, values: dict[str, np.ndarray], train: np.ndarray, test: np.ndarray
) -> list[tuple[str, tuple[str, ...]]]:
    """The most promising (time, entity) columns, by how rarely a test row is earlier than its entity's training row."""
    values = dict(sorted(values.items(), key=lambda item: not _TIME_WORDS.search(_words(item[0])))[:100])
    found = []
    for within, codes in _entities(competition, np.r_[train, test]) if values else ():
        order = np.argsort(codes[: len(train)], kind="stable")
        start, stop = (codes[order].searchsorted(codes[len(train) :], side) for side in ("left", "right"))
        seen = np.flatnonzero(stop > start)[:_PAIRS]
        partners = train[order[start[seen] + seen % (stop - start)[seen]]]
        for name in _rising(values, partners, test[seen], odds=6) if len(seen) >= 10 else ():
            earlier = np.mean(values[name][test[seen]] < values[name][partners])
            if earlier <= 0.1 and name not in within:
                found.append(
                    (round(earlier, 2), len(within), not is_date(competition, name), codes.max(), name, within)
                )
    return [(name, within) for *_, name, within in sorted(found)[:6]]


def _entities(competition: Competition, rows: np.ndarray) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Codes at some rows for each column that could name an entity, and for pairs of the first few."""
    numbers = [
        name for name in competition.columns("number") if _is_whole(competition.rows[name].to_numpy()[rows[:200]])
    ]
    names = [*competition.columns("key"), *competition.columns("category", "text"), *numbers][:_MOST_ENTITY_COLUMNS]
    codes = {name: pd.factorize(competition.rows[name].take(rows), use_na_sentinel=False)[0] for name in names}
    yield from (((name,), codes[name]) for name in names)
    for first, second in combinations(names[:5], 2):
        yield (first, second), codes[first] * len(rows) + codes[second]


def _is_whole(values: np.ndarray) -> bool:
    return not (values % 1 > 0).any()


def _measure(competition: Competition, name: str, within: tuple[str, ...], values: dict[str, np.ndarray]) -> Order:
    """The order in a column, or in it and the finer columns that go with it."""
    rows = np.concatenate(sample_rows(competition, _SAMPLE))
    entities = np.zeros(len(rows), np.intp)
    if within:  # Sampling whole entities keeps each one's last training time.
        entities = groups_of(competition, within, rows=competition.n_train + competition.n_test)
        bucket = entities % (len(entities) // (5 * _SAMPLE) + 1)
        rows = np.flatnonzero(bucket == bucket[-1])
        entities = entities[rows]
    n_train = int(np.count_nonzero(rows < competition.n_train))

    def order_in(*by: str) -> Order:
        parts = [column(competition, part).take(rows) for part in by]
        return Order(by, within, Cut.of(without_outliers(Clock.fit(parts).read(parts), n_train), n_train, entities))

    alone, coarse = order_in(name), without_outliers(values[name][rows], n_train)
    is_year = np.nanmin(coarse, initial=np.inf) >= 1900 and np.nanmax(coarse, initial=0) <= 2100
    if is_date(competition, name) or not _is_whole(coarse) or not (is_year or alone.cut.times < 12):
        return alone
    if max(alone.cut.earlier, alone.cut.dropped) > 0.05:
        return alone
    refined, few = [], np.random.default_rng(0).permutation(rows)[:3000]
    for finer, is_named in _finer_columns({other: times[few] for other, times in values.items() if other != name}):
        # A cut inside a period shows which column orders the period. Otherwise its name or its range must.
        is_likely = is_year and (is_named or (alone.cut.times < _FEWEST_TIMES and _is_month(values[finer[0]][few])))
        if is_likely or (alone.cut.later < _NEARLY_ALL and alone.cut.times < 12):
            cut = (order := order_in(name, *finer)).cut
            is_shown = cut.is_clean and 1 - cut.later <= (1 - alone.cut.later) / 2
            if is_shown or (is_likely and cut.follows >= _NEARLY_ALL and cut.dropped <= 0.05):
                refined.append((is_named, cut.times, order))
    return max(refined, key=lambda found: found[:2])[2] if refined else alone


def _is_month(values: np.ndarray) -> bool:
    return np.array_equal(moments_of(values), np.arange(1, 13))


def _finer_columns(values: dict[str, np.ndarray]) -> list[tuple[tuple[str, ...], bool]]:
    """Columns that could divide a period, with whether they are named as a part of a year. Named ones come first."""
    lengths, named = {}, set()
    for name, times in values.items():
        moments = moments_of(without_outliers(times)) if _is_whole(times) else np.zeros(0)
        if len(moments) > 1 and moments[0] >= 0 and moments[-1] <= 366:
            lengths[name] = moments[-1]
            for word, most in _PARTS_OF_A_YEAR.items():
                is_part = re.search(rf"(^|[^a-z])({word})(.?of.?year|.?(no|num|number))?$", _words(name))
                if is_part and (31 if most == 366 else 0) < moments[-1] <= most:
                    named.add(name)
    months = [name for name in named if lengths[name] == 12]
    days = [name for name in lengths if lengths[name] == 31 and re.search("day|dd", name.lower())]
    singles = [((name,), name in named) for name in sorted(lengths, key=lambda name: name not in named)[:20]]
    return [*((pair, True) for pair in product(sorted(months), days)), *singles]


def _is_followed(competition: Competition, order: Order, comparisons: int) -> bool:
    cut, dated = order.cut, is_date(competition, order.by[0])
    fewest = 3 if cut.later >= _NEARLY_ALL and _TIME_WORDS.search(_words(order.by[0])) else _FEWEST_TIMES
    if cut.times < fewest or cut.blank > 0.2 or cut.dropped > 0.05:
        return False
    if cut.follows < (_MOST if dated and not order.within else _NEARLY_ALL):
        return False
    if order.within and (cut.seen < 0.5 or cut.rows_each < 2):
        return False
    if not dated and not (competition.n_test >= _FEWEST_ROWS_BY_NUMBER and _counts_time(competition, order)):
        return False
    return is_significant(cut.evidence, comparisons) or (dated and cut.later == 1 and is_significant(2 * cut.evidence))


def _counts_time(competition: Competition, order: Order) -> bool:
    """Whether a number measures time, and does not merely number the rows or small groups of them."""
    name = order.by[0]
    times = as_times(competition.rows[name].iloc[: competition.n_train])
    moments = moments_of(times)
    rows_each = len(times) / len(moments)
    if len(order.by) > 1 or rows_each >= 10 or _TIME_WORDS.search(_words(name)) or not _is_whole(moments):
        return True
    if rows_each >= 1.5 and order.within:
        return True
    steps = np.diff(moments)
    if _ID_WORDS.search(_words(name)) or np.median(steps) <= (1 if rows_each > 1 else 4):
        return 1 < rows_each < 1.5 and not _ID_WORDS.search(_words(name))
    is_unix = any(3e8 < np.median(moments) / unit < 4e9 for unit in (1, 1e3, 1e6, 1e9))
    return is_unix or (rows_each < 1.5 and bool(np.mean(steps == np.median(steps)) < 0.5))


def _preference(competition: Competition, order: Order) -> tuple:
    """A clean cut, one for all entities, and a date come first; then the finest of the periods, and then stamps."""
    cut, dated = order.cut, is_date(competition, order.by[0])
    is_period = cut.times * 10 <= min(competition.n_train, _SAMPLE) or len(order.by) > 1
    fineness = 0 if dated else cut.times * is_period
    place = -list(competition.kinds).index(order.by[0])
    return (
        cut.is_clean,
        cut.follows >= _NEARLY_ALL,
        not order.within,
        dated,
        round(cut.follows, 2),
        fineness,
        -cut.entities,
        place,
    )
