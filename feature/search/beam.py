"""One round of feature search on one split: which terms are tried, and which of them win."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, islice, product

import numpy as np

from medalist.feature.search.residuals import Residuals
from medalist.feature.search.table import TermTable
from medalist.feature.search.terms import Term
from medalist.feature.tabular.arithmetic import OPERATORS

LEAST_GAIN = 4.0
"""In units of one residual's variance."""
_ARITHMETIC_SHARE = 0.4
_FEW_LEVELS = 32
_BEAM = 4
_LONGEST_KEY = 12


@dataclass(eq=False)
class BeamSearch:
    """Tries terms on the most important columns, extends the best keys, and picks winners that differ.

    Args:
        table: Computes the terms.
        residuals: Scores them.
        columns: The column terms, the most important first.
        earlier: The winners of earlier rounds, to build on.
        breadth: How many columns to combine.
        without: The names of feature classes that must not be used.
    """

    table: TermTable
    residuals: Residuals
    columns: Sequence[Term]
    earlier: Sequence[Term]
    breadth: int
    without: Collection[str] = ()
    gains: dict[Term, float] = field(default_factory=dict, init=False)
    """Of each term that was tried."""

    def winners(self, most: int) -> dict[Term, float]:
        """Run the search, and return the winners with their gains.

        The best arithmetic is kept even if its gain is slight. It lets trees cut at a slant, which they use in
        combination with other cuts, and a score of one column at a time cannot see that.

        Args:
            most: How many to return at most.
        """
        with np.errstate(all="ignore"):
            self._try_all()
            arithmetic = self._best_arithmetic(round(_ARITHMETIC_SHARE * most))
            distinct = dict(islice(self._distinct_best(), most - len(arithmetic)))
        return distinct | {term: self.gains[term] for term in arithmetic if term not in distinct}

    def _best_arithmetic(self, count: int) -> list[Term]:
        """The best operator of each pair of columns, and then the second best. A third would add little."""
        by_pair = defaultdict(list)
        for term in sorted(self.gains, key=lambda term: -self.gains[term]):
            if term.operation in OPERATORS:
                by_pair[term.inputs].append(term)
        return [term for rank in (0, 1) for terms in by_pair.values() for term in terms[rank : rank + 1]][:count]

    def _try_all(self) -> None:
        columns = [term for term in self.columns if self.table.levels(term) > 1][: self.breadth]
        numbers = [term for term in columns if term in self.table.numbers and self.table.levels(term) > 2]
        formulas = [term for term in self.earlier if term.operation in (*OPERATORS, "difference")][: self.breadth // 4]
        keys = [key for column in columns + formulas for key in self._keys_of(column)]
        for number in numbers:
            self._try(self._coarser_versions(number))
        pairs = [*combinations(numbers[: 3 * self.breadth // 4], 2), *product(formulas, numbers[: self.breadth // 2])]
        self._try(_of(sign, (a, b)) for a, b in pairs if not a.columns & b.columns for sign in OPERATORS)
        self._try_crosses(keys)
        self._try_groups(keys, columns, numbers)

    def _try_crosses(self, keys: Sequence[Term]) -> None:
        """Target statistics of each key and pair. The best crosses grow by one key for as long as that gains."""
        self._try(_of("target", members) for size in (1, 2) for members in combinations(keys, size))
        seeds = [term for term in self.earlier if term.operation == "target"][:_BEAM]
        for size in range(2, _LONGEST_KEY):
            growing = [term for term in self._best_crosses() if len(term.inputs) == size and self._beats_parts(term)]
            for seed in [*seeds, *growing[:_BEAM]]:
                self._try(_of("target", (*seed.inputs, key)) for key in keys if key not in seed.inputs)
            seeds = []

    def _try_groups(self, keys: Sequence[Term], columns: Sequence[Term], numbers: Sequence[Term]) -> None:
        """Counts, and statistics of columns within the best crosses and within columns of many levels."""
        fine = [(key,) for key in keys if key.operation == "column" and self.table.levels(key) >= 8]
        groups = [*fine[: self.breadth // 3], *(term.inputs for term in self._best_crosses()[:_BEAM])]
        self._try(_of("count", key) for key in [*groups, *combinations(columns, 1), *combinations(keys[:8], 2)])
        for key, column in product(groups, columns[: self.breadth // 2]):
            statistics = ("mean", "difference") if column in numbers else ("distinct",)
            self._try(Term(statistic, (column, *key)) for statistic in statistics if column not in key)

    def _coarser_versions(self, number: Term) -> Iterator[Term]:
        """Digits, and the target's mean for each exact and each rounded value."""
        if self.table.levels(number) <= _FEW_LEVELS:
            return
        yield _of("target", [number])
        values = self.table.values(number)
        spread = np.subtract(*np.percentile(values[np.isfinite(values)], [95, 5]))
        top = math.floor(math.log10(spread)) if 0 < spread < math.inf else 0
        for place in range(top - 1, top - 4, -1):
            yield _of("target", [Term("rounded", (number,), -place)])
            yield Term("digit", (number,), place)

    def _keys_of(self, term: Term) -> list[Term]:
        """A number with many levels is a key as it is only if its values recur."""
        levels, is_number = self.table.levels(term), term.inputs or term in self.table.numbers
        if not is_number or levels <= _FEW_LEVELS:
            return [term]
        bins = Term("bins", (term,), 8 if self.table.n_rows < 20_000 else 16)
        return [bins, term] if levels < self.table.n_rows / 10 else [bins]

    def _beats_parts(self, term: Term) -> bool:
        parts = combinations(term.inputs, len(term.inputs) - 1)
        return len(term.inputs) == 2 or all(self.gains[term] > self.gains.get(Term("target", p), 0) for p in parts)

    def _try(self, terms: Iterable[Term]) -> None:
        for term in terms:
            if term not in self.gains and term not in self.earlier and self._is_allowed(term):
                with suppress(ArithmeticError, ValueError, MemoryError):
                    self.gains[term] = self.residuals.gain(self.table.groups(term))

    def _is_allowed(self, term: Term) -> bool:
        """A cross must not hold two versions of one column, nor any term use a class that is left out."""
        if term.operation == "target" and len(set().union(*(key.columns for key in term.inputs))) < len(term.inputs):
            return False
        return not term.inputs or (term.kind.__name__ not in self.without and all(map(self._is_allowed, term.inputs)))

    def _best_crosses(self) -> list[Term]:
        found = [term for term, gain in self.gains.items() if term.operation == "target" and gain > 1]
        return sorted(found, key=lambda term: -self.gains[term])

    def _distinct_best(self) -> Iterator[tuple[Term, float]]:
        """Greedy forward selection. A gain rarely rises when another term is taken, so only the leader's is renewed."""
        queue = sorted((-gain, term) for term, gain in self.gains.items() if gain >= LEAST_GAIN)
        while queue:
            groups = self.table.groups(term := heapq.heappop(queue)[1])
            if (gain := self.residuals.gain(groups)) < LEAST_GAIN:
                continue
            if queue and gain < -0.9 * queue[0][0]:
                heapq.heappush(queue, (-gain, term))
            else:
                self.residuals.remove(groups)
                yield term, gain


def _of(operation: str, members: Iterable[Term]) -> Term:
    """With its inputs sorted, so that all splits spell the same formula alike."""
    return Term(operation, tuple(sorted(members)))
