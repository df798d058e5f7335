"""A competition in memory: everything that the later stages may know about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from medalist.competition.task import Task
from medalist.runtime.errors import unknown
from medalist.runtime.keys import content_key

if TYPE_CHECKING:
    from medalist.competition.metrics.base import Metric
    from medalist.competition.submission.layout import Layout

Kind = Literal["number", "category", "key", "date", "text"]
"""A key is an id-like category: many levels, such as a customer or a product."""


@dataclass(eq=False)
class Competition:
    rows: pd.DataFrame
    """The input columns of the training rows, then the test rows, then any extra rows; never the target.

    Numbers are float64, categories and keys `category`, dates naive `datetime64`, and text `str`.
    """
    kinds: dict[str, Kind]
    ids: pd.Series
    """The id of each of `rows` as it was spelt. Test rows are sorted, so that their order in the file is moot."""
    n_test: int
    labels: np.ndarray
    task: Task
    metric: "Metric"
    layout: "Layout"
    weights: np.ndarray | None = None
    extra_labels: np.ndarray | None = None
    """Labels of the rows from an outside data set, which may be trained on but are never scored."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Side tables by name, typed like `rows`."""
    table_kinds: dict[str, dict[str, Kind]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was inferred and why, a line each."""
    doubts: list[str] = field(default_factory=list)
    """Findings that put the estimate in doubt, a line each. The terminal and the report lead with them."""
    group: str | None = None
    """The query or group column of a grouped metric; `column` gives its values."""
    set_aside: dict[str, Callable[[], pd.Series]] = field(default_factory=dict)
    """Training columns that no feature sees: dropped ones, and those that the test file lacks. Parsed on demand."""

    @property
    def n_train(self) -> int:
        return len(self.labels)

    @property
    def test_rows(self) -> np.ndarray:
        return np.arange(self.n_train, self.n_train + self.n_test)

    @property
    def extra_rows(self) -> np.ndarray:
        return np.arange(self.n_train + self.n_test, len(self.rows))

    @property
    def train_ids(self) -> pd.Series:
        return self.ids.iloc[: self.n_train]

    @property
    def test_ids(self) -> pd.Series:
        return self.ids.iloc[self.n_train : self.n_train + self.n_test]

    @cached_property
    def id_order(self) -> np.ndarray:
        """The training rows sorted by id as text: the order in which stored files know them."""
        return self.train_ids.astype("str").argsort(kind="stable").to_numpy()

    def columns(self, *kinds: Kind) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def column(self, name: str, purpose: str) -> pd.Series:
        """A column to split, weigh or slice by, which need not be an input."""
        if name in self.rows:
            return self.rows[name]
        if name in self.set_aside:
            return self.set_aside[name]()
        if name == self.ids.name:
            return self.ids
        raise unknown(f"column to {purpose} by named", name, [*self.rows.columns, *self.set_aside])

    @cached_property
    def inputs_key(self) -> str:
        """Covers all that a plain feature can see."""
        return content_key(self.rows, self.kinds, self.ids, self.n_train, self.n_test, self.tables, self.table_kinds)
