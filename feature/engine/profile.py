"""What a feature class may look at when it suggests instances for a competition."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from medalist.competition.competition import Competition, Kind
from medalist.competition.task import Task
from medalist.feature.data import Data
from medalist.feature.tabular.levels import codes_of, columns_of_kind, seen_share
from medalist.splitter.folds import FoldKind, Folds

T = TypeVar("T")


@dataclass(eq=False)
class DataProfile:
    """What `Feature.suggest` may look at. It holds no labels, since a choice made on them would flatter every score.

    Args:
        data: All rows.
        task: What is predicted.
        fold_kind: How the rows are split.
    """

    data: Data
    task: Task
    fold_kind: FoldKind
    _findings: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "DataProfile":
        """Return the profile of a competition.

        Args:
            competition: The loaded competition.
            folds: Its splits.
        """
        return cls(Data.of(competition), competition.task, folds.kind)

    def columns(self, *kinds: Kind) -> list[str]:
        """Return the names of some input columns.

        Args:
            *kinds: The kinds of column to return.
        """
        return columns_of_kind(self.data, *kinds)

    @cached_property
    def sample(self) -> pd.DataFrame:
        """At most 200,000 evenly spaced rows."""
        return self.data.all_rows.iloc[:: -(-len(self.data) // 200_000)]

    @cached_property
    def levels(self) -> dict[str, int]:
        """The number of distinct values per column in `sample`, with blank as one."""
        return {str(name): column.nunique(dropna=False) for name, column in self.sample.items()}

    def once(self, look: Callable[["DataProfile"], T]) -> T:
        """Return `look(profile)`, computed a single time for all the classes that ask.

        Args:
            look: A function of the profile.
        """
        if look not in self._findings:
            self._findings[look] = look(self)
        return self._findings[look]

    def room(self, cells: int) -> int:
        """Return how many output columns fit in a number of cells.

        Args:
            cells: The most rows x columns to spend.
        """
        return cells // len(self.data)

    def seen(self, column: str) -> float:
        """Return the share of test rows whose level occurs in training, or an estimate if the test file is a stub.

        Args:
            column: An input column's name.
        """
        if ("seen", column) not in self._findings:
            self._findings["seen", column] = seen_share(codes_of(self.data.all_rows[column]), self.data)
        return self._findings["seen", column]
