"""What a feature is handed: rows without their target, and for a supervised feature the labels it may use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from medalist.competition.competition import Competition, Kind
from medalist.competition.task import Task
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.keys import content_key

if TYPE_CHECKING:
    from medalist.feature.base import Column, Feature

Block: TypeAlias = pd.DataFrame | sparse.csr_matrix
"""A feature's output."""
T = TypeVar("T")


@dataclass
class Reads:
    """What a feature read while it was computed.

    Args:
        columns: Input columns, and the id's name if it read the ids.
        tables: Side tables.
        files: The digest of each data file that it opened, by path.
    """

    columns: set[str] = field(default_factory=set)
    tables: set[str] = field(default_factory=set)
    files: dict[str, str | None] = field(default_factory=dict)

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.columns | other.columns, self.tables | other.tables, self.files | other.files)


@dataclass(frozen=True, eq=False)
class Data:
    """Some or all of a competition's rows, without the target. Every index holds positions among all rows.

    A feature is handed one; `of` and `of_new` make one.

    Args:
        kinds: Each input column's kind.
        table_kinds: Those of each side table's columns.
        n_train: How many of all rows are training rows.
        n_test: How many are test rows.
        upstream: Outputs of the features that this one builds on.
        chosen: The positions of these rows among all, or None for all.
        shared: What has been worked out for all rows, so that subsets need not repeat it.
        reads: Collects the columns and side tables that are read.

    Example:
        data["price"] / data.frame().groupby("shop")["price"].transform("mean")
    """

    _rows: pd.DataFrame
    _ids: pd.Series
    kinds: Mapping[str, Kind]
    _tables: Mapping[str, pd.DataFrame]
    table_kinds: Mapping[str, Mapping[str, Kind]]
    n_train: int
    n_test: int
    upstream: Mapping["Feature", Block] = field(default_factory=dict)
    chosen: np.ndarray | None = None
    shared: dict[Any, Any] = field(default_factory=dict)
    reads: Reads = field(default_factory=Reads)
    _fit_positions: np.ndarray | None = None

    @classmethod
    def of(cls, competition: Competition) -> "Data":
        """Return all rows of a competition.

        Args:
            competition: The loaded competition.
        """
        c = competition
        return cls(c.rows, c.id_values, c.kinds, c.tables, c.table_kinds, c.n_train, c.n_test)

    @classmethod
    def of_new(cls, rows: pd.DataFrame, ids: pd.Series, tables: Mapping[str, pd.DataFrame] | None = None) -> "Data":
        """Return rows for `FittedFeatures.transform`. All count as test rows.

        Args:
            rows: The input columns, typed as in the run.
            ids: The id of each row.
            tables: The side tables that came with the rows. The run's own stand in for the others.
        """
        return cls(rows.reset_index(drop=True), ids.reset_index(drop=True), {}, tables or {}, {}, 0, len(rows))

    def __len__(self) -> int:
        return len(self._rows) if self.chosen is None else len(self.chosen)

    def __getitem__(self, column: "Column") -> Any:
        """A column as a Series. For a feature, its output: a Series if it is one column, else a frame or matrix."""
        block = self._whole(column)
        return self._take(block.iloc[:, 0] if isinstance(block, pd.DataFrame) and block.shape[1] == 1 else block)

    def frame(self, columns: Iterable["Column"] | None = None) -> pd.DataFrame:
        """Return columns and dense outputs side by side.

        Args:
            columns: Names of columns, and features. By default all input columns.
        """
        if columns is None:
            return self._take(self.all_rows)
        columns = list(columns)
        if all(isinstance(column, str) and column in self._rows for column in columns):
            self.reads.columns.update(map(str, columns))
            return self._take(self._rows[columns])
        return self._take(pd.concat([self._whole(column) for column in columns], axis=1))

    @property
    def all_rows(self) -> pd.DataFrame:
        """Every input column of all rows, whichever were chosen with `take`."""
        self.reads.columns.update(self._rows.columns)
        return self._rows

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """The side tables by name."""
        return _Tables(self._tables, self.reads)

    @property
    def positions(self) -> np.ndarray:
        """Each row's position among all rows."""
        return np.arange(len(self)) if self.chosen is None else self.chosen

    @property
    def id_name(self) -> str:
        """The name of the id column."""
        return str(self._ids.name)

    @property
    def ids(self) -> pd.Series:
        """Each row's id: integers if all ids are plain integers, and otherwise strings as they were spelt."""
        self.reads.columns.add(self.id_name)
        return self._take(self._ids)

    @property
    def is_test(self) -> np.ndarray:
        """Whether each row is a test row."""
        return (self.positions >= self.n_train) & (self.positions < self.n_train + self.n_test)

    @property
    def fit_positions(self) -> np.ndarray:
        """Each row's position among the rows of the run that fitted the feature, or -1 if it was not there."""
        return self.positions if self._fit_positions is None else self._fit_positions[self.positions]

    @property
    def is_new(self) -> np.ndarray:
        """Whether each row was absent when the feature was fitted. In a run none is."""
        return self.fit_positions < 0

    def take(self, positions: np.ndarray) -> "Data":
        """Return some of the rows.

        Args:
            positions: Their positions among all rows.
        """
        return replace(self, chosen=positions)

    def once(self, name: Any, prepare: Callable[["Data"], T]) -> T:
        """Return `prepare(all rows)`, computed a single time for all of a split's cross-fitting calls.

        Pick rows from the result with `positions`.

        Args:
            name: Any hashable value, under which the result is kept.
            prepare: A function of all rows. It must not depend on labels.
        """
        if name not in self.shared:
            self.shared[name] = prepare(replace(self, chosen=None))
        return self.shared[name]

    def _whole(self, column: "str | Feature") -> Any:
        if not isinstance(column, str):
            return self._output(column)
        if column in self._rows:
            self.reads.columns.add(column)
            return self._rows[column]
        frames = [self._rows, *(block for block in self.upstream.values() if isinstance(block, pd.DataFrame))]
        for frame in frames:
            if column in frame:
                return frame[column]
        raise unknown("column", column, [name for frame in frames for name in frame])

    def _output(self, feature: "Feature") -> Block:
        if feature in self.upstream:
            return self.upstream[feature]
        for source, block in self.upstream.items():
            if type(source).__name__ == type(feature).__name__ and content_key(source) == content_key(feature):
                return block
        raise InputError(f"{feature!r} was not computed. List it in the feature's `needs`.")

    def _take(self, whole: Any) -> Any:
        if self.chosen is None:
            return whole if sparse.issparse(whole) else whole.copy(deep=not _COPIES_ON_WRITE)
        return whole[self.chosen] if sparse.issparse(whole) else whole.take(self.chosen)


