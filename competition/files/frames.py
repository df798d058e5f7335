"""Tables whose columns have types: DataFrames, Parquet and Feather."""

import numpy as np
import pandas as pd
import pyarrow as pa

from medalist.competition.files.archives import File, readable
from medalist.competition.files.limits import check_columns, check_size
from medalist.competition.files.records import add_values
from medalist.competition.files.table import Cells


def read_frame(name: str, frame: pd.DataFrame) -> Cells:
    """Spell a DataFrame's values as `to_csv` would, so that it and its file give the same result.

    Args:
        name: The table's name, for messages.
        frame: The table. A named index counts as a column.
    """
    if any(level is not None for level in frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    cells = Cells()
    for label, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("bytes", "mixed", "mixed-integer"):
            add_values(cells, name, str(label), column.where(column.notna(), None).tolist())
        else:
            cells.header.append(str(label))
            cells.columns.append(_from_series(column))
    return cells


def read_parquet(file: File) -> Cells:
    """Read a Parquet file.

    Args:
        file: The file to read.
    """
    import pyarrow.parquet

    with readable(file.name, pa.ArrowException):
        parquet = pyarrow.parquet.ParquetFile(_open(file))
        about = parquet.metadata
        check_columns(file.name, about.num_columns)
        stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        check_size(file.name, max(stored, 8 * about.num_rows * about.num_columns))
        return read_frame(file.name, _to_pandas(parquet.read()))


def read_feather(file: File) -> Cells:
    """Read a Feather (Arrow IPC) file.

    Args:
        file: The file to read.
    """
    check_size(file.name, file.size or 0)
    with readable(file.name, pa.ArrowException):
        reader = pa.ipc.open_file(_open(file))
        check_columns(file.name, len(reader.schema))
        batches, held = [], 0
        for at in range(reader.num_record_batches):
            batches.append(batch := reader.get_batch(at))
            held += max(batch.nbytes, 8 * batch.num_rows * batch.num_columns)
            check_size(file.name, held)
        return read_frame(file.name, _to_pandas(pa.Table.from_batches(batches, reader.schema)))


def _open(file: File) -> pa.NativeFile:
    return pa.BufferReader(file.read()) if file.packed else pa.OSFile(str(file.on_disk))


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """Nested columns go through Python, since pandas would make floats of whole numbers that have blanks among them."""
    nested = {field.name: table[field.name] for field in table.schema if pa.types.is_nested(field.type)}
    frame = table.to_pandas(integer_object_nulls=True, split_blocks=True, self_destruct=not nested)
    for name, column in nested.items():
        if name in frame and frame[name].dtype == object:
            values = column.to_pylist()
            values = [dict(pairs or ()) for pairs in values] if pa.types.is_map(column.type) else values
            frame[name] = pd.Series(values, frame.index, object)
    return frame


def _from_series(column: pd.Series) -> pa.ChunkedArray:
    if pd.api.types.is_float_dtype(column):
        return pa.chunked_array([pa.array(column.to_numpy(np.float64, na_value=np.nan), from_pandas=True)])
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        return pa.chunked_array([column.to_numpy()]).cast(pa.string())
    text = column.astype("str")
    spelt = pa.array(text.where(column.notna().to_numpy() & (text != "").to_numpy()), from_pandas=True)
    return (spelt if isinstance(spelt, pa.ChunkedArray) else pa.chunked_array([spelt])).cast(pa.large_string())
