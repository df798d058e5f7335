"""Choosing the table for a role, by name and by columns. Real doubt becomes a question."""

import re
from collections.abc import Callable

from medalist.competition.files.candidates import EXAMPLE, Candidate, join_pieces
from medalist.competition.files.table import loose
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

LABELS = r"(?i)(?<![a-z])(labels?|targets?|y)(?![a-z])|标签"
_MAIN = r"(?i)(data|set|dataset|base|main|features|values|x)"


def choose_train(trains: list[Candidate], tests: list[Candidate], sample: Candidate | None) -> Candidate:
    """Return the training table among those named so.

    Args:
        trains: The tables named like training files.
        tests: Those named like test files.
        sample: The sample submission.
    """
    trains = _without_prose(trains)

    def own_columns(one: Candidate) -> frozenset[str]:
        return column_names(one).difference(*map(column_names, tests))

    best = prefer(
        trains,
        lambda one: not one.name,
        lambda one: own_columns(one) & _target_names(sample, one.source),
        lambda one: find_twin(one, tests),
        lambda one: own_columns(one) and own_columns(one) != column_names(one),
        lambda one: re.fullmatch(_MAIN, one.name),
    )
    return only("train", _with_versions(best, trains))


def choose_test(tests: list[Candidate], train: Candidate, is_train_given: bool) -> Candidate:
    """Return the test table among those named so.

    Args:
        tests: The tables named like test files.
        train: The training table.
        is_train_given: Whether the user chose it, which then settles which version of the test file is meant.
    """
    tests = _without_prose(tests)
    if is_train_given and (twin := find_twin(train, tests)) and not twin.by_folder:
        return twin
    best = prefer(
        tests,
        lambda one: one is find_twin(train, tests),
        lambda one: _likeness(one, train) == max(_likeness(other, train) for other in tests),
    )
    return only("test", _with_versions(best, tests))


def find_train_by_columns(
    others: list[Candidate], tests: list[Candidate], sample: Candidate | None, source: Source
) -> Candidate | None:
    """Return the table that has the test file's columns and more, or else the target, if there is one.

    Args:
        others: The tables whose names give no role.
        tests: The tables named like test files.
        sample: The sample submission.
        source: The settings, for `target`.
    """
    targets = _target_names(sample, source)
    holders = [one for one in others if any(column_names(one) > column_names(test) > frozenset() for test in tests)]
    holders = holders or [one for one in others if targets & column_names(one)]
    return only("train", prefer(holders, lambda one: targets & column_names(one))) if holders else None


def find_test_by_columns(others: list[Candidate], train: Candidate, sample: Candidate | None) -> Candidate | None:
    """Return the table with most of the training columns and as many rows as the sample, if there is one.

    Args:
        others: The tables whose names give no role.
        train: The training table.
        sample: The sample submission.
    """
    tests = [
        one
        for one in others
        if sample and one is not train and _likeness(one, train) >= 0.5 and one.table.n_rows == sample.table.n_rows
    ]
    return only("test", tests) if tests else None


def choose_sample(candidates: list[Candidate]) -> Candidate | None:
    """Return the sample submission, if there is one.

    Args:
        candidates: All the tables of a folder.
    """
    samples = [one for one in candidates if one.role == "sample"]
    samples = prefer(samples, lambda one: re.search(EXAMPLE, one.files[0].stem, re.IGNORECASE))
    return only("sample", samples) if samples else None


def choose_labels(
    candidates: list[Candidate], train: Candidate, test: Candidate | None, sample: Candidate | None
) -> Candidate | None:
    """Return the table of the training rows' labels, if they are shipped apart.

    Args:
        candidates: The tables named like label files.
        train: The training table.
        test: The test table.
        sample: The sample submission.
    """
    targets = _target_names(sample, train.source)
    if targets & column_names(train):
        return None
    lacks_target = column_names(train) <= column_names(test)
    candidates = [one for one in candidates if one.role or (lacks_target and re.fullmatch(LABELS, one.name))]
    best = prefer(candidates, lambda one: targets & column_names(one), lambda one: one.role)
    if len(best) > 1:
        names, last = " or ".join(one.path for one in best), list(best[0].table.columns)[-1]
        raise InputError(f'Which file has the labels: {names}? Name a column of it, as in `--target "{last}"`.')
    return best[0] if best else None


def find_twin(one: Candidate, others: list[Candidate]) -> Candidate | None:
    """Return the table with the same name but for its role, or failing that but for a piece's number too.

    Args:
        one: A training table.
        others: The test tables.
    """
    twins = [other for other in others if other.name == one.name] or [
        other for other in others if other.family == one.family and _likeness(one, other) >= 0.5
    ]
    return twins[0] if len(twins) == 1 else None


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


def column_names(candidate: Candidate | None) -> frozenset[str]:
    """Return a table's column names in the form in which files are compared, or none if it cannot be read.

    Args:
        candidate: The table, or None.
    """
    try:
        return candidate.table.loose_names if candidate else frozenset()
    except InputError:
        return frozenset()


def _without_prose(candidates: list[Candidate]) -> list[Candidate]:
    """Without descriptions. A table that may be the main one must be readable, or a lesser one would take its place."""
    if len(candidates) == 1:
        return candidates
    plain = [one for one in candidates if not one.name and len(one.files) == 1]
    needed = plain or [one for one in candidates if not one.name or one.files[0].suffix not in (".txt", ".json")]
    return prefer(candidates, lambda one: one.table if one in needed else column_names(one))


def _with_versions(best: list[Candidate], candidates: list[Candidate]) -> list[Candidate]:
    """A table with nearly the same columns as the chosen one could as well be meant."""
    return [one for one in candidates if one in best or _likeness(one, best[0]) >= 0.75]


def _likeness(one: Candidate, other: Candidate) -> float:
    ours, theirs = column_names(one), column_names(other)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _target_names(sample: Candidate | None, source: Source) -> frozenset[str]:
    if source.target is not None:
        return frozenset(map(loose, [source.target] if isinstance(source.target, str) else source.target))
    return frozenset(map(loose, list(sample.table.columns)[-1:])) if sample else frozenset()
