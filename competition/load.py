"""From settings to a competition in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.columns import drop_useless, find_columns, given_kinds, parse_columns, settle_kinds
from medalist.competition.competition import Competition
from medalist.competition.dates import looks_like_date
from medalist.competition.discovery import locate
from medalist.competition.ids import Identity, find_identity
from medalist.competition.inputs import Inputs, keep_linked, read_inputs, with_rows
from medalist.competition.labels import find_goal
from medalist.competition.reading import read_table
from medalist.competition.rows import as_ids, for_test_file, lay_out, numbered, order_test_rows, training_ids
from medalist.competition.source import Source, TableLike
from medalist.competition.table import UNNAMED, Table, listed
from medalist.competition.targets import find_targets, is_absent
from medalist.competition.values import parse_column
from medalist.runtime.errors import InputError


def load_competition(source: Source) -> Competition:
    """Read the tables and infer whatever `source` leaves unset. Its `notes` give each choice and the reason."""
    return _load(source)


def load_new_test(source: Source, new_test: TableLike) -> Competition:
    """The same training rows, task, columns, kinds and submission format, with another file's test rows and ids."""
    first = _load(source)
    return _load(source, with_rows(read_table(locate(new_test, source), source, "new test")), first)


def _load(source: Source, new_test: Table | None = None, first: Competition | None = None) -> Competition:
    notes: list[str] = []
    inputs = read_inputs(source, notes)
    train, test, sample = inputs.train, inputs.test, inputs.sample
    everything = [train, test, *inputs.side.values()]
    given = given_kinds(source, everything)
    dropped = find_columns([source.drop] if isinstance(source.drop, str) else source.drop, everything)
    weight = [] if source.weight is None else [train.find(source.weight)]

    identity = find_identity(train, test, sample, source)
    outputs = [name for name in (sample.columns if sample else ()) if name not in identity.in_sample]
    targets, reason = find_targets(train, test, outputs, [*identity.columns, *weight, *dropped], source)
    if set(targets) & {*identity.columns, *weight}:
        raise InputError(
            f"The target {listed(targets)} is also the id or the weight. Check --target, --id and `weight`."
        )
    notes += [f"Id: {identity.name} ({identity.reason})", f"Target: {listed(targets)} ({reason})"]
    labelled = [train] if inputs.extra is None else [train, inputs.extra]
    for target in targets:
        labelled[-1].find(target)
    asked = pd.DataFrame({name: sample.strings(name)[:1000] for name in outputs}) if sample and outputs else None
    goal = find_goal(labelled, targets, asked, source, notes)
    layout = lay_out(identity, test, sample, goal, source.dayfirst, notes)
    keep_linked(inputs, targets, dropped, source.tables is not None, notes)
    if first is None or new_test is None:
        columns = _input_columns(inputs, identity, [*targets, *weight, *dropped], notes)
    else:
        inputs.test = test = new_test.named_like([*train.columns, *test.columns])
        columns, given = list(first.kinds), {n: k for kinds in first.table_kinds.values() for n, k in kinds.items()}
        given |= first.kinds
        if missing := [name for name in dict.fromkeys([*identity.columns, *columns]) if name not in test]:
            raise InputError(
                f"{test.name} lacks {listed(missing)}, which the first test file has. Add what is missing."
            )
        layout = for_test_file(layout, identity, test)

    has_label = ~np.isnan(goal.labels).any(axis=1)
    if not has_label.all():
        notes.append(f"Left out: {np.count_nonzero(~has_label):,} training rows with a blank target")
    in_train, in_extra = np.split(has_label, [train.n_rows])
    train_ids, test_ids = training_ids(identity, train, notes)[in_train], identity.spell(test)
    main = [train.keep(in_train), test, *(extra.keep(in_extra) for extra in labelled[1:])]
    n_train, n_file_rows, labels = main[0].n_rows, train.n_rows, goal.labels[has_label]
    weights = _weights(main[0], weight[0]) if weight else None
    id_column = identity.columns[0] if len(identity.columns) == 1 and identity.columns[0] not in columns else None
    side_ids = {
        name: table.strings(id_column) for name, table in inputs.side.items() if id_column and id_column in table
    }
    side = {name: _without(table, id_column) for name, table in inputs.side.items()}
    del inputs, train, everything, labelled

    typed = parse_columns(main, columns, side, given, source, notes)
    pa.default_memory_pool().release_unused()
    if first is None:
        drop_useless(typed, n_train, given, notes)
    test_rows = slice(n_train, n_train + test.n_rows)
    order = order_test_rows(test_ids, typed.rows, test_rows)
    if (np.diff(order) < 0).any():
        positions = np.arange(sum(table.n_rows for table in main))
        positions[test_rows] = n_train + order
        for name, column in typed.rows.items():
            typed.rows[name] = pd.Series(column.array.take(positions), copy=False)
    settle_kinds(typed, given, identity.columns, notes)

    test_ids = numbered(n_file_rows, test.n_rows) if test_ids is None else test_ids.iloc[order]
    extra_ids = "extra " + numbered(0, len(labels) - n_train)
    ids = pd.concat([train_ids, test_ids, extra_ids], ignore_index=True).rename(identity.name)
    for name, cells in side_ids.items():
        typed.tables[name] = {identity.name: as_ids(cells, ids, source.dayfirst)} | typed.tables[name]
        typed.table_kinds[name] = {identity.name: "key", **typed.table_kinds[name]}
    return Competition(
        rows=pd.DataFrame(typed.rows, index=pd.RangeIndex(len(ids)), copy=False),
        kinds=typed.kinds,
        ids=ids,
        n_test=test.n_rows,
        labels=labels[:n_train],
        task=goal.task,
        metric=goal.metric,
        layout=replace(layout, order=np.argsort(order)[layout.order]),
        weights=weights,
        extra_labels=labels[n_train:] if len(labels) > n_train else None,
        tables={name: pd.DataFrame(frame, copy=False) for name, frame in typed.tables.items()},
        table_kinds=typed.table_kinds,
        notes=notes,
    )


