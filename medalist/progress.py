"""What the user sees while a command runs: lines, and on a terminal a status that keeps itself up to date."""

import sys
import threading
from contextlib import suppress
from typing import Any

from medalist.runtime.clock import Clock


def printable(text: str) -> str:
    """Column names and teammates' records end up in messages, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


class Progress:
    """Prints what a command is doing.

    Args:
        clock: The command's clock.
        verbose: Whether to print anything at all.
        brief: Whether to print notices alone.
    """

    def __init__(self, clock: Clock, verbose: bool = True, brief: bool = False) -> None:
        self.clock, self.verbose, self.brief = clock, verbose, brief
        self._tracebacks = {""}
        self.stage, self.best = "starting", ""
        self._lock = threading.Lock()
        self._live: Any = None

    def begin(self, stage: str) -> None:
        """Name the stage that the status shows."""
        self.stage = stage
        if self.verbose and not self.brief and self._live is None and sys.stdout.isatty():
            from rich.live import Live
            from rich.spinner import Spinner

            self._live = Live(Spinner("dots", self), refresh_per_second=4, transient=True)
            self._live.start()

    def say(self, line: str) -> None:
        """Print a routine line."""
        if not self.brief:
            self.notice(line)

    def traceback(self, text: str) -> None:
        """Print the traceback of a failure in the user's code, unless it has been shown."""
        if text not in self._tracebacks:
            self._tracebacks.add(text)
            self.notice(text.rstrip())

    def notice(self, line: str) -> None:
        """Print a line that the user must not miss."""
        if self.verbose:
            with self._lock, suppress(BrokenPipeError):  # A reader that leaves, such as `head`, must not end the run.
                print(printable(line), flush=True)

    def event(self, line: str) -> None:
        """A line that, where there is no live status, carries the status with it."""
        self.say(f"{self.clock.elapsed:6.1f}s  {line}" + ("" if self._live else f"  [{self.status()}]"))

    def status(self) -> str:
        """The stage, the best score and the time left."""
        left = f"{max(0, self.clock.left):.0f} s left" if self.clock.is_limited else ""
        return ", ".join(filter(None, [self.stage, self.best and f"best {self.best}", left]))

    def close(self) -> None:
        """Take the live status off the terminal."""
        if self._live:
            self._live.stop()
            self._live = None

    def __rich__(self) -> Any:
        from rich.text import Text

        return Text(self.status())
