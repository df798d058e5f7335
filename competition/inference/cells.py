"""One file's cells of one column, as distinct spellings so that each is parsed once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.files.table import Table
from medalist.competition.strings import STRING

BLANKS = ("", "nan", "null", "n/a", "#n/a", "<na>", "\\n", "nat", "(null)", "#value!", "#div/0!", "#ref!", "#num!")
"""Blank in any column, in any case."""
BLANK_WORDS = ("na", "none", "nil", "n.a.", "missing", "unknown", "(blank)", "-", "--", "–", "—", "?", ".", "无")
"""Blank among numbers and dates. Among words they may be real categories."""
BLANKS_OF_ANY_SORT = (*BLANKS, *BLANK_WORDS)


def is_blank(spellings: pd.Series) -> pd.Series:
    """Whether each cell is blank, where a number or a date is expected."""
    return spellings.isna() | spellings.str.strip().str.lower().isin(BLANKS_OF_ANY_SORT)


@dataclass(eq=False)
class Cells:
    """One file's share of a column.

    Args:
        where: The file and the column, for messages.
        spellings: The distinct cells, trimmed.
        codes: Each row's position in `spellings`, or -1 for an empty cell.
        decimal: The decimal mark that the file shows in any of its columns.
        were_floats: Whether the file stores numbers and not their spelling.
    """

    where: str
    spellings: pd.Series
    codes: np.ndarray
    decimal: str | None = None
    were_floats: bool = False

    @classmethod
    def of(cls, table: Table, column: str) -> "Cells":
        """Take `column` of `table`."""
        codes, distinct = pd.factorize(table.strings(column))
        spellings = pd.Series(distinct, dtype=STRING).str.strip()
        if not pc.all(pc.string_is_ascii(pa.array(spellings)), min_count=0).as_py():
            spellings = spellings.str.normalize("NFC").astype(STRING).str.replace("\xa0", " ")
        were_floats = table.columns[column].type == pa.float64()
        return cls(f"{table.name}, column {column!r}", spellings, codes, table.decimal, were_floats)

    @cached_property
    def is_filled(self) -> np.ndarray:
        """Whether each spelling is more than a blank."""
        return ~is_blank(self.spellings).to_numpy()

    @cached_property
    def filled(self) -> pd.Series:
        """The spellings that are more than a blank."""
        return self.spellings[self.is_filled]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows with each spelling."""
        return np.bincount(self.codes + 1, minlength=len(self.spellings) + 1)[1:]

    def spread(self, distinct: np.ndarray, blank: object) -> np.ndarray:
        """Give each row its spelling's value in `distinct`, and an empty cell `blank`."""
        return np.append(distinct, np.array([blank], distinct.dtype))[self.codes]
