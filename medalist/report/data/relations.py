"""Columns that repeat each other, and rows that do."""

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.report.data.profile import Profile
from medalist.report.data.sample import Sample, spread_rows
from medalist.report.measures import correlations, pick
from medalist.report.parts import Card, Finding, Matrix, Section, Table, counted, listed, percent, ranking, shorten

COLLINEAR = 0.95
MOST_COMPARED = 2000
MOST_DRAWN = 12


def relation_section(sample: Sample, profiles: list[Profile]) -> tuple[Section, list[Finding]]:
    """Rank the columns by what they explain, and find the numbers that move together."""
    strongest = sorted(profiles, key=lambda profile: -profile.strength)
    strengths = ranking(["Column", "Variance explained"], {profile.name: profile.strength for profile in profiles})
    cards = [Card("Each column against the target", [strengths], "Alone, and beyond what chance would give")]
    numbers = [profile for profile in strongest if profile.kind == "number" and profile.distinct > 1][:MOST_COMPARED]
    if len(numbers) < 2:
        return Section("Relations", cards), []

    names, rows = [profile.name for profile in numbers], pick(len(sample.rows), 10_000)
    matrix = correlations(np.array([profile.values[rows] for profile in numbers]))
    drawn = _neighbours_together(matrix[:MOST_DRAWN, :MOST_DRAWN])
    shades = matrix[np.ix_(drawn, drawn)]
    texts = [[f"{value:.2f}" for value in row] for row in shades]
    chart = Matrix(
        [shorten(names[position], 40) for position in drawn], shades, texts, ("column", "and", "correlation")
    )
    note = f"The {len(drawn)} strongest numbers. " if len(drawn) < len(names) else ""
    cards.append(Card("Correlation", [chart], note + "Blue is positive and red negative."))

    groups = [[names[position] for position in group] for group in _collinear_groups(matrix)]
    if not groups:
        return Section("Relations", cards), []
    table = Table(["Group", "Columns"], [(listed(group, 12), len(group)) for group in groups[:50]])
    cards.append(Card("Collinear groups", [table], f"Correlated beyond ±{COLLINEAR} with the first", size="full"))
    text = f"{counted(len(groups), 'group')} of collinear columns; the largest is {listed(groups[0])}."
    response = "All are kept: trees and penalised linear models cope, but share importance among them. To keep one:"
    setting = sample.drop_setting(groups[0][1:])
    return Section("Relations", cards), [Finding("collinear", text, response, setting)] if setting else []


def _collinear_groups(matrix: np.ndarray) -> list[np.ndarray]:
    """Each column in turn claims the free ones that follow it closely. Largest group first."""
    free, groups = np.ones(len(matrix), dtype=bool), []
    for position, row in enumerate(matrix):
        group = np.flatnonzero(free & (np.abs(row) >= COLLINEAR))
        if free[position] and len(group) > 1:
            groups.append(group)
            free[group] = False
    return sorted(groups, key=len, reverse=True)


def _neighbours_together(matrix: np.ndarray) -> list[int]:
    """An order in which each column is followed by the one most like it, so that groups show as blocks."""
    order, left = [0], list(range(1, len(matrix)))
    while left:
        order.append(left.pop(int(np.abs(matrix[order[-1], left]).argmax())))
    return order


def duplicate_findings(competition: Competition, cells: int) -> list[Finding]:
    """Count the rows that repeat a training row's inputs, looking at `cells` cells at most."""
    if any(competition.ids.name in table for table in competition.tables.values()):
        return []  # Rows that look alike here differ in their side tables.
    train, test = spread_rows(competition, cells // max(len(competition.kinds), 10))
    rows, groups = _duplicates(competition.rows, np.concatenate([train, test]))
    in_train = rows < competition.n_train
    sampled = len(train) + len(test) < competition.n_train + competition.n_test
    scope = f" in a sample of {len(train) + len(test):,}" if sampled else ""
    findings = []
    if repeats := int(in_train.sum()) - len(np.unique(groups[in_train])):
        labelled = pd.DataFrame(competition.labels[rows[in_train]], index=groups[in_train]).reset_index()
        conflicts = int(labelled.drop_duplicates()["index"].duplicated().sum())
        text = (
            f"Duplicates: {counted(repeats, 'training row')}{scope} ({percent(repeats / len(train))}) "
            f"with the same inputs as an earlier one, {conflicts:,} of them with another target."
        )
        findings.append(Finding("duplicates", text, "They are kept, since test rows can repeat in the same way."))
    if copies := int(np.isin(groups[~in_train], groups[in_train]).sum()):
        text = (
            f"{counted(copies, 'test row')}{scope} ({percent(copies / len(test))}) with the inputs of a training row."
        )
        findings.append(Finding("test duplicates", text, "The models predict them like any row; no label is copied."))
    return findings


def _duplicates(frame: pd.DataFrame, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` that equal another, and their groups. Each column sees only the rows that still have a twin."""
    groups = np.zeros(len(rows), dtype=np.int64)
    for name in frame:
        if not len(rows):
            break
        codes, levels = pd.factorize(frame[name].take(rows))
        groups = pd.factorize(groups * (len(levels) + 1) + codes + 1)[0]
        repeated = np.bincount(groups)[groups] > 1
        rows, groups = rows[repeated], groups[repeated]
    return rows, groups
