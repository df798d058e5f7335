"""Which table is the training table, the test table, the sample submission, the labels or a side table."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from medalist.competition.files.archives import File
from medalist.competition.files.candidates import Candidate, describe, find_candidates
from medalist.competition.files.choice import (
    LABELS,
    choose_labels,
    choose_sample,
    choose_test,
    choose_train,
    find_test_by_columns,
    find_train_by_columns,
    find_twin,
    prefer,
)
from medalist.competition.files.discovery import list_tables, locate
from medalist.competition.files.table import listed
from medalist.competition.source import Source
from medalist.runtime.errors import InputError


@dataclass
class Files:
    """The tables of a competition by role.

    Args:
        train: The training table.
        test: The test table, or None if only the sample submission says what to predict.
        sample: The sample submission.
        extra: Labelled rows from elsewhere.
        labels: The training rows' targets, where the host ships them apart.
        tables: Side tables by name, each whole or as a training and a test piece.
    """

    train: Candidate
    test: Candidate | None
    sample: Candidate | None
    extra: Candidate | None
    labels: Candidate | None
    tables: dict[str, list[Candidate]] = field(default_factory=dict)


def find_files(source: Source, notes: list[str]) -> Files:
    """Give each table its role: as set, or else by its name, or else by its columns.

    Args:
        source: The settings.
        notes: Gets the files that have no role, with the reason.
    """
    settings = {"train": source.train, "test": source.test, "sample": source.sample}
    settings["extra"] = None if source.extra_train is False else source.extra_train
    given = {role: describe(locate(table, source), source) for role, table in settings.items() if table is not None}
    for role, candidate in given.items():
        candidate.role = role
    tables = {
        name: Candidate(locate(table, source), source, name=name) for name, table in (source.tables or {}).items()
    }
    taken = {_place(file) for candidate in (*given.values(), *tables.values()) for file in candidate.files}
    free = find_candidates(
        [file for file in _listing(source, given, notes) if _place(file) not in taken], source, notes
    )

    sample = given.get("sample") or choose_sample(free)
    named = {role: [one for one in free if one.role == role] for role in ("train", "test", None)}
    label_files = [one for one in (*named["train"], *named["test"]) if re.search(LABELS, one.name)]
    trains, tests = (
        [given[role]] if role in given else prefer(named[role], lambda one: one not in label_files)
        for role in ("train", "test")
    )
    train = choose_train(trains, tests, sample) if trains else find_train_by_columns(named[None], tests, sample, source)
    if train is None:
        raise _missing("train", source, free, notes)
    test = choose_test(tests, train, "train" in given) if tests else find_test_by_columns(named[None], train, sample)
    if test is None and sample is None:
        raise _missing("test", source, [*given.values(), *free], notes)
    spare = [
        one
        for one in free
        if one.role in ("train", None) and re.search(LABELS, one.name) and one.found[0] not in train.files
    ]
    files = Files(train, test, sample, given.get("extra"), choose_labels(spare, train, test, sample))

    used = {_place(file) for one in (train, test, sample, files.labels) if one for file in one.files}
    rest = [one for one in free if _place(one.files[0]) not in used]
    if source.tables is not None:
        files.tables = {name: [table] for name, table in tables.items()}
        note_unused(notes, "not named in `tables`", rest)
    else:
        note_unused(notes, "another file of labels", [one for one in rest if one in label_files])
        files.tables = _side_tables([one for one in rest if one not in label_files], test is not None, notes)
    return files


def note_unused(notes: list[str], reason: str, candidates: list[Candidate]) -> None:
    """List tables that are not used.

    Args:
        notes: Gets one line, if there are any.
        reason: Why they are not used.
        candidates: The tables.
    """
    if candidates:
        notes.append(f"Not used, {reason}: {listed(one.path for one in candidates)}")


def _place(file: File) -> tuple[object, ...]:
    """The same for one file, whichever folder its name is relative to."""
    return file.on_disk.resolve(), file.name.rpartition(file.on_disk.name)[2]


def _listing(source: Source, given: dict[str, Candidate], notes: list[str]) -> list[File]:
    folder = Path(source.input)
    if "train" in given and ("test" in given or "sample" in given):
        # Tables from elsewhere must not pick up whatever lies in the default folder.
        inside = any(file.on_disk.resolve().is_relative_to(folder.resolve()) for file in given["train"].files)
        if folder == Source.input and not inside and "test" in given:
            return []
    elif not folder.exists():
        raise InputError(f"There is no input folder {folder}. Put the competition's files there, or set --input.")
    return list_tables(folder, notes)


def _side_tables(candidates: list[Candidate], has_test: bool, notes: list[str]) -> dict[str, list[Candidate]]:
    """`train_identity` and `test_identity` are two pieces of the table `identity`."""
    tables: dict[str, list[Candidate]] = {}
    tests = [one for one in candidates if one.role == "test"]
    for one in candidates:
        if one.role == "train" and (twin := find_twin(one, tests)):
            tests.remove(twin)
            name = one.name if one.name == twin.name else one.family
            tables[name if name and name not in tables else one.path] = [one, twin]
        elif one.role is None or (one.role == "train" and (one.by_folder or not has_test)):
            tables[one.name if one.name and one.name not in tables else one.path] = [one]
    rest = [one for one in candidates if not any(one in pieces for pieces in tables.values())]
    for role, reason in (
        ("train", "with no test file to match (name it in `tables` to use it)"),
        ("test", "with no training file to match (name it in `tables` to use it)"),
        ("sample", "another submission"),
    ):
        note_unused(notes, reason, [one for one in rest if one.role == role])
    return tables


def _missing(role: str, source: Source, tables: list[Candidate], notes: list[str]) -> InputError:
    seen = listed((one.path for one in tables), 20) or "no table files"
    advice = ". ".join([f"Set --{role} FILE", *notes])
    return InputError(f"No file in {source.input} has '{role}' in its name (found: {seen}). {advice}.")
