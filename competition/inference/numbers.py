"""Numbers and blanks as people spell them: `1.234,5`, `$1,200`, `(3)`, `12%`, `n/a`."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.files.table import Table
from medalist.runtime.errors import InputError

BLANKS = ("", "nan", "null", "n/a", "#n/a", "<na>", "\\n", "nat", "(null)", "#value!", "#div/0!", "#ref!", "#num!")
"""Blank in any column, in any case."""
BLANK_WORDS = ("na", "none", "nil", "n.a.", "missing", "unknown", "(blank)", "-", "--", "–", "—", "?", ".", "无")
"""Blank among numbers and dates. Among words they may be real categories."""
BLANKS_OF_ANY_SORT = (*BLANKS, *BLANK_WORDS)

_FORMS = {
    ".": r"[-+]?(((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)",
    ",": r"[-+]?(((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)(e[-+]?\d+)?|inf|infinity)",
}
_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = r"([$€£¥₹₩元]|r\$|usd|eur|gbp|chf|cny|rmb)"


def is_blank(spellings: pd.Series) -> pd.Series:
    """Where a number or a date is expected."""
    return spellings.isna() | spellings.str.strip().str.lower().isin(BLANKS_OF_ANY_SORT)


def find_decimal_mark(table: Table) -> str | None:
    """The mark that the first rows use in numbers that can be read only one way, such as `0,5`."""
    columns = [cells for cells in table.columns.values() if cells.type != pa.float64()]
    columns = columns[:: len(columns) // 1000 + 1]
    spelt = [cells[: 10_000 // len(columns)].cast(pa.string()) for cells in columns]
    cells = pd.Series(pa.chunked_array([chunk for part in spelt for chunk in part.chunks], pa.string()), dtype="str")
    marked = _bare(cells[cells.str.contains(r"^.{0,20}\d[.,]\d.{0,20}$")])
    point, comma = (marked.str.fullmatch(form) for form in _FORMS.values())
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas else "." if points > commas else ","


def plain_numbers(table: Table, column: str) -> np.ndarray | None:
    """The fast way, for a column that holds nothing but numbers as programs write them."""
    cells = table.columns[column]
    if cells.type != pa.float64() and table.decimal == ",":
        return None
    with suppress(pa.ArrowInvalid):
        cells[:20].cast(pa.float64())  # A cast that fails still goes through every cell.
        return cells.cast(pa.float64()).to_numpy()
    return None


def parse_numbers(spellings: pd.Series, decimal: str | None, where: str) -> np.ndarray:
    """NaN for whatever is no number. `decimal` settles values such as `1,234`, which can be read both ways."""
    bare = _bare(spellings)
    fits = {mark: bare.str.fullmatch(form) for mark, form in _FORMS.items()}
    points, commas = fits["."].sum(), fits[","].sum()
    mark = "." if points > commas else "," if commas > points else decimal
    if mark is None and (doubtful := spellings[fits["."] & bare.str.contains(",", regex=False)]).size:
        raise InputError(
            f"{where}: the comma in {doubtful.iloc[0]!r} may mark thousands or decimals. "
            "Set `decimal='.'` for thousands, or `decimal=','`."
        )
    mark = mark or "."
    plain = bare.where(fits[mark]).str.replace(_OTHER_MARK[mark], "", regex=False).str.replace(",", ".", regex=False)
    values = pc.cast(pa.array(plain), pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(spellings.str.contains("%", regex=False), values / 100, values)


def _bare(spellings: pd.Series) -> pd.Series:
    """Without currency, per cent sign and spaces between thousands, and with the sign in front."""
    text = pd.Series(pc.utf8_normalize(pa.array(spellings), "NFKC"), index=spellings.index, dtype="str")
    text = text.str.strip().str.lower()
    if not text.str.contains(r"[^\d.,e+\-]|-$").any():
        return text
    for pattern, replacement in (
        (r"^'|\s*%$", ""),
        ("[−–]", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (rf"^([-+]?){_CURRENCY}\s*", r"\1"),
        (rf"\s*{_CURRENCY}$", ""),
        (r"^([\d.,]+)-$", r"-\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    spaced = text.str.fullmatch(r"[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?")
    return text.mask(spaced, text.str.replace("[ '’]", "", regex=True))
