"""Strings that behave alike on every supported pandas: held by Arrow, searched by RE2, with NaN for a blank."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

STRING: Any = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]") if pd.__version__ < "2.3" else pd.StringDtype("pyarrow", np.nan)
)
"""What `"str"` means from pandas 3 on. Before that, `"str"` turns a blank into the word `nan`."""


def contains(text: pd.Series, pattern: str) -> pd.Series:
    """Whether each string has a match. A blank has none."""
    found = pc.match_substring_regex(pa.array(text), pattern).fill_null(False)
    return pd.Series(found.to_numpy(zero_copy_only=False), index=text.index)


def fullmatch(text: pd.Series, pattern: str) -> pd.Series:
    """Whether each string matches as a whole. A blank does not."""
    return contains(text, f"^(?:{pattern})$")


def substitute(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
    """Replace every match."""
    return pd.Series(pc.replace_substring_regex(pa.array(text), pattern, replacement), index=text.index, dtype=STRING)


def extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group, blank where the pattern does not match."""
    found = pc.extract_regex(pa.array(text), pattern)
    groups = zip(found.type, found.flatten(), strict=True)
    return pd.DataFrame({group.name: pd.Series(cells, index=text.index, dtype=STRING) for group, cells in groups})


def mean_count(text: pd.Series, pattern: str) -> float:
    """The mean number of matches in a string."""
    return pc.mean(pc.count_substring_regex(pa.array(text), pattern)).as_py() or 0.0


def as_floats(text: pd.Series) -> np.ndarray:
    """Numbers as programs write them; NaN for a blank or empty string."""
    return pc.cast(pa.array(text.mask(text == "")), pa.float64()).to_numpy(zero_copy_only=False)
