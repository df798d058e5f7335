"""The commands that lead from the files to a submission."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from medalist.cli.base import command, name_option, show
from medalist.progress import printable

if TYPE_CHECKING:
    from medalist.project import Project


@command
@name_option
def run(project: "Project", name: str | None) -> None:
    """Run every stage and write the submission."""
    project.run(name)


@command
def explore(project: "Project") -> None:
    """Look at the data, before any model."""
    show_findings = "".join(f"\n- {found.text}\n  {found.action}" for found in project.explore().findings)
    click.echo(f"{printable(show_findings)}\nPictures: {Path(project.settings.output, 'explore.html')}")


@command
def split(project: "Project") -> None:
    """Make the fold file, or check the one that is there."""
    click.echo(f"{project.split().n_splits} splits in {Path(project.settings.output, 'folds.csv')}")


@command
@click.option("--list", "lists", is_flag=True, help="Show every feature class.")
@click.option("--try", "tried", metavar="NAME", help="Paired fold scores with and without a feature.")
@click.option("--select", is_flag=False, flag_value="selected", metavar="[SET]", help="Make a named set of columns.")
def feature(project: "Project", lists: bool, tried: str | None, select: str | None) -> None:
    """Compute and cache the features."""
    if lists:
        from medalist.commands.features import feature_table

        for row in feature_table().itertuples(index=False):
            click.echo(f"{row.family:<16} {row.feature:<22} {'' if row.default else '(off) '}{row[3]}")
    elif tried:
        project.try_feature(tried)
    elif select:
        project.select_features(select)
    else:
        project.feature()


@command
@click.option("--estimate", is_flag=True, help="Predict how long the configured models would take.")
@click.option("--rerun", metavar="TRIAL", help="Fit a trial again from its record.")
def model(project: "Project", estimate: bool, rerun: str | None) -> None:
    """Fit and tune the models."""
    if estimate:
        show(table := project.estimate())
        click.echo(f"In all about {table['seconds'].sum():.0f} s, once the features are cached.")
    elif rerun:
        click.echo(f"{rerun} now scores {project.rerun(rerun).score}")
    else:
        table = project.model()
        show(table.loc[table["best"], ["trial", "score", "seconds", "params"]])


@command
@name_option
def ensemble(project: "Project", name: str | None) -> None:
    """Combine the stored trials and write the submission."""
    project.ensemble(name)


@command
def report(project: "Project") -> None:
    """Write report.html again."""
    project.report()
    click.echo(f"Report: {Path(project.settings.output, 'report.html')}")
