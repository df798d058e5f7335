"""The commands that exchange predictions with teammates and other tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from medalist.commands.leaderboard import leaderboard, write_for_people
from medalist.competition.files.discovery import locate
from medalist.competition.files.reading import read_table
from medalist.competition.source import Source
from medalist.model.trials.exchange import import_tables, merge_folder, prediction_tables
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.files import atomic
from medalist.workspace import Workspace


def merge(workspace: Workspace, folders: Sequence[Path]) -> list[Trial]:
    theirs = folders[0] / "folds.csv"
    if not (workspace.settings.folds or (workspace.output / "folds.csv").exists()) and theirs.is_file():
        workspace.settings = workspace.settings.overridden(folds=theirs)
    added = []
    for folder in folders:
        merged = merge_folder(workspace.runner.trials, folder)
        left_out = f", {merged.left_out} left out (unfinished, outdated, damaged or on other folds)"
        workspace.progress.say(
            f"{folder}: {len(merged.added)} new, {merged.known} known{left_out * bool(merged.left_out)}"
        )
        added += merged.added
    write_for_people(leaderboard(workspace.runner.trials), workspace.output / "leaderboard.csv")
    return added


def import_trial(workspace: Workspace, valid: Any, test: Any, name: str) -> Trial:
    store = workspace.runner.trials
    origin = "a DataFrame" if isinstance(valid, pd.DataFrame) else str(valid)
    trial = import_tables(store, _read(valid, workspace.settings), _read(test, workspace.settings), name, origin)
    write_for_people(leaderboard(store), workspace.output / "leaderboard.csv")
    return trial


def export(workspace: Workspace, names: Sequence[str], folder: Path) -> list[Path]:
    store, written = workspace.runner.trials, []
    for trial in [store.named(name) for name in names] or store.usable():
        if trial.load is None:
            raise InputError(f"{trial.name} has no predictions, since it did not finish: {trial.reason}")
        # A teammate chose the learner's name, so only the harmless part of it goes into a path.
        stem = "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in trial.name)
        for side, table in zip(("valid", "test"), prediction_tables(store, trial), strict=True):
            written.append(folder / f"{stem}.{side}.csv")
            with atomic(written[-1]) as temporary:
                table.to_csv(temporary, index=False)
    return written


def _read(predictions: Any, source: Source) -> pd.DataFrame:
    table = read_table(locate(predictions, source), source, "predictions")
    return pd.DataFrame({name: table.strings(name) for name in table.columns})
