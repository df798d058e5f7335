"""What a feature class may look at when it suggests instances for a competition."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from medalist.competition.competition import Competition, Kind
from medalist.competition.task import Task
from medalist.feature.data import Data
from medalist.splitter.folds import FoldKind, Folds


@dataclass(eq=False)
class Survey:
    """It holds no labels: a choice made on all of them would flatter every score after it."""

    data: Data
    task: Task
    fold_kind: FoldKind

    @classmethod
    def of(cls, competition: Competition, folds: Folds) -> "Survey":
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
