"""Which file is the training table, the test table, the sample submission or a side table."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from medalist.competition.files.archives import File, list_files
from medalist.competition.source import Source, TableLike
from medalist.runtime.errors import InputError, unknown

Found: TypeAlias = File | pd.DataFrame

_WORDS = {
    "sample": r"submi|提交",
    "train": r"(?<![a-z])train|训练",
    "test": r"(?<![a-z])test|测试",
}
_EXAMPLE = r"sample|example|样例|示例"
_LABELS = r"(?<![a-z])(labels?|targets?|y)(?![a-z])|标签"


@dataclass
class Files:
    train: Found
    test: Found
    sample: Found | None
    labels: File | None = None
    """The targets of the training rows, where the host ships them apart."""
    tables: dict[str, list[Found]] = field(default_factory=dict)
    """Side tables, each in one piece or in a training and a test piece."""


def has_data(source: Source) -> bool:
    """Whether there is anything to load, as opposed to an empty or absent input folder."""
    return source.train is not None or source.test is not None or bool(list_files(Path(source.input)))


def find_files(source: Source) -> Files:
    given = {role: locate(table, source) for role in _WORDS if (table := getattr(source, role)) is not None}
    taken = [*given.values(), *([] if source.extra_train is None else [locate(source.extra_train, source)])]
    others = [file for file in _listing(source, given) if not any(_is_same(file, other) for other in taken)]
    named = {role: [file for file in others if _role(file) == role] for role in _WORDS}
    labels = [file for file in named["train"] if re.search(_LABELS, _words(file))]
    if "train" not in given and len(labels) == len(named["train"]):
        labels = []
    named["train"] = [file for file in named["train"] if file not in labels]
    named["sample"] = [file for file in named["sample"] if re.search(_EXAMPLE, _words(file))] or named["sample"]

    chosen = given | {role: _only(role, files) for role, files in named.items() if files and role not in given}
    for role in ("train", "test"):
        if role not in chosen:
            seen = ", ".join(file.name for file in others[:20]) or "no table files"
            raise InputError(f"No file in {source.input} has '{role}' in its name (found: {seen}). Set --{role} FILE.")
    rest = [file for file in others if file not in labels and not any(file is other for other in chosen.values())]
    tables = _side_tables(rest)
    if source.tables is not None:
        tables = {name: [locate(table, source)] for name, table in source.tables.items()}
    return Files(chosen["train"], chosen["test"], chosen.get("sample"), labels[0] if len(labels) == 1 else None, tables)


def locate(table: TableLike, source: Source) -> Found:
    """A path may be relative to the working folder or to the input folder, or name a file inside a zip there."""
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, str | Path):
        raise InputError(f"A table must be a path or a pandas DataFrame, not a {type(table).__name__}.")
    path = next((path for path in (Path(table), Path(source.input) / table) if path.is_file()), None)
    if path is None:
        listed = list_files(Path(source.input))
        matches = [file for file in listed if f"/{file.name}".endswith(f"/{table}")]
        if not matches:
            raise unknown("file", str(table), [file.name for file in listed])
    else:
        matches = list_files(path)
    if len(matches) != 1:
        names = ", ".join(file.name for file in matches) or "no table"
        raise InputError(f"{table} should be one table, but holds {names}. Pass it as --input, or name one of them.")
    return matches[0]


def _listing(source: Source, given: dict[str, Found]) -> list[File]:
    folder = Path(source.input)
    if "train" in given and "test" in given:
        # Tables from elsewhere must not pick up whatever lies in the default folder.
        inside = isinstance(given["train"], File) and given["train"].on_disk.resolve().is_relative_to(folder.resolve())
        if folder == Source.input and not inside:
            return []
    elif not folder.exists():
        raise InputError(f"There is no input folder {folder}. Put the competition's files there, or set --input.")
    files: dict[tuple[str, int], list[File]] = {}
    for file in sorted(list_files(folder), key=lambda file: file.packed):
        namesakes = files.setdefault((file.inner_name, file.size), [])
        if not (namesakes and file.packed):  # A download often lies beside its own unpacked contents.
            namesakes.append(file)
    return sorted((file for namesakes in files.values() for file in namesakes), key=lambda file: file.name)


def _is_same(file: File, other: Found) -> bool:
    return isinstance(other, File) and (file.inner_name, file.size) == (other.inner_name, other.size)


def _words(file: File) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", file.stem).lower()


def _role(file: File) -> str | None:
    by_word = next((role for role, pattern in _WORDS.items() if re.search(pattern, _words(file))), None)
    return by_word or ("sample" if re.fullmatch(_EXAMPLE, _words(file)) else None)


def _only(role: str, files: list[File]) -> File:
    if len(files) > 1:
        setting = "sample=" if role == "sample" else f"--{role}"
        names = " or ".join(file.name for file in files)
        raise InputError(f"Which is the {role} file: {names}? Name it with `{setting}`.")
    return files[0]


def _side_tables(files: list[File]) -> dict[str, list[Found]]:
    """`train_identity` and `test_identity` are two pieces of the table `identity`."""
    tables: dict[str, list[Found]] = {}
    pieces: dict[str, dict[str, File]] = {}
    for file in files:
        role = _role(file)
        if role in ("train", "test"):
            pieces.setdefault(re.sub(_WORDS[role], "", _words(file)).strip("_- "), {})[role] = file
        elif role is None and file.suffix != ".txt":
            tables[file.name if file.stem in tables else file.stem] = [file]
    for name, pair in pieces.items():
        if name and len(pair) == 2:
            tables[name] = [pair["train"], pair["test"]]
    return tables
