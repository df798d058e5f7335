"""A submission shaped by the user's function, and checked against the sample."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from medalist.competition.files.table import Table, listed, loose
from medalist.competition.inference.ids import match_ids
from medalist.competition.inference.rows import are_integers
from medalist.competition.strings import STRING
from medalist.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Shaper:
    """Calls the function in the `submission` setting.

    Args:
        function: Takes the predictions and the test rows, and returns the submission.
        sample: The sample submission that its result must match.
        test: The test rows' inputs, in the order of the predictions.
    """

    function: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]
    sample: Table | None = None
    test: pd.DataFrame | None = None

    def __call__(self, predictions: pd.DataFrame) -> pd.DataFrame:
        if are_integers(ids := predictions.iloc[:, 0]):
            predictions = predictions.astype({ids.name: "int64"})
        result = self.function(predictions, pd.DataFrame(self.test).copy())
        if not isinstance(result, pd.DataFrame):
            raise InputError(f"The `submission` function returned a {type(result).__name__}. Return a DataFrame.")
        if any(name is not None and name not in result for name in result.index.names):
            result = result.reset_index()
        if self.sample is not None and (fault := _difference(result, self.sample)):
            raise InputError(f"The `submission` function returned {fault}, so nothing was written.")
        return result


def _difference(result: pd.DataFrame, sample: Table) -> str | None:
    if list(map(loose, result.columns)) != list(map(loose, sample.header)):
        return f"the columns {listed(result.columns)}, but {sample.name} has {listed(sample.header)}"
    if len(result) != sample.n_rows:
        return f"{len(result):,} rows, but {sample.name} has {sample.n_rows:,}"
    for (name, column), cells in zip(result.items(), sample.columns.values(), strict=True):
        if column.hasnans and not cells.null_count:
            return f"blanks in {name!r}, where {sample.name} has none"
    asked = sample.strings(next(iter(sample.columns)))
    if len(sample.columns) > 1 and asked.nunique() > 1:
        missing = asked[match_ids(asked, result.iloc[:, 0].astype(STRING), True) < 0]
        return f"no row for {missing.iloc[0]!r}, which {sample.name} asks for" if missing.size else None
    return None
