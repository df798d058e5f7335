"""Making trials again from their records, as they were or on other folds."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import medalist
from medalist.ensemble import blend  # noqa: F401  (defining its learner registers it)
from medalist.ensemble.base import recombine
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.staleness import has_other_code
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import Spec, leaves, revive
from medalist.runtime.threads import in_thread
from medalist.workspace import Workspace


def refit(trial: Trial, workspace: Workspace, runner: TrialRunner) -> Trial:
    """Refit what a trial is made of, and return the new trial. Ensembles keep their weights.

    Args:
        trial: A model, stacker or ensemble.
        workspace: The folder that holds it.
        runner: Where to fit and store the new trials.
    """
    main = workspace.runner
    family = _family(trial, {known.key: known for known in [*main.trials.foreign, *main.trials.all()]})
    check_refittable(family, workspace)
    recipes = {member: revived(member, workspace) for member in family}
    made: dict[str, Trial] = {}
    for level in sorted({member.level for member in family}):
        peers = [member for member in family if member.level == level]
        steps = {m.key: in_thread(_refit_one, m, recipes[m], made, runner, workspace) for m in peers}
        made |= {key: step.result() for key, step in steps.items()}
    return made[trial.key]


def check_refittable(trials: Collection[Trial], workspace: Workspace) -> None:
    """Refuse trials that have no recipe, and teammates' trials whose classes are something else here.

    Args:
        trials: The trials.
        workspace: The folder that holds them.
    """
    main, find = workspace.runner, workspace.find
    if strangers := sorted(trial.name for trial in trials if "$spec" not in trial.recipe):
        raise InputError(f"{', '.join(strangers)} came as predictions alone, and cannot be refitted.")
    if borrowed := sorted(trial.name for trial in trials if trial.origin and has_other_code(main, trial, find)):
        raise InputError(
            f"{', '.join(borrowed)} came from a teammate whose own classes, data or Python differ from yours. "
            "Take their config.py and input files, or ensemble without."
        )


def revived(trial: Trial, workspace: Workspace) -> Any:
    """Return the model or ensemble that a trial's record describes.

    Args:
        trial: One with a recipe.
        workspace: Has the user's functions and estimators.
    """
    for path, name in leaves(trial.recipe):
        if path.endswith("$spec") and name not in Spec.registry:
            getattr(medalist, str(name).partition(".")[2], None)  # A built-in class registers itself when imported.
    return revive(trial.recipe, workspace.find)


def fit_again(trial: Trial, model: Model, runner: TrialRunner, model_bytes: float | None = math.inf) -> Trial:
    """Fit a trial's model, stopping where the clock stopped it before.

    Args:
        trial: The earlier trial.
        model: Its model.
        runner: Where to fit it.
        model_bytes: The largest fitted models to keep; None for what the disk budget allows.
    """
    fits = len(runner.splits_of(model)) + (model.test_mode in ("refit", "both"))
    cut_at = trial.cut_at if len(trial.cut_at) in (0, fits) else trial.cut_at[-1:] * fits
    again = runner.start(model, Bounds(cut_at=cut_at, model_bytes=model_bytes)).result()
    if again.status != "finished":
        raise InputError(f"{trial.name} could not be refitted: {again.reason}")
    return again


def _family(trial: Trial, records: Mapping[str, Trial]) -> set[Trial]:
    if missing := trial.members.keys() - records.keys():
        raise InputError(f"{trial.name} builds on the trial {min(missing)}, which is gone. Run `medalist ensemble`.")
    return {trial}.union(*(_family(records[key], records) for key in trial.members))


def _refit_one(trial: Trial, model: Any, made: Mapping[str, Trial], runner: TrialRunner, workspace: Workspace) -> Trial:
    if trial.kind == "ensemble":
        members, c, find = {key: made[key].predictions for key in trial.members}, runner.competition, workspace.find
        valid = recombine(trial, {key: m.valid for key, m in members.items()}, c, find, runner.folds.scored_rows)
        test = recombine(trial, {key: m.test for key, m in members.items()}, c, find)
        return runner.trials.add(Trial(trial.key, trial.learner, "ensemble"), Predictions(valid, test))
    if (
        isinstance(model.columns, Mapping)
        and trial.fingerprint["folds"] != runner.trials.alignment.fingerprint["folds"]
    ):
        raise InputError(f"{trial.name} has columns chosen with these folds' labels, which other folds would flatter.")
    keys = {key: made[key].key for key in trial.members}
    model = model.replace(
        inputs=[keys[str(key)] for key in model.inputs],
        boost_from=keys.get(str(model.boost_from), model.boost_from),
        pseudo_labels=keys.get(str(model.pseudo_labels)),
    )
    return fit_again(trial, model, runner, model_bytes=None)
