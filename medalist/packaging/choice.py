"""Which ensemble scores new rows: the submitted one, unless a member cannot predict or it is too slow."""

from collections import Counter
from dataclasses import dataclass

from medalist.commands.summary import final_trial, read_summary
from medalist.competition.metrics.decoding import Decoder
from medalist.ensemble.affordable import Affordable
from medalist.ensemble.automatic import Automatic
from medalist.ensemble.estimate import estimate
from medalist.model.trials.trial import Trial
from medalist.packaging.members import Members
from medalist.packaging.pipeline import FittedSubmission
from medalist.packaging.timing import measure_costs
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.workspace import Workspace

TIMED_PER_LEARNER = 4
"""How many of each learner's best trials may stand in for members that are too slow."""


@dataclass(frozen=True, eq=False)
class Choice:
    """An ensemble that is ready to score new rows.

    Args:
        fitted: Its models and features.
        final: Its record.
        cv: The estimate of its score on unseen rows.
        refitted: The names of its members that were fitted again.
        seconds: The predicted time for the hidden rows, if there is a limit.
    """

    fitted: FittedSubmission
    final: Trial
    cv: float
    refitted: list[str]
    seconds: float | None


def choose(workspace: Workspace, rebuild: bool = False, limit: float | None = None, rows: int | None = None) -> Choice:
    """Make the last submission ready to predict, or the best ensemble that can take its place.

    Args:
        workspace: The output folder.
        rebuild: Leave out the members that cannot predict, in place of refusing.
        limit: The most seconds that features and models may take.
        rows: The number of rows that the limit is for; by default as many as the test file has.
    """
    c, members = workspace.competition, Members(workspace)
    final = submitted = _submitted(workspace)
    workspace.progress.begin("loading models")
    while not members.prepare([final], all_or_none=True):
        reasons = [members.obstacles[key] for key in sorted(members.family([final]) & members.obstacles.keys())]
        others = _candidates(members)
        if not (rebuild and others):
            advice = " With --rebuild, the ensemble is chosen again from the other trials." * bool(others)
            raise InputError(f"The submission cannot score new rows. {' '.join(reasons)}{advice}")
        workspace.progress.notice(f"Left out: {' '.join(reasons)}")
        final = Automatic().build(workspace.runner, others)
    final, seconds = (final, None) if limit is None else _within(limit, rows or c.n_test, final, members)
    cv, decoder = _estimate(final, submitted, workspace)
    assert c.schema is not None
    refitted = [workspace.runner.trials.named(key).name for key in sorted(members.family([final]) & members.refitted)]
    return Choice(
        FittedSubmission(c.schema, members.pipeline([final]), final.key, decoder), final, cv, refitted, seconds
    )


def _candidates(members: Members) -> list[Trial]:
    usable = members.runner.trials.usable()
    return [trial for trial in usable if trial.kind != "ensemble" and not members.is_blocked(trial)]


def _submitted(workspace: Workspace) -> Trial:
    final, metric = final_trial(workspace), read_summary(workspace)["metric"]
    if final.outdated:
        raise InputError(f"{final.name} is outdated, since {final.outdated_because}. Undo that, or run again first.")
    if metric != workspace.competition.metric.name:
        raise InputError(f"The last submission was made for {metric}. Give that metric, or run `medalist ensemble`.")
    return final


def _estimate(final: Trial, submitted: Trial, workspace: Workspace) -> tuple[float, Decoder]:
    summary = read_summary(workspace)
    if final.key == submitted.key:
        return summary["cv"], revive(summary["decoder"])
    honest = estimate(final, workspace.competition, workspace.folds)
    scores = f"{summary['metric']} {honest.cv:.5f}, against {summary['cv']:.5f} for the submission"
    workspace.progress.notice(f"Chose {final.name}, of {len(final.members)} trials: {scores}.")
    return honest.cv, honest.decoder


def _within(limit: float, rows: int, final: Trial, members: Members) -> tuple[Trial, float]:
    """The given ensemble if it is quick enough, or else the best that is, with its seconds."""
    runner, cores = members.runner, members.workspace.settings.workers
    members.workspace.progress.begin("timing")
    family = members.family([final])
    seconds = measure_costs(members.pipeline([final]), runner.competition, rows, cores).total(family)
    if seconds <= limit:
        return final, seconds
    members.workspace.progress.notice(f"{final.name} would take about {seconds:.3g} s for {rows:,} rows.")
    offered, counts = [], Counter[str]()
    for trial in sorted(_candidates(members), key=runner.trials.loss):
        if trial.key in family or (trial.key in runner.trials.models and counts[trial.learner] < TIMED_PER_LEARNER):
            offered.append(trial)
            counts[trial.learner] += 1
    offered = members.prepare(offered)
    costs = measure_costs(members.pipeline(offered), runner.competition, rows, cores)
    teachers = {trial.key: 0.0 for trial in runner.trials.all()}  # A student needs nothing of its teacher.
    quick = Affordable(costs=teachers | costs.seconds, needs=costs.needs, limit=limit).build(runner, offered)
    members.prepare([quick])
    return quick, costs.total(members.family([quick]) - {quick.key})
