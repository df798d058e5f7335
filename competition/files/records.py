"""JSON, and nested values from any format, into flat columns."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.files.archives import File, readable
from medalist.competition.files.limits import check_columns, check_size
from medalist.competition.files.table import Cells
from medalist.runtime.errors import InputError

_LISTS = (list, tuple, np.ndarray)
_BYTES_PER_JSON_BYTE = 5
"""Roughly what parsed JSON takes in memory."""


def read_json(file: File) -> Cells:
    """Read JSON lines, a list of records, or the objects that `DataFrame.to_json` writes.

    Args:
        file: The file to read.
    """
    check_size(file.name, _BYTES_PER_JSON_BYTE * (file.size or 0))
    content = file.read()
    check_size(file.name, _BYTES_PER_JSON_BYTE * len(content))
    cells = Cells()
    with readable(file.name, ValueError):
        documents = list(_documents(content.decode(json.detect_encoding(content))))
        is_whole = len(documents) == 1 and (file.suffix == ".json" or isinstance(documents[0], list))
        records = _records(documents[0]) if is_whole else documents
        if not all(isinstance(record, dict) for record in records):
            raise InputError(f"{file.name} is not a table. It should hold one JSON object for each row.")
        _add_fields(cells, file.name, "", records)
    return cells


def add_values(cells: Cells, table: str, name: str, values: list[Any]) -> None:
    """Add a column of Python values, as one flat column or several.

    A record's fields become `name.field`. A list becomes its items joined by spaces; a list of measurements becomes
    their count, mean, minimum and maximum. Binary values are left out with a note.

    Args:
        cells: The table to add to.
        table: The table's name, for messages.
        name: The column's name.
        values: One value for each row, None where it is blank.
    """
    kinds = set(map(type, values))
    if any(issubclass(kind, _LISTS) for kind in kinds):
        _add_lists(cells, table, name, [list(_items(value)) for value in values])
    elif any(issubclass(kind, dict) for kind in kinds):
        _add_fields(cells, table, f"{name}.", values)
        if any(others := [None if isinstance(value, dict) else value for value in values]):
            add_values(cells, table, name, others)
    elif kinds & {bytes, bytearray}:
        cells.notes.append(f"Left out, holding binary data: {name} in {table}")
    else:
        spelt = [None if value is None or value != value else str(value) or None for value in values]
        cells.header.append(name)
        cells.columns.append(pa.chunked_array([spelt], pa.large_string()))


def _documents(text: str) -> Iterator[Any]:
    """The JSON values that follow one another in a text."""
    decoder, at = json.JSONDecoder(), 0
    while at < len(text):
        if text[at].isspace():
            at += 1
        else:
            document, at = decoder.raw_decode(text, at)
            yield document


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    parts = list(document.values())
    if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if parts and all(isinstance(part, dict) for part in parts):
        inner = dict.fromkeys(chain.from_iterable(parts))
        if all(map(str.isdigit, inner)) or (len(inner) > len(parts) and not all(map(str.isdigit, document))):
            return [{"": row} | {name: part.get(row) for name, part in document.items()} for row in inner]
        return [{"": row} | part for row, part in document.items()]
    wrapped = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    return wrapped[0] if len(wrapped) == 1 else [None]


def _add_fields(cells: Cells, table: str, prefix: str, values: list[Any]) -> None:
    records = [value if isinstance(value, dict) else {} for value in values]
    fields = dict.fromkeys(chain.from_iterable(records))
    _check_room(cells, table, len(fields), len(records))
    for field in fields:
        add_values(cells, table, f"{prefix}{field}", [record.get(field) for record in records])


def _check_room(cells: Cells, table: str, added: int, n_rows: int) -> None:
    check_columns(table, len(cells.header) + added)
    check_size(table, 8 * n_rows * (len(cells.header) + added))


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, _LISTS):
        for item in value.tolist() if isinstance(value, np.ndarray) else value:
            yield from _items(item)
    elif value is not None:
        yield value


def _add_lists(cells: Cells, table: str, name: str, lists: list[list[Any]]) -> None:
    kinds = set(map(type, chain.from_iterable(lists)))
    if kinds == {dict}:
        fields = dict.fromkeys(field for items in lists for item in items for field in item)
        _check_room(cells, table, len(fields), len(lists))
        for field in fields:
            add_values(cells, table, f"{name}.{field}", [[item.get(field) for item in items] for items in lists])
    elif bytes in kinds:
        add_values(cells, table, name, [items[0] if items else b"" for items in lists])
    elif float in kinds and kinds <= {float, int}:
        _add_measurements(cells, table, name, lists)
    else:
        cells.lists.append(name)
        add_values(cells, table, name, [" ".join("_".join(str(item).split()) for item in items) for items in lists])


def _add_measurements(cells: Cells, table: str, name: str, lists: list[list[float]]) -> None:
    """Summaries of each list, and a column for each position if the lists are vectors of one length."""
    lengths = np.array([len(items) for items in lists])
    rows = np.repeat(np.arange(len(lists)), lengths)
    numbers = pd.Series(np.fromiter(chain.from_iterable(lists), float), index=rows)
    columns = numbers.groupby(level=0).agg(["count", "mean", "min", "max"])
    if len(set(lengths) - {0}) == 1:
        _check_room(cells, table, lengths.max(), len(lists))
        columns = columns.join(pd.DataFrame(numbers.to_numpy().reshape(len(columns), -1), index=columns.index))
    for part, column in columns.reindex(range(len(lists))).fillna({"count": 0}).items():
        cells.header.append(f"{name}.{part}")
        cells.columns.append(pa.chunked_array([pa.array(column.to_numpy(float), from_pandas=True)]))
