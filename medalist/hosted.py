"""The folders of a Kaggle notebook: the competition is mounted read-only, and only the working folder is kept."""

import filecmp
import shutil
from pathlib import Path

from medalist.competition.files.archives import list_files
from medalist.competition.files.candidates import named_role
from medalist.competition.files.reading import FORMATS
from medalist.runtime.errors import InputError
from medalist.runtime.files import atomic
from medalist.settings import Settings

ROOT = Path("/kaggle")


def on_mounted_data(settings: Settings) -> Settings | None:
    """Return the settings for the competition that is attached to this notebook, or None if there is none.

    Args:
        settings: Settings that name no data.
    """
    if (folder := mounted_competition()) is None:
        return None
    working = ROOT / "working"
    is_lost = settings.output == Settings.output and working.is_dir() and not _is_kept(Path(settings.output))
    return settings.overridden(input=folder, output=working / settings.output if is_lost else settings.output)


def mounted_competition() -> Path | None:
    """Return the one attached folder that holds a competition, or None if no attached folder holds a table.

    Data sets and other notebooks' outputs are mounted beside it, either all in one folder or sorted by kind.
    """
    mounts = ROOT / "input"
    folders = [*mounts.glob("competitions/*/")] or [*mounts.glob("datasets/*/*/")] or [*mounts.glob("*/")]
    roles = {
        folder: {named_role(Path(file.name).parts) for file in list_files(folder) if file.suffix in FORMATS}
        for folder in sorted(folders)
    }
    found = [folder for folder in roles if roles[folder]]
    found = [folder for folder in found if {"train", "sample"} <= roles[folder]] or found
    if len(found) > 1:
        raise InputError(f"Several attached folders hold tables. Give one as `input`: {', '.join(map(str, found))}")
    return found[0] if found else None


def hand_in(output: Path) -> str:
    """Copy the submission to the working folder, where Kaggle looks for it, and return a line that says so.

    It does nothing, and returns "", outside a Kaggle notebook. A file that medalist did not write is left alone.

    Args:
        output: The output folder.
    """
    source, wanted = output / "submission.csv", ROOT / "working" / "submission.csv"
    if not _is_kept(output) or source.resolve() == wanted.resolve():
        return ""
    kept = output.glob("submissions/*.csv")
    if wanted.exists() and not any(filecmp.cmp(wanted, earlier, shallow=False) for earlier in kept):
        return f"{wanted} is not from this output folder, so it is left as it is. The new submission is {source}."
    with atomic(wanted) as temporary:
        shutil.copyfile(source, temporary)
    return f"Copied the submission to {wanted}, where Kaggle looks for it."


def _is_kept(path: Path) -> bool:
    return path.resolve().is_relative_to((ROOT / "working").resolve())
