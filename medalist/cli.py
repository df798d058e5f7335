"""The command line. It imports the rest only once a command runs, so that `--help` is instant."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from medalist.progress import printable
from medalist.runtime.errors import InputError, TaskError

if TYPE_CHECKING:
    from medalist.project import Project

STARTED = time.monotonic() - time.process_time()

SETTINGS: dict[str, dict[str, Any]] = {
    "config": {"metavar": "FILE", "help": "Python file that builds the settings.  [default: config.py]"},
    "input": {"metavar": "DIR", "help": "The competition's files.  [default: input]"},
    "output": {"metavar": "DIR", "help": "Where results go.  [default: output]"},
    "metric": {"metavar": "NAME", "help": "Such as rmse, auc, mlogloss or qwk."},
    "time_limit": {"type": float, "metavar": "SECONDS", "help": "For the whole process.  [default: 300]"},
    "trials": {"type": int, "metavar": "N", "help": "Bound by count instead; reproducible."},
    "train": {"metavar": "FILE", "help": "The training file."},
    "test": {"metavar": "FILE", "help": "The test file."},
    "sample": {"metavar": "FILE", "help": "The sample submission."},
    "target": {"multiple": True, "metavar": "NAME", "help": "Repeat it for several targets."},
    "id": {"metavar": "NAME", "help": "The id column."},
    "task": {"metavar": "KIND", "help": "regression, binary, multiclass or ordinal."},
    "weight": {"metavar": "NAME", "help": "The column of sample weights."},
    "encoding": {"metavar": "NAME", "help": "Of the files, such as gbk."},
    "separator": {"metavar": "CHAR", "help": "Between cells."},
    "decimal": {"metavar": "CHAR", "help": "The decimal mark."},
    "dayfirst": {"type": bool, "metavar": "yes|no", "help": "Whether 01/02/2024 is in February."},
    "splitter": {"metavar": "RULE", "help": "Such as kfold, group:by=store or time:by=date."},
    "folds": {"metavar": "FILE", "help": "A fold file to adopt."},
    "ensemble": {"metavar": "NAME", "help": "automatic, selection, average, vote, stack or blend."},
    "prune": {"type": bool, "metavar": "yes|no", "help": "Stop hopeless trials early.  [default: yes]"},
    "seed": {"type": int, "metavar": "N", "help": "[default: 0]"},
    "workers": {"type": int, "metavar": "N", "help": "[default: all cores]"},
    "cluster": {"metavar": "ADDRESS", "help": "Run on this Dask scheduler."},
}
name_option = click.option("--name", help="Keep the submission under this name.")


class InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="medalist")
def cli() -> None:
    """From a competition's files to a strong, honestly validated submission."""


def command(function: Callable[..., None]) -> Any:
    """A command that takes the settings' flags, and is handed a `Project`."""

    @wraps(function)
    def with_project(**given: Any) -> None:
        from medalist.project import Project
        from medalist.settings import load_config

        flags = {name: value for name in SETTINGS if (value := given.pop(name)) not in (None, ())}
        config = flags.pop("config", "config.py" if Path("config.py").is_file() else None)
        if "time_limit" in flags:
            flags.setdefault("trials", None)
        project = Project(load_config(Path(config)) if config else None, **flags)
        project.started = STARTED
        function(project, **given)

    made = cli.command(function.__name__.rstrip("_"))(with_project)
    made.params += [click.Option([f"--{name.replace('_', '-')}"], **options) for name, options in SETTINGS.items()]
    return made


def show(table: Any) -> None:
    click.echo(printable(table.to_string(index=False, na_rep="", float_format="{:.5f}".format, max_colwidth=110)))


def quiet(project: "Project") -> "Project":
    project.settings.verbose = False
    return project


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


@command
@click.option("--top", default=30, show_default=True, help="How many trials to print.")
def leaderboard(project: "Project", top: int) -> None:
    """Print the trials, each learner's best parameters, and the submissions."""
    table = quiet(project).leaderboard()
    if table.empty:
        raise InputError(f"{project.settings.output} has no trials yet. Run `medalist run` first.")
    show(table.head(top).drop(columns=["learner", "best", "params", "reason"]))
    click.echo("\nEach learner's best")
    for row in table[table["best"]].itertuples():
        click.echo(printable(f"{row.trial:<24} {row.score:.5f}  {row.params}"))
    show_submissions(project.submissions())


def show_submissions(table: Any) -> None:
    from medalist.commands.submissions import agreement

    if len(table):
        click.echo()
        show(table)
        click.echo(f"{agreement(table)}\nChoose as final: {', '.join(table.loc[table['final'], 'name'])}")


@command
@click.argument("name")
@click.argument("score", type=float)
def feedback(project: "Project", name: str, score: float) -> None:
    """Record a submission's public score."""
    show_submissions(project.feedback(name, score))


feedback.context_settings["ignore_unknown_options"] = True  # For a negative score.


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


@command
@click.argument("new_test")
@click.option("--to", metavar="FILE", help="[default: predictions.csv in the output folder]")
def predict(project: "Project", new_test: str, to: str | None) -> None:
    """Score new rows with the submitted ensemble."""
    project.predict(new_test, to)


@command
@click.option("--outdated", is_flag=True, help="Also delete outdated trials.")
@click.option("--all-trials", is_flag=True, help="Also delete every trial.")
@click.option("--fold-file", is_flag=True, help="Also delete folds.csv.")
def clean(project: "Project", outdated: bool, all_trials: bool, fold_file: bool) -> None:
    """Free the caches that nothing refers to."""
    click.echo(f"Freed {quiet(project).clean(outdated, all_trials, fold_file) / 1e6:.1f} MB.")


@cli.command()
@click.argument("folder", default=".", type=Path)
@click.option("--example", type=click.Choice(["default", "search"]), help="Fill input/ with a built-in competition.")
def init(folder: Path, example: str | None) -> None:
    """Start a competition folder."""
    from medalist.commands.starter import init_folder

    for path in init_folder(folder, example):
        click.echo(f"Wrote {path}")
    click.echo(f"With the competition's files in {folder / 'input'}, run: medalist run")


def execute(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        return cli.main(arguments, "medalist", standalone_mode=False) or 0
    except (InputError, TaskError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        return 2
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130


def main(arguments: Sequence[str] | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(arguments)
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    os._exit(status)  # Everything is on disk, and unloading the libraries would only eat into the time limit.
