"""Which table is the training table, the test table, the sample submission, the labels or a side table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from medalist.competition.files.archives import File
from medalist.competition.files.candidates import EXAMPLE, Candidate, describe, find_candidates, join_pieces
from medalist.competition.files.discovery import list_tables, locate
from medalist.competition.files.table import listed, loose
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

_LABELS = r"(?i)(?<![a-z])(labels?|targets?|y|answers?|solutions?)(?![a-z])|标签"
_MAIN = r"(?i)(data|set|dataset|base|main|features|values|x)"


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
    settings = {"train": source.train, "test": source.test, "sample": source.sample, "extra": source.extra_train}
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
    label_files = [one for one in (*named["train"], *named["test"]) if re.search(_LABELS, one.name)]
    trains, tests = (
        [given[role]] if role in given else prefer(named[role], lambda one: one not in label_files)
        for role in ("train", "test")
    )
    train = _choose_train(trains, tests, sample) if trains else _train_by_columns(named[None], tests, sample, source)
    test = _choose_test(tests, train, "train" in given) if tests else _test_by_columns(named[None], train, sample)
    if test is None and sample is None:
        seen = listed((one.path for one in (*given.values(), *free)), 20)
        raise InputError(f"No file in {source.input} has 'test' in its name (found: {seen}). Set --test FILE.")
    spare = [
        one for one in free if one.role != "test" and re.search(_LABELS, one.name) and one.found[0] not in train.files
    ]
    files = Files(train, test, sample, given.get("extra"), _choose_labels(spare, train, test, sample))

    used = {_place(file) for one in (train, test, sample, files.labels) if one for file in one.files}
    rest = [one for one in free if _place(one.files[0]) not in used]
    if source.tables is not None:
        files.tables = {name: [table] for name, table in tables.items()}
        note_unused(notes, "not named in `tables`", rest)
    else:
        note_unused(notes, "another file of labels", [one for one in rest if one in label_files])
        files.tables = _side_tables([one for one in rest if one not in label_files], test is not None, notes)
    return files


def choose_sample(candidates: list[Candidate]) -> Candidate | None:
    """Return the sample submission, if there is one.

    Args:
        candidates: All the tables of a folder.
    """
    samples = [one for one in candidates if one.role == "sample"]
    samples = prefer(samples, lambda one: re.search(EXAMPLE, one.files[0].stem, re.IGNORECASE))
    return only("sample", samples) if samples else None


def prefer(candidates: list[Candidate], *tests: Callable[[Candidate], object]) -> list[Candidate]:
    """Narrow a choice by each test in turn. A test that no candidate passes is skipped.

    Args:
        candidates: The tables to choose from.
        tests: Functions that are true of the better tables, the most telling first.
    """
    for test in tests:
        if len(candidates) > 1:
            candidates = list(filter(test, candidates)) or candidates
    return candidates


def only(role: str, candidates: list[Candidate]) -> Candidate:
    """Return the one candidate, or ask which it is. A `train/` or `test/` folder may hold pieces of any name.

    Args:
        role: "train", "test" or "sample".
        candidates: One table or more.
    """
    if all(one.by_folder for one in candidates):
        candidates = join_pieces(candidates)
    if len(candidates) > 1:
        setting = f'sample="{candidates[0].path}"' if role == "sample" else f'--{role} "{candidates[0].path}"'
        names = " or ".join(one.path for one in candidates[:20])
        raise InputError(f"Which is the {role} file: {names}? Name it, as in `{setting}`.")
    return candidates[0]


def note_unused(notes: list[str], reason: str, candidates: list[Candidate]) -> None:
    """List tables that are not used.

    Args:
        notes: Gets one line, if there are any.
        reason: Why they are not used.
        candidates: The tables.
    """
    if candidates:
        notes.append(f"Not used, {reason}: {listed(one.path for one in candidates)}")


def column_names(candidate: Candidate | None) -> frozenset[str]:
    """Return a table's column names in the form in which files are compared, or none if it cannot be read.

    Args:
        candidate: The table, or None.
    """
    try:
        return candidate.table.loose_names if candidate else frozenset()
    except InputError:
        return frozenset()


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


def _without_prose(candidates: list[Candidate]) -> list[Candidate]:
    """Without descriptions. Any other candidate must be readable, or a lesser table would be chosen in its place."""
    kept = prefer(
        candidates, lambda one: not one.name or one.files[0].suffix not in (".txt", ".json") or column_names(one)
    )
    return [one for one in kept if len(kept) == 1 or one.table]


def _choose_train(trains: list[Candidate], tests: list[Candidate], sample: Candidate | None) -> Candidate:
    trains = _without_prose(trains)

    def own_columns(one: Candidate) -> frozenset[str]:
        return column_names(one).difference(*map(column_names, tests))

    best = prefer(
        trains,
        lambda one: not one.name,
        lambda one: own_columns(one) & _target_names(sample, one.source),
        lambda one: _twin(one, tests),
        lambda one: own_columns(one) and own_columns(one) != column_names(one),
        lambda one: re.fullmatch(_MAIN, one.name),
    )
    return only("train", _with_versions(best, trains))


def _choose_test(tests: list[Candidate], train: Candidate, is_train_given: bool) -> Candidate:
    tests = _without_prose(tests)
    if is_train_given and (twin := _twin(train, tests)) and not twin.by_folder:
        return twin
    best = prefer(
        tests,
        lambda one: one is _twin(train, tests),
        lambda one: _likeness(one, train) == max(_likeness(other, train) for other in tests),
    )
    return only("test", _with_versions(best, tests))


def _with_versions(best: list[Candidate], candidates: list[Candidate]) -> list[Candidate]:
    """A table with nearly the same columns as the chosen one could as well be meant."""
    return [one for one in candidates if one in best or _likeness(one, best[0]) >= 0.75]


def _likeness(one: Candidate, other: Candidate) -> float:
    ours, theirs = column_names(one), column_names(other)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _twin(one: Candidate, others: list[Candidate]) -> Candidate | None:
    """The table of the other role that has the same name, or failing that the same name but for a piece's number."""
    twins = [other for other in others if other.name == one.name] or [
        other for other in others if other.family == one.family and _likeness(one, other) >= 0.5
    ]
    return twins[0] if len(twins) == 1 else None


