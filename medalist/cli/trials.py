"""The commands that list, exchange and judge trials and submissions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from medalist.cli.base import command, quiet, show
from medalist.progress import printable
from medalist.runtime.errors import InputError

if TYPE_CHECKING:
    from medalist.project import Project


@command
@click.option("--top", default=30, show_default=True, help="How many trials to print.")
def leaderboard(project: "Project", top: int) -> None:
    """Print the trials, each learner's best parameters, and the submissions."""
    table, submissions = quiet(project).standings()
    if table.empty:
        raise InputError(f"{project.settings.output} has no trials yet. Run `medalist run` first.")
    show(table.head(top).drop(columns=["learner", "best", "params", "reason"]))
    for cause, count in table.loc[table["status"] == "outdated", "reason"].value_counts().items():
        click.echo(printable(f"{count} outdated: {cause}"))
    click.echo("\nEach learner's best")
    for row in table[table["best"]].itertuples():
        click.echo(printable(f"{row.trial:<24} {row.score:.5f}  {row.params}"))
    _show_submissions(submissions)


def _show_submissions(table: Any) -> None:
    from medalist.commands.submissions import agreement

    if len(table):
        click.echo()
        show(table)
        final = ", ".join(table.loc[table["final"], "name"])
        advice = f"Choose as final: {final}" if final else "None of these stands for the present trials and metric."
        click.echo(f"{agreement(table)}\n{advice}")


@command
@click.argument("name")
@click.argument("score", type=float)
def feedback(project: "Project", name: str, score: float) -> None:
    """Record a submission's public score."""
    _show_submissions(quiet(project).feedback(name, score))


feedback.context_settings["ignore_unknown_options"] = True  # For a negative score.


@command
@click.argument("names", nargs=-1, required=True, metavar="TRIAL...")
@click.option("--undo", is_flag=True, help="Let dropped trials back in.")
def drop(project: "Project", names: Sequence[str], undo: bool) -> None:
    """Keep trials, and what builds on them, out of ensembles."""
    changed = ", ".join(trial.name for trial in quiet(project).drop(*names, undo=undo))
    done = f"{'Restored' if undo else 'Left out'}: {changed}. `medalist ensemble` makes a new submission."
    click.echo(printable(done) if changed else "Nothing changed.")


@command
@click.argument("names", nargs=-1, metavar="[TRIAL]...")
def refit(project: "Project", names: Sequence[str]) -> None:
    """Fit trials of earlier folds on the present ones; by default all."""
    project.refit(*names)


@command
@click.argument("folders", nargs=-1, required=True)
def merge(project: "Project", folders: Sequence[str]) -> None:
    """Bring in the trials of teammates' output folders."""
    project.merge(*folders)


@command
@click.argument("valid_file")
@click.argument("test_file")
@click.option("--name", default="imported", help="What the leaderboard calls it.")
def import_(project: "Project", valid_file: str, test_file: str, name: str) -> None:
    """Add an outside model's out-of-fold and test predictions as a trial."""
    trial = quiet(project).import_trial(valid_file, test_file, name)
    click.echo(f"{trial.name}: {trial.metric} {trial.score}")


@command
@click.argument("names", nargs=-1)
@click.option("--to", metavar="DIR", help="[default: exports in the output folder]")
def export(project: "Project", names: Sequence[str], to: str | None) -> None:
    """Write trials' predictions as CSV; by default all."""
    click.echo("\n".join(map(str, quiet(project).export(names, to))))


@command
@click.argument("names", nargs=-1)
@click.option("--on", metavar="FILE", help="Refit on this other fold file.")
@click.option("--by", metavar="COLUMN", help="Score by its values, or by seen against unseen ones.")
def rescore(project: "Project", names: Sequence[str], on: str | None, by: str | None) -> None:
    """Get a second opinion on trials; by default on the submission."""
    show(quiet(project).rescore(names, on, by))
