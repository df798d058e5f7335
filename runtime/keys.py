"""Content keys: short hashes of data, arguments and the code that they reach."""

import copyreg
import hashlib
import importlib
import importlib.util
import inspect
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from operator import methodcaller
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from medalist.runtime.bytecode import outline
from medalist.runtime.origins import is_built_in, is_users_code, library_version

_WRITING = frozenset({"write", "write_text", "write_bytes", "touch", "save", "dump", "to_csv"})


def content_key(*parts: Any) -> str:
    """The key of a cached result: equal for equal content in any process or folder.

    It covers data, the files that paths name, the code of the user and of built-in features and learners, and the
    versions of the libraries that this code uses. Docstrings and the names of the user's classes and functions do not
    count. An object may name its own content in `__content__`.

    Args:
        *parts: Any values.
    """
    return _Digest(with_dependencies=True).of(parts)


def users_key(*parts: Any) -> str:
    """Like `content_key`, of the user's own code and data alone: upgrading medalist or a library keeps it."""
    return _Digest(with_dependencies=False).of(parts)


def users_code(value: Any) -> dict[str, str]:
    """The names of the user's own classes and functions that a value reaches, by their `users_key`."""
    digest = _Digest(with_dependencies=False)
    digest.add(value)
    reached = [thing for _, thing in digest.entered.values() if isinstance(thing, type | FunctionType)]
    return {users_key(definition): definition.__name__ for definition in reached}


def lasting_key(content: str | np.ndarray) -> str:
    """For stored formats. Unlike `content_key`, it is the same in every release and with every library version."""
    return xxhash.xxh3_64_hexdigest(content.encode() if isinstance(content, str) else content.tobytes())


