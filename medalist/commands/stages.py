"""The model and ensemble stages, and the run that joins them to the rest."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from medalist.commands.features import compute_features
from medalist.commands.leaderboard import save_leaderboard
from medalist.commands.submissions import Submissions, is_constant, metric_record
from medalist.commands.tracker import Tracker
from medalist.competition.competition import Competition
from medalist.ensemble.automatic import Automatic
from medalist.ensemble.base import Ensemble
from medalist.ensemble.coverage import validated_splits
from medalist.ensemble.estimate import estimate
from medalist.hosted import hand_in
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Trial
from medalist.report.exploration import Exploration, explore
from medalist.report.report import Report
from medalist.result import Result
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import write_json
from medalist.runtime.machine import slowness
from medalist.runtime.spec import describe
from medalist.runtime.threads import in_thread
from medalist.scheduling.schedule import run_models
from medalist.workspace import Workspace

FEATURE_SHARE = 0.55
"""Of the time left after reading."""


def run_all(workspace: Workspace, name: str | None = None) -> Result:
    """Run every stage, and keep the submission under `name`. After Ctrl-C, combine what has finished."""
    ensemble = resolve_ensemble(workspace.settings.ensemble)
    Submissions(workspace.output).check_name(name)
    runner = workspace.runner
    exploring = in_thread(explore, workspace.competition, workspace.folds, False)
    is_automatic = isinstance(ensemble, Automatic) and ensemble.of is None
    try:
        fit_models(workspace, keep_share=0.0 if is_automatic else 0.3)
    except KeyboardInterrupt:
        if _candidates(runner):
            workspace.progress.say("Interrupted. Combining the trials that have finished.")
            submit(workspace, Automatic(), exploring.result(), name)
        raise
    return submit(workspace, ensemble, exploring.result(), name)


def fit_models(workspace: Workspace, keep_share: float = 0.0) -> None:
    """Fit until the work or the time is over, leaving time to submit and a share for an ensemble's own fits."""
    runner, clock = workspace.runner, workspace.clock
    Submissions(workspace.output).keep_stray()
    runner.trials.on_add = tracker = Tracker(workspace)
    if clock.is_limited:
        runner.clock = replace(clock, limit=clock.limit - _seconds_to_submit(runner) - keep_share * clock.left)
    out_of_time = False
    try:
        compute_features(workspace, FEATURE_SHARE)
        workspace.progress.begin("models")
        run_models(runner, workspace.settings, workspace.progress.event)
    except TimeoutError:
        out_of_time = True
    finally:
        runner.stop()
        runner.clock, runner.trials.on_add = clock, tracker.replaced
    save_leaderboard(runner.trials)
    if not _candidates(runner):
        raise InputError(_why_no_trial(workspace, out_of_time))


def _candidates(runner: TrialRunner) -> list[Trial]:
    return [trial for trial in runner.trials.usable() if trial.kind != "ensemble" and not is_constant(trial)]


def _why_no_trial(workspace: Workspace, out_of_time: bool) -> str:
    """When time ran out and there is no submission at all, this also writes a constant one."""
    trials, path = workspace.runner.trials.all(), workspace.output / "submission.csv"
    if out_of_time:
        if path.exists():
            return f"No trial finished in time, so {path} is left as it was. Raise --time-limit."
        _write_constant(workspace.competition, path)
        workspace.progress.say(f"{path} is a constant, in the right format.")
        return "No trial finished in time, so the submission is a constant. Raise --time-limit."
    if not workspace.runner.feature_sets["default"].features and workspace.settings.features is None:
        return "There is no column to learn from: each is the id or the target, or was left out as listed above."
    if failed := [trial for trial in trials if trial.status in ("failed", "skipped") and not trial.outdated]:
        reasons = dict.fromkeys(f"{trial.learner}: {trial.reason}" for trial in failed)
        return "Every trial failed. " + "; ".join(list(reasons)[:3])
    if any(trial.status == "finished" and not trial.outdated for trial in trials):
        return f"{workspace.competition.metric.name} is undefined for every trial. Choose another --metric."
    return "Every trial is outdated or dropped. Run other models."


