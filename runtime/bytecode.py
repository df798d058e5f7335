"""What a piece of compiled code does, apart from its docstring, its layout and the names of its variables."""

import dis
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any


@dataclass
class Outline:
    """The instructions of a function and of those nested in it, with what they refer to."""

    steps: list[str] = field(default_factory=list)
    globals: list[str] = field(default_factory=list)
    """In the order of first use. The steps refer to them by their place here."""
    attributes: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    reads_names: bool = False
    """Whether it asks a class or function for its name, which then decides what it does."""

    def _read(self, code: CodeType) -> None:
        previous: Any = None
        for step in dis.get_instructions(code):
            argument: Any = step.arg
            if step.opcode in dis.hasconst:
                argument = code.co_consts[argument]
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.globals += [step.argval] * (step.argval not in self.globals)
                argument = self.globals.index(step.argval)
            elif step.opcode in dis.hasname:
                argument = step.argval
                (self.imports if step.opname == "IMPORT_NAME" else self.attributes).add(argument)
                self.reads_names |= argument in ("__name__", "__qualname__") or (previous, argument) == ("self", "name")
            if isinstance(argument, CodeType):
                self._read(argument)
            else:
                spelt = sorted(map(repr, argument)) if isinstance(argument, frozenset) else argument
                self.steps.append(f"{step.opname} {spelt!r}")
            previous = step.argval if step.opcode in dis.haslocal + dis.hasfree else None


@lru_cache(maxsize=4096)
def outline(code: CodeType) -> Outline:
    """The outline of a function's or a module's code."""
    made = Outline()
    made._read(code)
    made.imports.discard("")
    return made
