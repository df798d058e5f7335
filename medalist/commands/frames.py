"""Features and predictions as DataFrames indexed by id, for work in a notebook."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.engine.matrix import Part, assemble
from medalist.feature.engine.sets import columns_on
from medalist.model.learners.light_gbm import LightGBM
from medalist.model.model import Model
from medalist.model.trials.exchange import finished_trials, spelt_test_ids
from medalist.model.trials.store import TrialStore
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.splitter.folds import FULL
from medalist.workspace import Workspace


def matrix(workspace: Workspace, features: Any, split: int | None) -> pd.DataFrame:
    """The dense features of the training and test rows; see `Project.matrix`."""
    runner, c = workspace.runner, workspace.competition
    if split not in (None, *range(runner.folds.n_splits)):
        raise InputError(f"split is {split!r}. Give a number from 0 to {runner.folds.n_splits - 1}, or None.")
    chosen, split = runner.feature_set(Model(LightGBM(), features)), FULL if split is None else split
    listed = list(chosen.features or ())
    blocks = runner.blocks(listed, split)
    parts = [Part(feature.name, b.key, b.load(b.path)) for feature, b in zip(listed, blocks, strict=True)]
    rows = np.arange(c.n_train + c.n_test)
    (table,) = assemble(parts, "raw", [rows], columns_on(chosen.columns, split)).values
    return table.set_axis(_index(c.ids.take(rows), c.ids.name))


def out_of_fold(store: TrialStore, names: Sequence[str]) -> pd.DataFrame:
    """Trials' out-of-fold predictions; see `Project.oof`."""
    c = store.competition
    tables = (_columns(store, trial, trial.predictions.valid) for trial in finished_trials(store, names))
    by_row = pd.concat([table.groupby(store.folds.scored_rows).mean() for table in tables], axis=1)
    return by_row.reindex(range(c.n_train)).set_axis(_index(c.train_ids, c.ids.name))


def on_test_rows(store: TrialStore, names: Sequence[str]) -> pd.DataFrame:
    """Trials' test predictions; see `Project.test_predictions`."""
    c = store.competition
    tables = [_columns(store, trial, trial.predictions.test) for trial in finished_trials(store, names)]
    table = pd.concat(tables, axis=1).set_axis(_index(spelt_test_ids(c), c.ids.name))
    return table.take(pd.unique(np.concatenate([c.layout.order[c.layout.order >= 0], np.arange(c.n_test)])))


def _columns(store: TrialStore, trial: Trial, values: np.ndarray) -> pd.DataFrame:
    task = store.competition.task
    names = [trial.name] if task.width == 1 else [f"{trial.name}:{name}" for name in task.prediction_names]
    return pd.DataFrame(task.in_units(values), columns=names, copy=True)


def _index(ids: pd.Series, name: Any) -> pd.Index:
    """Ids that are plain whole numbers become integers, as pandas reads them."""
    spelt = pd.Index(ids.astype(str), name=name)
    with suppress(ValueError, OverflowError, TypeError):
        if ((numbers := spelt.astype("int64")).astype(str) == spelt).all():
            return numbers
    return spelt
