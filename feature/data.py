"""What a feature is handed: rows without their target, and for a supervised feature the labels it may use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.competition.competition import Competition, Kind
from medalist.competition.task import Task
from medalist.runtime.errors import InputError, unknown

if TYPE_CHECKING:
    from medalist.feature.base import Column, Feature

Block: TypeAlias = pd.DataFrame | sparse.csr_matrix
"""A feature's output."""
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Data:
    """Some or all of a competition's rows. Every index holds positions among all rows."""

    all_rows: pd.DataFrame
    all_ids: pd.Series
    kinds: Mapping[str, Kind]
    tables: Mapping[str, pd.DataFrame]
    table_kinds: Mapping[str, Mapping[str, Kind]]
    n_train: int
    n_test: int
    upstream: Mapping[str, Block] = field(default_factory=dict)
    """Outputs of the features that this one builds on, by their `repr`."""
    chosen: np.ndarray | None = None
    shared: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, competition: Competition) -> "Data":
        c = competition
        return cls(c.rows, c.ids, c.kinds, c.tables, c.table_kinds, c.n_train, c.n_test)

    def __len__(self) -> int:
        return len(self.all_rows) if self.chosen is None else len(self.chosen)

    def __getitem__(self, column: "Column") -> Any:
        """A column as a Series. For a feature, its output: a Series if it is one column, else a frame or matrix."""
        block = self._whole(column)
        return self._take(block.iloc[:, 0] if isinstance(block, pd.DataFrame) and block.shape[1] == 1 else block)

    def frame(self, columns: Iterable["Column"] | None = None) -> pd.DataFrame:
        """Columns and dense outputs side by side; by default all input columns."""
        if columns is None:
            return self._take(self.all_rows)
        parts = [self._whole(column) for column in columns]
        return self._take(pd.concat(parts, axis=1) if parts else self.all_rows[[]])

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self)) if self.chosen is None else self.chosen

    @property
    def ids(self) -> pd.Series:
        return self._take(self.all_ids)

    @property
    def is_test(self) -> np.ndarray:
        return (self.positions >= self.n_train) & (self.positions < self.n_train + self.n_test)

    def take(self, positions: np.ndarray) -> "Data":
        return replace(self, chosen=positions)

    def once(self, name: Any, prepare: Callable[["Data"], T]) -> T:
        """`prepare` applied to all rows, a single time for all of a split's cross-fitting calls.

        Pick rows from the result with `positions`.
        """
        if name not in self.shared:
            self.shared[name] = prepare(replace(self, chosen=None))
        return self.shared[name]

    def _whole(self, column: "str | Feature") -> Any:
        if not isinstance(column, str):
            if repr(column) not in self.upstream:
                raise InputError(f"{column!r} was not computed. List it in the feature's `needs`.")
            return self.upstream[repr(column)]
        if column in self.all_rows:
            return self.all_rows[column]
        frames = [self.all_rows, *(block for block in self.upstream.values() if isinstance(block, pd.DataFrame))]
        for frame in frames:
            if column in frame:
                return frame[column]
        raise unknown("column", column, [name for frame in frames for name in frame])

    def _take(self, whole: Any) -> Any:
        if self.chosen is None:
            return whole if sparse.issparse(whole) else whole.copy(deep=False)
        return whole[self.chosen] if sparse.issparse(whole) else whole.take(self.chosen)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of the known rows alone."""

    values: np.ndarray
    """Rows x targets, as `Task` describes; in log space if the metric is."""
    task: Task
    positions: np.ndarray
    weights: np.ndarray | None = None

    @property
    def series(self) -> pd.Series:
        """The first target, indexed like the known rows."""
        return pd.Series(self.values[:, 0], index=self.positions, name=self.task.targets[0])

    @property
    def matrix(self) -> np.ndarray:
        """Columns that are meaningful to average: the targets, or for multiclass one indicator per class."""
        return self.task.ideal(self.values)
