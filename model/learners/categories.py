"""Columns that a boosting library is to treat as categories itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.engine.matrix import Matrices
from medalist.model.training.problem import Problem
from medalist.runtime.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Categories:
    """Numbers the levels of some matrix columns from 1. A level that the training rows lack is 0.

    Args:
        levels: The training rows' distinct values, by the column's place.
    """

    levels: dict[int, np.ndarray]

    @classmethod
    def of(cls, categorical: Any, matrices: Matrices, problem: Problem) -> "Categories":
        """Find the columns that a booster's `categorical` argument means, and code them in the matrices.

        Args:
            categorical: False, True for all the category columns, or names. A named column may hold numbers.
            matrices: In the trees form.
            problem: The split.
        """
        if isinstance(categorical, bool) or (isinstance(categorical, str) and categorical in ("auto", "from_dtype")):
            places = matrices.categories if categorical else []
        else:
            names = [categorical] if isinstance(categorical, str) else list(categorical)
            places = [*column_places(names, matrices.names, problem).values()]
        categories = cls({place: np.unique(matrices.values[0][:, place]) for place in sorted(places)})
        matrices.values[:] = map(categories.coded, matrices.values)
        return categories

    @property
    def places(self) -> list[int]:
        """The columns' places in the matrix."""
        return list(self.levels)

    def coded(self, values: np.ndarray) -> np.ndarray:
        """Write the codes over a matrix's values, and return it.

        Args:
            values: Some rows.
        """
        for place, levels in self.levels.items():
            values[:, place] = pd.Index(levels).get_indexer(values[:, place]) + 1
        return values


def column_places(names: Sequence[Any], columns: Sequence[str], problem: Problem) -> dict[str, int]:
    """Return the places in the matrix of the columns that an argument names.

    Args:
        names: As the user gave them.
        columns: The matrix's.
        problem: If the model keeps only some columns, a name that is missing is passed over.
    """
    places = {name: place for place, name in enumerate(columns)}
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"Give column {name!r} by name: a model's columns are not in the order of the input file.")
        if name not in places and problem.columns is None:
            raise unknown("column", name, columns)
    return {name: places[name] for name in names if name in places}
