"""Checks a delimited file line by line, so that a stray quotation mark or carriage return costs no row."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from medalist.competition.files.table import listed, shape
from medalist.runtime.errors import InputError

_LINE = re.compile(r"[^\r]*\r\n?|[^\r]+")


class LineCheck:
    """Finds the lines that a CSV parser would join or split by mistake, and mends them.

    A quoted cell may span lines. A quotation mark that is not closed properly is taken as text, provided that its
    line is then a whole row. Any other line with the wrong number of cells is an error.

    Args:
        name: The file's name, for messages.
        separator: The character between cells.
        width: The number of cells in the header.
    """

    def __init__(self, name: str, separator: str, width: int) -> None:
        self._name, self._separator, self._width = name, separator, width
        self._mended: dict[int, str] = {}
        between = re.escape(separator)
        self._cell = re.compile(rf'{between}(?:"((?:[^"]|"")*)"(?={between}|$)|([^{between}]*))')

    @property
    def notes(self) -> list[str]:
        """What was mended, for the user."""
        lines = listed((f"{number:,}" for number in sorted(self._mended)), 3)
        return [f"{self._name}: a stray quotation mark or carriage return is read as text on line {lines}"] * bool(
            lines
        )

    def run(self, content: bytes | Path, skip: int) -> bool:
        """Check all lines, and return whether any needs mending. Raises an `InputError` if one cannot be mended.

        Args:
            content: The file, in UTF-8.
            skip: The lines that the header and any title take.
        """
        quoted_rows: list[list[tuple[int, str]]] = []
        has_long_text = False
        for lines in self._rows_of_several_lines(self._lines(content), skip):
            if not has_long_text and self._look_like_rows([line for _, line in lines]):
                quoted_rows.append(lines)
            else:
                has_long_text = True
        # Two stray marks make a well-formed cell of the rows between them. In a file of long texts, that is chance.
        for lines in [] if has_long_text else quoted_rows:
            if self._separator != "\t":
                raise InputError(
                    f"{self._name}: the quotation marks on lines {lines[0][0]:,} and {lines[-1][0]:,} make one cell of "
                    "what look like rows. Remove them, or save the table as Parquet if it is one cell."
                )
            for number, line in lines:
                self._mend_line(number, line)
        return bool(self._mended)

    def mend(self, content: bytes | Path) -> bytes | Path:
        """Return the file with the lines that `run` found mended.

        Args:
            content: The file that was checked.
        """
        if not self._mended:
            return content
        text = "".join(self._mended.get(number, line) for number, line in self._lines(content))
        return text.encode(errors="surrogateescape")

    def _lines(self, content: bytes | Path) -> Iterator[tuple[int, str]]:
        """Numbered lines. A carriage return ends one, unless the row is whole only with it inside."""
        number = 0
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream:
            for raw in stream:
                parts = [line := raw.decode(errors="surrogateescape")]
                if "\r" in line.rstrip("\r\n"):
                    parts = _LINE.findall(line)
                    if self._width > 1 and self._strict_width(line) != self._width == len(self._cells(line)):
                        self._mend_line(number + 1, line)
                        parts = [self._mended[number + 1]]
                for part in parts:
                    number += 1
                    yield number, part

    def _rows_of_several_lines(self, lines: Iterator[tuple[int, str]], skip: int) -> Iterator[list[tuple[int, str]]]:
        """Yield the well-formed rows that span lines, and mend or refuse the rows that are not well-formed."""
        put_back: deque[tuple[int, str]] = deque()
        row: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            while line := put_back.popleft() if put_back else next(lines, None):
                if line[0] > skip:
                    row.append(line)
                    yield line[1]

        while True:
            row.clear()
            try:
                cells = next(csv.reader(feed(), delimiter=self._separator), None)
            except csv.Error:  # The cell has run on past the longest allowed.
                cells = []
            if cells is None:
                return
            number, first = row[0]
            if len(row) > 1 and self._strict_width("".join(line for _, line in row)) == self._width:
                yield row.copy()
            elif len(row) > 1 or len(cells) != self._width or cells[-1].endswith(("\n", "\r")):
                if len(row) > 1 or first.strip(f'{self._separator} \t"\x1a\r\n'):
                    self._mend_line(number, first)
                put_back.extendleft(reversed(row[1:]))

    def _strict_width(self, text: str) -> int | None:
        with suppress(csv.Error):
            return len(next(csv.reader([text], delimiter=self._separator, strict=True)))
        return None

    def _cells(self, line: str) -> list[str]:
        """Quotation marks count only where they enclose a whole cell."""
        line = self._separator + line.rstrip("\r\n").replace("\r", " ")
        return [quoted.replace('""', '"') or plain for quoted, plain in self._cell.findall(line)]

    def _look_like_rows(self, lines: list[str]) -> bool:
        rows = [self._cells(line) for line in lines]
        if any(len(row) != self._width for row in rows) or self._width == 1:
            return False
        shapes = (set(map(shape, column)) for column in zip(*rows, strict=True))
        return self._separator == "\t" or any(len(found) == 1 and "9" in min(found) for found in shapes)

    def _mend_line(self, number: int, line: str) -> None:
        cells = self._cells(line)
        if len(cells) != self._width:
            cause = ", and a quotation mark that is not closed" if line.count('"') % 2 else ""
            shown = line.strip()[:100].encode(errors="replace").decode()
            raise InputError(
                f"{self._name}: line {number:,} has {len(cells):,} cells where the header has {self._width:,}{cause}: "
                f"{shown!r}. Mend or remove that row, or set `separator`."
            )
        self._mended[number] = self._separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
