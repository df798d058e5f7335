"""Keys of single columns, by row id: they ignore the order of rows, the other columns and any extra rows."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.model.trials.alignment import Alignment
from medalist.runtime.errors import InputError

Input = tuple[str, str, str]
"""What a trial can read: its kind ("column", "weights", "table" or "extra"), its side table, and its column."""
EXTRA_ROWS: Input = ("extra", "", "")


class InputKeys:
    """Gives the present key of each input, computing it once.

    Args:
        alignment: The competition, and the order of its ids.
    """

    def __init__(self, alignment: Alignment) -> None:
        self._alignment, self._known = alignment, dict[Input, str | None]()

    def __getitem__(self, wanted: Input) -> str | None:
        """None for an input that is gone."""
        if wanted not in self._known:
            self._known[wanted] = self._key(*wanted)
        return self._known[wanted]

    def _key(self, kind: str, table: str, column: str) -> str | None:
        c = self._alignment.competition
        if kind == "extra" and c.extra_labels is not None:
            return _weighted_sum(pd.Series(c.extra_labels.ravel()), np.ones(c.extra_labels.size, np.uint64))
        if kind == "table" and table in c.tables and column in c.tables[table]:
            return _weighted_sum(c.tables[table][column], _hashes(c.tables[table].iloc[:, 0]) | np.uint64(1))
        if kind == "weights" or (kind == "column" and column in c.rows):
            with suppress(InputError):
                return _weighted_sum(c.column(column, "weigh").iloc[: len(self._factors)], self._factors)
        return None

    @cached_property
    def _factors(self) -> np.ndarray:
        """An odd random number for each training and test row, which depends on its id's rank alone."""
        order = np.concatenate(
            [self._alignment.train_order, len(self._alignment.train_order) + self._alignment.test_order]
        )
        factors = np.empty(len(order), np.uint64)
        factors[order] = pd.util.hash_array(np.arange(len(order), dtype=np.int64)) | np.uint64(1)
        return factors


def inputs_of(competition: Competition, columns: Iterable[str], tables: Iterable[str]) -> list[Input]:
    """The inputs behind some columns and whole side tables. The ids are not among them: a fingerprint covers those."""
    own = [("column", "", column) for column in columns if column in competition.rows]
    return own + [("table", table, column) for table in tables for column in competition.tables.get(table, ())]


def in_words(kind: str, table: str, column: str) -> str:
    """Name an input in a message."""
    return "extra_train" if kind == "extra" else f"the column {column}" + f" of the table {table}" * bool(table)


def _hashes(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        return pd.util.hash_array(values.to_numpy("datetime64[us]").view(np.int64))
    if values.dtype.kind in "biuf":
        numbers = values.to_numpy(np.float64)
        bits = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)
        return bits ^ (bits >> np.uint64(32))
    return pd.util.hash_pandas_object(values, index=False).to_numpy()


def _weighted_sum(values: pd.Series, factors: np.ndarray) -> str:
    return f"{int(_hashes(values) @ factors[: len(values)]):016x}"
