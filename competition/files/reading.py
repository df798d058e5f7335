"""Any supported file, or a DataFrame, into a `Table`."""

import datetime
import io
import re
import zipfile
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.files.archives import File, readable
from medalist.competition.files.delimited import find_header, read_delimited
from medalist.competition.files.discovery import Found
from medalist.competition.files.limits import MAX_CELL_BYTES, check_columns, check_size, long_cell
from medalist.competition.files.table import UNNAMED, Table, distinct_names, listed
from medalist.competition.inference.numbers import BLANK_WORDS, BLANKS, find_decimal_mark
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

_TOTALS = re.compile(r"((grand )?totals?|sum|合计|总计):?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*(e[-+]?\d+)?|inf)$", re.IGNORECASE)


def read_table(found: Found, source: Source, role: str) -> Table:
    if isinstance(found, pd.DataFrame):
        name, (header, cells) = f"the {role} DataFrame", _read_frame(found)
    elif found.suffix in (".parquet", ".pq"):
        name, (header, cells) = found.name, _read_frame(_read_parquet(found))
    elif found.suffix in (".xlsx", ".xls"):
        name, (header, cells) = found.name, _read_workbook(found)
    else:
        name, (header, cells) = found.name, read_delimited(found, source)
    if not header:
        raise InputError(f"{name} is empty. It needs a header and rows.")
    check_columns(name, len(header))
    if any(_has_long_cell(column) for column in cells):
        raise long_cell(name)
    # A separator at the end of every line makes a column with neither name nor cells.
    kept = [
        (spelt, clean, column)
        for spelt, clean, column in zip(header, distinct_names(header), cells, strict=True)
        if not (clean.startswith(UNNAMED) and column.null_count == len(column))
    ]
    columns = {clean: column for _, clean, column in kept}
    table = Table(name, columns, tuple(spelt for spelt, _, _ in kept), len(cells[0]))
    table = _without_filler(table)
    _check_first_row(table)
    return replace(table, decimal=source.decimal or find_decimal_mark(table))


def _has_long_cell(cells: pa.ChunkedArray) -> bool:
    if cells.type == pa.float64() or cells.get_total_buffer_size() <= MAX_CELL_BYTES:
        return False
    return (pc.max(pc.binary_length(cells)).as_py() or 0) > MAX_CELL_BYTES


def _without_filler(table: Table) -> Table:
    """Without empty rows, a last row of totals, and the header where joining files has repeated it."""
    empty, repeated = np.ones(table.n_rows, bool), np.full(table.n_rows, len(table.columns) > 1)
    for spelt, cells in zip(table.header, table.columns.values(), strict=True):
        if not (empty.any() or repeated.any()):
            break
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))
        empty &= pc.equal(text, "").to_numpy()
        repeated &= pc.equal(text, spelt.strip()).to_numpy()
    table = replace(table.keep(~(empty | repeated)), skipped=tuple(np.flatnonzero(empty[~repeated]).tolist()))
    return table.keep(np.arange(table.n_rows) < table.n_rows - _ends_with_totals(table))


def _ends_with_totals(table: Table) -> bool:
    if table.n_rows < 3:
        return False
    first = next(iter(table.columns.values()))
    return (
        bool(_TOTALS.fullmatch(str(first[-1].as_py()).strip())) and pc.index(first, first[-1]).as_py() == len(first) - 1
    )


def _check_first_row(table: Table) -> None:
    """Units or a second header would pass for a row of data, and turn the id into words."""
    spelt = [cells[:20].to_pylist() for cells in islice(table.columns.values(), 200) if cells.type != pa.float64()]
    counted = [top for top, *rest in filter(None, spelt) if any(rest) and all(map(_NUMBER.match, filter(None, rest)))]
    words = [top for top in counted if top and not _NUMBER.match(top) and top.lower() not in (*BLANKS, *BLANK_WORDS)]
    if table.n_rows >= 10 and len(words) >= max(2, len(counted) / 2):
        raise InputError(
            f"{table.name}: the row under the header has {listed(map(repr, words), 3)} where the others have numbers. "
            "If it holds units or a second header, remove it."
        )


def _read_frame(frame: pd.DataFrame) -> tuple[list[str], list[pa.ChunkedArray]]:
    if any(name is not None for name in frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    return [str(name) for name in frame.columns], [_from_series(column) for _, column in frame.items()]


def _from_series(column: pd.Series) -> pa.ChunkedArray:
    """Spelt as `to_csv` would spell it, so that a DataFrame and its file give the same result."""
    if pd.api.types.is_float_dtype(column):
        return pa.chunked_array([pa.array(column.to_numpy(np.float64, na_value=np.nan), from_pandas=True)])
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        return pa.chunked_array([column.to_numpy()]).cast(pa.string())
    text = column.astype("str")
    return pa.chunked_array(pa.array(text.where(text != ""))).cast(pa.large_string())


def _read_parquet(file: File) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        with readable(file.name):
            parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(file.read()) if file.packed else file.on_disk)
            about = parquet.metadata
            check_columns(file.name, about.num_columns)
            stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            check_size(file.name, max(stored, 8 * about.num_rows * about.num_columns))
            return parquet.read().to_pandas(integer_object_nulls=True, split_blocks=True, self_destruct=True)
    except pa.ArrowException as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {error} Download it again.") from error


def _read_workbook(file: File) -> tuple[list[str], list[pa.ChunkedArray]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = io.BytesIO(file.read())
    if zipfile.is_zipfile(content):
        check_size(file.name, sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}. Save it again, or as CSV.") from error
    tables = [name for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1] or names[:1]
    if len(tables) != 1:
        raise InputError(f"{file.name} has tables on the sheets {', '.join(tables)}. Save the right one on its own.")
    rows = [[_spell(cell) for cell in row] for row in sheets[tables[0]].to_python()]
    if not rows:
        return [], []
    columns = list(zip(*rows[find_header(rows[:30]) :], strict=True))
    cells = [pa.chunked_array([[cell or None for cell in column[1:]]], pa.string()) for column in columns]
    return [column[0] for column in columns], cells


def _spell(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
