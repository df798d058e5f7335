"""A competition in memory: everything that the later stages may know about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from medalist.competition.strings import STRING
from medalist.competition.task import Task
from medalist.runtime.errors import unknown
from medalist.runtime.keys import content_key

if TYPE_CHECKING:
    from medalist.competition.metrics.base import Metric
    from medalist.competition.schema import Schema
    from medalist.competition.submission.layout import Layout

Kind = Literal["number", "category", "key", "date", "text"]
"""A key is an id-like category: many levels, such as a customer or a product."""


def as_integers(ids: pd.Series, n_own: int) -> pd.Series:
    """Return the first `n_own` of `ids` as integers, and for the extra rows after them -1, -2 and so on."""
    return pd.Series(np.r_[ids.iloc[:n_own].astype("int64"), -1 - np.arange(len(ids) - n_own)], name=ids.name)


@dataclass(eq=False)
class Competition:
    """A competition in memory. `load_competition` makes one from files, and `load_new_rows` one with test rows only.

    Args:
        rows: The input columns of the training rows, then the test rows, then any extra rows; never the target.
            Numbers are float64, categories and keys `category`, dates naive `datetime64`, and text `str`.
        kinds: The kind of each column of `rows`.
        ids: The id of each of `rows` as it was spelt. Test rows are sorted, so their order in the file has no effect.
        n_test: The number of test rows.
        labels: Training rows x targets, as `task` describes.
        task: What is to be predicted.
        metric: How it is scored.
        layout: Writes the submission.
        weights: The training rows' sample weights.
        extra_labels: Labels of the rows from an outside data set, which may be trained on but are never scored.
        tables: Side tables by name, typed like `rows`.
        table_kinds: The kinds of each side table's columns.
        notes: What was inferred and why, a line each.
        doubts: Findings that put the estimate in doubt, a line each. The terminal and the report lead with them.
        group: The query or group column of a grouped metric; `column` gives its values.
        set_aside: Training columns that no feature sees: dropped ones, and those that the test file lacks. Each is
            parsed when first called.
        schema: What `load_new_rows` needs to read further rows as these were read.
        has_integer_ids: Whether `id_values` are integers.
    """

    rows: pd.DataFrame
    kinds: dict[str, Kind]
    ids: pd.Series
    n_test: int
    labels: np.ndarray
    task: Task
    metric: "Metric"
    layout: "Layout"
    weights: np.ndarray | None = None
    extra_labels: np.ndarray | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    table_kinds: dict[str, dict[str, Kind]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    group: str | None = None
    set_aside: dict[str, Callable[[], pd.Series]] = field(default_factory=dict)
    schema: "Schema | None" = None
    has_integer_ids: bool = False

    @property
    def n_train(self) -> int:
        """The number of training rows."""
        return len(self.labels)

    @property
    def test_rows(self) -> np.ndarray:
        """The positions of the test rows in `rows`."""
        return np.arange(self.n_train, self.n_train + self.n_test)

    @property
    def extra_rows(self) -> np.ndarray:
        """The positions of the rows from an outside data set in `rows`."""
        return np.arange(self.n_train + self.n_test, len(self.rows))

    @property
    def train_ids(self) -> pd.Series:
        """The training rows' ids, as strings."""
        return self.ids.iloc[: self.n_train]

    @property
    def test_ids(self) -> pd.Series:
        """The test rows' ids, as strings."""
        return self.ids.iloc[self.n_train : self.n_train + self.n_test]

    @cached_property
    def id_values(self) -> pd.Series:
        """The ids as features see them: integers if all are plain integers, with extra rows from -1 down."""
        return as_integers(self.ids, self.n_train + self.n_test) if self.has_integer_ids else self.ids

    @cached_property
    def id_order(self) -> np.ndarray:
        """The training rows sorted by id as text: the order in which stored files know them."""
        return self.train_ids.astype(STRING).argsort(kind="stable").to_numpy()

    def columns(self, *kinds: Kind) -> list[str]:
        """Return the names of the input columns of some kinds.

        Args:
            kinds: Such as "number" and "date".
        """
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def column(self, name: str, purpose: str) -> pd.Series:
        """Return a column for all rows. It need not be an input.

        Args:
            name: An input, a column that was set aside, or the id.
            purpose: A verb such as "split" or "weigh", for the error if there is no such column.
        """
        if name in self.rows:
            return self.rows[name]
        if name in self.set_aside:
            return self.set_aside[name]()
        if name == self.ids.name:
            return self.ids
        raise unknown(f"column to {purpose} by named", name, [*self.rows.columns, *self.set_aside])

    @cached_property
    def inputs_key(self) -> str:
        """A content key of all that a plain feature can see."""
        return content_key(self.rows, self.kinds, self.ids, self.n_train, self.n_test, self.tables, self.table_kinds)
