"""Which data files a feature reads, so that editing one computes the feature again."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from medalist.runtime.origins import is_users_code
from medalist.runtime.spec import leaves

_opened: ContextVar[list[tuple[Any, bool]] | None] = ContextVar("opened", default=None)
_SYSTEM = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/usr/share/",
    "/usr/lib/",
    str(Path(sysconfig.get_path("stdlib")).parent),
)
_LIBRARY_FOLDERS = (".cache", "__pycache__", "site-packages", "dist-packages", ".dist-info", ".egg-info")
_CODE = (".py", ".pyc", ".so")


@contextmanager
def files_read(feature: Any) -> Iterator[set[Path]]:
    """Yield a set that, once the block ends, holds the data files that were read inside it.

    Native readers such as Arrow's are not seen opening a file, so existing files that the feature's arguments and
    code name count too. Files that it wrote, and those of Python, libraries and the system, do not.

    Args:
        feature: The feature that runs inside the block.
    """
    _listen()
    found: set[Path] = set()
    events: list[tuple[Any, bool]] = []
    token = _opened.set(events)
    try:
        yield found
    finally:
        _opened.reset(token)
    paths = [
        (Path(os.fsdecode(path)).absolute(), is_written) for path, is_written in set(events) if path not in sys.path
    ]
    candidates = {path for path, _ in paths if not path.is_dir()} | set(_named_files(feature))
    found.update(filter(_is_data, candidates - {path for path, is_written in paths if is_written}))


@contextmanager
def unrecorded() -> Iterator[None]:
    """Hide the files read inside the block from `files_read`, for a feature that keys and carries them itself."""
    token = _opened.set(None)
    try:
        yield
    finally:
        _opened.reset(token)


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple) -> None:
        if event in ("open", "sqlite3.connect") and (events := _opened.get()) is not None:
            is_written = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))
            if isinstance(arguments[0], str | bytes | PurePath):
                events.append((arguments[0], is_written))

    sys.addaudithook(note)


def _is_data(path: Path) -> bool:
    in_library = any(part.endswith(_LIBRARY_FOLDERS) for part in path.parent.parts)
    return not (in_library or path.suffix in _CODE or str(path).startswith(_SYSTEM))


def _named_files(feature: Any) -> Iterator[Path]:
    """Existing files that a string names: by itself, or inside a folder that another string names."""
    names = {Path(name) for name in _strings([type(feature), vars(feature)], {})}
    folders = {Path(), *filter(os.path.isdir, names), *(name.parent for name in names if name.suffix == ".py")}
    for name in (name for name in names if name.suffix):
        places = {name, *(folder / str(name).lstrip("/") for folder in folders)}
        yield from (path.absolute() for path in filter(os.path.isfile, places))


def _strings(values: Any, entered: dict[int, Any]) -> Iterator[str | PurePath]:
    """The strings and paths among some values, and in the user's classes and functions that those reach."""
    for _, value in leaves(values):
        if isinstance(value, str | PurePath):
            yield value
        elif id(value) not in entered:
            entered[id(value)] = value
            yield from _strings(_members(value), entered)


def _members(value: Any) -> list:
    if isinstance(value, CodeType):
        return list(value.co_consts)
    if isinstance(value, type):
        return [value.__bases__, dict(vars(value))] if _is_users(value.__module__) else []
    if isinstance(value, FunctionType) and _is_users(value.__module__ or "builtins"):
        names = [*_names(value.__code__), "__file__"]
        reached = [value.__globals__.get(name) for name in names]
        modules = [found for found in reached if isinstance(found, ModuleType) and is_users_code(found.__name__)]
        reached += [vars(module).get(name) for module in modules for name in names]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                reached.append(cell.cell_contents)
        return [value.__code__, value.__defaults__, reached]
    return [value.__wrapped__] if callable(value) and hasattr(value, "__wrapped__") else []


def _is_users(module: str) -> bool:
    """The code in config.py reaches a worker without its module."""
    return module not in sys.modules or is_users_code(module)


def _names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]
