"""Which columns are to be predicted."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from medalist.competition.files.table import UNNAMED, Table, listed, loose
from medalist.competition.inference.cells import BLANKS_OF_ANY_SORT, is_blank
from medalist.competition.inference.numbers import plain_numbers
from medalist.competition.inference.words import plain_names
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

FEW_ROWS = 30
"""With fewer rows than this, what a test file shows may be chance."""


def is_stub(test: Table, train: Table) -> bool:
    """Whether the test file is a few rows that stand in for hidden ones, and so is evidence of nothing."""
    return test.n_rows < min(FEW_ROWS, train.n_rows / 10)


def find_targets(
    train: Table, test: Table, outputs: Sequence[str], spoken_for: Sequence[str], source: Source
) -> tuple[list[str], str]:
    """The targets and the reason. `outputs` are the sample submission's columns other than the id."""
    if source.target is not None:
        return given_targets(train, source), "as set"
    if outputs and all(name in train for name in outputs):
        return list(outputs), "the sample submission asks for it"
    candidates = absent_columns(train, test, spoken_for)
    if not candidates:
        raise InputError(
            f"{test.name} has every column of {train.name}, so none stands out as the target. Set --target."
        )
    if len(candidates) == 1:
        return candidates, "the only column that the test file lacks"
    if len(outputs) > 1:
        if len(outputs) == len(candidates) and (positions := match_columns(outputs, candidates)) is not None:
            return [candidates[at] for at in positions], "the sample submission has a column for each"
        classed = [name for name in candidates if _has_classes(train, name, outputs)]
        if len(classed) == 1:
            return classed, "the sample submission has a column for each of its classes"
    if len(outputs) == 1 and len(candidates) > 2 and is_one_hot(train, candidates):
        return candidates, "the test file lacks them, and each row has a 1 in just one"
    likeliest = min(candidates, key=lambda name: plain_numbers(train, name) is None)
    raise InputError(
        f"Which is the target: {listed(candidates, 20)}? {test.name} lacks each of them. "
        f'Name it, as in `--target "{likeliest}"`, or set `target=[...]` for several.'
    )


def absent_columns(train: Table, test: Table, spoken_for: Sequence[str]) -> list[str]:
    """The training columns that could be a target, since the test file lacks them or leaves them blank."""
    absent = [
        name
        for name in train.columns
        if name not in spoken_for and not name.startswith(UNNAMED) and is_absent(name, test, train)
        if is_blank(train.strings(name)).mean() < (0.5 if name in test else 1)
    ]
    if is_stub(test, train):  # A column that is sometimes blank can be so on each of a few rows.
        return [name for name in absent if name not in test or not is_blank(train.strings(name)).any()] or absent
    return absent


def given_targets(train: Table, source: Source) -> list[str]:
    """The columns that the `target` setting names."""
    names = [source.target] if isinstance(source.target, str) else source.target or ()
    return list(dict.fromkeys(train.find(name) for name in names))


def match_columns(outputs: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """For each of the sample's columns, the class or target that it stands for: `predict_2` stands for `2`."""
    before, after = _common_start(outputs), _common_start([name[::-1] for name in outputs])
    for spell in (str, _plain):
        positions = {spell(name): at for at, name in enumerate(names)}
        for start, end in ((start, end) for start in range(before + 1) for end in range(after + 1)):
            found = [positions.get(spell(name[start : len(name) - end]), -1) for name in outputs]
            if set(found) >= set(range(len(names))) and len(found) - found.count(-1) == len(names):
                return found
    return None


def is_absent(column: str, test: Table, train: Table) -> bool:
    """Whether the test file lacks a column or leaves it blank. An `NA` that the training file has too may be real."""
    if column not in test:
        return True
    first = test.columns[column][0].as_py()
    if isinstance(first, float) or (first is not None and first.strip().lower() not in BLANKS_OF_ANY_SORT):
        return False
    spellings = test.strings(column).dropna().drop_duplicates()
    return bool(is_blank(spellings).all() and not train.strings(column).isin(spellings).any())


def is_one_hot(table: Table, columns: Sequence[str]) -> bool:
    """Whether each row has a 1 in just one of `columns`, and 0 in the others."""
    cells = np.column_stack([plain_names(table.strings(name)).str.lower().fillna("").tolist() for name in columns])
    ones = np.isin(cells, ["1", "true"])
    return bool((ones | np.isin(cells, ["0", "false"])).all() and (ones.sum(axis=1) == 1).all())


def _has_classes(train: Table, column: str, outputs: Sequence[str]) -> bool:
    classes = train.strings(column).dropna().unique()
    return 1 < len(classes) <= len(outputs) and match_columns(outputs, list(classes)) is not None


def _common_start(names: Sequence[str]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def _plain(name: str) -> str:
    return loose(name.removesuffix(".0")) if not name.startswith("-") else name.removesuffix(".0")