def _input_columns(inputs: Inputs, identity: Identity, spoken_for: list[str], notes: list[str]) -> list[str]:
    """Those that both files have. An id is one only if it is a date, or names groups of rows."""
    train, test = inputs.train, inputs.test
    skipped = set(spoken_for)
    if len(identity.columns) == 1 and identity.columns[0] in train:
        ids = train.strings(identity.columns[0])
        is_joined = any(identity.columns[0] in table for table in inputs.side.values())
        if ids.nunique() >= (1 if is_joined else 0.5) * ids.count() and not looks_like_date(ids[:1000]).all():
            skipped.add(identity.columns[0])
    # A saved DataFrame's row numbers are an id too.
    skipped |= {name for name in train.columns if name.startswith(UNNAMED) and _counts_rows(train, name)}
    columns = [name for name in train.columns if name not in skipped and not is_absent(name, test, train)]
    used = {*columns, *skipped, *identity.columns}
    if unused := [name for name in train.columns if name not in used]:
        notes.append(f"Dropped, absent or empty in the test file: {listed(unused)}")
    if unused := [name for name in test.columns if name not in train and name not in used]:
        notes.append(f"Dropped, absent from the training file: {listed(unused)}")
    return columns


def _counts_rows(table: Table, column: str) -> bool:
    cells = table.strings(column)
    return bool(cells.str.fullmatch(r"\d+").all() and cells.is_unique)


def _without(table: Table, column: str | None) -> Table:
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name != column})


def _weights(train: Table, column: str) -> np.ndarray:
    weights = parse_column([train], column, None, "number").values.to_numpy()
    if not (weights >= 0).all() or not weights.any():
        row = int(np.argmin(weights >= 0))
        raise InputError(
            f"{train.name}: the weights in {column!r} must be numbers from 0 up and not all 0, "
            f"but one is {train.strings(column).fillna('')[row]!r}. Mend it, or set another `weight`."
        )
    return weights
