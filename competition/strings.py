"""One string dtype on every supported pandas: held by Arrow, with NaN for a blank."""

from typing import Any

import numpy as np
import pandas as pd

STRING: Any = (
    pd.api.types.pandas_dtype("string[pyarrow_numpy]") if pd.__version__ < "2.3" else pd.StringDtype("pyarrow", np.nan)
)
"""What `"str"` means from pandas 3 on. Before that, `"str"` turns a blank into the word `nan`."""
