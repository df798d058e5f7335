"""Finding the files that hold tables: all of those in a folder, or the one that a setting names."""

import io
import re
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import pandas as pd

from medalist.competition.files.archives import File, list_files, readable
from medalist.competition.files.candidates import named_role
from medalist.competition.files.reading import FORMATS, Found
from medalist.competition.files.table import listed
from medalist.competition.files.workbooks import WORKBOOKS, list_sheets
from medalist.competition.source import Source, TableLike
from medalist.runtime.errors import InputError, unknown


def has_data(source: Source) -> bool:
    """Tell whether there is anything to load, as opposed to an empty or absent input folder.

    Args:
        source: The settings.
    """
    is_given = source.train is not None or source.test is not None
    return is_given or any(file.suffix in FORMATS for file in list_files(Path(source.input)))


def locate(table: TableLike, source: Source) -> Found:
    """Find the table that a setting names.

    Args:
        table: A DataFrame, or a path relative to the working folder or to the input folder. The path may lead into an
            archive or to a workbook's sheet. A folder, or a pattern such as `train_*.csv`, names a table in pieces.
        source: The settings, for the input folder.
    """
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, str | Path):
        raise InputError(f"A table must be a path or a pandas DataFrame, not a {type(table).__name__}.")
    paths = [path for path in (Path(table), Path(source.input) / table) if path.exists()]
    if not paths:
        files = list_tables(Path(source.input), [])
        matches = [file for file in files if file.name == str(table)] or [
            file for file in files if f"/{file.name}".endswith(f"/{table}") or fnmatchcase(file.name, str(table))
        ]
        if not matches:
            raise unknown("file", str(table), [file.name for file in files])
        is_in_pieces = "*" in str(table)
    else:
        path = min(paths, key=Path.is_dir)
        matches, is_in_pieces = list_tables(path, []), path.is_dir()
        if is_in_pieces:
            matches = [replace(file, name=f"{path.name}/{file.name}") for file in matches]
        elif not matches:  # A file that is named is a table, whatever its extension.
            matches = list_files(path)
    if not matches or (len(matches) > 1 and not is_in_pieces):
        names = listed(file.name for file in matches) or "no table"
        raise InputError(f"{table} should be one table, but holds {names}. Pass it as --input, or name one of them.")
    return matches


def list_tables(path: Path, notes: list[str]) -> list[File]:
    """List the files and sheets that may hold a table, with numbered files in numeric order.

    Args:
        path: A folder or a file.
        notes: Gets the files that are left out, with the reason.
    """
    unused: dict[str, list[str]] = defaultdict(list)
    tables: list[File] = []
    by_name: dict[tuple[str, str | None], list[File]] = defaultdict(list)
    for file in sorted(list_files(path), key=lambda file: (file.packed, file.size is None)):
        namesakes = by_name[file.inner_name, named_role(PurePosixPath(file.name).parts)]
        if file.suffix not in FORMATS:
            unused["not in a table format"].append(file.name)
        elif file.packed and any(_is_copy(file, other) for other in namesakes):
            unused["a packed copy of another file"].append(file.name)
        else:
            namesakes.append(file)
            sheets, rest = _sheets(file)
            tables += sheets
            unused["a sheet of notes or definitions"] += rest
    notes += [f"Not used, {reason}: {listed(names)}" for reason, names in unused.items() if names]
    return sorted(tables, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def _sheets(file: File) -> tuple[list[File], list[str]]:
    try:
        return list_sheets(file) if file.suffix in WORKBOOKS else ([file], [])
    except InputError:  # Whoever needs the table gets the error.
        return [file], []


def _is_copy(packed: File, other: File) -> bool:
    """A download often lies beside its own unpacked contents. They are compared by their start and their size."""
    if packed.on_disk == other.on_disk or (packed.size and other.size and packed.size != other.size):
        return False
    with readable(packed.name), packed.open() as ours, other.open() as theirs:
        if ours.read(1 << 16) != theirs.read(1 << 16):
            return False
        return (packed.size or ours.seek(0, io.SEEK_END)) == (other.size or theirs.seek(0, io.SEEK_END))
