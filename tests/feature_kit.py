"""Small competitions for the feature families' tests, typed as the loader types them."""

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.metrics.names import usual_metric
from medalist.competition.strings import STRING
from medalist.competition.task import Task
from medalist.feature.data import Data, Labels
from medalist.feature.engine.blocks import take_rows
from medalist.feature.engine.compute import fit_feature
from medalist.feature.engine.profile import DataProfile
from medalist.splitter.folds import TRAIN, VALID, FoldKind, Folds

REGRESSION = Task.of("regression", ("y",))


def typed(columns, text=()):
    frame, kinds = pd.DataFrame(columns), {}
    for name, column in frame.items():
        if column.dtype.kind == "M":
            kinds[name] = "date"
        elif column.dtype.kind in "fiub":
            frame[name], kinds[name] = column.astype(float), "number"
        elif name in text:
            frame[name], kinds[name] = column.astype(STRING), "text"
        else:
            frame[name], kinds[name] = column.astype("category"), "key" if column.nunique() > 50 else "category"
    return frame, kinds


def toy(columns, labels=None, *, task=REGRESSION, tables=None, ids=None, text=(), weights=None):
    """The rows after the labelled ones are the test rows; without labels, the last quarter is."""
    rows, kinds = typed(columns, text)
    labels = np.zeros(len(rows) - len(rows) // 4) if labels is None else np.asarray(labels, float)
    sides = {name: typed(table) for name, table in (tables or {}).items()}
    return Competition(
        rows=rows,
        kinds=kinds,
        ids=pd.Series(range(len(rows)) if ids is None else ids, name="id").astype(STRING),
        n_test=len(rows) - len(labels),
        labels=labels.reshape(len(labels), -1),
        task=task,
        metric=usual_metric(task.kind),
        layout=None,
        weights=weights,
        tables={name: table for name, (table, _) in sides.items()},
        table_kinds={name: table_kinds for name, (_, table_kinds) in sides.items()},
    )


def fitted(feature, competition):
    """The result of fitting on all rows, or for a supervised feature on the training rows for the test rows."""
    c = competition
    upstream = {source: fitted(source, c).block for source in feature.upstream()}
    train = np.arange(c.n_train)
    return fit_feature(
        feature, Data.of(c), upstream, Labels(c.labels, c.task, train, c.weights), [(train, c.test_rows)]
    )


def output(feature, competition):
    """A plain feature's output, or a supervised one's for the test rows from all the training rows."""
    block = fitted(feature, competition).block
    return block.iloc[competition.n_train :] if feature.uses_labels() else block


def one_split(competition):
    """The last quarter of the training rows is validated."""
    roles = np.where(np.arange(competition.n_train) < 0.75 * competition.n_train, TRAIN, VALID)
    return Folds.of(competition, roles[None], FoldKind())


def suggested(kind, competition, **fold_kind):
    return list(kind.suggest(DataProfile(Data.of(competition), competition.task, FoldKind(**fold_kind))))


def same(actual, expected):
    np.testing.assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=1e-5, atol=1e-6)


def new_rows(competition, positions, tables=None):
    """Some rows as a later file gives them: its categories have only their own levels."""
    rows = competition.rows.take(positions)
    for name in rows.select_dtypes("category"):
        rows[name] = rows[name].cat.remove_unused_categories()
    sides = {name: typed(table)[0] for name, table in (tables or {}).items()}
    return Data.of_new(rows, competition.ids.take(positions), sides)


def assert_same_block(actual, whole, positions):
    expected = take_rows(whole, positions)
    if not isinstance(expected, pd.DataFrame):
        same(actual.toarray(), expected.toarray())
        return
    assert list(actual) == list(expected)
    for name, column in expected.items():
        if column.dtype.kind in "fiub":
            np.testing.assert_allclose(actual[name], column, rtol=1e-4, atol=1e-5, err_msg=name)
        else:
            assert list(map(str, actual[name])) == list(map(str, column)), name
