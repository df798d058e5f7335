"""Freeing disk space."""

import re
from pathlib import Path

from medalist.feature.base import Feature
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.workspace import Workspace

OUR_FILE = re.compile(r"[0-9a-f]{16}(\.-?\d+)?\.(arrow|npz|json)")
"""An output folder may be one that the user keeps files of their own in."""


def clean(workspace: Workspace, outdated: bool, trials: bool, folds: bool) -> int:
    """Delete cached features that nothing current refers to, and the rest only as asked. Returns the bytes freed."""
    output = workspace.output
    doomed = _files(output / "experiments") + (_files(output / "trials") if trials else [])
    if (output / "folds.csv").exists():
        try:
            wanted = _wanted_features(workspace, keeps_trials=not trials)
        except InputError:
            if not folds:  # A fold file that no longer fits the data is the usual reason to delete it.
                raise
        else:
            stale = {trial.key for trial in workspace.runner.trials.all() if outdated and trial.outdated}
            doomed += [path for path in _files(output / "trials") if path.stem in stale and not trials]
            doomed += [path for path in _files(output / "features") if path.name.partition(".")[0] not in wanted]
        doomed += [output / "folds.csv"] * folds
    freed = sum(path.stat().st_size for path in doomed)
    for path in doomed:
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
            for key, described in zip(trial.feature_keys, trial.recipe.get("features") or [], strict=False):
                if key not in wanted:
                    want(revive(described, workspace.find))
    return wanted
