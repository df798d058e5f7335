"""What the submission is made of: its members, and how alike they are."""

import numpy as np
import pandas as pd

from medalist.competition.metrics.base import Metric
from medalist.model.trials.trial import Trial
from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Matrix, Table, counted, number, share_cell, shorten
from medalist.report.results.leaderboard import is_current

MOST_MEMBERS = 60
MOST_CORRELATED = 10
MOST_VALUES_READ = 10_000_000


def shares(trial: Trial, by_key: dict[str, Trial]) -> list[tuple[Trial, float]]:
    """Its members, heaviest first, with weights that add up to one. A stacker's inputs count equally."""
    weights = {key: abs(weight) for key, weight in trial.members.items() if key in by_key}
    total = sum(weights.values())
    members = [(by_key[key], weight / total if total else 1 / len(weights)) for key, weight in weights.items()]
    return sorted(members, key=lambda member: -member[1])


def lineage(final: Trial, by_key: dict[str, Trial]) -> dict[Trial, float]:
    """Every trial under the final one, from the top level down, with the share of the whole that flows through it."""
    found: dict[Trial, float] = {}
    layer = {final: 1.0}
    while layer:
        below: dict[Trial, float] = {}
        for trial, weight in layer.items():
            found[trial] = found.get(trial, 0) + weight
            for member, share in shares(trial, by_key):
                below[member] = below.get(member, 0) + weight * share
        layer = below
    return found


def members_card(final: Trial, family: dict[Trial, float], by_key: dict[str, Trial]) -> Card:
    """List the trials in the submission with their weights, level by level."""
    groups = [(parent, members) for parent in family if (members := shares(parent, by_key))] or [(final, [(final, 1)])]
    rows = []
    for parent, members in groups:
        is_stack, within = parent.kind == "stack", shorten(parent.name)
        for member, share in members:
            name = Cell(shorten(member.name), tag="" if is_stack or parent is final else f"in {within}")
            weight = f"into {within}" if is_stack else share_cell(share, members[0][1])
            rows.append((name, Cell(number(member.score, 5), member.score), weight))
    note = f"{final.name}, level {final.level}"
    if len(rows) > MOST_MEMBERS:
        note += f"; the first {MOST_MEMBERS} of {counted(len(rows), 'member')}"
    return Card("In the submission", [Table(["Member", "Score", "Weight"], rows[:MOST_MEMBERS])], note)


def correlation_cards(family: dict[Trial, float], ranked: list[Trial], metric: Metric, size: int) -> list[Card]:
    """The submission's own models, then each other learner's best. `size` is that of one trial's predictions."""
    models = [trial for trial in ranked if is_current(trial) and trial.kind != "ensemble"]
    used = sorted((trial for trial in models if trial in family), key=lambda trial: -family[trial])
    leaders = {trial.learner: trial for trial in reversed(models)}
    chosen = list(dict.fromkeys([*used, *(trial for trial in models if leaders[trial.learner] is trial), *models]))
    chosen = chosen[: int(np.clip(MOST_VALUES_READ // size, 3, MOST_CORRELATED))]
    if len(chosen) < 3:
        return []
    samples = np.array([_centred_sample(trial.predictions.valid, metric) for trial in chosen])
    # A trial that lacks some splits is compared on the rows that both have.
    matrix = pd.DataFrame(samples.T).corr().fillna(0).to_numpy()
    shades = (matrix - matrix.min()) / (np.ptp(matrix) or 1)
    texts = [[f"{value:.2f}" for value in row] for row in matrix]
    chart = Matrix([shorten(trial.name, 40) for trial in chosen], shades, texts, ("trial", "and", "correlation"))
    return [Card("Correlation between trials", [chart], "Of their out-of-fold predictions. Pale pairs blend best.")]


def _centred_sample(predictions: np.ndarray, metric: Metric) -> np.ndarray:
    """Without each column's mean, on which any two models agree."""
    values = metric.to_working(predictions[pick(len(predictions), max(30_000 // predictions.shape[1], 100))])
    return (values - np.nan_to_num(pd.DataFrame(values).mean().to_numpy())).ravel()
