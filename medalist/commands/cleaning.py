"""Freeing disk space."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from medalist.commands.consent import confirm_deletion
from medalist.feature.base import Feature
from medalist.model.trials import dropped
from medalist.model.trials.fitted_models import PROTECTED
from medalist.model.trials.store import read_record
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.workspace import Workspace

OUR_FILE = re.compile(r"[0-9a-f]{16}(\.-?\d+)?\.(arrow|npz|json|state)")
"""An output folder may be one that the user keeps files of their own in."""


def clean(workspace: Workspace, outdated: bool, trials: bool, folds: bool, yes: bool | None) -> int:
    """Delete cached features that nothing current refers to, and the rest only as asked; see `Project.clean`."""
    output = workspace.output
    doomed, listed = _files(output / "experiments"), {}
    if trials:
        records = {path.stem: read_record(path) for path in _files(output / "trials") if path.suffix == ".json"}
        listed = {key: _line(trial) if trial else f"{key} (damaged)" for key, trial in records.items()}
        doomed += [*_files(output / "trials"), *_files(output / "inputs"), *output.glob(dropped.FILE)]
        doomed += output.glob(f"models/{PROTECTED}")
    if (output / "folds.csv").exists():
        try:
            wanted = _wanted_features(workspace, keeps_trials=not trials)
        except InputError:
            if not folds:  # A fold file that no longer fits the data is the usual reason to delete it.
                raise
        else:
            listed |= {
                trial.key: _line(trial) for trial in workspace.runner.trials.all() if outdated and trial.outdated
            }
            doomed += [path for path in _files(output / "features") if path.name.partition(".")[0] not in wanted]
        doomed += [output / "folds.csv"] * folds
    confirm_deletion(sorted(listed.values()), yes)
    return _delete({*doomed, *_trial_files(output, listed)})


def delete_trials(output: Path, keys: Iterable[str]) -> None:
    """Delete the records, predictions and fitted models of the trials with these keys."""
    _delete(_trial_files(output, keys))


def _line(trial: Trial) -> str:
    score = "" if trial.score is None else f"{trial.metric} {trial.score:.5f}"
    return f"{trial.name:<24} {score}  {trial.outdated_because}".rstrip()


def _trial_files(output: Path, keys: Iterable[str]) -> list[Path]:
    keys, paths = set(keys), [*_files(output / "trials"), *(output / "models").glob("*")]
    return [path for path in paths if path.name.partition(".")[0] in keys]


def _delete(paths: Collection[Path]) -> int:
    freed = sum(path.stat().st_size for path in paths)
    for path in sorted(paths):  # A record goes before its predictions.
        path.unlink()
    return freed


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if OUR_FILE.fullmatch(path.name)]


def _wanted_features(workspace: Workspace, keeps_trials: bool) -> set[str]:
    runner = workspace.runner
    wanted: set[str] = set()

    def want(feature: Feature) -> None:
        wanted.add(runner.features.key(feature))
        for source in feature.upstream():
            want(source)

    for chosen in runner.feature_sets.values():
        for feature in chosen.features or ():
            want(feature)
    for trial in runner.trials.all() if keeps_trials else []:
        if not (trial.outdated or trial.origin):
            for key, described in zip(trial.feature_keys, trial.described_features, strict=False):
                if key not in wanted:
                    with suppress(InputError):  # Its class has been renamed, or is not defined here.
                        want(revive(described, workspace.find))
    return wanted
