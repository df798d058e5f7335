"""What to try next, and why the submission ranks where it does. The terminal and the page both say this."""

from typing import TYPE_CHECKING

from medalist.report.parts import Step, counted, number, percent, shorten
from medalist.report.results.leaderboard import is_current
from medalist.report.results.slices import worst_slice

if TYPE_CHECKING:
    from medalist.report.report import Report
    from medalist.settings import Settings

FEW_TRIALS = 12
CHOOSERS = ("automatic", "selection", "best")
"""The ensembles that choose their weights by the labels, and are scored on rows that they did not choose on."""


def next_steps(report: "Report") -> list[Step]:
    """List what is worth doing after a run, the most useful first."""
    steps = [_repair(report), _submit(report), _run_longer(report), _add_feature(report)]
    return [step for step in steps if step]


def longer_run(settings: "Settings") -> str:
    """Return the command for a run that fits more than one with these settings, or nothing if they list the models."""
    if settings.models is not None:
        return ""
    if settings.trials is not None:
        return f"medalist run --trials {max(50, 4 * settings.trials)}"
    return f"medalist run --time-limit {max(600, 4 * (settings.time_limit or 0)):.0f}"


def _repair(report: "Report") -> Step | None:
    """A learner that never finishes is lost to the ensemble. One odd point of a search is not worth a word."""
    working = {trial.learner for trial in report.ranked if is_current(trial)}
    broken = [t for t in report.ranked if t.status == "failed" and not t.outdated and t.learner not in working]
    if not broken:
        return None
    return Step(f"Fix {shorten(broken[0].learner)}, which failed: {shorten(broken[0].reason.rstrip('.'), 160)}.")


def _submit(report: "Report") -> Step | None:
    kept = report.submissions
    if kept.empty or kept["public"].notna().any():
        return None
    name = report.name or kept["name"].iloc[-1]
    return Step("Submit it and record the public score, to check the folds:", f"medalist feedback {name} SCORE")


def _run_longer(report: "Report") -> Step | None:
    models = [trial for trial in report.ranked if is_current(trial) and trial.kind in ("model", "stack")]
    if cut := sum(bool(trial.cut_at) for trial in report.family):
        why = f"the clock cut short {counted(cut, 'model')} in the submission"
    elif len(models) < FEW_TRIALS:
        why = f"only {counted(len(models), 'model')} finished"
    elif sum(trial.finished_at > models[0].finished_at for trial in models) < len(models) / 4:
        why = "the best model was among the last"
    else:
        return None
    if not report.longer_run:
        remedy = (
            "Raise --time-limit" if cut else "Add other learners to `models`, or remove it to get the built-in ones"
        )
        return Step(f"{remedy}, since {why}.")
    return Step(f"Run longer, since {why}. What is done is kept:", report.longer_run)


def _add_feature(report: "Report") -> Step:
    text = "Write a feature in config.py."
    if worst := worst_slice(report.slices):
        text = (
            f"Write a feature for rows whose {shorten(worst.column)} is {worst.name}: "
            f"they are {percent(worst.share)} of the rows and {percent(worst.loss)} of the loss."
        )
    elif top := next(iter(report.importance.by_source.items()), None):
        text = f"Write a feature from the column {shorten(top[0])}, which has {percent(top[1])} of the importance."
    return Step(f"{text} Check it with:", "medalist feature --try NAME")


def standing(report: "Report") -> str:
    """Explain why the submission scores below the best single model, or return nothing if it does not."""
    single, final, loss = report.best_single, report.final, report.competition.metric.loss
    if single is None or single.score is None or final.score is None or single.key == final.key:
        return ""
    gap = max(loss(report.estimate.cv), loss(final.score)) - loss(single.score)
    if gap <= 1e-9 * abs(single.score):
        return ""
    size = "within" if gap <= report.estimate.error else "more than"
    text = f"The best single model leads the submission by {number(gap, 2)}, which is {size} one standard error."
    rivals = sum(is_current(trial) and trial.kind != "ensemble" for trial in report.ranked)
    if rivals > 1:
        text += f" It was picked out of {rivals:,} on the very rows that score it, which flatters it."
    if final.learner in CHOOSERS:
        text += " The submission is scored only on rows that had no say in its weights or thresholds."
    elif final.members:
        text += " The `ensemble` setting chose the submission; the default one would weigh it against that model."
    if report.competition.metric.compares_rows and not report.competition.group:
        text += " The estimate is a mean over the splits, whereas a trial's score pools their rows."
    if report.folds.kind.name == "time":
        text += " The estimate also leaves out the earliest validation rows."
    return text
