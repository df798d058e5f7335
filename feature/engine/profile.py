"""What a feature class may look at when it suggests instances for a competition."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from medalist.competition.competition import Competition, Kind
from medalist.competition.task import Task
from medalist.feature.data import Data
from medalist.feature.tabular.levels import codes_of, seen_share
from medalist.splitter.folds import FoldKind, Folds

T = TypeVar("T")


@dataclass(eq=False)
class DataProfile:
    """It holds no labels: a choice made on all of them would flatter every score after it."""

    data: Data
    task: Task
    fold_kind: FoldKind
    _findings: dict[Any, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "DataProfile":
        return cls(Data.of(competition), competition.task, folds.kind)

    def columns(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in self.data.kinds.items() if kind in kinds]

    @cached_property
    def sample(self) -> pd.DataFrame:
        """At most 200,000 evenly spaced rows."""
        return self.data.all_rows.iloc[:: -(-len(self.data) // 200_000)]

    @cached_property
    def levels(self) -> dict[str, int]:
        """The number of distinct values per column in `sample`, with blank as one."""
        return {str(name): column.nunique(dropna=False) for name, column in self.sample.items()}

    def once(self, look: Callable[["DataProfile"], T]) -> T:
        """`look(profile)`, a single time for all the classes that ask."""
        if look not in self._findings:
            self._findings[look] = look(self)
        return self._findings[look]

    def room(self, cells: int) -> int:
        """How many columns a budget of cells pays for."""
        return cells // len(self.data)

    def seen(self, column: str) -> float:
        """The share of test rows to which something learnt about the column's levels could apply."""
        if ("seen", column) not in self._findings:
            self._findings["seen", column] = seen_share(codes_of(self.data.all_rows[column]), self.data)
        return self._findings["seen", column]
