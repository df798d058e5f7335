"""The model and ensemble stages, and the run that joins them to the rest."""

from dataclasses import replace

import numpy as np

from medalist.commands.features import compute_features
from medalist.commands.leaderboard import leaderboard, write_for_people
from medalist.commands.submissions import Submissions
from medalist.commands.tracker import Tracker
from medalist.ensemble.automatic import Automatic
from medalist.ensemble.base import Ensemble
from medalist.ensemble.estimate import estimate
from medalist.model.training.runner import TrialRunner
from medalist.model.trials.trial import Predictions, Trial
from medalist.report.exploration import Exploration, explore
from medalist.report.report import Report
from medalist.result import Result
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import write_json
from medalist.runtime.keys import content_key
from medalist.runtime.spec import describe
from medalist.runtime.threads import in_thread
from medalist.scheduling.schedule import run_models
from medalist.workspace import Workspace

FEATURE_SHARE = 0.55
"""Of the time left after reading."""
BASELINE = "constant"
"""The trial that stands in when nothing finished in time."""


def run_all(workspace: Workspace, name: str | None = None) -> Result:
    ensemble = resolve_ensemble(workspace.settings.ensemble)
    Submissions(workspace.output).check_name(name)
    runner = workspace.runner
    exploring = in_thread(explore, workspace.competition, workspace.folds, False)
    is_automatic = isinstance(ensemble, Automatic) and ensemble.of is None
    try:
        fit_models(workspace, keep_share=0.0 if is_automatic else 0.3)
    except KeyboardInterrupt:
        if runner.trials.usable():
            workspace.progress.say("Interrupted. Combining the trials that have finished.")
            submit(workspace, Automatic(), exploring.result(), name)
        raise
    return submit(workspace, ensemble, exploring.result(), name)


def fit_models(workspace: Workspace, keep_share: float = 0.0) -> None:
    """Fit until the work or the time is over, leaving time to submit and a share for an ensemble's own fits."""
    runner, clock = workspace.runner, workspace.clock
    Submissions(workspace.output).keep_stray()
    runner.trials.on_add = Tracker(workspace)
    if clock.is_limited:
        runner.clock = replace(clock, limit=clock.limit - _seconds_to_submit(runner) - keep_share * clock.left)
    out_of_time = False
    try:
        compute_features(workspace, FEATURE_SHARE)
        workspace.progress.begin("models")
        run_models(runner, workspace.settings)
    except TimeoutError:
        out_of_time = True
    finally:
        runner.stop()
        runner.clock, runner.trials.on_add = clock, lambda trial: None
    if not runner.trials.usable():
        failed = [trial for trial in runner.trials.all() if trial.status in ("failed", "skipped")]
        if failed and not out_of_time:
            reasons = dict.fromkeys(f"{trial.learner}: {trial.reason}" for trial in failed)
            raise InputError("Every trial failed. " + "; ".join(list(reasons)[:3]))
        if not out_of_time and any(trial.status == "finished" and not trial.outdated for trial in runner.trials.all()):
            raise InputError(f"{runner.competition.metric.name} is undefined for every trial. Choose another --metric.")
        workspace.progress.say("No trial finished in time, so the submission is a constant. Raise --time-limit.")
        _add_baseline(runner)
    write_for_people(leaderboard(runner.trials), workspace.output / "leaderboard.csv")


def submit(workspace: Workspace, ensemble: Ensemble, exploration: Exploration | None, name: str | None) -> Result:
    """Build the ensemble, and write the submission, the summary and the report."""
    runner, competition, output = workspace.runner, workspace.competition, workspace.output
    workspace.progress.begin("ensemble")
    workspace.progress.event(f"Combining {len(runner.trials.usable())} trials")
    members = [trial for trial in runner.trials.usable() if trial.kind != "ensemble"]
    final = ensemble.build(runner, [trial for trial in members if trial.learner != BASELINE] or members)
    runner.trials.mark(final, outdated=False)
    honest = estimate(final, competition, runner.folds)
    decoded = honest.decoder(final.predictions.test)
    submissions = Submissions(output)
    competition.layout.write(decoded, submissions.current)
    scores = {"metric": competition.metric.name, "cv": honest.cv, "cv_error": honest.error}
    rows = {"cv_rows": len(np.unique(runner.folds.scored_rows)), "test_rows": competition.n_test}
    name = submissions.keep(
        name, trial=final.name, key=final.key, direction=-competition.metric.loss(1), **scores, **rows
    )
    submissions.mark_outdated({trial.key for trial in runner.trials.usable()})
    summary = {"trials": sum(trial.kind != "ensemble" for trial in runner.trials.usable()), "submission": name}
    write_json(output / "summary.json", scores | summary | {"final": final.key, "decoder": describe(honest.decoder)})
    table = leaderboard(runner.trials)
    write_for_people(table, output / "leaderboard.csv")
    workspace.progress.begin("report")
    kept = submissions.table(workspace.settings.public_share)
    report = Report(competition, runner.folds, runner.trials.all(), final, honest, exploration, kept)
    report.save(output / "report.html")
    frame = competition.layout.frame(decoded)
    result = Result(competition.metric.name, honest.cv, honest.error, name, frame, table, final, output, report)
    workspace.progress.close()
    workspace.progress.say(f"\n{result!r}")
    return result


def resolve_ensemble(given: object) -> Ensemble:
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
    """Choosing the ensemble works on a bounded sample; scoring and writing grow with the rows."""
    width, scored = runner.competition.task.width, len(runner.folds.scored_rows)
    choosing = min(scored * width, 400_000) * 1.5e-6
    return 0.6 + 0.01 * runner.clock.limit + choosing + 1e-6 * width * (scored + 2 * runner.competition.n_test)


def _add_baseline(runner: TrialRunner) -> None:
    c, folds = runner.competition, runner.folds
    ideal = c.metric.to_working(c.task.ideal(c.labels))
    means = c.metric.from_working(np.array([ideal[folds.train(split)].mean(axis=0) for split in range(folds.n_splits)]))
    predictions = Predictions(means[folds.scored_splits], means.mean(axis=0, keepdims=True).repeat(c.n_test, axis=0))
    runner.trials.add(Trial(content_key(BASELINE, runner.trials.alignment.fingerprint), BASELINE), predictions)