def _target_names(sample: Candidate | None, source: Source) -> frozenset[str]:
    if source.target is not None:
        return frozenset(map(loose, [source.target] if isinstance(source.target, str) else source.target))
    return frozenset(map(loose, list(sample.table.columns)[-1:])) if sample else frozenset()


def _train_by_columns(
    others: list[Candidate], tests: list[Candidate], sample: Candidate | None, source: Source
) -> Candidate:
    """The table that holds the target, or the test file's columns and more."""
    targets = _target_names(sample, source)
    holders = [one for one in others if any(column_names(one) > column_names(test) > frozenset() for test in tests)]
    holders = holders or [one for one in others if targets & column_names(one)]
    if not holders:
        seen = listed((one.path for one in (*tests, *others)), 20) or "no table files"
        raise InputError(f"No file in {source.input} has 'train' in its name (found: {seen}). Set --train FILE.")
    return only("train", prefer(holders, lambda one: targets & column_names(one)))


def _test_by_columns(others: list[Candidate], train: Candidate, sample: Candidate | None) -> Candidate | None:
    """The table with most of the training table's columns, and a row for each of the sample's."""
    tests = [
        one
        for one in others
        if sample and one is not train and _likeness(one, train) >= 0.5 and one.table.n_rows == sample.table.n_rows
    ]
    return only("test", tests) if tests else None


def _choose_labels(
    candidates: list[Candidate], train: Candidate, test: Candidate | None, sample: Candidate | None
) -> Candidate | None:
    targets = _target_names(sample, train.source)
    own = column_names(train) - column_names(test)
    if targets & own:
        return None
    candidates = [one for one in candidates if one.role == "train" or (not one.role and not own)]
    best = prefer(candidates, lambda one: targets & column_names(one), lambda one: one.role)
    if len(best) > 1:
        names, last = " or ".join(one.path for one in best), list(best[0].table.columns)[-1]
        raise InputError(f'Which file has the labels: {names}? Name a column of it, as in `--target "{last}"`.')
    return best[0] if best else None


def _side_tables(candidates: list[Candidate], has_test: bool, notes: list[str]) -> dict[str, list[Candidate]]:
    """`train_identity` and `test_identity` are two pieces of the table `identity`."""
    tables: dict[str, list[Candidate]] = {}
    tests = [one for one in candidates if one.role == "test"]
    for one in candidates:
        if one.role == "train" and (twin := _twin(one, tests)):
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
