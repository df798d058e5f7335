"""Making trials again from their records: as they were, on other folds, or for new test rows."""

from collections.abc import Callable, Mapping
from typing import Any

from medalist.ensemble.base import recombine
from medalist.model.model import Model
from medalist.model.training.run import Bounds
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.staleness import has_other_code
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.runtime.threads import in_thread
from medalist.workspace import Workspace


def refit(trial: Trial, workspace: Workspace, runner: TrialRunner) -> Trial:
    """Refit in `runner` what a trial is made of. Ensembles keep their weights."""
    main, find = workspace.runner, workspace.find
    family = _family(trial, {known.key: known for known in [*main.trials.foreign, *main.trials.all()]})
    if strangers := [member.name for member in family if "$spec" not in member.recipe]:
        raise InputError(f"{', '.join(strangers)} came as predictions alone, and cannot be refitted. Ensemble without.")
    if borrowed := sorted(member.name for member in family if member.origin and has_other_code(main, member, find)):
        raise InputError(
            f"{', '.join(borrowed)} came from a teammate whose own classes, data or Python differ from yours. "
            "Take their config.py and input files, or ensemble without."
        )
    made: dict[str, Trial] = {}
    for level in sorted({member.level for member in family}):
        steps = {m.key: in_thread(_refit_one, m, made, runner, find) for m in family if m.level == level}
        made |= {key: step.result() for key, step in steps.items()}
    return made[trial.key]


def _family(trial: Trial, records: Mapping[str, Trial]) -> set[Trial]:
    if missing := trial.members.keys() - records.keys():
        raise InputError(f"{trial.name} builds on the trial {min(missing)}, which is gone. Run `medalist ensemble`.")
    return {trial}.union(*(_family(records[key], records) for key in trial.members))


def _refit_one(trial: Trial, made: Mapping[str, Trial], runner: TrialRunner, find: Callable[[str], Any]) -> Trial:
    if trial.kind == "ensemble":
        members = {key: made[key].predictions for key in trial.members}
        valid = recombine(
            trial, {k: m.valid for k, m in members.items()}, runner.competition, find, runner.folds.scored_rows
        )
        test = recombine(trial, {k: m.test for k, m in members.items()}, runner.competition, find)
        return runner.trials.add(Trial(trial.key, trial.learner, "ensemble"), Predictions(valid, test))
    model: Model = revive(trial.recipe, find)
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
    fits = runner.folds.n_splits + (model.test_mode == "refit")
    cut_at = trial.cut_at if len(trial.cut_at) in (0, fits) else trial.cut_at[-1:] * fits
    again = runner.start(model, Bounds(cut_at=cut_at)).result()
    if again.status != "finished":
        raise InputError(f"{trial.name} could not be refitted: {again.reason}")
    return again
