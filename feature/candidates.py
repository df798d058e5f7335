"""Which columns, given or derived, the default features use as keys. Nothing here sees a label."""

import numpy as np
import pandas as pd

from medalist.feature.base import Column
from medalist.feature.string_parts import StringParts
from medalist.feature.survey import Survey

_MAX_COLUMNS = 200


def categories(survey: Survey) -> list[str]:
    """Categories and keys whose levels reach the test rows, those with most levels first."""
    columns = [name for name in survey.columns("key", "category")[:_MAX_COLUMNS] if survey.transfers(name)]
    return sorted(columns, key=lambda name: -survey.sample[name].nunique())


def id_like(survey: Survey) -> list[str]:
    return [name for name in survey.once(categories) if survey.sample[name].nunique() >= 50]


def spiky_numbers(survey: Survey) -> list[str]:
    """Numbers that are also categories: some exact values recur far more often than the values beside them."""
    columns = survey.columns("number")
    if len(columns) > min(_MAX_COLUMNS, survey.room(20_000_000)):
        return []
    spikiness = {name: _spikiness(survey.sample[name]) for name in columns}
    return sorted(
        (name for name in columns if spikiness[name] > 3 and survey.transfers(name)), key=lambda n: -spikiness[n]
    )


def _spikiness(column: pd.Series) -> float:
    """About 1 if the counts of neighbouring values differ by chance alone."""
    counts = np.unique(column.dropna(), return_counts=True)[1]
    if len(counts) < 200:
        return 0.0
    jumps = np.diff(counts) ** 2 / (counts[1:] + counts[:-1])
    return float(np.minimum(jumps, 50).mean())


def derived_keys(survey: Survey) -> list[Column]:
    """Parts of strings that have several, since a lone varying part is its column over again."""
    parts = survey.once(StringParts.suggest)
    return [p for p in parts if isinstance(p, StringParts) and (len(p.parts) > 1 or p.column not in survey.data.kinds)]
