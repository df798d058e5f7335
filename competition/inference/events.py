"""Files with many rows for each thing that is predicted, such as a customer's monthly statements."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from medalist.competition.files.inputs import Inputs
from medalist.competition.files.pieces import hash_rows, stack
from medalist.competition.files.table import UNNAMED, Table, listed
from medalist.competition.inference.dates import looks_like_date, parse_dates
from medalist.competition.inference.ids import Identity, join_columns


@dataclass(frozen=True)
class Events:
    """Turns many rows for each id into one row, and a side table that holds them all.

    Args:
        table: The side table's name.
        key: The id's columns.
        fixed: The columns that never vary within an id.
        varying: The others. The row has their latest values, named as in `last balance`.
        time: The column that says which row is the latest. Without one, it is the last in the file.
        dayfirst: The user's setting.
    """

    table: str
    key: tuple[str, ...]
    fixed: tuple[str, ...]
    varying: tuple[str, ...]
    time: str | None
    dayfirst: bool | None

    def rows(self, table: Table) -> Table:
        """Return one row for each id in `table`, in the order in which they first appear."""
        order = np.arange(table.n_rows)
        if self.time is not None and self.time in table:
            codes, spellings = pd.factorize(table.strings(self.time).fillna(""))
            times = parse_dates(pd.Series(spellings), self.dayfirst, f"{table.name}, column {self.time!r}")
            order = np.argsort(times.view("i8")[codes], kind="stable")
        owners = pd.factorize(join_columns(table, self.key, "\t"), use_na_sentinel=False)[0]
        last = table.take(pd.Series(order).groupby(owners[order]).last().to_numpy())
        latest = {name: f"last {name}" for name in self.varying if name != self.time}
        return last.only([*self.key, *self.fixed, *latest]).renamed(latest)

    def side(self, table: Table) -> Table:
        """Return the side table's rows from `table`."""
        return table.only([*self.key, *self.varying])


def gather_events(
    inputs: Inputs, identity: Identity, targets: Sequence[str], dropped: Collection[str], dayfirst: bool | None
) -> Events | None:
    """If one prediction is wanted for several rows that share their labels, make them one row of `inputs`."""
    train, test, sample, key = inputs.train, inputs.test, inputs.sample, identity.columns
    if not key or any(name not in train or name not in test for name in key):
        return None
    if sample is not None and identity.in_sample and sample.n_rows < test.n_rows:
        if not join_columns(sample, identity.in_sample, "\t").is_unique or join_columns(test, key, "\t").is_unique:
            return None
    elif set(key) != set(inputs.shared_labels) or (sample is not None and not _is_unique(test, key)):
        return None
    if fixed_columns(train, key, targets) != list(targets):
        return None
    names = [name for name in train.columns if name in test and not name.startswith(UNNAMED)]
    names = [name for name in names if name not in (*key, *targets, *dropped)]
    fixed = fixed_columns(test, key, fixed_columns(train, key, names))
    varying = [name for name in names if name not in fixed]
    time = next((name for name in varying if looks_like_date(train.strings(name)[:200].dropna()).mean() > 0.9), None)
    kept = fixed_columns(train, key, [name for name in train.columns if name not in (*key, *names)])
    name = "events" if "events" not in inputs.side else "all rows"
    events = Events(name, key, (*fixed, *kept), tuple(varying), time, dayfirst)
    side = stack([events.side(train), events.side(test)])
    side = replace(side, columns=side.only([*key, *varying]).columns, n_training_rows=train.n_rows)
    inputs.side[name] = replace(side, name=f"{name}, from {listed([train.name, test.name])}")
    inputs.train, inputs.test = events.rows(train), events.rows(test)
    return events


def fixed_columns(table: Table, key: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of `names` that have one value among the rows of `table` with the same `key`."""
    _, first, owners = np.unique(hash_rows(table, key), return_index=True, return_inverse=True)
    codes = ((name, pd.factorize(table.strings(name))[0]) for name in names)
    return [name for name, cells in codes if (cells == cells[first][owners]).all()]


def _is_unique(table: Table, key: Sequence[str]) -> bool:
    return pd.Index(hash_rows(table, key)).is_unique
