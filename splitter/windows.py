"""Time folds: train on the past and validate what follows."""

from dataclasses import KW_ONLY

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.base import Splitter
from medalist.splitter.columns import Span, is_date, times_of, to_length, to_span
from medalist.splitter.folds import TRAIN, VALID, FoldKind
from medalist.splitter.timeline import moments_of, step_back

_FEW_ROWS = 300


class TimeWindows(Splitter):
    """Validates the last `folds` stretches of length `horizon`, each trained on what ended `gap` before it began.

    Training expands from the first row, or slides if `window` limits its length. The horizon is by default the
    test's, or a sixth of the history if the test rows are not later. Rows with a blank time are in no split.
    """

    by: str
    _: KW_ONLY
    horizon: Span | None = None
    gap: Span = 0
    window: Span | None = None
    folds: int | None = None

    word = "time"

    def __post_init__(self) -> None:
        if not isinstance(self.by, str):
            raise InputError(f"{self!r}: set `by` to the name of one column.")
        if self.folds is not None:
            self._require("folds", 1, whole=True)

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        times = times_of(competition, self.by)[: competition.n_train]
        moments = moments_of(times)
        gap, horizon = self._lengths(competition)
        window = np.inf if self.window is None else to_length(self.window, is_date(competition, self.by))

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

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        gap, horizon = (to_span(length, is_date(competition, self.by)) for length in self._lengths(competition))
        return FoldKind("time", time=self.by, gap=gap, horizon=horizon)

    def _lengths(self, competition: Competition) -> tuple[float, float]:
        dated, times = is_date(competition, self.by), times_of(competition, self.by)
        past = moments_of(times[: competition.n_train])
        if len(past) < 2:
            raise InputError(f"The column {self.by!r} has fewer than two distinct times. Split by another.")
        gap = to_length(self.gap, dated)
        if self.horizon is None:
            horizon = horizon_like_test(past, times[competition.test_rows], gap)
        else:
            horizon = to_length(self.horizon, dated)
        if not (horizon > 0 and gap >= 0):
            raise InputError(f"{self!r}: the horizon must be above zero, and the gap not below it.")
        return gap, horizon


def horizon_like_test(past: np.ndarray, test_times: np.ndarray, gap: float) -> float:
    """How far the test reaches beyond the gap, but no further than lets two windows leave a third of the history."""
    history = past[-1] - past[0]
    reach = np.nanmax(test_times, initial=-np.inf) - past[-1] - gap
    wanted = min(reach, (history - gap) / 3) if reach > 0 else history / 6
    start = max(step_back(past, past[-1], wanted), past[0])
    return float(reach if wanted == reach else past[-1] - start)


def _is_worth_adding(windows: int, history: np.ndarray, valid: np.ndarray) -> bool:
    """A third window must leave half of the rows to train on, and further ones are for tiny windows only."""
    return windows < 2 or (history.mean() >= 0.5 and (windows < 3 or valid.sum() < _FEW_ROWS))
