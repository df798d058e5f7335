"""The commands that start a folder and free its disk space."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from medalist.cli.base import cli, command, quiet

if TYPE_CHECKING:
    from medalist.project import Project


@command
@click.option("--outdated", is_flag=True, help="Also delete outdated trials.")
@click.option("--all-trials", is_flag=True, help="Also delete every trial.")
@click.option("--fold-file", is_flag=True, help="Also delete folds.csv.")
@click.option("--yes", "-y", is_flag=True, help="Delete trials without asking.")
def clean(project: "Project", outdated: bool, all_trials: bool, fold_file: bool, yes: bool) -> None:
    """Free the caches that nothing refers to."""
    click.echo(f"Freed {quiet(project).clean(outdated, all_trials, fold_file, yes) / 1e6:.1f} MB.")


@cli.command()
@click.argument("folder", default=".", type=Path)
@click.option(
    "--example", type=click.Choice(["default", "search", "forecast"]), help="Fill input/ with a built-in competition."
)
def init(folder: Path, example: str | None) -> None:
    """Start a competition folder."""
    from medalist.commands.starter import init_folder

    for path in init_folder(folder, example):
        click.echo(f"Wrote {path}")
    click.echo(f"With the competition's files in {folder / 'input'}, run: medalist run")
