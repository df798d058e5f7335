"""The traceback of a failure in the user's own code, wherever that code ran."""

import linecache
import sys
import traceback
from collections.abc import Iterator
from types import FrameType

from medalist.runtime.errors import InputError, places
from medalist.runtime.origins import is_users_code

_Trace = tuple[list[tuple[str, int, str, None]], str]
"""Each call's file, line and function, then the exception as text. The reader looks up the source lines."""


def user_traceback(error: BaseException) -> str:
    """Return the traceback of the user's code behind an error, or "" if the cause lies elsewhere.

    It starts at the first call into that code. Errors that were raised in a worker, or wrapped since, have it too.

    Args:
        error: The exception that was caught.
    """
    if (trace := _trace(error)) is None:
        return ""
    linecache.checkcache()  # The file may have been edited since this process last showed a line of it.
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(trace[0]), trace[1]]).rstrip()


def carry_traceback(error: BaseException, stand_in: BaseException) -> None:
    """Attach an error's user traceback to the exception that is sent back in its place.

    Args:
        error: What was raised in the worker.
        stand_in: What the coordinator will raise.
    """
    vars(stand_in)["_user_trace"] = _trace(error)


def _trace(error: BaseException) -> _Trace | None:
    for link in _chain(error):
        if carried := vars(link).get("_user_trace"):
            return carried
        if isinstance(link, InputError):  # Its message is written to be read alone.
            continue
        frames = [frame for frame, _ in traceback.walk_tb(link.__traceback__)]
        if own := [depth for depth, frame in enumerate(frames) if _is_users(frame)]:
            calls = [(*place, frame.f_code.co_name, None) for place, frame in zip(places(link), frames, strict=True)]
            return calls[own[0] :], "".join(traceback.format_exception_only(link))
    return None


def _is_users(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__") or "builtins"
    # The user's code reaches a worker without its module, and a library there may happen to have the same name.
    return is_users_code(module) if module in sys.modules else not module.startswith("medalist.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
