"""The ids of all rows, the order of the test rows, and the submission's way back from that order."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from medalist.competition.files.table import Table
from medalist.competition.inference.ids import Identity, match_ids, sample_positions
from medalist.competition.inference.labels import Goal
from medalist.competition.submission.layout import Layout, match_outputs, own_outputs, takes_labels
from medalist.runtime.errors import InputError


def training_ids(identity: Identity, train: Table, notes: list[str]) -> pd.Series:
    """Distinct, since folds and predictions are stored by id."""
    ids = identity.spell(train)
    if ids is None:
        return numbered(0, train.n_rows)
    if ids.hasnans or not ids.is_unique:
        ids = ids.fillna("")
        repeat = ids.groupby(ids).cumcount()
        notes.append(
            f"{(repeat > 0).sum():,} training rows repeat an earlier id, and are told apart by #2, #3 and so on"
        )
        return ids.mask((repeat > 0) | (ids == ""), ids + "#" + (repeat + 1).astype("str"))
    return ids


def numbered(start: int, count: int) -> pd.Series:
    return pd.Series(np.arange(start, start + count)).astype("str")


def order_test_rows(ids: pd.Series | None, columns: Mapping[str, pd.Series], rows: slice) -> np.ndarray:
    """By id, shorter ones first so that numbers ascend; by content where ids are absent or repeated."""
    keys = [] if ids is None else [pd.factorize(ids, sort=True)[0], ids.str.len().to_numpy()]
    if ids is None or not ids.is_unique:
        content = pd.DataFrame({name: column.iloc[rows] for name, column in columns.items()})
        keys.insert(0, pd.util.hash_pandas_object(content, index=False).to_numpy())
    return np.lexsort(keys)


def as_ids(cells: pd.Series, ids: pd.Series, dayfirst: bool | None) -> pd.Series:
    """A side table's id column, spelt as the rows that it refers to spell theirs."""
    positions = match_ids(cells, ids, dayfirst)
    return cells.mask(positions >= 0, ids.iloc[positions].to_numpy()).astype("category")


def lay_out(
    identity: Identity, test: Table, sample: Table | None, goal: Goal, dayfirst: bool | None, notes: list[str]
) -> Layout:
    """With its `order` in positions among the test file's rows."""
    ids = identity.spell(test)
    if identity.columns and ids is None:
        raise InputError(f"{test.name} lacks the id, {' and '.join(identity.columns)}. Add it.")
    if ids is not None and ids.hasnans:
        raise InputError(
            f"{test.name}: the id {identity.name!r} is blank on row {ids.isna().argmax() + 1:,}. "
            "Fill it in, or remove the row."
        )
    if sample is None:
        names, header = own_outputs(goal), [identity.name]
        own = numbered(0, test.n_rows) if ids is None else ids
        outputs, header = match_outputs(names, goal), [*header, *names]
        return Layout(
            tuple(header), {0: own}, np.arange(test.n_rows), outputs, goal.task, takes_labels(goal), goal.spellings
        )
    outputs = match_outputs([name for name in sample.columns if name not in identity.in_sample], goal)
    places = {at: name for at, name in enumerate(sample.columns) if name in identity.in_sample}
    spelt = {at: sample.strings(name) for at, name in places.items()}
    layout = Layout(sample.header, spelt, np.arange(0), outputs, goal.task, takes_labels(goal), goal.spellings)
    order = sample_positions(identity, test, sample, dayfirst)
    if len(order) < test.n_rows / 2:
        notes.append(f"{sample.name} shows only {len(order):,} rows, so the submission has all of {test.name}'s")
        return for_test_file(layout, identity, test)
    if len(order) < test.n_rows:
        notes.append(f"The submission leaves out {test.n_rows - len(order):,} test rows, as {sample.name} does")
    return replace(layout, order=order)


def for_test_file(layout: Layout, identity: Identity, test: Table) -> Layout:
    """The same columns, with a test file's own rows and ids."""
    ids = identity.spell(test)
    if len(layout.ids) > 1:
        spelt = {at: test.strings(name) for at, name in zip(layout.ids, identity.columns, strict=True)}
    else:
        spelt = {at: numbered(int(old[0]), test.n_rows) if ids is None else ids for at, old in layout.ids.items()}
    return replace(layout, ids=spelt, order=np.arange(test.n_rows))
