"""Which of the user's modules and which libraries a pickle needs."""

import ast
import importlib
import importlib.util
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

import medalist
from medalist.feature.engine.opened import files_read
from medalist.packaging.fitted_model import SplitModel
from medalist.packaging.networks import InWorker
from medalist.runtime.bytecode import outline
from medalist.runtime.local import LocalExecutor
from medalist.runtime.origins import is_users

ROOT = Path(medalist.__file__).parent
_OPTIONAL = re.compile(r"(typing\.)?TYPE_CHECKING|'\w+' in sys\.modules")
"""Conditions under which an import is only for a type checker, or only for a library that is loaded anyway."""


@dataclass(frozen=True)
class Pickled:
    """An object's pickle, with what it takes to load it on another machine.

    Args:
        content: The pickle.
        has_bytecode: Whether it holds code from config.py or a notebook, which runs on one minor version of Python.
        users_modules: The files and folders of the user's modules that it imports, directly or not.
        files: The data files that those modules read as they are imported.
        requirements: The installed version of each library that it or that code imports, by the name that pip knows.
    """

    content: bytes
    has_bytecode: bool
    users_modules: list[Path]
    files: list[Path]
    requirements: dict[str, str]


class _Pickler(cloudpickle.Pickler):
    """Notes the modules that the pickle refers to, and pickles each network apart."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.modules: set[str] = set()
        self.has_bytecode = False

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, SplitModel) and value.is_network:
            apart = _Pickler(file := io.BytesIO())
            apart.dump(value.predictor)
            self.modules |= apart.modules
            self.has_bytecode |= apart.has_bytecode
            return SplitModel, (InWorker(file.getvalue()), value.blocks, value.share)
        reduced = super().reducer_override(value)
        if isinstance(value, CodeType):
            self.has_bytecode = True
            self.modules |= outline(value).imports
        elif isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType) and reduced is NotImplemented:  # It goes by its name.
            self.modules.add(value.__module__ or "builtins")
        return reduced


def pickle_portably(value: Any) -> Pickled:
    """Pickle an object, and find the code that it needs.

    Args:
        value: The object.
    """
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    modules = _imported_from({"medalist", *pickler.modules})
    tops = {module.partition(".")[0] for module in modules} - {"medalist", "__main__"} - sys.stdlib_module_names
    own = {top for top in tops if is_users(top)}
    libraries = sorted({name.lower().replace("_", "-") for top in tops - own for name in _distributions().get(top, ())})
    versions = {name: version(name).partition("+")[0] for name in libraries}  # No index knows a build's local label.
    places = [path for top in sorted(own) for path in _places(top)]
    files = _read_on_import(sorted(module for module in modules if module.partition(".")[0] in own)) if places else []
    return Pickled(file.getvalue(), pickler.has_bytecode, places, files, versions)


def _read_on_import(modules: list[str]) -> list[Path]:
    """Found in a new process, since this one has imported the modules already."""
    with LocalExecutor(1, gpus=()) as executor:
        return executor.submit(_import_all, {}, modules).result()


def _import_all(_: object, modules: list[str]) -> list[Path]:
    with files_read(SimpleNamespace()) as files:
        for module in modules:
            with suppress(ImportError):  # The user's code may try for a module that it can do without.
                importlib.import_module(module)
    return sorted(filter(Path.is_file, files))


def _imported_from(modules: Iterable[str]) -> set[str]:
    """The modules, and all that medalist's and the user's among them import, inside functions too."""
    found, waiting = set[str](), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            for path in _source_files(module):
                waiting += _imports(ast.parse(path.read_bytes()))
    return found


def _source_files(module: str) -> list[Path]:
    top, *inner = module.split(".")
    if top == "medalist":
        paths = [ROOT.joinpath(*inner, "__init__.py"), ROOT.joinpath(*inner).with_suffix(".py")]
        return [path for path in paths if path.is_file()]
    places = _places(top) if top != "__main__" and is_users(top) else []
    return [path for place in places for path in [place, *place.rglob("*.py")] if path.suffix == ".py"]


def _places(top: str) -> list[Path]:
    """The file or the folders of a top-level module."""
    if (found := importlib.util.find_spec(top)) is None:
        return []
    return [Path(place) for place in found.submodule_search_locations or filter(None, [found.origin])]


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module
        if node.module.partition(".")[0] == "medalist":
            yield from _exporters(node.module, [alias.name for alias in node.names])
    else:
        is_optional = isinstance(node, ast.If) and _OPTIONAL.fullmatch(ast.unparse(node.test))
        for child in getattr(node, "orelse", ()) if is_optional else ast.iter_child_nodes(node):
            yield from _imports(child)


def _exporters(module: str, names: list[str]) -> Iterator[str]:
    """The modules behind names that are taken from one of medalist's packages, which import them on first use."""
    yield from (f"{module}.{name}" for name in names)
    if ROOT.joinpath(*module.split(".")[1:], "__init__.pyi").is_file():
        package = importlib.import_module(module)
        for name in package.__all__ if names == ["*"] else names:
            yield getattr(getattr(package, name, None), "__module__", module)


@cache
def _distributions() -> Any:
    return packages_distributions()
