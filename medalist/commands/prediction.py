"""The submitted ensemble after the run: finding it again, and scoring new rows with it."""

from pathlib import Path
from typing import Any

import pandas as pd

from medalist.commands.refit import refit
from medalist.competition.load import load_new_test
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.files import read_json
from medalist.runtime.spec import revive
from medalist.splitter.fold_file import read_folds
from medalist.workspace import Workspace


def final_trial(workspace: Workspace) -> Trial:
    if (final := workspace.runner.trials.get(_summary(workspace)["final"])) is None:
        raise InputError(f"The last submission in {workspace.output} was made for other data or folds. Run again.")
    return final


def predict_new(workspace: Workspace, new_test: Any, path: Path) -> pd.DataFrame:
    """Features are computed anew and only the members refitted; weights and cut points stay."""
    main, final = workspace.runner, final_trial(workspace)
    if final.outdated:
        raise InputError(f"The features behind {final.name} have changed. Restore them, or run again first.")
    if not isinstance(new_test, pd.DataFrame) and path.resolve() == Path(new_test).resolve():
        raise InputError(f"{path} is the file to predict. Choose another with --to.")
    competition = load_new_test(workspace.settings, new_test)
    folds = read_folds(workspace.output / "folds.csv", competition)
    runner = workspace.new_runner(competition, folds, workspace.output / "experiments", main.feature_sets)
    workspace.progress.begin("refitting")
    again = refit(final, workspace, runner)
    decoded = revive(_summary(workspace)["decoder"])(again.predictions.test)
    competition.layout.write(decoded, path)
    workspace.progress.say(f"Wrote {competition.n_test:,} rows to {path}.")
    return competition.layout.frame(decoded)


def _summary(workspace: Workspace) -> dict[str, Any]:
    try:
        return read_json(workspace.output / "summary.json")
    except (FileNotFoundError, ValueError):
        raise InputError(f"{workspace.output} has no finished submission. Run `medalist run` or `ensemble`.") from None
