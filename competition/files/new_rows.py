"""Reading new rows and their side tables the way the training run read its own."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from medalist.competition.files.candidates import Candidate, find_candidates, join_pieces
from medalist.competition.files.choice import choose_sample, column_names, prefer
from medalist.competition.files.discovery import list_tables, locate
from medalist.competition.files.roles import note_unused
from medalist.competition.files.side_tables import keep_apart, read_side_table, without_repeats
from medalist.competition.files.table import Table, listed, loose
from medalist.competition.source import Source, TableLike
from medalist.runtime.errors import InputError


@dataclass(frozen=True)
class SideRole:
    """How the training run found and read one side table.

    Args:
        file_name: The name that its file suggested, such as "device" for `test_device.csv`.
        columns: All its columns, as first read.
        renamed: The rows' name for a key that the file calls something else.
        kept: The columns that were used, under their final names.
    """

    file_name: str
    columns: tuple[str, ...]
    renamed: dict[str, str] = field(default_factory=dict)
    kept: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileRoles:
    """What the training run learnt about the files. It holds no rows, and can be pickled.

    Args:
        reading: The settings that say how to read a file.
        train_name: The name that the training file suggested, such as "application".
        test_name: The same for the test file, or None if there was none.
        test_columns: The test file's columns.
        train_columns: The training file's columns.
        side: The side tables that were used.
        ids_overlap: Whether the training and the test file use the same ids for different rows.
    """

    reading: Source
    train_name: str
    test_name: str | None
    test_columns: tuple[str, ...]
    train_columns: tuple[str, ...]
    side: dict[str, SideRole] = field(default_factory=dict)
    ids_overlap: bool = False


@dataclass
class NewInputs:
    """New rows with their side tables.

    Args:
        test: The rows to predict, or the sample submission if there is no test file.
        sample: The sample submission, if one came with the rows.
        side: The side tables that came with the rows, named as in training. Those that did not come are absent.
        has_test_file: False if `test` is the sample submission.
    """

    test: Table
    sample: Table | None = None
    side: dict[str, Table] = field(default_factory=dict)
    has_test_file: bool = True


def read_new_inputs(new: TableLike, roles: FileRoles, notes: list[str]) -> NewInputs:
    """Read new rows. No training file is needed.

    Args:
        new: A test file, a DataFrame, or a folder or archive laid out like the input folder.
        roles: The training run's `Inputs.roles`.
        notes: Gets the files that are used, and those that are not with the reason.
    """
    source, names = roles.reading, [*roles.test_columns, *roles.train_columns]
    files = list_tables(Path(new), notes) if isinstance(new, str | Path) and Path(new).exists() else []
    candidates = find_candidates(files, source, notes) or [Candidate(locate(new, source), source, name="new")]
    sample = choose_sample(candidates)
    test = candidates[0] if len(candidates) == 1 and sample is None else _find_test(candidates, roles)
    rows = test or (sample if roles.test_name is None else None)
    if rows is None:
        seen = listed(one.path for one in candidates)
        raise InputError(f"{new} has no test file with the columns {listed(roles.test_columns)} (found: {seen}).")
    inputs = NewInputs(
        rows.table.named_like(names), sample.table.named_like(names) if sample else None, {}, test is not None
    )
    notes += [f"New rows: {rows.table.name}, {rows.table.n_rows:,} rows", *rows.table.notes]
    rest = [one for one in candidates if one not in (test, sample)]
    for name, role in roles.side.items():
        if pieces := _find_side_table(name, roles, rest):
            rest = [one for one in rest if one not in pieces]
            table = read_side_table(name, pieces, names).named_like(role.columns).renamed(role.renamed)
            if missing := [column for column in role.kept if column not in table]:
                raise InputError(
                    f"{table.name} lacks {listed(missing)}, which it had in training. Add what is missing."
                )
            table = replace(table, columns={column: table.columns[column] for column in role.kept})
            inputs.side[name] = without_repeats(table)
            notes += [f"Side table: {table.name}, {table.n_rows:,} rows", *table.notes]
    inputs.side = keep_apart(inputs.side, names)
    note_unused(notes, "not needed to predict", rest)
    return inputs


def _find_test(candidates: list[Candidate], roles: FileRoles) -> Candidate | None:
    wanted, side_names = set(map(loose, roles.test_columns)), {role.file_name for role in roles.side.values()}
    tests = [one for one in candidates if one.role == "test" and one.name == roles.test_name] or [
        one
        for one in candidates
        if (one.role == "test" or (one.role is None and one.name != roles.train_name))
        and one.name not in side_names
        and 2 * len(wanted & column_names(one)) > len(wanted)
    ]
    tests = prefer(tests, lambda one: one.role == "test")
    if len(tests) > 1:
        tests = join_pieces(tests) if all(one.by_folder for one in tests) else tests
    if len(tests) > 1:
        raise InputError(f"Which has the new rows: {' or '.join(one.path for one in tests)}? Move the others away.")
    return tests[0] if tests else None


def _find_side_table(name: str, roles: FileRoles, candidates: list[Candidate]) -> list[Candidate]:
    """By its name, or else by its columns. A training piece is history, unless its ids mean other rows."""
    role = roles.side[name]
    names, columns = {loose(name), loose(role.file_name)}, set(map(loose, role.columns))
    others = {loose(other.file_name) for other in roles.side.values()} - names
    pieces = [one for one in candidates if loose(one.name) in names] + [
        one for one in candidates if loose(one.name) not in names | others and column_names(one) == columns
    ]
    history = [one for one in pieces if one.role == "train"]
    own = prefer([one for one in pieces if one not in history], lambda one: loose(one.name) in names)
    if len(own) > 1:
        raise InputError(f"Which is the table {name}: {' or '.join(one.path for one in own)}? Move the others away.")
    return own if roles.ids_overlap or not own else [*history[:1], *own]
