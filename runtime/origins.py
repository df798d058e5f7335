"""Whose a module is: the user's, medalist's or a library's. Nothing here imports the module in question."""

import importlib.util
import site
import sys
from functools import cache
from pathlib import Path

_FEATURE_FRAMEWORK = ("medalist.feature.base", "medalist.feature.data", "medalist.feature.store")


def is_users(module: str) -> bool:
    """Whether a module is neither medalist's nor a library's, wherever that library is installed."""
    top = module.partition(".")[0]
    return top != "medalist" and top not in sys.stdlib_module_names and library_version(top) is None


def is_users_code(module: str) -> bool:
    """Like `is_users`, and also true of a file that the user has added to feature/."""
    return is_users(module) or (module.rpartition(".")[0] == "medalist.feature" and _is_added(module))


def is_built_in(module: str) -> bool:
    """Whether a module holds features or learners that come with medalist."""
    is_inside = module.startswith(("medalist.feature.", "medalist.model.learners."))
    return is_inside and module not in _FEATURE_FRAMEWORK and not is_users_code(module)


def library_version(module: str) -> str | None:
    """The installed version of the library that holds a module: blank if it is unknown, and None for no library."""
    top = module.partition(".")[0]
    if top in ("__main__", "medalist") or top in sys.stdlib_module_names:
        return None
    if top in sys.modules:
        loaded = getattr(sys.modules[top], "__dict__", {})
        folders, file = loaded.get("__path__"), loaded.get("__file__")
    elif top.isidentifier() and (found := importlib.util.find_spec(top)):
        folders, file = found.submodule_search_locations, found.origin
    else:
        return None
    location = next(iter(folders or ()), file)
    return _installed_version(location) if location else None


def _is_added(module: str) -> bool:
    return module not in _FEATURE_FRAMEWORK and not _is_package(module)


@cache
def _is_package(module: str) -> bool:
    found = None if module in sys.modules else importlib.util.find_spec(module)
    return bool(found.submodule_search_locations) if found else hasattr(sys.modules.get(module), "__path__")


@cache
def _installed_version(location: str) -> str | None:
    """An installer leaves NAME-VERSION.dist-info/RECORD, its list of files, beside what it installs."""
    path = Path(location)
    entry = f"\n{path.name}{'/' if path.is_dir() else ','}".encode()
    records = path.parent.glob("*.dist-info/RECORD")
    for record in sorted(records, key=lambda record: (path.stem[-5:].lower() not in record.parent.name, record)):
        if entry in b"\n" + record.read_bytes():
            return record.parent.stem.rpartition("-")[2]
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or str(path.parent) in site.getsitepackages()
    return "" if is_installed else None
