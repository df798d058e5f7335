"""Any supported file, or a DataFrame, into a `Table`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import TypeAlias
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medalist.competition.files.archives import File
from medalist.competition.files.delimited import read_delimited
from medalist.competition.files.frames import read_feather, read_frame, read_parquet
from medalist.competition.files.limits import MAX_CELL_BYTES, check_columns, long_cell
from medalist.competition.files.pieces import stack
from medalist.competition.files.records import read_json
from medalist.competition.files.table import UNNAMED, Cells, Table, distinct_names, listed
from medalist.competition.files.workbooks import WORKBOOKS, read_sheet
from medalist.competition.inference.cells import BLANKS_OF_ANY_SORT
from medalist.competition.inference.numbers import find_decimal_mark
from medalist.competition.source import Source
from medalist.runtime.errors import InputError

Found: TypeAlias = Sequence[File] | pd.DataFrame
"""Where a table is: in one file, in several pieces, or in memory."""

_READERS: dict[str, Callable[[File], Cells]] = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".feather", ".ftr", ".arrow"), read_feather),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys(WORKBOOKS, read_sheet),
}
FORMATS = (".csv", ".tsv", ".txt", *_READERS)
_TOTALS = re.compile(r"((grand )?totals?|sum|合计|总计):?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*(e[-+]?\d+)?|inf)$", re.IGNORECASE)


def read_table(found: Found, source: Source, role: str) -> Table:
    """Read a table, without any title, empty rows, repeated header or row of totals.

    Args:
        found: Its files, as `locate` returns them, or a DataFrame.
        source: The settings, for `encoding`, `separator` and `decimal`.
        role: What messages call a DataFrame, such as "train".
    """
    if isinstance(found, pd.DataFrame):
        name = f"the {role} DataFrame"
        return _tidy(name, read_frame(name, found), source)
    return stack(_read_file(file, source) for file in found)


def with_rows(table: Table) -> Table:
    """Return the table, or raise an `InputError` if it has no rows.

    Args:
        table: The table to check.
    """
    if not table.n_rows:
        raise InputError(f"{table.name} has a header but no rows. Check that it is the right file, and complete.")
    return table


def _read_file(file: File, source: Source) -> Table:
    cells = _READERS[file.suffix](file) if file.suffix in _READERS else read_delimited(file, source)
    table = _tidy(file.name, cells, source)
    # A partitioned data set keeps a column in its folders' names, as in `year=2024/part-0.parquet`.
    partitions = (unquote(folder).partition("=") for folder in PurePosixPath(file.name).parent.parts)
    added = {
        name: pa.chunked_array([pa.repeat(None if value == "__HIVE_DEFAULT_PARTITION__" else value, table.n_rows)])
        for name, _, value in partitions
        if name and value and name not in table
    }
    added = {name: values.cast(pa.string()) for name, values in added.items()}
    return replace(table, columns=table.columns | added, header=(*table.header, *added))


def _tidy(name: str, cells: Cells, source: Source) -> Table:
    if not cells.header:
        raise InputError(f"{name} is empty. It needs a header and rows.")
    check_columns(name, len(cells.header))
    if any(_has_long_cell(column) for column in cells.columns):
        raise long_cell(name)
    # A separator at the end of every line makes a column with neither name nor cells.
    kept = [
        (spelt, clean, column)
        for spelt, clean, column in zip(cells.header, distinct_names(cells.header), cells.columns, strict=True)
        if not (clean.startswith(UNNAMED) and column.null_count == len(column))
    ]
    table = Table(
        name,
        columns={clean: column for _, clean, column in kept},
        header=tuple(spelt for spelt, _, _ in kept),
        n_rows=len(cells.columns[0]),
        lists=tuple(clean for spelt, clean, _ in kept if spelt in cells.lists),
        notes=tuple(cells.notes),
    )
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
    words = [top for top in counted if top and not _NUMBER.match(top) and top.lower() not in BLANKS_OF_ANY_SORT]
    if table.n_rows >= 10 and len(words) >= max(2, len(counted) / 2):
        raise InputError(
            f"{table.name}: the row under the header has {listed(map(repr, words), 3)} where the others have numbers. "
            "If it holds units or a second header, remove it."
        )
