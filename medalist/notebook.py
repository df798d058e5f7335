"""Keeping a Jupyter kernel's features in step with its notebook.

Defining a feature registers it, and a kernel remembers a class long after its code is gone. So this notes which cell
defined each feature, and unregisters it when that cell is deleted, or is run without it, or when its name is deleted.
"""

import sys
from typing import Any

from medalist.runtime.spec import Spec

_cells: dict[type[Spec], str | None] = {}
"""The cell that defined each of the notebook's features, or None if the front end does not name its cells."""


def follow_cells() -> None:
    """Watch the cells of the running kernel, if there is one."""
    from IPython import get_ipython

    shell: Any = get_ipython()
    if hasattr(shell, "kernel"):
        shell.events.register("pre_run_cell", lambda _: _before_cell(_metadata(shell)))
        shell.events.register("post_run_cell", lambda _: _after_cell(_metadata(shell)))


def forget_deleted_names() -> None:
    """Unregister the notebook's features whose names were deleted with `del`."""
    _forget([kind for kind in _cells if not _is_named(kind)])


def _metadata(shell: Any) -> dict[str, Any]:
    return shell.get_parent().get("metadata") or {}


def _cell_id(metadata: dict[str, Any]) -> str | None:
    return metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")


def _before_cell(metadata: dict[str, Any]) -> None:
    """The cell about to run registers again whatever it still defines."""
    gone = {_cell_id(metadata), *metadata.get("deletedCells", ())} - {None}
    _forget([kind for kind, cell in _cells.items() if cell in gone])


def _after_cell(metadata: dict[str, Any]) -> None:
    for kind in Spec.registry.values():
        if kind.__module__ == "__main__" and kind.family() == "Feature" and _is_named(kind):
            _cells.setdefault(kind, _cell_id(metadata))


def _is_named(kind: type[Spec]) -> bool:
    return vars(sys.modules["__main__"]).get(kind.__name__) is kind


def _forget(kinds: list[type[Spec]]) -> None:
    for name, kind in list(Spec.registry.items()):
        if kind in kinds:
            del Spec.registry[name]
    for kind in kinds:
        del _cells[kind]
