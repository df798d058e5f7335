"""Content keys: short hashes of data, arguments and the code that they reach, free of paths and line numbers."""

import copyreg
import dis
import importlib
import importlib.util
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from operator import methodcaller
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xxhash

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_FRAMEWORK = ("medalist.feature.base", "medalist.feature.data")


def content_key(*parts: Any) -> str:
    """Equal for equal content in any process or folder. An object may name its own content in `__content__`."""
    digest = _Digest()
    digest.add(parts)
    return digest.hash.hexdigest()


def lasting_key(content: str | np.ndarray) -> str:
    """For stored formats. Unlike `content_key`, it is the same in every release and with every library version."""
    return xxhash.xxh3_64_hexdigest(content.encode() if isinstance(content, str) else content.tobytes())


def is_users(module: str) -> bool:
    """Whether a module is the user's own: neither medalist nor an installed library."""
    top = module.partition(".")[0]
    if top == "medalist" or top in sys.stdlib_module_names:
        return False
    if top == "__main__" or top not in sys.modules:
        return True
    loaded = vars(sys.modules[top])
    return not str(loaded.get("__file__") or next(iter(loaded.get("__path__", [])), "")).startswith(_LIBRARY_FOLDERS)


def _is_followed(module: str | None) -> bool:
    # Users add and edit files in feature/ too, so that package's code counts as theirs.
    name = module or "builtins"
    return is_users(name) or (name.startswith("medalist.feature.") and name not in _FRAMEWORK)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _references(code: CodeType) -> tuple[list[str], list[str]]:
    """The names that a function's body mentions, and the modules that it imports."""
    names = {name for part in _nested(code) for name in part.co_names}
    imports = {op.argval for part in _nested(code) for op in dis.get_instructions(part) if op.opname == "IMPORT_NAME"}
    return sorted(names), sorted(imports - {""})


def _may_be_followed(module: str) -> bool:
    """Like `_is_followed`, without importing a library just to learn that it is one."""
    top = module.partition(".")[0]
    if top in sys.modules or top in sys.stdlib_module_names:
        return _is_followed(module)
    found = importlib.util.find_spec(top)
    return found is not None and not (found.origin or "").startswith(_LIBRARY_FOLDERS)


class _Digest:
    def __init__(self) -> None:
        self.hash = xxhash.xxh3_64()
        self.entered: dict[int, Any] = {}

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
            self.add(sorted(map(content_key, value)))
        elif isinstance(value, PurePath):
            self.add(value.name)
        elif isinstance(value, np.ndarray | pd.Series | pd.Index | pd.DataFrame):
            self._add_data(value)
        elif isinstance(value, CodeType):
            self.add([value.co_code, value.co_consts, value.co_names])
        elif isinstance(value, type | FunctionType | ModuleType):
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

    def _add_definition(self, definition: Any) -> None:
        self.add(definition.__name__)
        if id(definition) in self.entered or isinstance(definition, ModuleType):
            return
        self.entered[id(definition)] = definition
        if not _is_followed(definition.__module__):
            self.add(definition.__module__.partition(".")[0] if definition.__module__ else None)
        elif isinstance(definition, FunctionType):
            self._add_function(definition)
        else:
            # What `suggest` chooses shows in the arguments, and generated members say nothing new.
            members = {
                name: member
                for name, member in vars(definition).items()
                if name in ("__init__", "__call__", "__post_init__")
                or not (name.startswith(("__", "_abc_")) or name == "suggest")
            }
            self.add([definition.__bases__, members])

    def _add_function(self, function: FunctionType) -> None:
        if function.__code__.co_filename == "<string>" and function.__name__ == "__init__":
            return
        names, imports = _references(function.__code__)
        reached = {name: function.__globals__[name] for name in names if name in function.__globals__}
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        self.add([function.__code__, function.__defaults__, function.__kwdefaults__, reached, closure])
        modules = [value for value in (*reached.values(), *closure) if isinstance(value, ModuleType)]
        modules += [importlib.import_module(name) for name in imports if _may_be_followed(name)]
        for module in modules:
            if _is_followed(module.__name__):
                used = {name: vars(module)[name] for name in names if name in vars(module)}
                self.add(used)
                modules += [value for value in used.values() if isinstance(value, ModuleType) and value not in modules]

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
            self.add([type(value), value.get_params(deep=False)])
        elif id(value) not in self.entered:
            self.entered[id(value)] = value
            try:
                reduced: Any = copyreg.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))(value)
            except (TypeError, pickle.PicklingError):
                reduced = None  # A lock, a connection and the like have no content beyond their type.
            if isinstance(reduced, tuple):
                reduced = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
            self.add([type(value), reduced])
