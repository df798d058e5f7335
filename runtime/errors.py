"""The exceptions that users are meant to read."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix; the command line exits with status 2."""


class TaskError(RuntimeError):
    """A task's exception as text, since its own class may not survive the trip back from a worker."""


def places(error: BaseException) -> list[tuple[str, int]]:
    """Return the file and line of each call that an exception passed through, innermost last.

    Args:
        error: An exception that was raised.
    """
    # Code that travelled to a worker has lost its file's name, which its module's globals still have.
    frames = traceback.walk_tb(error.__traceback__)
    return [(frame.f_globals.get("__file__") or frame.f_code.co_filename, line) for frame, line in frames]


def unknown(what: str, given: object, choices: Iterable[object]) -> InputError:
    """Return an error for a name that is not among the choices, which lists the nearest ones first.

    Args:
        what: The kind of thing, such as "metric".
        given: The name that was not found.
        choices: The valid names.
    """
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(given), names, n=3)
    listed = [*nearest, *(name for name in names if name not in nearest)]
    more = f", and {len(listed) - 30} more" if len(listed) > 30 else ""
    return InputError(f"There is no {what} {given!r}. Choose from: {', '.join(listed[:30]) or '(none)'}{more}.")
