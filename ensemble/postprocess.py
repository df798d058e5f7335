"""A user's last word on the predictions, scored out of fold like any trial."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.ensemble.base import Combination
from medalist.runtime.errors import InputError


class PostProcess(Combination):
    """`function(predictions, rows)` of its members' mean: an array, flat if one column wide, and the input columns."""

    _: KW_ONLY
    function: Callable[[np.ndarray, pd.DataFrame], Any]

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, competition: Competition, rows: np.ndarray
    ) -> np.ndarray:
        mean = super().combine(answers, weights, competition, rows)
        given = mean[:, 0] if mean.shape[1] == 1 else mean
        result = np.asarray(self.function(given, competition.rows.iloc[rows].reset_index(drop=True)), np.float64)
        if result.shape not in (given.shape, mean.shape) or not np.isfinite(result).all():
            raise InputError(
                f"The function of {self!r} must return finite numbers in the shape it was given, {given.shape}; "
                f"it returned {result.shape}, with {np.count_nonzero(~np.isfinite(result))} blank or infinite."
            )
        return result.reshape(mean.shape)
