"""What each side table holds."""

import pandas as pd

from medalist.competition.competition import Competition
from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Section, Table, counted, number, percent, shorten

MOST_ROWS = 5000


def side_table_section(competition: Competition, most_columns: int) -> Section:
    """`most_columns` is shared among the tables."""
    cards = []
    for name, table in competition.tables.items():
        shown = table.iloc[:, : max(most_columns // len(competition.tables), 4)].iloc[pick(len(table), MOST_ROWS)]
        kinds = competition.table_kinds[name]
        rows = [(shorten(column, 30), kinds[column], *_summary(shown[column])) for column in shown]
        note = f"{counted(len(table), 'row')}, {counted(table.shape[1], 'column')}"
        note += f"; measured on {len(shown):,} rows" if len(shown) < len(table) else ""
        cards.append(Card(shorten(name), [Table(["Column", "Kind", "Distinct", "Blank", "Values"], rows)], note))
    return Section("Tables", cards, "Side tables, whose columns reach the models through joins.")


def _summary(column: pd.Series) -> tuple[int, Cell, str]:
    known, blank = column.dropna(), float(column.isna().mean())
    if known.empty:
        values = ""
    elif column.dtype.kind == "f":
        values = f"{number(known.min())} to {number(known.max())}"
    elif column.dtype.kind == "M":
        values = f"{known.min().date()} to {known.max().date()}"
    else:
        values = shorten(", ".join(map(str, known.unique()[:3])), 28)
    return known.nunique(), Cell(percent(blank), blank), values
