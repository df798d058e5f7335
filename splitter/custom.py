"""A user's function, or a scikit-learn splitter, as a splitter. Their kind is read off the folds that they make."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.runtime.errors import InputError
from medalist.splitter.base import Splitter
from medalist.splitter.columns import Names, as_names, groups_of, target_strata
from medalist.splitter.folds import TRAIN, VALID, FoldKind
from medalist.splitter.observed import observed_kind


class Rule(Splitter):
    """Folds from a function of your own.

    Args:
        function: Is given the training rows, with id and target. It returns a fold for each row, where a blank or
            negative fold always trains, or else (train, valid) pairs of row positions or masks.

    Example:
        Settings(splitter=Rule(lambda rows: rows["Date"].dt.quarter))
    """

    function: Callable[[pd.DataFrame], Any]

    def __repr__(self) -> str:
        return f"Rule({getattr(self.function, '__name__', type(self.function).__name__)})"

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        result = self.function(_labelled_rows(competition))
        if not isinstance(result, Iterable):
            raise InputError(f"{self!r} returned {result!r}. Return a fold for each row, or (train, valid) pairs.")
        result = result if isinstance(result, pd.Series | np.ndarray) else list(result)
        if len(result) and np.isscalar(next(iter(result))):
            if len(result) != competition.n_train:
                raise InputError(
                    f"{self!r} returned {len(result)} folds for {competition.n_train} rows. Give one each."
                )
            return roles_from_folds(pd.Series(result))
        return _roles_from_pairs(result, competition.n_train, repr(self))

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        return observed_kind(competition, roles)


class ScikitLearn(Splitter):
    """Folds from a scikit-learn splitter, which sees the rows in the file's order.

    Args:
        splitter: Any object with `split(X, y, groups)`.
        by: The columns that give its groups; by default the metric's group column, if there is one.

    Example:
        Settings(splitter=ScikitLearn(GroupKFold(5), by="store"))
    """

    splitter: Any
    by: Names = ()

    def roles(self, competition: Competition, tickets: np.ndarray) -> np.ndarray:
        rows = competition.rows.iloc[: competition.n_train]
        groups = groups_of(competition, by) if (by := self.by or competition.group) else None
        try:
            with warnings.catch_warnings(action="ignore"):
                pairs = list(self.splitter.split(rows, target_strata(competition), groups))
        except ValueError as error:
            hint = "Check its settings" if self.by else "If it needs groups, pass ScikitLearn(splitter, by=COLUMN)"
            raise InputError(f"{self!r} failed: {str(error).rstrip('.')}. {hint}.") from error
        return _roles_from_pairs(pairs, competition.n_train, repr(self))

    def kind(self, competition: Competition, roles: np.ndarray) -> FoldKind:
        if self.by:
            groups = groups_of(competition, self.by)
            if not any(np.isin(groups[split == VALID], groups[split == TRAIN]).any() for split in roles):
                return FoldKind("group", as_names(self.by))
        return observed_kind(competition, roles)


def roles_from_folds(folds: pd.Series) -> np.ndarray:
    """One split per distinct fold. Rows whose fold is blank, negative or False are never validated."""
    if folds.dtype == bool:
        return np.where([folds], VALID, TRAIN)
    codes, names = pd.factorize(folds, sort=True)
    numbers = pd.to_numeric(pd.Series(np.asarray(names, object)), errors="coerce")
    wanted = [
        code for code in np.argsort(numbers.to_numpy(), kind="stable") if names[code] != "" and not numbers[code] < 0
    ]
    if len(wanted) > 1000:
        raise InputError(f"There are {len(wanted)} distinct folds, which is too many to train. Use at most 1,000.")
    return np.where(codes == np.array(wanted, np.intp)[:, None], np.int8(VALID), np.int8(TRAIN))


def _labelled_rows(competition: Competition) -> pd.DataFrame:
    rows, task = competition.rows.iloc[: competition.n_train].copy(deep=False), competition.task
    if competition.ids.name not in rows:
        rows[competition.ids.name] = competition.train_ids.to_numpy()
    rows[list(task.targets)] = competition.labels
    return rows


def _roles_from_pairs(pairs: Iterable[Any], rows: int, source: str) -> np.ndarray:
    roles = []
    for number, pair in enumerate(pairs):
        split = np.zeros(rows, np.int8)
        try:
            for role, chosen in zip((TRAIN, VALID), map(np.asarray, pair), strict=True):
                split[chosen if len(chosen) else slice(0)] += role
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(f"{source}: split {number} must be (train, valid) positions or masks: {error}.") from error
        if both := np.count_nonzero(split == TRAIN + VALID):
            raise InputError(f"{source} both trains on and validates {both} rows in split {number}. Keep them apart.")
        roles.append(split)
    return np.array(roles)
