"""The input columns untouched, for learners that do their own preprocessing."""

from typing import Any, ClassVar

import pandas as pd

from medalist.feature.base import Feature
from medalist.feature.data import Data


class InputColumns(Feature):
    """Every input column as it was read, with blank text as "". A learner of the raw form gets it by default."""

    default: ClassVar[bool] = False

    def transform(self, state: Any, data: Data) -> pd.DataFrame:
        return data.frame().fillna({name: "" for name, kind in data.kinds.items() if kind == "text"})
