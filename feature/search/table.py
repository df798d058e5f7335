"""The values of terms on the rows that a search looks at, in plain NumPy and never cached on disk."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from medalist.feature.search.terms import Term
from medalist.feature.tabular.arithmetic import OPERATORS
from medalist.feature.tabular.levels import codes_of
from medalist.feature.tabular.rescaling import digit_of

_EDGE_ROWS = 1000


class TermTable:
    """Computes terms closely enough to rank them. The winners are computed again, by their features.

    Args:
        columns: The rows' values for each column term.
    """

    def __init__(self, columns: Mapping[Term, pd.Series]) -> None:
        self.numbers = [term for term, column in columns.items() if column.dtype.kind in "biuf"]
        """The column terms that are not categories."""
        self._values = {term: columns[term].to_numpy(np.float64) for term in self.numbers}
        self._codes = {term: codes_of(column) for term, column in columns.items() if term not in self._values}
        self.n_rows = len(next(iter(columns.values()), ()))
        self._bins = 8 if self.n_rows < 5000 else 16

    def levels(self, term: Term) -> int:
        """Return the number of distinct values of a term.

        Args:
            term: One that uses no labels.
        """
        return int(self._key([term]).max()) + 1

    def groups(self, term: Term) -> np.ndarray:
        """Return a code for each row, equal for rows that a term does not tell apart by much.

        Args:
            term: A target statistic is grouped by its key, and any other term into bins of its values.
        """
        return self._key(term.inputs) if term.operation == "target" else self.binned(self.values(term))

    def binned(self, values: np.ndarray, bins: int | None = None) -> np.ndarray:
        """Return each value's quantile bin. Blanks have their own.

        Args:
            values: One for each row.
            bins: How many bins, at most 255; by default as many as suit the rows.
        """
        bins, sample = bins or self._bins, values[:: 1 + len(values) // _EDGE_ROWS]
        sample = np.sort(sample[np.isfinite(sample)])
        codes = np.where(np.isfinite(values), np.uint8(1), np.uint8(0))
        # For so few edges, comparing with each is several times faster than a binary search.
        for edge in np.unique(sample[np.arange(1, bins) * len(sample) // bins]) if len(sample) else ():
            codes += values > edge if edge == sample[0] else values >= edge
        return codes.astype(np.intp)

    def values(self, term: Term) -> np.ndarray:
        """Return a term's value for each row.

        Args:
            term: A number that uses no labels.
        """
        if term in self._values:
            return self._values[term]
        first, *others = term.inputs
        match term.operation:
            case "bins":
                return self.binned(self.values(first), term.number)
            case "rounded":
                return self.values(first).round(term.number)
            case "digit":
                return digit_of(self.values(first), term.number)
            case "count":
                return np.bincount(key := self._key(term.inputs))[key]
            case "distinct":
                key, finer = self._key(others), self._key([*others, first])
                return np.bincount(key, 1 / np.bincount(finer)[finer]).round()[key]
            case "mean" | "difference":
                key, values = self._key(others), self.values(first)
                is_known = np.isfinite(values)
                means = (np.bincount(key, np.where(is_known, values, 0)) / np.bincount(key, is_known))[key]
                return means if term.operation == "mean" else values - means
        return OPERATORS[term.operation](self.values(first), self.values(others[0]))

    def _key(self, members: Sequence[Term]) -> np.ndarray:
        for term in members:
            if term not in self._codes:
                self._codes[term] = codes_of(self.values(term))
        key = self._codes[members[0]]
        for term in members[1:]:
            key = key * (self._codes[term].max() + 1) + self._codes[term]
            if key.max() > self.n_rows // 2:  # Below that, unused codes cost less than renumbering does.
                key = codes_of(key)
        return key
