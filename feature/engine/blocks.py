"""A feature's output: taking and stacking its rows, and its file, Arrow for a frame and NumPy's zip if sparse."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from medalist.feature.data import Block
from medalist.runtime.executor import Stored
from medalist.runtime.files import atomic


def write_block(folder: Path, key: str, block: Block) -> Stored:
    """Write an output into a folder under its key, and return it as a worker's input."""
    path = folder / f"{key}.{'arrow' if isinstance(block, pd.DataFrame) else 'npz'}"
    with atomic(path, durable=False) as temporary:
        if isinstance(block, pd.DataFrame):
            # Blanks stay NaN rather than becoming nulls, so that numbers map back from the file without a copy.
            columns = [pa.array(c.to_numpy() if c.dtype.kind == "f" else c) for _, c in block.items()]
            table = pa.table(columns, names=list(block.columns), metadata={"rows": str(len(block))})
            with temporary.open("wb") as file, pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table)
        else:
            sparse.save_npz(temporary, block, compressed=False)
    return Stored(key, path, read_block)


def read_block(path: Path) -> Block:
    """Return the output in a file. A frame's numbers are mapped into memory, not copied."""
    if path.suffix == ".npz":
        return sparse.csr_matrix(sparse.load_npz(path))
    table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    if not table.num_columns:  # Arrow counts the rows by a column.
        return pd.DataFrame(index=pd.RangeIndex(int((table.schema.metadata or {}).get(b"rows", 0))))
    return table.to_pandas(split_blocks=True, use_threads=False)


def find_block(folder: Path, key: str) -> Stored | None:
    """The cached output, unless it is absent or cut short. Both formats end in an index, so a cut shows."""
    if zipfile.is_zipfile(path := folder / f"{key}.npz"):
        return Stored(key, path, read_block)
    path = path.with_suffix(".arrow")
    try:
        pa.ipc.open_file(pa.memory_map(str(path)))
    except (OSError, pa.ArrowInvalid):
        return None
    return Stored(key, path, read_block)


def take_rows(block: Any, positions: np.ndarray) -> Any:
    """Return some rows of a Series, DataFrame or sparse matrix, numbered from 0."""
    return block[positions] if sparse.issparse(block) else block.take(positions).reset_index(drop=True)


def stack_rows(old: Any, new: Any) -> Any:
    """Return two Series, DataFrames or sparse matrices one below the other. The first's categories keep their codes."""
    if sparse.issparse(old):
        return sparse.vstack([old, new], format="csr")
    if isinstance(old, pd.DataFrame):
        return pd.DataFrame(
            {name: stack_rows(old[name], new[name]) for name in old}, pd.RangeIndex(len(old) + len(new))
        )
    if isinstance(old.dtype, pd.CategoricalDtype):
        levels = old.cat.categories
        if len(unseen := new.astype("category").cat.categories.difference(levels)):
            levels = levels.append(unseen)
        old, new = (side.astype("category").cat.set_categories(levels, old.cat.ordered) for side in (old, new))
    return pd.concat([old, new], ignore_index=True)
