"""Excel workbooks, sheet by sheet."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from medalist.competition.files.archives import File, readable
from medalist.competition.files.delimited import find_header
from medalist.competition.files.limits import check_size
from medalist.competition.files.table import Cells, defines_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xls")


def list_sheets(file: File) -> tuple[list[File], list[str]]:
    """Return a workbook's tables, and the names of the sheets that hold only notes or column definitions.

    A workbook with one table goes by its own name. One with several is like a folder of them.

    Args:
        file: The workbook.
    """
    with _opened(file) as (book, names):
        if len(names) < 2:
            return [file], []
        sheets = {name: _rows(book, name, 2000) for name in names}
    sheets = {name: rows for name, rows in sheets.items() if rows}

    def is_table(name: str) -> bool:
        rows, others = sheets[name], [cell for other in sheets if other != name for cell in sheets[other][0]]
        return len(rows) > 1 and len(rows[0]) > 1 and not defines_columns(list(zip(*rows, strict=True))[:3], others)

    tables = list(filter(is_table, sheets)) or [max(names, key=lambda name: len(sheets.get(name, ())))]
    rest = [f"{file.name}/{name}" for name in sheets if name not in tables]
    if len(tables) == 1:
        return [replace(file, sheet=tables[0])], rest
    return [
        replace(file, name=f"{file.name}/{name}", inner_name=name + file.suffix, sheet=name) for name in tables
    ], rest


def read_sheet(file: File) -> Cells:
    """Read a sheet of a workbook.

    Args:
        file: The workbook. Its `sheet` is read, or else the first visible one.
    """
    with _opened(file) as (book, names):
        columns = list(zip(*_rows(book, file.sheet or names[0]), strict=True)) if names else []
    cells = [pa.chunked_array([[cell or None for cell in column[1:]]], pa.string()) for column in columns]
    return Cells([column[0] for column in columns], cells)


@contextmanager
def _opened(file: File) -> Iterator[tuple[Any, list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = io.BytesIO(file.read())
    with readable(file.name, CalamineError):
        if zipfile.is_zipfile(content):
            check_size(file.name, sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        yield book, [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]


def _rows(book: Any, name: str, most: int | None = None) -> list[list[str]]:
    """From the header on."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = [[_spell(cell) for cell in row] for row in sheet.to_python(nrows=most)]
    return rows[find_header(rows[:30]) :]


def _spell(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
