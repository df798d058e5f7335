"""Asking before work is deleted."""

import sys
from collections.abc import Sequence

from medalist.progress import printable
from medalist.runtime.errors import InputError


def confirm_deletion(lines: Sequence[str], yes: bool | None) -> None:
    """List the trials to delete, and raise unless the user agrees.

    Args:
        lines: One for each trial.
        yes: Whether the user has agreed already. None asks only in a terminal or a notebook.
    """
    if not lines:
        return
    print(printable("\n".join([f"Deleting {len(lines)} trials:", *(f"  {line}" for line in lines)])))
    if yes or (yes is None and not (sys.stdin and sys.stdin.isatty()) and "ipykernel" not in sys.modules):
        return
    try:
        answer = input("They cannot be brought back. Delete them? [y/N] ")
    except (EOFError, OSError):
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError("Nothing was deleted. Answer yes, or pass --yes.")
