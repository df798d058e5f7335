"""The commands that score rows which the run never saw."""

from typing import TYPE_CHECKING, Any

import click

from medalist.cli.base import command

if TYPE_CHECKING:
    from medalist.project import Project

rebuild_option = click.option("--rebuild", is_flag=True, help="Ensemble again without members that cannot predict.")


@command
@click.argument("new")
@click.option("--to", metavar="FILE", help="[default: predictions.csv in the output folder]")
@rebuild_option
def predict(project: "Project", new: str, to: str | None, rebuild: bool) -> None:
    """Score a new test file, or a folder with its side tables."""
    project.predict(new, to, rebuild)


@command
@click.argument("folder", metavar="DIR")
@click.option("--wheels", is_flag=True, help="Add the libraries, for an offline install.")
@click.option("--python", metavar="VERSION", help="Of the x86-64 Linux host, such as 3.12.  [default: this machine]")
@click.option("--inference-limit", type=float, metavar="SECONDS", help="Take the best ensemble that predicts in time.")
@click.option("--rows", type=int, metavar="N", help="The hidden rows that the limit is for.  [default: the test's]")
@rebuild_option
def package(project: "Project", **options: Any) -> None:
    """Write the fitted models with a predict.py, to run offline.

    A package is code: loading it runs its pickles. Merging a folder never loads one.
    """
    project.package(**options)
