"""The submission's rows: the sample's, matched to the test rows, or else the test file's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from medalist.competition.files.table import Table, listed, loose
from medalist.competition.inference.ids import Identity, join_columns, match_ids, match_rows
from medalist.competition.inference.rows import numbered
from medalist.competition.submission.layout import Layout
from medalist.runtime.errors import InputError

_MOST_EXAMPLE_ROWS = 100


def arrange(
    layout: Layout,
    identity: Identity,
    test: Table,
    sample: Table | None,
    find_known: Callable[[pd.Series], pd.DataFrame],
    dayfirst: bool | None,
    notes: list[str],
) -> Layout:
    """Give a layout its rows, with `order` in positions among the test file's rows.

    Args:
        layout: The columns.
        identity: What names a row.
        test: The test rows.
        sample: The sample submission.
        find_known: Gives the cells of those of some ids that are training rows, indexed by id.
        dayfirst: The user's setting.
        notes: Gets a line if the submission's rows are not the test file's.
    """
    own = identity.spell(test)
    if identity.columns and own is None:
        raise InputError(f"{test.name} lacks the id, {' and '.join(identity.columns)}. Add it.")
    if own is not None and own.hasnans:
        raise InputError(
            f"{test.name}: the id {identity.name!r} is blank on row {own.isna().argmax() + 1:,}. "
            "Fill it in, or remove the row."
        )
    if layout.shaper is not None:
        layout, sample = replace(layout, shaper=replace(layout.shaper, sample=sample)), None
    if sample is None:
        return _for_test_file(layout, identity, test)
    if list(map(loose, sample.header)) != list(map(loose, layout.header)):
        raise InputError(f"{sample.name} has the columns {listed(sample.header)}, not {listed(layout.header)}.")
    names = list(sample.columns)
    key = [names[at] for at in layout.ids][layout.has_index :]
    filled = replace(layout, ids={at: sample.strings(names[at]) for at in layout.ids}, known=None)
    if layout.order.ndim == 2:
        return replace(filled, order=np.arange(test.n_rows).reshape(sample.n_rows, -1))
    if own is None or not key:
        if sample.n_rows != test.n_rows:
            raise InputError(
                f"{sample.name} has {sample.n_rows:,} rows and {test.name} has {test.n_rows:,}, and no id links them. "
                "Set --id, or check that they belong together."
            )
        return replace(filled, order=np.arange(test.n_rows))
    asked = join_columns(sample, key, identity.joiner)
    if asked.equals(own):
        return replace(filled, order=np.arange(test.n_rows))
    if (repeated := own[own.duplicated()]).size:
        raise InputError(
            f"{test.name}: the id {repeated.iloc[0]!r} is on several rows, and {sample.name} does not list the same "
            "rows. Remove the repeats, or shape the submission with a function in `submission`."
        )
    if len(key) > 1 and len(key) == len(identity.columns):
        parts = ([table.strings(n).str.strip() for n in ns] for table, ns in ((sample, key), (test, identity.columns)))
        order = match_rows(next(parts), next(parts), dayfirst)
    else:
        order = match_ids(asked, own, dayfirst)
    n_listed = int(np.count_nonzero(np.bincount(order[order >= 0])))
    if (others := asked[order < 0]).size:
        known = find_known(others) if n_listed else pd.DataFrame()
        if (missing := others[~others.isin(known.index)]).size:
            raise InputError(
                f"{sample.name} asks for {missing.size:,} ids that column {listed(identity.columns)} of {test.name} "
                f"lacks, such as {missing.iloc[0]!r}. Check that the files belong together, or set --id."
            )
        notes.append(f"{sample.name} lists {others.size:,} training rows too, which get their own labels")
        filled = replace(filled, known=known[~known.index.duplicated()].loc[others])
    elif n_listed < test.n_rows / 2 and (len(order) <= _MOST_EXAMPLE_ROWS or order.max() < n_listed):
        notes.append(f"{sample.name} shows only {len(order):,} rows, so the submission has all of {test.name}'s")
        return _for_test_file(replace(layout, repeats=len(order) // n_listed), identity, test)
    if n_listed < test.n_rows:
        notes.append(f"The submission leaves out {test.n_rows - n_listed:,} test rows, as {sample.name} does")
    is_ranked = layout.takes_labels and len(layout.outputs) == 1 and layout.tags is None
    return replace(filled, order=order, repeats=int(np.bincount(order[order >= 0]).max()) if is_ranked else 1)


def _for_test_file(layout: Layout, identity: Identity, test: Table) -> Layout:
    """The same columns, with a test file's own rows and ids."""
    order, own = np.arange(test.n_rows).repeat(layout.repeats), identity.spell(test)
    places = list(layout.ids)[layout.has_index :]
    if len(places) > 1:
        spelt = {at: test.strings(name) for at, name in zip(places, identity.columns, strict=True)}
    else:
        spelt = {at: numbered(int(layout.ids[at][0]), test.n_rows) if own is None else own for at in places}
    spelt = {at: cells.take(order).reset_index(drop=True) for at, cells in spelt.items()}
    index = {0: numbered(int(layout.ids[0][0]), len(order))} if layout.has_index else {}
    return replace(layout, ids=index | spelt, order=order, known=None)