def combine(workspace: Workspace, name: str | None) -> Result:
    """Submit an ensemble of the stored trials; see `Project.ensemble`."""
    submissions = Submissions(workspace.output)
    submissions.check_name(name)
    submissions.keep_stray()
    ensemble = resolve_ensemble(workspace.settings.ensemble)
    return submit(workspace, ensemble, explore(workspace.competition, workspace.folds, thorough=False), name)


def submit(workspace: Workspace, ensemble: Ensemble, exploration: Exploration | None, name: str | None) -> Result:
    """Build the ensemble, and write the submission, the summary and the report."""
    runner, competition, output = workspace.runner, workspace.competition, workspace.output
    workspace.progress.begin("ensemble")
    workspace.progress.event(f"Combining {len(runner.trials.usable())} trials")
    final = ensemble.build(runner, _candidates(runner))
    family = _family(final, runner)
    if unfit := [trial for trial in family if trial.outdated and trial.kind != "ensemble"]:
        raise InputError(f"The ensemble needs {unfit[0].name}, which is left out ({unfit[0].outdated_because}).")
    runner.trials.mark(final, "")
    runner.trials.models.protect(trial.key for trial in family)
    honest = estimate(final, competition, runner.folds)
    decoded = honest.decoder(final.predictions.test)
    submissions = Submissions(output)
    competition.layout.write(decoded, submissions.current)
    scores = {"metric": competition.metric.name, "cv": honest.cv, "cv_error": honest.error}
    validated = runner.folds.scored_rows[validated_splits(final, runner.folds)[runner.folds.scored_splits]]
    rows = {"cv_rows": len(np.unique(validated)), "test_rows": competition.n_test}
    record = scores | rows | metric_record(competition)
    name = submissions.keep(name, trial=final.name, key=final.key, direction=-competition.metric.loss(1), **record)
    submissions.mark_outdated(runner.trials)
    summary = {"trials": sum(trial.kind != "ensemble" for trial in runner.trials.usable()), "submission": name}
    write_json(output / "summary.json", scores | summary | {"final": final.key, "decoder": describe(honest.decoder)})
    table = save_leaderboard(runner.trials)
    workspace.progress.begin("report")
    kept = submissions.table(workspace.settings.public_share)
    report = Report.of(workspace, final, honest, exploration, kept, name)
    report.save(output / "report.html")
    frame, doubts = competition.layout.frame(decoded), report.doubts
    result = Result(competition.metric.name, honest.cv, honest.error, name, frame, table, final, output, report, doubts)
    workspace.progress.close()
    workspace.progress.say(f"\n{result!r}")
    if line := hand_in(output):
        workspace.progress.notice(line)
    return result


def _family(trial: Trial, runner: TrialRunner) -> set[Trial]:
    members = filter(None, map(runner.trials.get, trial.members))
    return {trial}.union(*(_family(member, runner) for member in members))


def resolve_ensemble(given: object) -> Ensemble:
    """The ensemble that a setting names."""
    if not isinstance(given, str):
        if not isinstance(given, Ensemble | None):
            raise InputError(f"{given!r} is not an ensemble. Give one such as Selection(); nest others in its `of`.")
        return given or Automatic()
    from medalist import ensemble

    named = {"automatic": "Automatic", "selection": "Selection", "average": "Average", "vote": "Vote"}
    named |= {"stack": "Stack", "blend": "Blend"}
    if given not in named:
        raise unknown("ensemble", given, named)
    return getattr(ensemble, named[given])()


def _seconds_to_submit(runner: TrialRunner) -> float:
    """The ensemble is chosen on a sample; scoring and writing grow with the rows, and the report with the run."""
    width, scored = runner.competition.task.width, len(runner.folds.scored_rows)
    choosing = min(scored * width, 400_000) * 0.8e-6
    writing = 1e-6 * (scored + 2 * width * runner.competition.n_test)
    return 0.02 * runner.clock.limit + slowness() * (0.55 + choosing + 2.5e-6 * scored + writing)


def _write_constant(competition: Competition, path: Path) -> None:
    c = competition
    mean = c.metric.from_working(c.metric.to_working(c.task.ideal(c.labels)).mean(axis=0, keepdims=True))
    decode = c.metric.fit_decoder(c.task, c.labels[:0], mean[:0])
    c.layout.write(decode(mean.repeat(c.n_test, axis=0)), path)
