"""The submission's score on slices of the validation rows, by the columns on which it depends most."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.report.measures import as_numbers, explained, to_bins
from medalist.report.parts import Card, Cell, Table, number, percent, share_cell, shorten
from medalist.report.plots import span_of
from medalist.report.results.validated import Validated
from medalist.runtime.errors import InputError

MOST_COLUMNS = 4
MOST_LEVELS = 6
RANGES = 5
FEWEST_ROWS = 30
CLEAR_EXCESS = 4
"""The standard errors by which a slice's loss must exceed the mean, since it is picked out of a hundred or so."""


@dataclass
class Slice:
    """Some of the validation rows.

    Args:
        column: What they are sliced by.
        name: Their level or range in it.
        share: Their share of the rows.
        loss: Their share of the loss.
        score: By the metric; NaN where it is undefined.
        stands_out: Whether they are many, and their loss is higher than the others' beyond chance.
    """

    column: str
    name: str
    share: float
    loss: float
    score: float
    stands_out: bool


def find_slices(validated: Validated, columns: Mapping[str, pd.Series]) -> dict[str, list[Slice]]:
    """Slice the rows by the few columns that best explain their loss.

    Args:
        validated: The rows.
        columns: Candidates, with a value for each row. Under a grouped metric, one that would cut a group is skipped.
    """
    groups, losses = validated.rows.groups, validated.losses
    if groups is not None:
        columns = {name: values for name, values in columns.items() if values.groupby(groups).nunique().max() <= 1}
        columns["rows in the group"] = pd.Series(groups).groupby(groups).transform("size")
    cuts = {name: cut for name, values in columns.items() if len((cut := _cut(values))[1]) > 1}
    capped = np.minimum(losses, np.quantile(losses, 0.99))  # One wild row should not choose the column.
    strengths = {name: explained(bins, (capped - capped.mean())[None])[0] for name, (bins, _) in cuts.items()}
    slices = {}
    for column in sorted(cuts, key=lambda name: -strengths[name])[:MOST_COLUMNS]:
        bins, names = cuts[column]
        slices[column] = [
            Slice(
                column,
                name,
                float((inside := bins == place).mean()),
                float(losses[inside].sum() / (losses.sum() or 1)),
                _score(validated.take(inside)),
                _stands_out(capped, inside),
            )
            for place, name in names.items()
        ]
    return slices


def _score(some: Validated) -> float:
    """A user's metric may refuse rows that it was not written for, which must not cost them the report."""
    with suppress(InputError):
        return some.rows.score(some.decoded)
    return np.nan


def _stands_out(losses: np.ndarray, inside: np.ndarray) -> bool:
    excess, rows = losses[inside].mean() - losses.mean(), np.count_nonzero(inside)
    return bool(rows >= FEWEST_ROWS and excess > max(0.3 * losses.mean(), CLEAR_EXCESS * losses.std() / rows**0.5))


def worst_slice(slices: Mapping[str, list[Slice]]) -> Slice | None:
    """Return the slice whose share of the loss most exceeds its share of the rows, if any does so clearly."""
    heavy = [one for each in slices.values() for one in each if one.stands_out]
    return max((one for one in heavy if one.name != "(others)"), key=lambda one: one.loss - one.share, default=None)


def slice_cards(slices: Mapping[str, list[Slice]], metric: str, note: str) -> list[Card]:
    """Make a table for each column of `slices`, with `metric` as a heading and `note` under the title."""
    cards = []
    for column, each in slices.items():
        rows = [
            (one.name, Cell(percent(one.share), one.share), Cell(number(one.score), one.score), share_cell(one.loss))
            for one in each
        ]
        cards.append(
            Card(f"Error by {shorten(column)}", [Table(["Slice", "Rows", metric, "Share of loss"], rows)], note)
        )
    return cards


def _cut(column: pd.Series) -> tuple[np.ndarray, dict[int, str]]:
    """Each row's slice, and the names of those that have rows: the commonest levels, or ranges."""
    values = as_numbers(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = np.bincount(column.array.codes.astype(np.intp) + 1, minlength=len(column.array.categories) + 1)[1:]
        top = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        top = top[counts[top] >= min(FEWEST_ROWS, len(column) / 20)]
        places = np.append(np.full(len(counts), len(top) + 1), 0)
        places[top] = 1 + np.arange(len(top))
        bins, names = places[column.array.codes], [*(shorten(n, 30) for n in column.array.categories[top]), "(others)"]
    else:
        bins = to_bins(values, RANGES)
        ends = pd.Series(values).groupby(bins).agg(["min", "max"]).drop(index=0, errors="ignore")
        unit = " characters" * (column.dtype.kind not in "fiubM")
        names = [span_of(low, high, column.dtype.kind == "M") + unit for low, high in ends.to_numpy()]
    sizes = np.bincount(bins, minlength=len(names) + 1)
    return bins, {place: name for place, name in [*enumerate(names, 1), (0, "blank")] if sizes[place]}
