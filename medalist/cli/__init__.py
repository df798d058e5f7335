"""The command line. It imports the rest only once a command runs, so that `--help` is instant."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import click

# Defining a command registers it, and the help lists them in this order.
from medalist.cli import stages, submitting, kaggle, trials, upkeep  # noqa: F401  # isort: skip
from medalist.cli.base import cli
from medalist.progress import printable
from medalist.runtime.errors import InputError, TaskError


def execute(arguments: Sequence[str] | None = None, spent: float = 0.0) -> int:
    """Run a command line, and return its exit status. Its time limit includes the `spent` seconds before the call."""
    try:
        return cli.main(arguments, "medalist", standalone_mode=False, obj=time.monotonic() - spent) or 0
    except (InputError, TaskError, OSError) as error:
        from medalist.runtime.tracebacks import user_traceback

        if traceback := user_traceback(error):
            click.echo(printable(traceback.rstrip()), err=True)
        click.echo(f"Error: {printable(str(error))}", err=True)
        return 2
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, and end the process."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(arguments, spent=time.process_time())
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    os._exit(status)  # Everything is on disk, and unloading the libraries would only eat into the time limit.
