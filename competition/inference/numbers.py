"""Numbers as people spell them: `1.234,5`, `$1,200`, `(3)`, `12%`, `70 kg`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.files.table import Table
from medalist.competition.inference.cells import Cells
from medalist.competition.strings import STRING, as_floats, contains, extract, fullmatch, substitute
from medalist.runtime.errors import InputError

_FORMS = {
    ".": r"[-+]?(((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)",
    ",": r"[-+]?(((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)(e[-+]?\d+)?|inf|infinity)",
}
_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = r"([$€£¥₹₩元]|r\$|usd|eur|gbp|chf|cny|rmb)"
_UNIT = r"^[-+]?[\d.,]*\d ?(?P<unit>[\pL°/]*(?:m|ft)[23]|[\pL°][\pL°/]*?)s?\.?$"
_PROBED = 2000


@dataclass(frozen=True)
class NumberFormat:
    """How a column spells its numbers.

    Args:
        decimal: The decimal mark, if the column shows it.
        percent: Whether most of its cells end in a per cent sign.
        unit: The unit after its numbers, in lower case.
        typical: Its median magnitude, which settles cells that can be read on two scales.
    """

    decimal: str | None = None
    percent: bool = False
    unit: str = ""
    typical: float = np.nan

    @classmethod
    def fit(cls, parts: Sequence[Cells]) -> "NumberFormat":
        """Find the format from all of `parts`. Where they differ, the first that shows a format decides."""
        probes = [_probe(part) for part in parts if len(part.filled)]
        found = cls(unit=next(filter(None, (_usual_unit(probe.spellings) for probe in probes)), ""))
        marks = (_shown_mark(_bare(part.filled, found.unit)) for part in parts if not part.were_floats)
        found = replace(found, decimal=next(filter(None, marks), None))
        found = found if found.decimal else replace(found, decimal=next(filter(None, (p.decimal for p in parts)), None))
        if not probes:
            return found
        signed = contains(probes[0].spellings, "%").to_numpy()
        found = replace(found, percent=bool(signed.mean() > 0.5))
        return replace(found, typical=magnitude(found.read(probes[0])[signed == found.percent]))

    def read(self, part: Cells) -> np.ndarray:
        """The value of each spelling in `part`; NaN for whatever is no number."""
        bare = _bare(part.spellings, self.unit)
        own = "." if part.were_floats else _shown_mark(bare)
        marks = [own] if own else list(dict.fromkeys(filter(None, (self.decimal, part.decimal))))
        if not marks and (doubtful := part.spellings[fullmatch(bare, _FORMS["."]) & contains(bare, ",")]).size:
            raise InputError(
                f"{part.where}: the comma in {doubtful.iloc[0]!r} may mark thousands or decimals. "
                "Set `decimal='.'` for thousands, or `decimal=','`."
            )
        values = self._nearest([_with_mark(bare, mark) for mark in marks or ["."]])
        signed = contains(part.spellings, "%").to_numpy()
        values = np.where(signed, values / 100, values)
        # Beside `50%`, a bare 40 and a bare 0.4 are both forty per cent.
        odd = values[signed != self.percent]
        values[signed != self.percent] = self._nearest([odd, odd / 100 if self.percent else odd * 100])
        return values

    def _nearest(self, readings: list[np.ndarray]) -> np.ndarray:
        distances = [abs(np.log(magnitude(values)) - np.log(self.typical)) for values in readings]
        return readings[int(np.argmin(np.nan_to_num(distances)))]


def magnitude(values: np.ndarray) -> float:
    """The median size of the finite values other than 0, or NaN if there are none."""
    sizes = np.abs(values[:: len(values) // _PROBED + 1])
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    return float(sizes[len(sizes) // 2]) if len(sizes) else np.nan


def find_decimal_mark(table: Table) -> str | None:
    """The mark that the first rows use in numbers that can be read only one way, such as `0,5`."""
    columns = [cells for cells in table.columns.values() if cells.type != pa.float64()]
    columns = columns[:: len(columns) // 1000 + 1]
    spelt = [cells[: 10_000 // len(columns)].cast(pa.string()) for cells in columns]
    cells = pd.Series(pa.chunked_array([chunk for part in spelt for chunk in part.chunks], pa.string()), dtype=STRING)
    return _shown_mark(_bare(cells[contains(cells, r"^.{0,20}\d[.,]\d.{0,20}$")]))


def plain_numbers(table: Table, column: str) -> np.ndarray | None:
    """The fast way, for a column that holds nothing but numbers as programs write them."""
    cells = table.columns[column]
    if cells.type != pa.float64() and table.decimal == ",":
        return None
    with suppress(pa.ArrowInvalid):
        cells[:20].cast(pa.float64())  # A cast that fails still goes through every cell.
        return cells.cast(pa.float64()).to_numpy()
    return None


def _probe(part: Cells) -> Cells:
    spellings = part.filled.iloc[:: len(part.filled) // _PROBED + 1]
    return replace(part, spellings=spellings, codes=np.arange(len(spellings)))


def _usual_unit(spellings: pd.Series) -> str:
    units = extract(_folded(spellings), _UNIT)["unit"].value_counts()
    return str(units.index[0]) if len(units) and units.iloc[0] > len(spellings) / 2 else ""


def _shown_mark(bare: pd.Series) -> str | None:
    marked = bare[contains(bare, "[.,]")]
    points, commas = (fullmatch(marked, form).sum() for form in _FORMS.values())
    return None if points == commas else "." if points > commas else ","


def _with_mark(bare: pd.Series, mark: str) -> np.ndarray:
    plain = bare.where(fullmatch(bare, _FORMS[mark])).str.replace(_OTHER_MARK[mark], "", regex=False)
    return as_floats(plain.str.replace(",", ".", regex=False))


def _folded(spellings: pd.Series) -> pd.Series:
    text = pd.Series(pc.utf8_normalize(pa.array(spellings), "NFKC"), index=spellings.index, dtype=STRING)
    return text.str.strip().str.lower()


def _bare(spellings: pd.Series, unit: str = "") -> pd.Series:
    """Without unit, currency, per cent sign and spaces between thousands, and with the sign in front."""
    text = _folded(spellings)
    text = substitute(text, rf"(\d) ?{re.escape(unit)}s?\.?$", r"\1") if unit else text
    if not contains(text, r"[^\d.,e+\-]|-$").any():
        return text
    for pattern, replacement in (
        (r"^'|\s*%$", ""),
        ("[−–]", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (rf"^([-+]?){_CURRENCY}\s*", r"\1"),
        (rf"\s*{_CURRENCY}$", ""),
        (r"^([\d.,]+)-$", r"-\1"),
    ):
        text = substitute(text, pattern, replacement)
    return text.mask(fullmatch(text, r"[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?"), substitute(text, "[ '’]", ""))
