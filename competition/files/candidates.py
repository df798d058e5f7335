"""What the names of files and folders say about the tables in them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

import pandas as pd

from medalist.competition.files.archives import File
from medalist.competition.files.pieces import are_pieces, stack
from medalist.competition.files.reading import Found, read_table, with_rows
from medalist.competition.files.table import Table
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

EXAMPLE = r"sample|example|样例|示例"
_ROLES = {
    "sample": rf"submi|提交|^({EXAMPLE})$",
    "train": r"(?<![a-z])train(?!s\b|e[er])(ing)?|训练集?",
    "test": r"(?<![a-z])test(?!s\b|er|im)(ing)?|测试集?",
}
_PIECE_NUMBER = r"(?i)([-_ .]?(part|chunk|shard|batch)[-_ ]?|[-_ .]|(?<=train)|(?<=test))\d+(-of-\d+)?$"
_PIECE_NAME = r"(?i)(part|chunk|shard|batch|sheet)[-_.]?\d+([-_.].*)?|[\d_.-]+|[0-9a-f-]{16,}|.+=.+"


@dataclass(eq=False)
class Candidate:
    """A table in the input folder, which is read when it is first needed.

    Args:
        found: Its files, or a DataFrame.
        source: The settings to read it with.
        role: "train", "test" or "sample", if its name or its folder's name says so.
        name: Its name without the role: "device" for `train_device.csv`, and "" for `train.csv`.
        by_folder: Whether only its folder gives the role.
    """

    found: Found
    source: Source
    role: str | None = None
    name: str = ""
    by_folder: bool = False

    @cached_property
    def table(self) -> Table:
        """Its cells. Raises an `InputError` if it cannot be read or has no rows."""
        return with_rows(read_table(self.found, self.source, self.name or self.role or "given"))

    @property
    def files(self) -> list[File]:
        """Its files, none for a DataFrame."""
        return [] if isinstance(self.found, pd.DataFrame) else list(self.found)

    @property
    def family(self) -> str:
        """Its name without a piece's number."""
        return re.sub(_PIECE_NUMBER, "", f"_{self.name}")[1:]

    @property
    def path(self) -> str:
        """What to write in a setting to name it."""
        names = [file.name for file in self.files]
        if len(names) < 2:
            return "".join(names)
        start = "".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*names, strict=False)))
        digit = "[0-9]" if all(name[len(start) :][:1].isdigit() for name in names) else ""
        return f"{start}{digit}*{PurePosixPath(names[0]).suffix}"


def find_candidates(files: list[File], source: Source, notes: list[str]) -> list[Candidate]:
    """Group files into tables, and give each the role and name that its path suggests.

    Args:
        files: What `list_tables` returned.
        source: The settings to read the files with.
        notes: Gets the files that only repeat a table in another format.
    """
    roles_below: dict[tuple[str, ...], set[str | None]] = defaultdict(set)
    for parts in map(_parts, files):
        for depth in range(1, len(parts)):
            roles_below[parts[:depth]].add(named_role(parts[depth:]))
    families: dict[tuple[object, ...], list[Candidate]] = defaultdict(list)
    for file in files:
        parts = _parts(file)
        # A folder such as `train_and_test` says nothing about the files in it.
        folders = [part for at, part in enumerate(parts[:-1]) if not {"train", "test"} <= roles_below[parts[: at + 1]]]
        candidate = describe([file], source)
        if candidate.role is None and (role := named_role(folders)) in ("train", "test"):
            candidate = replace(candidate, role=role, by_folder=True)
        families[parts[:-1], file.suffix, candidate.role, candidate.family].append(candidate)
    by_name: dict[tuple[str | None, str], list[Candidate]] = defaultdict(list)
    for candidate in (candidate for family in families.values() for candidate in join_pieces(family)):
        namesakes = by_name[candidate.role, candidate.name]
        if original := next((other for other in namesakes if _is_same_table(candidate, other)), None):
            notes.append(f"Not used, the same table as {original.path}: {candidate.path}")
        else:
            namesakes.append(candidate)
    return [candidate for namesakes in by_name.values() for candidate in namesakes]


def describe(found: Found, source: Source) -> Candidate:
    """Return a table with the role and name that its own file name suggests.

    Args:
        found: Its files, or a DataFrame.
        source: The settings to read it with.
    """
    label = "" if isinstance(found, pd.DataFrame) else _parts(found[0])[-1]
    role = named_role([label])
    return Candidate(found, source, role, re.sub(_ROLES[role], "", _words(label)).strip("_-. ") if role else label)


def join_pieces(family: list[Candidate]) -> list[Candidate]:
    """Return one table if the candidates are pieces of it, and otherwise the candidates as they are.

    Args:
        family: Tables whose names suggest that they belong together.
    """
    if len(family) == 1:
        return family
    whole = replace(family[0], found=[file for piece in family for file in piece.files], name=family[0].family)
    tables: list[Table] = []

    def read(piece: Candidate) -> Table:
        tables.append(read_table(piece.found, piece.source, piece.name))
        return tables[-1]

    try:
        whole.table = with_rows(stack(map(read, family)))
    except InputError:  # Whoever needs the table gets the error. The other pieces must not pass for all of it.
        return [whole]
    return [whole] if are_pieces(tables) else family


def named_role(labels: Iterable[str]) -> str | None:
    """Return "train", "test" or "sample" if a name says so. The last name that says anything decides.

    Args:
        labels: The names along a path.
    """
    for label in reversed(list(labels)):
        if role := next((role for role, pattern in _ROLES.items() if re.search(pattern, _words(label))), None):
            return role
    return None


def _is_same_table(one: Candidate, other: Candidate) -> bool:
    if one.files[0].suffix == other.files[0].suffix:
        return False
    try:
        ours, theirs = one.table, other.table
    except InputError:
        return False
    return (ours.loose_names, ours.n_rows) == (theirs.loose_names, theirs.n_rows) and not are_pieces([ours, theirs])


def _parts(file: File) -> tuple[str, ...]:
    """The path down to the table's name, which for a file such as `part-0.parquet` is its folder's."""
    folders = PurePosixPath(file.name).parent.parts
    parts = [*(re.sub(r"(\.[a-z7][a-z2]{1,6})+$", "", folder) for folder in folders), file.stem]
    while len(parts) > 1 and re.fullmatch(_PIECE_NAME, parts[-1]) and not named_role(parts[-1:]):
        parts.pop()
    return tuple(parts)


def _words(label: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label).lower()
