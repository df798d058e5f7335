"""CSV and its relatives: bytes into a header and columns of strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from medalist.competition.files.archives import File, readable
from medalist.competition.files.limits import MAX_CELL_BYTES, check_columns, check_size, long_cell
from medalist.competition.files.lines import LineCheck
from medalist.competition.files.table import Cells, join_chunks
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

_HEAD_BYTES = 1 << 23
_HEAD_ROWS = 30
_SNIFFED_CHARACTERS = 8000
_LARGE_BYTES = 1 << 27
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "latin-1", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
"""Few, since look-alike code pages would get chosen by chance, and differently for the training and the test file."""


def read_delimited(file: File, source: Source) -> Cells:
    """Read every row of a CSV, TSV or similar file, or raise an `InputError` that names the line at fault.

    Args:
        file: The file to read.
        source: The settings, for `encoding`, `separator` and `decimal`.
    """
    head, content = _as_utf8(file, source.encoding)
    if not head.strip():
        return Cells()
    separator = source.separator or _find_separator(head)
    if len(separator) != 1 or not separator.isascii():
        raise InputError(f"The separator {separator!r} is not one ASCII character. Set `separator`.")
    header, skip = _read_header(file.name, head, separator)
    check_columns(file.name, len(header))
    # As strings, floats take several times the memory. The first column may be an id, which keeps its spelling.
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    may_shrink = size > _LARGE_BYTES and separator == "," and source.decimal != ","
    shrunk = [
        may_shrink and at > 0 and name != source.id and name not in source.kinds for at, name in enumerate(header)
    ]
    with suppress(pa.ArrowInvalid):
        columns = _read_body(file.name, content, separator, skip, shrunk)
        if not any(map(_has_line_break, columns)) or not LineCheck(file.name, separator, len(header)).run(
            content, skip
        ):
            return Cells(header, columns)
    check = LineCheck(file.name, separator, len(header))
    check.run(content, skip)
    try:
        columns = _read_body(file.name, check.mend(content), separator, skip, shrunk)
    except pa.ArrowInvalid as error:
        raise _explain(file.name, str(error)) from error
    return Cells(header, columns, notes=check.notes)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the first row as wide and as full as those below it. What comes before is a title.

    Args:
        rows: The file's first rows.
    """
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    widths = Counter(len(row) for row, count in reversed(list(zip(rows, filled, strict=True))) if count)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    for at, (row, count) in enumerate(zip(rows, filled, strict=True)):
        is_title = count == 1 < max(filled) and (row[0].strip() or max(filled) > 2)
        if count and not is_title and len(row) >= width - 1 and 2 * count >= max(filled):
            return at
    return 0


def _as_utf8(file: File, encoding: str | None) -> tuple[str, bytes | Path]:
    """The start of the text, and all of it. A plain UTF-8 file stays on the disk, to be streamed."""
    check_size(file.name, file.size or 0)
    unpacked = file.read() if file.packed else None
    with readable(file.name), file.open() if unpacked is None else io.BytesIO(unpacked) as stream:
        head = stream.read(_HEAD_BYTES)
    encoding = encoding or chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{file.name} does not look like text. Save it as CSV, or set `encoding`.")
    if encoding.lower() in ("ascii", "utf-8", "utf8", "utf-8-sig"):
        return head.decode("utf-8-sig", errors="replace"), file.on_disk if unpacked is None else unpacked
    try:
        # As in browsers, Latin-1 means its Windows superset. That leaves a few bytes undefined; real files have them.
        codec = "cp1252" if encoding == "ISO-8859-1" else encoding
        text = (unpacked or file.read()).decode(codec, errors="backslashreplace").removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"There is no encoding {encoding!r}. Set `encoding` to one such as 'utf-8'.") from error
    return text[:_HEAD_BYTES], text.encode()


def _find_separator(head: str) -> str:
    import clevercsv

    lines = [line for line in head[:_SNIFFED_CHARACTERS].replace("\0", "").splitlines() if line.strip()]
    whole_lines = lines[:-1] if len(lines) > 1 and len(head) > _SNIFFED_CHARACTERS else lines
    dialect = clevercsv.Detector().detect("\n".join(whole_lines[:_HEAD_ROWS]), delimiters=[",", ";", "\t", "|"])
    return getattr(dialect, "delimiter", "") or ","  # One column has no separator.


def _read_header(name: str, head: str, separator: str) -> tuple[list[str], int]:
    """The column names, and how many lines they and any title take."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    rows = []
    with suppress(csv.Error):  # A cell too long to read is reported with the body.
        for row in islice(filter(None, reader), _HEAD_ROWS):
            rows.append((row, reader.line_num))
    if not rows:
        raise long_cell(name)
    header, lines = rows[find_header([row for row, _ in rows])]
    if any("\n" in cell and cell.count(separator) >= max(len(header) - 1, 1) for cell in header):
        raise InputError(f"{name}: the header opens a quotation mark that runs on to line {lines:,}. Remove it.")
    return header, lines


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    texts = (chunk.buffers()[2] for chunk in cells.chunks if cells.type != pa.float64())
    return any(b"\n" in text or b"\r" in text for text in map(bytes, filter(None, texts)))


def _read_body(
    name: str, content: bytes | Path, separator: str, skip: int, shrunk: list[bool]
) -> list[pa.ChunkedArray]:
    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f'{separator} \t"\x1a') else "skip"

    stream = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
    shrunk = list(shrunk)
    positions = [str(at) for at in range(len(shrunk))]
    chunks: list[list[pa.Array]] = [[] for _ in positions]
    held = 0
    try:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=positions, skip_rows=skip, use_threads=False, block_size=max(1 << 22, 8192 * len(shrunk))
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ):
            for at, cells in enumerate(batch.columns):
                if shrunk[at] and not chunks[at]:
                    shrunk[at] = bool(pc.any(pc.match_substring(cells, ".")).as_py())
                chunks[at].append(_as_floats(cells) if shrunk[at] else cells)
                shrunk[at] = chunks[at][-1] is not cells
                held += chunks[at][-1].get_total_buffer_size()
            check_size(name, held)
    except pa.ArrowInvalid as error:
        if not re.search("Empty CSV|Could not skip initial", str(error)):  # A header alone is a table with no rows.
            raise
    return [join_chunks(column) for column in chunks]


def _as_floats(cells: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    return cells


def _explain(name: str, cause: str) -> InputError:
    if "straddl" in cause:
        return long_cell(name)
    if "UTF8" in cause:
        return InputError(f"{name} is not UTF-8 throughout ({cause}). Set `encoding`, for example to 'cp1252'.")
    return InputError(f"{name}: {cause[:200]}. Mend or remove that row, or set `separator`.")
