"""A user's last word on the predictions, scored out of fold like any trial."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from medalist.ensemble.base import Combination, Setting
from medalist.runtime.errors import InputError


class PostProcess(Combination):
    """A function of your own, applied to the mean of the members.

    Args:
        of: The members; see `Ensemble`.
        function: `function(predictions, rows)` gets the mean, flat if it has one column, and the same rows' input
            columns as a DataFrame. It returns the same shape.

    Example:
        >>> PostProcess(Automatic(), function=lambda predictions, rows: predictions * rows["is_open"])
    """

    _: KW_ONLY
    function: Callable[[np.ndarray, pd.DataFrame], Any]

    needs_rows: ClassVar[bool] = True

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, setting: Setting, rows: pd.DataFrame | None
    ) -> np.ndarray:
        if rows is None:
            raise InputError(f"{self!r} needs the input columns of the rows that it predicts.")
        mean = super().combine(answers, weights, setting, rows)
        given = mean[:, 0] if mean.shape[1] == 1 else mean
        result = np.asarray(self.function(given, rows.reset_index(drop=True)), np.float64)
        if result.shape not in (given.shape, mean.shape) or not np.isfinite(result).all():
            raise InputError(
                f"The function of {self!r} must return finite numbers in the shape it was given, {given.shape}; "
                f"it returned {result.shape}, with {np.count_nonzero(~np.isfinite(result))} blank or infinite."
            )
        return result.reshape(mean.shape)
