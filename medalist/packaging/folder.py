"""Writing a package: a folder that scores new rows by itself."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from medalist.feature.text.checkpoint import copy_checkpoints
from medalist.model.trials.provenance import PYTHON, release
from medalist.packaging.choice import Choice
from medalist.packaging.sources import ROOT, Pickled, pickle_portably
from medalist.packaging.wheels import download_wheels
from medalist.runtime.errors import InputError
from medalist.runtime.files import UNFINISHED, read_json, write_json, write_text

FORMAT = "medalist package 1"
MANIFEST = "medalist-package.json"
TEMPLATES = Path(__file__).parent / "templates"
WARNING = "A package is code: loading it runs its pickles. Run only one that you made or whose maker you trust."


@dataclass(frozen=True)
class Contents:
    """What a package holds besides its models.

    Args:
        carried: A line for each piece of the competition's data, and for each of the user's files.
        has_bytecode: Whether it holds the user's code in a form that runs on this version of Python alone.
        missing: Files that the user's code reads from outside the working folder. They must be at the same path again.
    """

    carried: list[str]
    has_bytecode: bool
    missing: list[Path]


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything but an earlier package.

    Args:
        folder: Where the package is to go.
    """
    with suppress(OSError, ValueError, TypeError, KeyError):
        if read_json(folder / MANIFEST)["format"] == FORMAT:
            return
    if folder.exists() and (not folder.is_dir() or any(not p.name.startswith(UNFINISHED) for p in folder.iterdir())):
        raise InputError(f"{folder} exists and is not a package. Name a new or empty folder.")


def write_package(choice: Choice, folder: Path, wheels: bool, python: str | None) -> Contents:
    """Write a package. An earlier one is replaced once the new one is whole, and files added beside it stay.

    Args:
        choice: The fitted ensemble.
        folder: Where it goes.
        wheels: Whether to add the libraries.
        python: The version of Python that will run it, on x86-64 Linux; by default it is for this machine.
    """
    pickled = pickle_portably(choice.fitted)
    if pickled.has_bytecode and python not in (None, PYTHON):
        raise InputError(
            f"Classes or functions from config.py or a notebook go into a package as bytecode of Python {PYTHON}. "
            f"Move them to a module that you import, or work on Python {python}, and run again."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=UNFINISHED, dir=folder) as temporary:
        staged, features = Path(temporary), choice.fitted.pipeline.features
        if wheels:
            download_wheels(pickled.requirements, staged / "wheels", python)
        (staged / "models.pickle").write_bytes(pickled.content)
        pretrained = copy_checkpoints(choice.fitted, staged / "pretrained")
        copied, missing = _copy_sources(pickled.users_modules, {*features.files, *pickled.files}, staged / "source")
        others = [*(f"Your file {path}" for path in copied), *(f"The pretrained model {name}" for name in pretrained)]
        contents = Contents([*features.carried(), *others], pickled.has_bytecode, missing)
        pins = "".join(f"{name}=={version}\n" for name, version in pickled.requirements.items())
        write_text(staged / "requirements.txt", pins)
        write_text(staged / "predict.py", (TEMPLATES / "predict.py.txt").read_text(encoding="utf-8"))
        write_json(staged / "notebook.ipynb", _notebook())
        write_json(staged / MANIFEST, _manifest(choice, pickled, contents))
        if (earlier := folder / "requirements.txt").exists() and earlier.read_text(encoding="utf-8") != pins:
            shutil.rmtree(folder / "wheels", ignore_errors=True)
        shutil.rmtree(folder / "pretrained", ignore_errors=True)
        for entry in list(staged.iterdir()):
            shutil.rmtree(folder / entry.name, ignore_errors=True)
            entry.replace(folder / entry.name)
    return contents


def _copy_sources(modules: Iterable[Path], files: Iterable[Path], source: Path) -> tuple[list[Path], list[Path]]:
    """Copy medalist and the user's modules and files. Return the user's that were copied, and those that were not."""
    shutil.copytree(ROOT, source / "medalist")  # With its compiled modules, which save predict.py a second.
    code = {
        path: path.relative_to(place.parent)
        for place in modules
        for path in ([place] if place.is_file() else [*place.rglob("*.py"), *place.rglob("*.so")])
    }
    roots = [Path.cwd().resolve(), *(place.parent.resolve() for place in modules)]
    places = {
        path: [path.resolve().relative_to(r) for r in roots if path.resolve().is_relative_to(r)] for path in files
    }
    copies = {*code.items(), *((path, name) for path, names in places.items() for name in names)}
    for path, name in copies:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, source / name)
    return sorted({name for _, name in copies}), [path for path, names in places.items() if not names]


def _manifest(choice: Choice, pickled: Pickled, contents: Contents) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "warning": WARNING,
        "medalist": release(),
        "python": PYTHON,
        "has_bytecode": pickled.has_bytecode,
        "ensemble": choice.final.name,
        "metric": choice.final.metric,
        "cv": choice.cv,
        "models": sorted(model.name for model in choice.fitted.pipeline.models),
        "has_networks": any(split.is_network for model in choice.fitted.pipeline.models for split in model.splits),
        "carried": contents.carried,
        "requirements": pickled.requirements,
    }


def _notebook() -> dict[str, Any]:
    text, *code = (TEMPLATES / "notebook.txt").read_text(encoding="utf-8").split("\n# %%\n")
    cells: list[dict[str, Any]] = [{"cell_type": "markdown", "source": text.strip()}]
    cells += [{"cell_type": "code", "source": part.strip(), "outputs": [], "execution_count": None} for part in code]
    return {
        "nbformat": 4,
        "nbformat_minor": 4,
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        "cells": [cell | {"metadata": {}} for cell in cells],
    }