_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
"""Before pandas 3, a feature that edits a shallow copy would change the rows that the next feature sees."""


class _Tables(Mapping[str, pd.DataFrame]):
    """Side tables that note which of them are read."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], reads: Reads) -> None:
        self._tables, self._reads = tables, reads

    def __getitem__(self, name: str) -> pd.DataFrame:
        table = self._tables[name]
        self._reads.tables.add(name)
        return table.copy(deep=not _COPIES_ON_WRITE)

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of the known rows alone.

    Args:
        values: Rows x targets, as `Task` describes; in log space if the metric is.
        task: What is predicted.
        positions: Each row's position among all rows.
        weights: Each row's weight, if the competition has any.
        extra: The labels of the `extra_train` rows, if there are any. Those rows are among the wanted ones too.
    """

    values: np.ndarray
    task: Task
    positions: np.ndarray
    weights: np.ndarray | None = None
    extra: "Labels | None" = None

    @property
    def series(self) -> pd.Series:
        """The first target, indexed like the known rows."""
        return pd.Series(self.values[:, 0], index=self.positions, name=self.task.targets[0])

    @property
    def matrix(self) -> np.ndarray:
        """Columns that are meaningful to average: the targets, or for multiclass one indicator per class."""
        return self.task.ideal(self.values)

    def take(self, positions: np.ndarray) -> "Labels":
        """Return the labels of some rows.

        Args:
            positions: Positions into `values`.
        """
        weights = None if self.weights is None else self.weights[positions]
        return Labels(self.values[positions], self.task, self.positions[positions], weights, self.extra)
