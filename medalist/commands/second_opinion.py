"""Trials scored another way. Nothing here enters the trial store, so nothing here reaches an ensemble."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.commands.refit import refit
from medalist.competition.strings import STRING
from medalist.ensemble.estimate import estimate
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.splitter.fold_file import read_folds
from medalist.workspace import Workspace

MOST_LEVELS = 12


def on_other_folds(workspace: Workspace, trials: Sequence[Trial], path: Path) -> pd.DataFrame:
    main = workspace.runner
    folds = read_folds(path, main.competition)
    runner = workspace.new_runner(main.competition, folds, workspace.output / "experiments", main.feature_sets)
    rows = [(trial.name, trial.score, refit(trial, workspace, runner).score) for trial in trials]
    return pd.DataFrame(rows, columns=["trial", "own folds", "other folds"])


def by_slice(workspace: Workspace, trials: Sequence[Trial], column: str) -> pd.DataFrame:
    """By the values of a column that has few, and otherwise by whether a row's value was seen in training."""
    c, folds = workspace.competition, workspace.folds
    if not column:
        raise InputError("Say how to score again: --on another fold file, or --by a column.")
    values, rows = c.column(column, "slice"), folds.scored_rows
    if values.nunique() <= MOST_LEVELS:
        slices = values.take(rows).astype(STRING).fillna("(blank)").to_numpy()
    else:
        seen = [values.take(folds.valid(s)).isin(values.take(folds.train(s))) for s in range(folds.n_splits)]
        slices = np.where(np.concatenate(seen), "seen", "unseen")
    table = []
    for trial in trials:
        decoded = estimate(trial, c, folds).decoded
        for name in np.unique(slices):
            chosen = (slices == name) & np.isfinite(decoded).all(axis=1)
            score = workspace.runner.trials.scored_rows.take(chosen).score(decoded[chosen])
            table.append((trial.name, name, int(chosen.sum()), score))
    return pd.DataFrame(table, columns=["trial", "slice", "rows", c.metric.name])
