"""Objects as Python source: specs, scikit-learn estimators and the user's own functions."""

import ast
import inspect
import keyword
import linecache
import sys
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate, groupby
from pathlib import Path, PurePath
from typing import Any

import numpy as np

import medalist
from medalist.runtime.errors import InputError
from medalist.runtime.keys import changed_arguments
from medalist.runtime.spec import Spec

WIDTH = 84
CONFIG_MODULES = ("config", "__main__")
"""What these define needs no import."""


class Verbatim(str):
    """Source that is written as it is, such as a variable's name."""


@dataclass
class Speller:
    """Writes values as expressions, and collects the imports that those need.

    Args:
        imports: Each as a module and a name.

    Example:
        >>> speller = Speller()
        >>> speller.spell(Linear(form="scaled")), import_lines(speller.imports)
        ("Linear(form='scaled')", 'from medalist import Linear')
    """

    imports: set[tuple[str, str]] = field(default_factory=set)

    def spell(self, value: Any) -> str:
        """Return an expression that makes an equal value, or raise `InputError` if there is none.

        Args:
            value: Whatever the settings may hold.
        """
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, Verbatim):
            return str(value)
        if isinstance(value, float) and not np.isfinite(value):
            return f"float('{value}')"
        if value is None or isinstance(value, str | bytes | int | float | range | slice):
            return repr(value)
        if isinstance(value, Spec):
            return self.call(type(value), value.constructor_arguments())
        if isinstance(value, Mapping):
            return _bracket("{", [f"{self.spell(name)}: {self.spell(item)}" for name, item in value.items()], "}")
        if isinstance(value, list | tuple):
            items = [self.spell(item) for item in value]
            if isinstance(value, list):
                return _bracket("[", items, "]")
            return f"({items[0]},)" if len(items) == 1 else _bracket("(", items, ")")
        if isinstance(value, PurePath):
            return f"{self._name(Path)}({str(value)!r})"
        if isinstance(value, partial):
            return self._applied(self._name(partial), [value.func, *value.args], value.keywords)
        if hasattr(value, "get_params") and not isinstance(value, type):
            return self.call(type(value), changed_arguments(type(value), value.get_params(deep=False)))
        return _lambda_source(value) if getattr(value, "__name__", "") == "<lambda>" else self._name(value)

    def call(self, kind: type, arguments: Mapping[str, Any]) -> str:
        """Return a call of a class, without the arguments that it has by default.

        Args:
            kind: The class.
            arguments: By name.
        """
        parameters = _parameters(kind)
        named = {
            name: value
            for name, value in arguments.items()
            if name not in parameters or not _is_default(value, parameters[name].default)
        }
        positional = []
        for name, parameter in parameters.items():
            is_required = parameter.default is parameter.empty or parameter.kind is parameter.POSITIONAL_ONLY
            if name not in named or not is_required or parameter.kind is parameter.KEYWORD_ONLY:
                break
            positional += list(named.pop(name)) if parameter.kind is parameter.VAR_POSITIONAL else [named.pop(name)]
        return self._applied(self._name(kind), positional, named)

    def _applied(self, function: str, positional: Sequence[Any], named: Mapping[str, Any]) -> str:
        plain = {name: value for name, value in named.items() if name.isidentifier() and not keyword.iskeyword(name)}
        items = [*map(self.spell, positional), *(f"{name}={self.spell(value)}" for name, value in plain.items())]
        if odd := {name: value for name, value in named.items() if name not in plain}:
            items.append(f"**{self.spell(odd)}")
        return _bracket(f"{function}(", items, ")")

    def _name(self, definition: Any) -> str:
        """The name of a class or function, imported from the outermost module that offers it."""
        name = getattr(definition, "__name__", "")
        module = getattr(definition, "__module__", None) or "numpy" * isinstance(definition, np.ufunc)
        if name and module in (*CONFIG_MODULES, "builtins") and definition.__qualname__ == name:
            return name
        for package in accumulate(module.split("."), "{}.{}".format):
            if name and getattr(sys.modules.get(package), name, None) is definition:
                # scikit-learn has a PCA and a KFold too.
                alias = f"{name}_" if name in dir(medalist) and package != "medalist" else name
                self.imports.add((package, name if alias == name else f"{name} as {alias}"))
                return alias
        raise InputError(f"It uses {name or 'a ' + type(definition).__name__}, which has no name to import.")


def import_lines(imports: set[tuple[str, str]]) -> str:
    """Write the statements for a speller's `imports`."""
    lines = []
    for module, pairs in groupby(sorted(imports), key=lambda pair: pair[0]):
        names = [name for _, name in pairs]
        line = f"from {module} import {', '.join(names)}"
        wrapped = textwrap.fill(", ".join(names), WIDTH, initial_indent="    ", subsequent_indent="    ")
        lines.append(line if len(line) <= WIDTH else f"from {module} import (\n{wrapped},\n)")
    return "\n".join(lines)


@cache
def _parameters(kind: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def _is_default(value: Any, default: Any) -> bool:
    """A record keeps tuples as lists."""
    value = tuple(value) if isinstance(value, list) and isinstance(default, tuple) else value
    return isinstance(default, str | int | float | tuple | None) and repr(value) == repr(default)


def _bracket(opening: str, items: list[str], closing: str) -> str:
    line = f"{opening}{', '.join(items)}{closing}"
    if len(line) <= WIDTH and "\n" not in line:
        return line
    return f"{opening}\n{textwrap.indent(''.join(item + ',' + chr(10) for item in items), '    ')}{closing}"


def _lambda_source(function: Any) -> str:
    """Only a lambda of the config file's own means the same at the end of that file."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    nodes = ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
    found = [node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno]
    if len(found) != 1 or function.__closure__ or function.__module__ not in CONFIG_MODULES:
        raise InputError("It uses a lambda that cannot be copied. Define that function with `def` in config.py.")
    return ast.unparse(found[0])
