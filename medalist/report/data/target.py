"""The target: its distribution, and how it varies over the file's order, the ids and time."""

import numpy as np
import pandas as pd

from medalist.competition.scoring import group_codes
from medalist.model.training.transforms import is_long_tailed
from medalist.report.data.sample import Sample
from medalist.report.data.timeline import time_cards
from medalist.report.measures import skew, to_bins
from medalist.report.parts import Card, Chart, Finding, Layer, Section, Table, number, percent, share_cell, shorten
from medalist.report.plots import histogram, trend

IMBALANCE = 10
MOST_TARGETS = 6
MOST_CLASSES = 30


def target_section(sample: Sample) -> tuple[Section, list[Finding]]:
    """Draw the target, and say if it is skewed, imbalanced or follows the order of the rows."""
    competition, is_by_time = sample.competition, sample.folds.kind.name == "time"
    cards, findings = _classes(sample) if competition.task.has_classes else _values(sample)
    if (groups := group_codes(competition)) is not None:
        sizes = np.bincount(groups[: competition.n_train])
        chart = histogram(sizes[sizes > 0].astype(float), title="rows")
        chart.y_title = "% of groups"
        cards.append(Card(f"Rows in each {shorten(competition.group)}", [chart], f"{np.count_nonzero(sizes):,} groups"))
    orders = {"row order": sample.train.astype(float)}
    ids = pd.to_numeric(competition.ids.iloc[sample.rows], errors="coerce").to_numpy(float, na_value=np.nan)
    train_ids, test_ids = np.split(ids, [len(sample.train)])
    if np.isfinite(ids).all() and not is_by_time:
        # Ids that count up say the same as the row order.
        orders = ({} if (np.diff(train_ids) > 0).all() else orders) | {"id": train_ids}
    strengths = {}
    for name, positions in orders.items():
        strengths[name], card = _course(sample, name, positions)
        cards.append(card)
    order = max(strengths, key=strengths.__getitem__)
    # Time folds already allow for a target that changes as the file goes on.
    if strengths[order] > max(0.05, 25 / len(sample.train)) and not is_by_time:
        is_later = order == "id" and len(test_ids) and (test_ids > train_ids.max()).all()
        is_forecast = is_later and sample.folds.kind.name == "random"
        findings.append(_order_finding(order, strengths[order], str(competition.ids.name) if is_forecast else None))
    return Section("Target", [*cards, *time_cards(sample)]), findings


def _values(sample: Sample) -> tuple[list[Card], list[Finding]]:
    competition = sample.competition
    cards: list[Card] = []
    findings: list[Finding] = []
    for name, labels in zip(competition.task.targets[:MOST_TARGETS], competition.labels.T, strict=False):
        values = labels[sample.train]
        note = f"{number(labels.min())} to {number(labels.max())} · mean {number(labels.mean())}"
        cards.append(Card(shorten(name), [histogram(values)], note + _drawn_from(sample)))
        if competition.task.plain is competition.task and is_long_tailed(values) and not findings:
            response = (
                f"The models learn its logarithm, as {competition.metric.name} asks."
                if competition.metric.log_scale
                else "The default portfolio has a model that learns its logarithm; the ensemble keeps it if it helps."
            )
            findings.append(Finding("skew", f"The target {name} has a long tail (skew {skew(values):.1f}).", response))
    return cards, findings


def _classes(sample: Sample) -> tuple[list[Card], list[Finding]]:
    task, labels = sample.competition.task, sample.competition.labels
    if len(task.targets) > 1:
        title, header, names = "Targets", ["Target", "Positive rows", "Share"], task.targets
        counts = labels.sum(axis=0)
        others = len(labels) - counts
    else:
        title, header, names = shorten(task.targets[0]), ["Class", "Rows", "Share"], task.classes
        counts = np.bincount(labels[:, 0].astype(int), minlength=len(names))
        others = counts.max()
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_CLASSES])
    rows = [(shorten(names[c]), counts[c], share_cell(counts[c] / len(labels))) for c in shown]
    note = f"The {len(shown)} commonest of {len(names):,}" if len(shown) < len(names) else ""
    findings = []
    if (counts * IMBALANCE < others).any():
        rarest = counts.argmin()
        text = (
            f"The classes are imbalanced: {shorten(names[rarest])} has {percent(counts[rarest] / len(labels))} of rows."
        )
        response = "Classes keep their true shares in training; " + (
            f"the decision rule is fitted to {sample.competition.metric.name}."
            if sample.competition.metric.takes == "labels"
            else f"{sample.competition.metric.name} needs no threshold."
        )
        findings.append(Finding("imbalance", text, response))
    return [Card(title, [Table(header, rows)], note)], findings


def _course(sample: Sample, name: str, positions: np.ndarray) -> tuple[float, Card]:
    strength, outcome = sample.strength(to_bins(positions, sample.bin_count))
    line = trend(positions, sample.outcomes[outcome], int(np.clip(len(positions) // 150, 4, 60)), (name, outcome))
    overall = Layer("rule", np.asarray(line.x)[[0, -1]], [sample.outcomes[outcome].mean()] * 2, "grey")
    note = f"Explains {percent(strength)} of the target's variance{_drawn_from(sample)}"
    return strength, Card(f"By {name}", [Chart([overall, line], y_title=shorten(outcome))], note)


def _drawn_from(sample: Sample) -> str:
    return f" · drawn from a random {len(sample.train):,} rows" * (len(sample.train) < sample.competition.n_train)


def _order_finding(order: str, strength: float, rising_id: str | None) -> Finding:
    """`rising_id` names the id if every test row's is beyond the training rows', which the folds ignore."""
    text = f"The target follows the training file's {order}, which explains {percent(strength)} of its variance."
    response = "Neither a row's position nor a row number is a feature, so the scores do not rest on it."
    if rising_id is None:
        return Finding("row order", text, response)
    advice = " The test rows have later ids; if the id stands for time, delete folds.csv and set:"
    return Finding("row order", text, response + advice, f"Settings(splitter=TimeWindows({rising_id!r}))", serious=True)
