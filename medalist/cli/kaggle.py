"""The commands that talk to Kaggle. No other command does."""

from typing import TYPE_CHECKING

import click

from medalist.cli.base import command, quiet, show

if TYPE_CHECKING:
    from medalist.project import Project


@command
@click.argument("competition")
def download(project: "Project", competition: str) -> None:
    """Download a Kaggle competition's files into the input folder."""
    click.echo(f"Saved {project.download(competition)}. Next: medalist run --metric NAME")


@command
@click.argument("name")
@click.option("--competition", metavar="NAME", help="[default: the one last downloaded or submitted to]")
@click.option("--message", "-m", default="", help="Its description on Kaggle.")
@click.option("--wait", default=120.0, show_default=True, metavar="SECONDS", help="For the public score.")
def submit(project: "Project", name: str, competition: str | None, message: str, wait: float) -> None:
    """Send a kept submission to Kaggle, and record its public score."""
    if (score := quiet(project).submit(name, competition, message, wait)) is None:
        click.echo(f"Kaggle has {name}, but no public score yet. Repeat this command later; nothing is sent twice.")
    else:
        click.echo(f"{name} scores {score} on the public leaderboard.\n")
        show(project.submissions())
