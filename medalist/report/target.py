"""The target: its distribution, and how it varies over the file's order, the ids and time."""

import numpy as np
import pandas as pd

from medalist.model.training.transforms import is_long_tailed
from medalist.report.measures import skew, to_bins
from medalist.report.parts import Card, Cell, Chart, Finding, Layer, Section, Table, number, percent, shorten
from medalist.report.plots import histogram, trend
from medalist.report.sample import Sample, as_numbers
from medalist.splitter.folds import Folds

IMBALANCE = 10
MOST_TARGETS = 6
MOST_CLASSES = 30


def target_section(sample: Sample, folds: Folds) -> tuple[Section, list[Finding]]:
    competition = sample.competition
    cards, findings = _values(sample) if competition.task.kind == "regression" else _classes(sample)
    orders = {"row order": sample.train.astype(float)}
    ids = pd.to_numeric(competition.ids.iloc[sample.rows], errors="coerce").to_numpy(float, na_value=np.nan)
    train_ids, test_ids = np.split(ids, [len(sample.train)])
    if np.isfinite(ids).all():
        # Ids that count up say the same as the row order.
        orders = ({} if (np.diff(train_ids) > 0).all() else orders) | {"id": train_ids}
    strengths = {}
    for name, positions in orders.items():
        strengths[name], card = _course(sample, f"By {name}", positions, dates=False)
        cards.append(card)
    for name in _time_columns(sample, folds):
        dates = competition.kinds[name] == "date"
        cards.append(
            _course(sample, f"Over {shorten(name)}", as_numbers(competition.rows[name], sample.train), dates)[1]
        )
    order = max(strengths, key=strengths.__getitem__)
    if strengths[order] > max(0.05, 25 / len(sample.train)):
        is_forecast = order == "id" and folds.kind.name == "random" and (test_ids > train_ids.max()).all()
        findings.append(_order_finding(order, strengths[order], str(competition.ids.name) if is_forecast else None))
    return Section("Target", cards), findings


def _time_columns(sample: Sample, folds: Folds) -> list[str]:
    kinds = sample.competition.kinds
    return [folds.kind.time] if folds.kind.time in kinds else sample.competition.columns("date")[:1]


def _values(sample: Sample) -> tuple[list[Card], list[Finding]]:
    competition = sample.competition
    cards: list[Card] = []
    findings: list[Finding] = []
    for name, labels in zip(competition.task.targets[:MOST_TARGETS], competition.labels.T, strict=False):
        values = labels[sample.train]
        note = (
            f"{number(labels.min())} to {number(labels.max())} · median {number(np.median(values))} · "
            f"skew {skew(values):.1f}"
        )
        cards.append(Card(shorten(name), [histogram(values)], note))
        if is_long_tailed(values) and not findings:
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
    rows = [
        (shorten(names[c]), counts[c], Cell(percent(counts[c] / len(labels)), bars=[counts[c] / max(counts.max(), 1)]))
        for c in shown
    ]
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


def _course(sample: Sample, title: str, positions: np.ndarray, dates: bool) -> tuple[float, Card]:
    strength, outcome = sample.strength(to_bins(positions, sample.bin_count))
    line = trend(positions, sample.outcomes[outcome], int(np.clip(len(positions) // 150, 4, 60)))
    overall = Layer("rule", np.asarray(line.x), np.full(np.size(line.x), sample.outcomes[outcome].mean()), "grey")
    chart = Chart([overall, line], y_title=shorten(outcome), x_scale="datetime" if dates else "linear", height=200)
    return strength, Card(title, [chart], f"Explains {percent(strength)} of the target's variance")


def _order_finding(order: str, strength: float, rising_id: str | None) -> Finding:
    """`rising_id` names the id if every test row's is beyond the training rows', which the folds ignore."""
    text = f"The target follows the training file's {order}, which explains {percent(strength)} of its variance."
    response = "Neither a row's position nor a row number is a feature, so the scores do not rest on it."
    if rising_id is None:
        return Finding("row order", text, response, serious=strength > 0.5)
    advice = " The test rows have later ids; if the id stands for time, delete folds.csv and set:"
    return Finding("row order", text, response + advice, f"Settings(splitter=TimeWindows({rising_id!r}))", serious=True)
