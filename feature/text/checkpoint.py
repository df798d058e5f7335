"""How a fitted model or feature names the pretrained model that it builds on, and how a package carries that."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cloudpickle

from medalist.feature.text.hub import find_model, model_files
from medalist.runtime.errors import InputError
from medalist.runtime.keys import file_key, lasting_key

CARRIED: list[Path] = []
"""Folders that `copy_checkpoints` wrote. They are searched first, so a package needs no network."""


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained model's files, by name. They are large, so the splits and trials that use them share one copy.

    Args:
        name: A name on the Hugging Face hub, or a folder.
        digest: Of the files' content.
    """

    name: str
    digest: str

    @classmethod
    def of(cls, model: str | Path) -> Self:
        """Return the checkpoint of a model, which is downloaded if need be.

        Args:
            model: A folder, or a name on the Hugging Face hub.
        """
        return cls(str(model), _digest(find_model(model)))

    def folder(self) -> Path:
        """Return where the files are.

        Raises:
            InputError: If they are gone, or are no longer the same.
        """
        carried = (root / self.digest for root in CARRIED if (root / self.digest).is_dir())
        if _digest(folder := next(carried, None) or find_model(self.name)) != self.digest:
            raise InputError(
                f"The files of {self.name} in {folder} have changed since the fit. Restore them, or refit."
            )
        return folder


def folder_content(model: Any) -> list[str]:
    """Return the digest of a model that is given as a folder, so that new weights in it make a new key.

    Args:
        model: A folder, or anything else, for which the list is empty.
    """
    is_folder = isinstance(model, str | Path) and Path(model).expanduser().is_dir()
    return [_digest(Path(model).expanduser())] if is_folder else []


def copy_checkpoints(fitted: Any, folder: Path) -> list[str]:
    """Copy the files of each pretrained model that some objects build on, and return those models' names.

    Args:
        fitted: Anything that pickles, such as a list of predictors and fitted features.
        folder: Where to copy them. Add it to `CARRIED` before predicting.
    """
    found: dict[str, Checkpoint] = {}

    class Finder(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> None:
            if isinstance(value, Checkpoint):
                found[value.digest] = value

    with Path(os.devnull).open("wb") as nowhere:
        Finder(nowhere).dump(fitted)
    for digest, checkpoint in found.items():
        for name in model_files(source := checkpoint.folder()):
            (target := folder / digest / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, target)
    return [checkpoint.name for checkpoint in found.values()]


def _digest(folder: Path) -> str:
    return lasting_key(repr([(name, file_key(folder / name)) for name in model_files(folder)]))
