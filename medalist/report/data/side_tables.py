"""What each side table holds, counted over all its rows."""

import numpy as np
import pandas as pd

from medalist.report.data.sample import Effort, Sample
from medalist.report.parts import Card, Cell, Section, Table, counted, listed, number, percent, shorten


def side_table_section(sample: Sample, effort: Effort) -> Section:
    """Summarise each side table, and say how it is joined.

    Args:
        sample: Has the tables, and the joins of those that are small enough.
        effort: The columns that it draws and the side rows that it counts are shared among the tables.
    """
    c, cards = sample.competition, []
    for name, table in c.tables.items():
        shown = table.columns[: max(effort.cards // len(c.tables), 4)]
        most = effort.side_rows // len(c.tables)
        rows = [(shorten(column, 30), c.table_kinds[name][column], *_summary(table[column], most)) for column in shown]
        note = f"{counted(len(table), 'row')}, {counted(table.shape[1], 'column')}"
        note += f" ({len(shown)} listed)" * (len(shown) < table.shape[1]) + f". {_joining(sample, name)}"
        header = ["Column", "Kind", "Distinct", "Blank", "Values"]
        cards.append(Card(shorten(name), [Table(header, rows, wide=True)], note))
    return Section("Tables", cards, "Side tables, counted over all their rows.")


def _joining(sample: Sample, name: str) -> str:
    if (joined := sample.tables.get(name)) is None:
        return "Not checked for drift here."
    link, about = joined.link, "" if sample.has_all_rows else "about "
    train, test = (percent(joined.found[side].sum() / max(side.sum(), 1)) for side in (~sample.is_test, sample.is_test))
    way = f"{'Aggregated' if link.many else 'Joined'} on {listed(list(link.on))}" + f" via {link.via}" * bool(link.via)
    return f"{way}, for {about}{train} of training rows and {test} of test rows."


def _summary(column: pd.Series, most: int) -> tuple[Cell, Cell, str]:
    """Hashing every value is the one costly step, so beyond `most` rows the distinct count is a lower bound."""
    blank = float(column.isna().mean()) if len(column) else 0.0
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = np.bincount(column.array.codes.astype(np.intp) + 1, minlength=1)[1:]
        distinct, is_exact = int(np.count_nonzero(counts)), True
        examples = column.array.categories[np.argsort(-counts, kind="stable")[: min(distinct, 3)]]
    else:
        examples = column.iloc[:most].dropna().unique()
        distinct, is_exact = len(examples), len(column) <= most
    if column.dtype.kind == "f" and blank < 1:
        values = f"{number(column.min())} to {number(column.max())}"
    elif column.dtype.kind == "M" and blank < 1:
        values = f"{column.min().date()} to {column.max().date()}"
    else:
        values = shorten(", ".join(map(str, examples[:3])), 36)
    return Cell(f"{distinct:,}{'' if is_exact else '+'}", distinct), Cell(percent(blank), blank), values
