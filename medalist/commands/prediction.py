"""Scoring new rows with the submitted ensemble, at once or by way of a package."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.competition.source import TableLike
from medalist.model.trials.provenance import PYTHON
from medalist.packaging.choice import Choice, choose
from medalist.packaging.folder import WARNING, check_destination, write_package
from medalist.packaging.members import is_rounding
from medalist.packaging.pipeline import read_new_rows
from medalist.packaging.timing import own_rows
from medalist.packaging.wheels import check_python
from medalist.runtime.errors import InputError
from medalist.workspace import Workspace


@dataclass(frozen=True)
class Package:
    """What `Project.package` wrote.

    Args:
        folder: Where it is.
        ensemble: The name of the trial that it submits.
        models: The names of the fitted trials in it.
        cv: The estimate of its score on unseen rows.
        difference: The most by which it differs from that trial's stored predictions on the run's test rows.
        seconds: The time that its features and models take: for the hidden rows under a limit, else for the test rows.
        carried: A line for each piece of the competition's data that it holds as it is, and for each of your files.
    """

    folder: Path
    ensemble: str
    models: list[str]
    cv: float
    difference: float
    seconds: float
    carried: list[str]


def predict(workspace: Workspace, new: TableLike, path: Path, rebuild: bool) -> pd.DataFrame:
    """Score new rows and write them to `path`; see `Project.predict`."""
    assert workspace.competition.schema is not None
    rows = read_new_rows(workspace.competition.schema, new, path, workspace.progress.say)
    fitted = choose(workspace, rebuild).fitted
    workspace.progress.begin("predicting")
    written = fitted.write(rows, path, workspace.settings.workers)
    workspace.progress.say(f"Wrote {len(written):,} rows to {path}.")
    return written


def package(
    workspace: Workspace,
    folder: Path,
    wheels: bool,
    python: str | None,
    limit: float | None,
    rows: int | None,
    rebuild: bool,
) -> Package:
    """Write a package into `folder`; see `Project.package`."""
    progress = workspace.progress
    _check_limit(limit, rows)
    check_python(python)
    check_destination(folder)
    choice = choose(workspace, rebuild, limit, rows)
    progress.begin("checking")
    difference, seconds = _check(choice, workspace)
    progress.begin("writing")
    contents = write_package(choice, folder, wheels, python)
    models = sorted(model.name for model in choice.fitted.pipeline.models)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    progress.say(f"Wrote {folder}: {len(models)} fitted trials, {size / 1e6:,.0f} MB.")
    if choice.seconds is not None:
        progress.say(
            f"It should take about {choice.seconds:.3g} s here for {rows or workspace.competition.n_test:,} rows."
        )
    if contents.carried:
        progress.say("\n  ".join(["It holds, as they are:", *contents.carried]))
    if contents.has_bytecode:
        progress.notice(f"It holds code from config.py or a notebook as bytecode, so it needs Python {PYTHON}.")
    for path in contents.missing:
        progress.notice(f"Your code reads {path}, which is outside the working folder and is not in the package.")
    progress.say(f"To use it: python {folder / 'predict.py'} INPUT_FOLDER submission.csv\n{WARNING}")
    return Package(
        folder, choice.final.name, models, choice.cv, difference, choice.seconds or seconds, contents.carried
    )


def _check_limit(limit: float | None, rows: int | None) -> None:
    if limit is not None and not (isinstance(limit, int | float) and limit > 0):
        raise InputError(f"The inference limit is {limit!r}. Give a number of seconds above 0.")
    if rows is not None and not (isinstance(rows, int) and rows > 0 and limit):
        raise InputError(f"rows is {rows!r}. Give the number of hidden rows, together with --inference-limit.")


def _check(choice: Choice, workspace: Workspace) -> tuple[float, float]:
    """Score the run's own test rows. Return how far that is from the stored predictions, and its seconds."""
    c, started = workspace.competition, time.perf_counter()
    answers = choice.fitted.pipeline.predict(own_rows(c, c.n_test), workspace.settings.workers)
    seconds = time.perf_counter() - started
    store, final = workspace.runner.trials, choice.final
    gaps = {key: float(np.abs(answer - store.named(key).predictions.test).max()) for key, answer in answers.items()}
    if is_rounding(gaps[final.key], final):
        workspace.progress.say(f"It reproduces {final.name} on the {c.n_test:,} test rows, in {seconds:.2g} s.")
    else:
        differing = [store.named(key) for key, gap in gaps.items() if not is_rounding(gap, store.named(key))]
        names = [t.name + " (refitted)" * (t.name in choice.refitted) for t in differing if t.kind != "ensemble"]
        workspace.progress.notice(
            f"Its predictions for the test rows differ from those of {final.name} by up to {gaps[final.key]:.3g}, "
            f"because of {', '.join(names) or 'rounding in its members'}."
        )
    return gaps[final.key], seconds
