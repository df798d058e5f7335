"""Choosing which stored trials count: dropping some, and bringing those of earlier folds onto the present ones."""

from collections.abc import Sequence

from medalist.commands.leaderboard import save_leaderboard
from medalist.commands.refit import refit
from medalist.model.trials.dropped import Dropped
from medalist.model.trials.trial import Trial
from medalist.runtime.errors import InputError, unknown
from medalist.workspace import Workspace


def drop(workspace: Workspace, names: Sequence[str], undo: bool) -> list[Trial]:
    """Keep trials out of every ensemble, or let them back in; see `Project.drop`."""
    store = workspace.runner.trials
    trials, before = [store.named(name) for name in names], {trial: trial.outdated for trial in store.all()}
    if ensembles := [trial.name for trial in trials if trial.kind == "ensemble"]:
        raise InputError(f"{ensembles[0]} is an ensemble, which is made anew from its members. Drop one of those.")
    Dropped(workspace.output).update(trials, not undo)
    workspace.mark_outdated(workspace.runner)
    save_leaderboard(store)
    return [trial for trial in store.all() if trial.outdated != before[trial]]


def refit_earlier(workspace: Workspace, names: Sequence[str]) -> list[Trial]:
    """Fit trials of earlier folds or data again as trials of this folder; see `Project.refit`."""
    runner, progress, made = workspace.runner, workspace.progress, []
    earlier = {trial.name: trial for trial in runner.trials.foreign if trial.kind in ("model", "stack")}
    known = earlier | {trial.key: trial for trial in earlier.values()}
    for name in set(names) - known.keys():
        raise unknown("model on earlier folds or data named", name, earlier)
    dropped = Dropped(workspace.output)
    sound = [t for t in earlier.values() if t.status == "finished" and not t.outdated and t not in dropped]
    if not (names or sound):
        raise InputError(f"{workspace.output} has no trials from earlier folds or data.")
    progress.begin("refitting")
    for trial in [known[name] for name in names] or sorted(sound, key=lambda trial: trial.level):
        try:
            workspace.check_refittable(trial)
            made.append(again := refit(trial, workspace, runner))
        except InputError as error:
            if names:
                raise
            progress.say(f"{trial.name} is left out: {error}")
        else:
            progress.event(f"{trial.name} is now {again.name}: {again.metric} {again.score}")
    save_leaderboard(runner.trials)
    return made


def rerun(workspace: Workspace, name: str) -> Trial:
    """Fit a trial again in a store that lasts as long as the command; see `Project.rerun`."""
    main = workspace.runner
    if any(name in (trial.name, trial.key) for trial in main.trials.foreign):
        return refit_earlier(workspace, [name])[0]
    runner = workspace.new_runner(main.competition, main.folds, workspace.scratch / "trials", main.feature_sets)
    again = refit(main.trials.named(name), workspace, runner)
    predictions = again.predictions
    again.load = lambda: predictions
    return again
