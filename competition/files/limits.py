"""How large an input may be. Past a limit comes a refusal, before the time or the memory is spent."""

from medalist.runtime.errors import InputError
from medalist.runtime.machine import memory_bytes

MAX_COLUMNS = 50_000
MAX_CLASSES = 10_000
MAX_CELL_BYTES = 1_000_000
MAX_ARCHIVE_DEPTH = 3


def check_size(name: str, size: int) -> None:
    """Refuse a table that takes over half of the memory.

    Args:
        name: The file's name, for the message.
        size: The bytes that it is known to take so far.
    """
    memory = memory_bytes()
    if size > memory / 2:
        raise InputError(
            f"{name} unpacks to at least {size / 1e9:.1f} GB, over half of the {memory / 1e9:.1f} GB of memory here. "
            "Use fewer rows or columns, or a larger machine."
        )


def check_columns(name: str, count: int) -> None:
    """Refuse a table with too many columns.

    Args:
        name: The file's name, for the message.
        count: Its number of columns.
    """
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer, or check `separator`."
        )


def long_cell(name: str) -> InputError:
    """Return the error for a cell that is too long.

    Args:
        name: The file's name, and the line where it is known.
    """
    return InputError(
        f"{name} has a cell of over {MAX_CELL_BYTES:,} bytes, which is the limit. "
        "Shorten it, or look for a quotation mark that is never closed."
    )
