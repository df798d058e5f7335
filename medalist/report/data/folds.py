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


def fold_section(competition: Competition, folds: Folds, drift: str = "", is_unlike: bool = False) -> Section:
    """Draw each split's training and validation rows.

    Args:
        competition: Whose rows are split.
        folds: The splits.
        drift: What the drift section concludes, which this one repeats.
        is_unlike: Whether test rows differ in a way that the folds do not imitate.
    """
    rows, order = pick(competition.n_train, ROWS_DRAWN), "in the file's order"
    if (by := folds.groups if folds.times is None else folds.times) is not None:
        rows = rows[np.argsort(by[rows], kind="stable")]
        order = f"ordered by {listed(folds.kind.time_columns or folds.kind.group or ['group'])}"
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
    # Random folds are chosen for want of any evidence, so their stored reason may deny a drift that was measured here.
    reason = (
        f"{folds.reason.partition(': ')[0].rstrip('.')}." if is_unlike and folds.kind.name == "random" else folds.reason
    )
    return Section("Folds", cards, f"{reason} {drift}".strip())
