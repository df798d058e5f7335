"""The base of everything a user writes in `config.py`: an object that is no more than its class and its arguments."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from pathlib import Path, PurePath
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np

from medalist.runtime.errors import InputError
from medalist.runtime.keys import changed_arguments, users_key
from medalist.runtime.origins import is_users_code

S = TypeVar("S", bound="Spec")


@dataclass_transform(eq_default=False)
class Spec:
    """An object that is no more than its class and its constructor's arguments.

    Annotated attributes become those arguments; a subclass may write `__init__` instead. A spec can be keyed by
    content, searched over, written into a record and made again from it.
    """

    registry: ClassVar[dict[str, type["Spec"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if any("ClassVar" not in str(hint) for hint in inspect.get_annotations(cls).values()):
            dataclass(cls, eq=False, repr=False)
        if "__init__" in vars(cls) and (not cls.__module__.startswith("medalist.") or is_users_code(cls.__module__)):
            cls.__init__ = _remembering(cls.__init__)  # type: ignore[method-assign]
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
        """The public attributes by name. They are the constructor's arguments, unless it stores those otherwise."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def constructor_arguments(self) -> dict[str, Any]:
        """The arguments that make an equal spec, whatever attributes the constructor keeps them in."""
        hidden, derived = vars(self).get("_construction", ({}, ()))
        return {name: value for name, value in self.arguments().items() if name not in derived} | hidden

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed.

        Args:
            **changes: New values for the constructor's arguments.
        """
        return _construct(type(self), self.constructor_arguments() | changes)

    def __content__(self) -> Any:
        hidden, _ = vars(self).get("_construction", ({}, ()))
        return type(self), changed_arguments(type(self), self.arguments()), hidden

    def __repr__(self) -> str:
        shown = (
            f"{name}={value!r}"
            for name, value in self.constructor_arguments().items()
            if repr(value) != repr(getattr(type(self), name, ...))
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _remembering(constructor: Callable[..., None]) -> Any:
    """Wrap a user's `__init__` to note the arguments that it hides, and the attributes that it derives from them."""

    @wraps(constructor)
    def remember(self: Spec, /, *positional: Any, **named: Any) -> None:
        constructor(self, *positional, **named)
        signature, given = inspect.signature(constructor), dict[str, Any]()
        bound = signature.bind(self, *positional, **named)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            given |= value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        public = self.arguments()
        hidden = {name: value for name, value in given.items() if name not in public or public[name] is not value}
        vars(self)["_construction"] = hidden, [name for name in public if name not in given]

    return remember


def _construct(kind: type[S], arguments: dict[str, Any]) -> S:
    """Call a class with arguments by name, including those that it takes by position alone."""
    signature = inspect.signature(kind)
    if not any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in signature.parameters.values()):
        return kind(**arguments)
    bound = inspect.BoundArguments(signature, arguments)
    others = {name: value for name, value in arguments.items() if name not in signature.parameters}
    return kind(*bound.args, **bound.kwargs, **others)


def leaves(value: Any, stop: type | tuple[type, ...] = (), path: str = "") -> Iterator[tuple[str, Any]]:
    """Every value inside nested specs, lists and dicts with its dotted path. Instances of `stop` are not entered."""
    if isinstance(value, stop) or not isinstance(value, Spec | Mapping | list | tuple):
        yield path, value
        return
    children = value.constructor_arguments() if isinstance(value, Spec) else value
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
        return value.replace(**substitute(value.constructor_arguments(), changes, path))
    if isinstance(value, Mapping):
        return {name: substitute(child, changes, f"{prefix}{name}") for name, child in value.items()}
    return [substitute(child, changes, f"{prefix}{index}") for index, child in enumerate(value)]


def describe(value: Any) -> Any:
    """Plain JSON for a spec. Other objects, such as functions and estimators, appear by name and `users_key`."""
    if isinstance(value, Spec):
        return {"$spec": f"{value.family()}.{type(value).__name__}", **describe(value.constructor_arguments())}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {name: describe(child) for name, child in value.items()}
    if isinstance(value, Mapping):
        return {"$items": describe(list(value.items()))}
    if isinstance(value, list | tuple):
        return [describe(child) for child in value]
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    return {"$object": getattr(value, "__name__", type(value).__name__), "key": users_key(value)}


def revive(described: Any, find: Callable[[str], Any] = lambda key: None) -> Any:
    """Undo `describe`. Nothing is imported: classes come from the registry, and other objects from `find(key)`."""
    if isinstance(described, list):
        return [revive(child, find) for child in described]
    if not isinstance(described, dict):
        return described
    if "$items" in described:
        return dict(revive(described["$items"], find))
    if "$path" in described:
        return Path(described["$path"])
    if "$object" in described:
        if (found := find(described["key"])) is None:
            raise InputError(
                f"{described['$object']} is no longer in the settings as it was. Restore it, or run again."
            )
        return found
    arguments = {name: revive(child, find) for name, child in described.items() if name != "$spec"}
    if "$spec" not in described:
        return arguments
    if described["$spec"] not in Spec.registry:
        raise InputError(f"The class {described['$spec']} is not defined. Import it from config.py.")
    try:
        return _construct(Spec.registry[described["$spec"]], arguments)
    except TypeError as error:
        raise InputError(f"{described['$spec']} no longer takes the arguments in its record: {error}.") from None
