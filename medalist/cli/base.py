"""The flags that every command takes, and how a command gets its `Project`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from medalist.progress import printable
from medalist.runtime.imports import importing
from medalist.system import PRELOAD

if TYPE_CHECKING:
    from medalist.project import Project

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
    "group": {"metavar": "COLUMN", "help": "The query or group column of a grouped metric."},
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
    "text_model": {
        "type": lambda name: name != "none" and name,
        "metavar": "NAME",
        "help": "A pretrained encoder's hub name or folder, or none.  [default: one that suits the text]",
    },
    "model_disk": {"type": float, "metavar": "GB", "help": "For fitted models.  [default: 2]"},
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
        with importing():
            if function.__name__ in ("run", "model"):
                from medalist.runtime.local import start_importing

                start_importing(PRELOAD)
            from medalist.project import Project
            from medalist.settings import load_config

        flags = {name: value for name in SETTINGS if (value := given.pop(name)) not in (None, ())}
        config = flags.pop("config", "config.py" if Path("config.py").is_file() else None)
        if "time_limit" in flags:
            flags.setdefault("trials", None)
        project = Project(load_config(Path(config)) if config else None, **flags)
        project.started = click.get_current_context().obj
        function(project, **given)

    made = cli.command(function.__name__.rstrip("_"))(with_project)
    made.params += [click.Option([f"--{name.replace('_', '-')}"], **options) for name, options in SETTINGS.items()]
    return made


def show(table: Any) -> None:
    """Print a DataFrame."""
    click.echo(printable(table.to_string(index=False, na_rep="", float_format="{:.5f}".format, max_colwidth=110)))


def quiet(project: "Project") -> "Project":
    """For a command that prints a result of its own."""
    project.brief = True
    return project
