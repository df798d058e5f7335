"""A candidate feature as a small formula, and the ordinary features that compute some of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from medalist.feature.base import Column, Feature
from medalist.feature.tabular.arithmetic import OPERATORS, Arithmetic
from medalist.feature.tabular.categories import Counts
from medalist.feature.tabular.groups import GroupStatistics
from medalist.feature.tabular.raw import Numbers, OutputColumn
from medalist.feature.tabular.rescaling import Bins, Digits, Rounded
from medalist.feature.tabular.target import TargetEncoding

GROUP_STATISTICS = ("mean", "difference", "distinct")
INPUT = -1
"""The `number` of a column that is in the input files."""


class Term(NamedTuple):
    """One step of a formula.

    Args:
        operation: "column"; "bins", "rounded" or "digit" of one input; + - * or / of two; "target" or "count" per
            cross of all inputs; or one of `GROUP_STATISTICS` of the first input per cross of the others.
        inputs: The terms that it is computed from.
        number: The count of bins, the decimals or the digit's place. For a column, the place of the feature that
            gives it, or `INPUT`.
        name: A column's name.
    """

    operation: str
    inputs: tuple["Term", ...] = ()
    number: int = 0
    name: str = ""

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Term":
        """Return a term that was written as JSON.

        Args:
            fields: Its fields, as nested lists.
        """
        operation, inputs, number, name = fields
        return cls(operation, tuple(map(cls.from_json, inputs)), int(number), str(name))

    @property
    def columns(self) -> set[str]:
        """The names of the columns that it is computed from."""
        return {name for term in self.inputs for name in term.columns} if self.inputs else {self.name}

    @property
    def kind(self) -> type[Feature]:
        """The class of the feature that computes it."""
        return CLASSES[self.operation]


CLASSES: dict[str, type[Feature]] = {
    "column": OutputColumn,
    "bins": Bins,
    "rounded": Rounded,
    "digit": Digits,
    "target": TargetEncoding,
    "count": Counts,
    **dict.fromkeys(OPERATORS, Arithmetic),
    **dict.fromkeys(GROUP_STATISTICS, GroupStatistics),
}


def as_features(terms: Iterable[Term], sources: Sequence[Feature]) -> list[Feature]:
    """Return as few features as will compute some terms.

    Args:
        terms: The terms.
        sources: The features whose output columns they refer to.
    """

    @cache
    def column(term: Term) -> Column:
        if term.operation == "column":
            return term.name if term.number == INPUT else OutputColumn(sources[term.number], term.name)
        return _feature([term], column)

    alike = defaultdict(list)
    for term in terms:
        alike[term.kind, (term.operation, term.inputs[1:]) if term.kind is GroupStatistics else None].append(term)
    return [
        Numbers(list(map(column, same))) if kind is Digits else _feature(same, column)
        for (kind, _), same in alike.items()
    ]


def _feature(terms: Sequence[Term], column: Callable[[Term], Column]) -> Feature:
    first, inputs = terms[0], [[column(source) for source in term.inputs] for term in terms]
    if first.kind is Arithmetic:
        return Arithmetic([(a, term.operation, b) for term, (a, b) in zip(terms, inputs, strict=True)])
    if first.kind is GroupStatistics:
        return GroupStatistics([inputs[0][1:]], [value for value, *_ in inputs], [first.operation])
    if first.kind is Digits:
        return Digits(inputs[0][0], [first.number])
    if first.kind in (Bins, Rounded):
        return (Bins if first.kind is Bins else Rounded)(inputs[0][0], first.number)
    return (Counts if first.kind is Counts else TargetEncoding)(inputs)
