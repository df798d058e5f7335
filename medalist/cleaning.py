"""Freeing disk space."""

from medalist.feature.base import Feature
from medalist.runtime.spec import revive
from medalist.workspace import Workspace


def clean(workspace: Workspace, outdated: bool, trials: bool, folds: bool) -> int:
    """Delete cached features that nothing current refers to, and the rest only as asked. Returns the bytes freed."""
    lab, output = workspace.lab, workspace.output
    wanted: set[str] = set()

    def want(feature: Feature) -> None:
        wanted.add(lab.features.key(feature))
        for source in feature.upstream():
            want(source)

    for chosen in lab.feature_sets.values():
        for feature in chosen.features or ():
            want(feature)
    for trial in [] if trials else lab.trials.all():
        if not (trial.outdated or trial.origin):
            for key, described in zip(trial.feature_keys, trial.recipe.get("features") or [], strict=False):
                if key not in wanted:
                    want(revive(described, workspace.find))
    doomed = [path for path in output.glob("features/*") if path.name.partition(".")[0] not in wanted]
    doomed += output.glob("experiments/*")
    if trials:
        doomed += output.glob("trials/*")
    elif outdated:
        doomed += [
            path for trial in lab.trials.all() if trial.outdated for path in output.glob(f"trials/{trial.key}.*")
        ]
    if folds:
        doomed.append(output / "folds.csv")
    freed = sum(path.stat().st_size for path in doomed)
    for path in doomed:
        path.unlink()
    return freed
