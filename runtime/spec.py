"""The base of everything a user writes in `config.py`: an object that is no more than its class and its arguments."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from medalist.runtime.errors import InputError
from medalist.runtime.keys import content_key


@dataclass_transform(eq_default=False)
class Spec:
    """Annotated attributes become constructor arguments, and constructors only store them.

    That is what lets a spec be keyed by content, searched over, written into a record and made again from it.
    """

    registry: ClassVar[dict[str, type["Spec"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if any("ClassVar" not in str(hint) for hint in inspect.get_annotations(cls).values()):
            dataclass(cls, eq=False, repr=False)
        Spec.registry[f"{cls.family()}.{cls.__name__}"] = cls

    @classmethod
    def family(cls) -> str:
        """The name of the base class just below `Spec`, such as Feature or Learner."""
        return cls.__mro__[cls.__mro__.index(Spec) - 1].__name__

    @classmethod
    def registered(cls) -> dict[str, type[Self]]:
        """The imported subclasses by name. A class defined again, as in a notebook, replaces its namesake."""
        return {kind.__name__: kind for kind in Spec.registry.values() if issubclass(kind, cls) and kind is not cls}

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**(self.arguments() | changes))

    def __content__(self) -> Any:
        return type(self), self.arguments()

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}"
            for name, value in self.arguments().items()
            if repr(value) != repr(getattr(type(self), name, ...))
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def leaves(value: Any, stop: type | tuple[type, ...] = (), path: str = "") -> Iterator[tuple[str, Any]]:
    """Every value inside nested specs, lists and dicts with its dotted path. Instances of `stop` are not entered."""
    if isinstance(value, stop) or not isinstance(value, Spec | Mapping | list | tuple):
        yield path, value
        return
    children = value.arguments() if isinstance(value, Spec) else value
    for name, child in children.items() if isinstance(children, Mapping) else enumerate(children):
        yield from leaves(child, stop, f"{path}.{name}" if path else str(name))


def substitute(value: Any, changes: Mapping[str, Any], path: str = "") -> Any:
    """A copy of nested specs, lists and dicts with the values at some dotted paths replaced."""
    if path in changes:
        return changes[path]
    prefix = f"{path}." if path else ""
    if not any(changed.startswith(prefix) for changed in changes):
        return value
    if isinstance(value, Spec):
        return value.replace(**substitute(value.arguments(), changes, path))
    if isinstance(value, Mapping):
        return {name: substitute(child, changes, f"{prefix}{name}") for name, child in value.items()}
    return [substitute(child, changes, f"{prefix}{index}") for index, child in enumerate(value)]


def describe(value: Any) -> Any:
    """Plain JSON for a spec. Other objects, such as functions and estimators, appear by name and content key."""
    if isinstance(value, Spec):
        return {"$spec": f"{value.family()}.{type(value).__name__}", **describe(value.arguments())}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {name: describe(child) for name, child in value.items()}
    if isinstance(value, Mapping):
        return {"$items": describe(list(value.items()))}
    if isinstance(value, list | tuple):
        return [describe(child) for child in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return {"$object": getattr(value, "__name__", type(value).__name__), "key": content_key(value)}


def revive(described: Any, find: Callable[[str], Any] = lambda key: None) -> Any:
    """Undo `describe`. Nothing is imported: classes come from the registry, and other objects from `find(key)`."""
    if isinstance(described, list):
        return [revive(child, find) for child in described]
    if not isinstance(described, dict):
        return described
    if "$items" in described:
        return dict(revive(described["$items"], find))
    if "$object" in described:
        if (found := find(described["key"])) is None:
            raise InputError(f"{described['$object']} is no longer in the settings as it was. Restore it in config.py.")
        return found
    arguments = {name: revive(child, find) for name, child in described.items() if name != "$spec"}
    if "$spec" not in described:
        return arguments
    if described["$spec"] not in Spec.registry:
        raise InputError(f"The class {described['$spec']} is not defined. Import it from config.py.")
    try:
        return Spec.registry[described["$spec"]](**arguments)
    except TypeError as error:
        raise InputError(f"{described['$spec']} no longer takes the arguments in its record: {error}.") from None
