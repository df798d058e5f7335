"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix; the command line exits with status 2."""


def unknown(what: str, given: object, choices: Iterable[object]) -> InputError:
    """An error for a name that is not among the choices, with the nearest ones first."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(given), names, n=3)
    listed = [*nearest, *(name for name in names if name not in nearest)]
    more = f", and {len(listed) - 30} more" if len(listed) > 30 else ""
    return InputError(f"There is no {what} {given!r}. Choose from: {', '.join(listed[:30]) or '(none)'}{more}.")
