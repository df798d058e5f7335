"""The folds as a picture."""

import numpy as np

from medalist.competition.competition import Competition
from medalist.report.measures import pick
from medalist.report.parts import Card, Chart, Colour, Layer, Section, Table, counted, listed
from medalist.splitter.folds import NEITHER, TRAIN, VALID, Folds

ROWS_DRAWN = 160
MOST_SPLITS = 20
LEGEND: dict[int, tuple[str, Colour]] = {
    NEITHER: ("unused", "grey"),
    TRAIN: ("train", "blue"),
    VALID: ("valid", "amber"),
}


def fold_section(competition: Competition, folds: Folds) -> Section:
    rows, order = pick(competition.n_train, ROWS_DRAWN), "in the file's order"
    if (by := folds.groups if folds.times is None else folds.times) is not None:
        rows = rows[np.argsort(by[rows], kind="stable")]
        order = f"ordered by {listed([folds.kind.time] if folds.kind.time else folds.kind.group)}"
    roles = folds.roles[:MOST_SPLITS]
    layers = []
    for role, (name, colour) in LEGEND.items():
        y, x = np.nonzero(roles[:, rows] == role)
        layers += [Layer("cells", x, y, colour, name)] if len(x) else []
    names = [f"split {split}" for split in range(len(roles))]
    chart = Chart(layers, f"{len(rows)} training rows, {order}", y_names=names, height=30 + 28 * len(roles))
    sizes = list(zip(names, (roles == TRAIN).sum(axis=1), (roles == VALID).sum(axis=1), strict=True))
    cards = [
        Card(f"{counted(folds.n_splits, 'split')}, {folds.kind.name}", [chart]),
        Card("Rows", [Table(["Split", "Train", "Valid"], sizes)]),
    ]
    return Section("Folds", cards, folds.reason)
