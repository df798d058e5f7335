"""The commands that exchange predictions with teammates and other tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from medalist.commands.cleaning import delete_trials
from medalist.commands.leaderboard import leaderboard, save_leaderboard, write_for_people
from medalist.competition.files.discovery import locate
from medalist.competition.files.reading import read_table
from medalist.competition.source import Source
from medalist.model.trials.dropped import Dropped
from medalist.model.trials.exchange import finished_trials, import_tables, merge_folder, prediction_tables
from medalist.model.trials.trial import Trial
from medalist.runtime.files import atomic
from medalist.workspace import Workspace


def merge(workspace: Workspace, folders: Sequence[Path]) -> list[Trial]:
    """Bring in teammates' trials; see `Project.merge`."""
    theirs = folders[0] / "folds.csv"
    if not (workspace.settings.folds or (workspace.output / "folds.csv").exists()) and theirs.is_file():
        workspace.settings = workspace.settings.overridden(folds=theirs)
    added = []
    for folder in folders:
        merged = merge_folder(workspace.runner.trials, folder)
        left_out = f", {merged.left_out} left out (unfinished, outdated, dropped, damaged or on other folds)"
        workspace.progress.say(
            f"{folder}: {len(merged.added)} new, {merged.known} known{left_out * bool(merged.left_out)}"
        )
        added += merged.added
    workspace.mark_outdated(workspace.runner)
    save_leaderboard(workspace.runner.trials)
    return added


def import_trial(workspace: Workspace, valid: Any, test: Any, name: str) -> Trial:
    """Add an outside model, in place of any earlier one of its name; see `Project.import_trial`."""
    store = workspace.runner.trials
    origin = "a DataFrame" if isinstance(valid, pd.DataFrame) else str(valid)
    trial = import_tables(store, _read(valid, workspace.settings), _read(test, workspace.settings), name, origin)
    namesakes = [old for old in store.all() if (old.kind, old.learner) == ("imported", name) and old is not trial]
    replaced = [old for old in namesakes if "teammate" not in old.provenance]
    dropped = Dropped(workspace.output)
    dropped.update([trial], False)
    dropped.update(replaced, True)  # Or merging a teammate's copy would bring it back.
    workspace.mark_outdated(workspace.runner)
    delete_trials(workspace.output, [old.key for old in replaced])
    for old in replaced:
        workspace.progress.notice(f"It replaces {old.name}.")
    table = leaderboard(store)
    write_for_people(table[~table["trial"].isin([old.name for old in replaced])], workspace.output / "leaderboard.csv")
    return trial


def export(workspace: Workspace, names: Sequence[str], folder: Path) -> list[Path]:
    """Write trials' predictions as CSV; see `Project.export`."""
    store, written = workspace.runner.trials, []
    for trial in finished_trials(store, names):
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
