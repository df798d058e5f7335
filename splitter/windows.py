"""Time folds: train on the past and validate what follows."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.base import Splitter
from medalist.splitter.clock import without_outliers
from medalist.splitter.columns import (
    Names,
    Span,
    as_names,
    groups_of,
    is_date,
    latest_of_query,
    times_of,
    to_length,
    to_span,
)
from medalist.splitter.evidence import FEWEST_TEST_ROWS
from medalist.splitter.folds import TRAIN, VALID, FoldKind, Layout
from medalist.splitter.timeline import Cut, latest_of_each, moments_of, step_back

_FEW_ROWS = 300


@dataclass(frozen=True, eq=False)
class Timing:
    """The times by which a competition's rows are split. Stray ones, such as a placeholder of 2099, are blank.

    Args:
        own: Each training row's time; if entities have their own ends, counted back from its entity's.
        train: The same, but with the rows of each group of the metric at the time of the latest.
        test: Each test row's time, counted in the same way.
        reach: The time at which the test ends; if entities have their own ends, for the median entity.
        dated: Whether times are seconds.
    """

    own: np.ndarray
    train: np.ndarray
    test: np.ndarray
    reach: float
    dated: bool

    @classmethod
    def of(cls, competition: Competition, by: Names, within: Names = ()) -> "Timing":
        """Read the times.

        Args:
            competition: Whose rows to read.
            by: The columns that give the time, the coarsest first.
            within: The columns that name an entity, if each has its own last training time.
        """
        n_train, rows = competition.n_train, competition.n_train + competition.n_test
        times = without_outliers(times_of(competition, by)[:rows], n_train)
        entities = groups_of(competition, within, rows=rows) if within else np.zeros(rows, np.intp)
        cut = Cut.of(times, n_train, entities)
        if cut.follows >= 0.8 and cut.dropped <= 0.05:
            ends = cut.ends
            times = np.where((times > ends[entities]) & (np.arange(rows) < n_train), np.nan, times)
        else:
            ends = latest_of_each(times[:n_train], entities[:n_train], len(cut.ends))
        own, test = np.split(times - ends[entities] if within else times, [n_train])
        reaches = latest_of_each(test, entities[n_train:], len(ends))
        reach = -np.inf if np.isnan(reaches).all() else float(np.nanmedian(reaches))
        return cls(own, latest_of_query(competition, own), test, reach, is_date(competition, by))

    def gap_like_test(self) -> float:
        """Return the wait between training and test beyond one ordinary step, up to a sixth of the history."""
        past, test = moments_of(self.train), moments_of(self.test)
        later = test[test >= past[-1]]
        if len(past) < 2 or not len(later):
            return 0.0
        steps, wait = np.diff(past), later[0] - past[-1]
        is_gap = wait > 1.25 * np.quantile(steps, 0.99)
        return float(min(wait - np.median(steps), (past[-1] - past[0]) / 6)) if is_gap else 0.0

    def horizon_like_test(self, gap: float) -> float:
        """Return how far the test reaches, but no further than lets two windows leave a third of the history.

        Args:
            gap: The wait before the test begins, which is not counted.
        """
        past = moments_of(self.train)
        history, reach = past[-1] - past[0], self.reach - past[-1] - gap
        is_stub = len(self.test) < FEWEST_TEST_ROWS and reach < history / 50
        wanted = min(reach, (history - gap) / 3) if reach > 0 and not is_stub else history / 6
        start = max(step_back(past, past[-1], wanted), past[0])
        return float(reach if wanted == reach else past[-1] - start)


class TimeWindows(Splitter):
    """Validates the last stretches of time, each with a model trained on what came before.

    Rows with a blank or stray time are in no split.

    Args:
        by: The column of dates or numbers; or several numbers, the coarsest first, such as ("year", "month").
        horizon: The length of a stretch: such as "28D", or a number in the units of the last column. By default
            the test's, or a sixth of the history if the test rows are not later.
        gap: The time between the end of training and the start of validation.
        window: The length of training, which then slides. By default it expands from the first row.
        folds: The number of stretches; by default from 2 to 5, as the history allows.
        within: Columns that name an entity, such as a customer. Time then counts back from each entity's own last
            training row, so that the last rows of every entity are validated.

    Example:
        Settings(splitter=TimeWindows("Date", horizon="28D", gap="7D"))
    """

    by: Names
    _: KW_ONLY
    horizon: Span | None = None
    gap: Span = 0
    window: Span | None = None
    folds: int | None = None
    within: Names = ()

    word = "time"

    def __post_init__(self) -> None:
        if not isinstance(self.by, str | list | tuple) or not self.by:
            raise InputError(f"{self!r}: set `by` to the name of a column, or to several names.")
        if self.folds is not None:
            self._require("folds", 1, whole=True)

    def layout(self, competition: Competition, tickets: np.ndarray) -> Layout:
        timing = Timing.of(competition, self.by, self.within)
        if len(moments_of(timing.train)) < 2:
            raise InputError(f"The column {self.by!r} has fewer than two distinct times. Split by another.")
        gap = to_length(self.gap, timing.dated)
        horizon = timing.horizon_like_test(gap) if self.horizon is None else to_length(self.horizon, timing.dated)
        if not (horizon > 0 and gap >= 0):
            raise InputError(f"{self!r}: the horizon must be above zero, and the gap not below it.")
        time, *finer = as_names(self.by)
        spans = to_span(gap, timing.dated), to_span(horizon, timing.dated)
        kind = FoldKind(
            "time", time=time, gap=spans[0], horizon=spans[1], finer=tuple(finer), within=as_names(self.within)
        )
        return Layout(self._windows(timing, gap, horizon), kind, times=timing.train)

    def _windows(self, timing: Timing, gap: float, horizon: float) -> np.ndarray:
        times, moments = timing.train, moments_of(timing.train)
        window = np.inf if self.window is None else to_length(self.window, timing.dated)
        roles: list[np.ndarray] = []
        end = moments[-1]
        while len(roles) < (self.folds or 5):
            start = step_back(moments, end, horizon)
            train = (times <= start - gap) & (times > start - gap - window)
            valid = (times > start) & (times <= end)
            if not train.any():
                if self.folds or not roles:
                    raise InputError(
                        f"{self!r} has no rows left to train on for window {len(roles) + 1} from the end. "
                        "Shorten the horizon or the gap, or use fewer folds."
                    )
                break
            if not self.folds and not _is_worth_adding(len(roles), times <= start - gap, valid):
                break
            roles.append((TRAIN * train + VALID * valid).astype(np.int8))
            end = start
        return np.array(roles[::-1])


def _is_worth_adding(windows: int, history: np.ndarray, valid: np.ndarray) -> bool:
    """A third window must leave half of the rows to train on, and further ones are for tiny windows only."""
    return windows < 2 or (history.mean() >= 0.5 and (windows < 3 or valid.sum() < _FEW_ROWS))