def file_key(path: Path | str) -> str | None:
    """The key of a file's bytes, or None if there is no such file to read."""
    with suppress(OSError):
        if (path := Path(path).absolute()).is_file():
            status = path.stat()
            return _read_key(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return None


def changed_arguments(kind: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that differ from their defaults, so that a release which adds one changes no key."""
    defaults = _defaults(kind)
    return {
        name: value for name, value in arguments.items() if not (name in defaults and _is_same(value, defaults[name]))
    }


def _is_same(value: Any, default: Any) -> bool:
    """A tuple comes back from a record as a list, and must give the same key."""
    if isinstance(default, tuple):
        return isinstance(value, list | tuple) and len(value) == len(default) and all(map(_is_same, value, default))
    return type(value) is type(default) and repr(value) == repr(default)


@lru_cache(maxsize=1024)
def _defaults(kind: type) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    return {name: value for name, value in defaults.items() if isinstance(value, str | int | float | tuple | None)}


@lru_cache(maxsize=4096)
def _read_key(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


@cache
def _built_in_key(definition: Any) -> str:
    return _Digest(with_dependencies=True, is_inside_built_in=True).of(definition)


def _place(path: PurePath) -> str:
    """What stands for a path with no bytes to go by. It survives moving the working folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _is_generated(member: Any) -> bool:
    return inspect.unwrap(member).__code__.co_qualname.startswith("__create_fn__")


def _says_something(name: str, member: Any) -> bool:
    """What `suggest` chooses shows in the arguments, and what Python adds to a class repeats its definition."""
    if name.startswith("__"):
        return isinstance(member, FunctionType) and "annotate" not in name and not _is_generated(member)
    return name != "suggest" and not name.startswith("_abc_")


class _Digest:
    def __init__(self, with_dependencies: bool, is_inside_built_in: bool = False) -> None:
        self.with_dependencies, self.is_inside_built_in = with_dependencies, is_inside_built_in
        self.hash = xxhash.xxh3_64()
        self.entered: dict[Any, tuple[int, Any]] = {}
        self.names: list[str] = []
        self.reads_names = False

    def of(self, value: Any) -> str:
        self.add(value)
        if self.reads_names and self.with_dependencies:
            self.add(self.names)
        return self.hash.hexdigest()

    def add(self, value: Any) -> None:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | bytes | int | float | complex | range):
            self.hash.update(f"{value!r};".encode(errors="backslashreplace"))
        elif isinstance(value, list | tuple):
            self.add(f"[{len(value)}")
            for item in value:
                self.add(item)
        elif isinstance(value, Mapping):
            self.add(["mapping", sorted(value.items(), key=lambda item: str(item[0]))])
        elif isinstance(value, set | frozenset):
            self.add(sorted(_Digest(self.with_dependencies).of(item) for item in value))
        elif isinstance(value, PurePath):
            self.add([value.name, key] if (key := file_key(Path(value))) else _place(value))
        elif isinstance(value, np.ndarray | pd.Series | pd.Index | pd.DataFrame):
            self._add_data(value)
        elif isinstance(value, CodeType):
            self.add("\n".join(outline(value).steps))
        elif isinstance(value, ModuleType):
            self._add_module(value.__name__)
        elif isinstance(value, type | FunctionType):
            self._add_definition(value)
        else:
            self._add_object(value)

    def _add_data(self, data: Any) -> None:
        if isinstance(data, pd.DataFrame):
            self.add(list(data.items()))
        elif isinstance(data.dtype, np.dtype) and data.dtype.kind in "biufmM":
            self.add([data.dtype.str, data.shape])
            self.hash.update(np.ascontiguousarray(data).reshape(-1).view(np.uint8).data)
        else:
            flat = data.ravel() if isinstance(data, np.ndarray) else data
            self.add(pd.util.hash_pandas_object(pd.Series(flat), index=False).to_numpy())
        if isinstance(data, pd.Series) and not isinstance(data.index, pd.RangeIndex):
            self.add(data.index.to_flat_index())

    def _enter(self, identity: Any, value: Any = None) -> bool:
        """Whether this is the first meeting. A later one is noted as a reference to the first."""
        if identity in self.entered:
            self.add(f"again {self.entered[identity][0]}")
            return False
        self.entered[identity] = len(self.entered), value
        return True

    def _follows(self, module: str) -> bool:
        return is_users_code(module) or (self.with_dependencies and is_built_in(module))

    def _add_module(self, module: str) -> None:
        top = module.partition(".")[0]
        self.add([top, library_version(top) if self.with_dependencies else None])

    def _add_definition(self, definition: Any) -> None:
        module = definition.__module__ or "builtins"
        if not self._follows(module):
            self.add(definition.__name__)
            self._add_module(module)
        elif is_built_in(module) and not self.is_inside_built_in and "<locals>" not in definition.__qualname__:
            self.add([definition.__name__, _built_in_key(definition)])
        elif self._enter(id(definition), definition):
            self.names.append(definition.__name__)
            if isinstance(definition, FunctionType):
                self._add_function(definition)
            else:
                members = {name: member for name, member in vars(definition).items() if _says_something(name, member)}
                self.add([definition.__bases__, members])

    def _add_function(self, function: FunctionType) -> None:
        closure = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                closure.append(cell.cell_contents)
        if not self._follows(function.__globals__.get("__name__", "__main__")):
            self.add(closure)  # A library's decorator around the user's function.
            return
        code = outline(function.__code__)
        self.reads_names |= code.reads_names
        reached = [function.__globals__.get(name, ("unbound", name)) for name in code.globals]
        if not _WRITING.isdisjoint([*code.attributes, *code.globals]):  # Its log or checkpoint is no input.
            reached, closure = (
                [_place(v) if isinstance(v, PurePath) else v for v in part] for part in (reached, closure)
            )
        self.add([function.__code__, function.__defaults__, function.__kwdefaults__, reached, closure])
        modules = [value for value in (*reached, *closure) if isinstance(value, ModuleType)]
        modules += [module for name in sorted(code.imports) if (module := self._add_import(name))]
        for module in modules:
            if self._follows(module.__name__):
                used = {name: vars(module)[name] for name in sorted(code.attributes) if name in vars(module)}
                self.add(used)
                modules += [value for value in used.values() if isinstance(value, ModuleType) and value not in modules]

    def _add_import(self, module: str) -> ModuleType | None:
        """Of the modules that a function imports, only the user's are loaded: the others are late for being slow."""
        if is_users_code(module):
            with suppress(Exception):  # If the function gets as far as this import, it reports the failure itself.
                return importlib.import_module(module)
        elif not self._follows(module):
            self._add_module(module)
        elif self._enter(module) and (found := importlib.util.find_spec(module)):
            code = found.loader.get_code(module)  # type: ignore[union-attr]
            self.add(code)
            for name in sorted(outline(code).imports):
                self._add_import(name)
        return None

    def _add_object(self, value: Any) -> None:
        if hasattr(value, "__content__"):
            self.add(value.__content__())
        elif hasattr(value, "__wrapped__"):
            self.add(value.__wrapped__)
        elif isinstance(value, property | cached_property):
            self.add(value.fget if isinstance(value, property) else value.func)
        elif isinstance(value, partial):
            self.add([value.func, value.args, value.keywords])
        elif isinstance(value, MethodType):
            self.add([value.__func__, value.__self__])
        elif hasattr(value, "get_params"):
            self.add([type(value), changed_arguments(type(value), value.get_params(deep=False))])
        elif self._enter(id(value), value):
            try:
                reduced: Any = copyreg.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))(value)
            except (TypeError, pickle.PicklingError):
                reduced = None  # A lock, a connection and the like have no content beyond their type.
            if isinstance(reduced, tuple):
                reduced = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
            self.add([type(value), reduced])
