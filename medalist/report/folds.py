"""The folds as a picture."""

import numpy as np

from medalist.competition.competition import Competition
from medalist.report.measures import pick
from medalist.report.parts import Card, Chart, Colour, Layer, Section, Table, counted, shorten
from medalist.report.sample import as_numbers
from medalist.splitter.folds import Folds

ROWS_DRAWN = 160
MOST_SPLITS = 20


def fold_section(competition: Competition, folds: Folds) -> Section:
    rows, order = pick(competition.n_train, ROWS_DRAWN), "in the file's order"
    if by := next((name for name in (folds.kind.time, *folds.kind.group) if name in competition.kinds), None):
        rows = rows[np.argsort(as_numbers(competition.rows[by], rows), kind="stable")]
        order = f"ordered by {shorten(by)}"
    splits = [(folds.train(split), folds.valid(split)) for split in range(min(folds.n_splits, MOST_SPLITS))]
    roles = np.array([_holds(train, rows) + 2 * _holds(valid, rows) for train, valid in splits])
    legend: list[tuple[str, Colour]] = [("unused", "grey"), ("train", "blue"), ("valid", "amber")]
    layers = []
    for role, (name, colour) in enumerate(legend):
        y, x = np.nonzero(roles == role)
        layers += [Layer("cells", x, y, colour, name)] if len(x) else []
    names = [f"split {split}" for split in range(len(splits))]
    chart = Chart(layers, f"{len(rows)} training rows, {order}", y_names=names, height=30 + 28 * len(splits))
    sizes = [(name, len(train), len(valid)) for name, (train, valid) in zip(names, splits, strict=True)]
    cards = [
        Card(f"{counted(folds.n_splits, 'split')}, {folds.kind.name}", [chart]),
        Card("Rows", [Table(["Split", "Train", "Valid"], sizes)]),
    ]
    return Section("Folds", cards, folds.reason)


def _holds(ascending: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.searchsorted(ascending, rows, side="right") - np.searchsorted(ascending, rows)
