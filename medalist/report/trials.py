"""The leaderboard, progress over time and the tuners' searches."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from medalist.competition.metrics.base import Metric
from medalist.model.trials.trial import Trial
from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Chart, Colour, Layer, Section, Table, counted, number, shorten

MOST_LISTED = 2000
MOST_SEARCHES = 8
MOST_PARAMETERS = 12
MOST_POINTS = 200


def is_current(trial: Trial) -> bool:
    """Whether its score can be compared with the others'."""
    return trial.status == "finished" and not trial.outdated and trial.score is not None


def best_first(trials: Sequence[Trial], metric: Metric) -> list[Trial]:
    return sorted(trials, key=lambda t: (not is_current(t), np.inf if t.score is None else metric.loss(t.score)))


def leaderboard_section(ranked: list[Trial], final: Trial, metric: Metric) -> Section:
    header = ["#", "Trial", metric.name, "Fold spread", "Seconds", "Kind", "Level", "Parameters"]
    listed = [trial for position, trial in enumerate(ranked) if position < MOST_LISTED or trial.key == final.key]
    # Long boards get shorter parameter lists, which keeps the page small.
    room = max(200, 400_000 // len(listed))
    rows = [_row(rank, trial, trial.key == final.key, room) for rank, trial in enumerate(listed, start=1)]
    note = "Each score is on the folds that chose the trial, so the best are a little flattered; the estimate is not."
    if len(listed) < len(ranked):
        note += f" The first {MOST_LISTED:,} of {len(ranked):,} are listed; leaderboard.csv has all."
    return Section("Leaderboard", [Card("", [Table(header, rows, sortable=True)], size="full")], note)


def _row(rank: int, trial: Trial, is_final: bool, room: int) -> list[Cell | str | float | None]:
    scores = [score for score in trial.split_scores if score is not None]
    tags = ["submitted"] * is_final + [trial.status] * (trial.status != "finished") + ["outdated"] * trial.outdated
    params = ", ".join(f"{name}={_spelt(value)}" for name, value in trial.params.items())
    about = "; ".join(filter(None, [trial.reason, trial.origin and f"from {trial.origin}", params]))
    return [
        rank if is_current(trial) else None,
        Cell(shorten(trial.name), tag=", ".join(tags)),
        Cell(number(trial.score, 5), trial.score) if trial.score is not None else None,
        Cell(f"± {number(spread := float(np.std(scores)), 2)}", spread) if len(scores) > 1 else None,
        Cell(f"{trial.seconds:,.1f}", trial.seconds),
        trial.kind,
        trial.level,
        Cell(shorten(about, 48), more=shorten(about, room) if len(about) > 48 else ""),
    ]


def progress_card(trials: Sequence[Trial], metric: Metric) -> Card:
    """Against worker time, since the clock also runs between one run and the next."""
    in_order = sorted(trials, key=lambda trial: trial.finished_at)
    spent = dict(zip(in_order, np.cumsum([trial.seconds for trial in in_order]), strict=True))
    scored = [trial for trial in in_order if is_current(trial)]
    x, y = np.array([spent[trial] for trial in scored]), np.array([trial.score for trial in scored], dtype=float)
    best = (np.maximum if metric.greater_is_better else np.minimum).accumulate(y)
    shown = _near_the_best(y, best[-1])
    start = int(shown.argmax())
    records = start + np.flatnonzero(np.diff(best[start:], prepend=np.inf))
    layers = [Layer("steps", [*x[records], x[-1]], best[records], "green", "best so far")]
    legend: list[tuple[str, Colour, bool]] = [("models", "blue", False), ("ensembles", "amber", True)]
    for name, colour, combines in legend:
        group = [i for i in np.flatnonzero(shown) if bool(scored[i].members) == combines]
        group = [group[i] for i in pick(len(group), 1000)]
        layers += [Layer("dots", x[group], y[group], colour, name, [_tip(scored[i]) for i in group])] if group else []
    note = "" if shown.all() else f"{counted(int((~shown).sum()), 'trial')} far behind not drawn"
    return Card("Best score over time", [Chart(layers, "worker seconds", metric.name, height=280)], note)


def tuning_section(ranked: list[Trial], metric: Metric) -> Section:
    searches = defaultdict(list)
    for trial in ranked:
        if trial.search and trial.point and is_current(trial):
            searches[trial.search].append(trial)
    cards = []
    for key, trials in [item for item in searches.items() if len(item[1]) > 1][:MOST_SEARCHES]:
        note = f"{trials[0].learner} search {key[:6]}, {counted(len(trials), 'trial')}"
        drawn = [trials[0], *(trials[1 + i] for i in pick(len(trials) - 1, MOST_POINTS))]
        for name in list(dict.fromkeys(name for trial in drawn for name in trial.point))[:MOST_PARAMETERS]:
            chart = _parameter_chart([trial for trial in drawn if name in trial.point], name, metric)
            cards.append(Card(shorten(name), [chart], note, size="third"))
    return Section("Tuning", cards, "Each searched parameter against the score. The best trial is amber.")


def _parameter_chart(trials: list[Trial], name: str, metric: Metric) -> Chart:
    values, scores = [trial.point[name] for trial in trials], [trial.score or 0.0 for trial in trials]
    chart = Chart([], y_title=metric.name, height=170)
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        if min(values) > 0 and max(values) > 100 * min(values):
            chart.x_scale = "log"
    else:
        choices, positions = np.unique([_spelt(value) for value in values], return_inverse=True)
        chart.x_names, values = [shorten(choice, 16) for choice in choices], positions.tolist()
    tips = [_tip(trial) for trial in trials]
    chart.layers = [
        Layer("dots", values[1:], scores[1:], tips=tips[1:]),
        Layer("dots", values[:1], scores[:1], "amber", tips=tips[:1]),
    ]
    return chart


def _near_the_best(scores: np.ndarray, best: float) -> np.ndarray:
    """One hopeless trial would squeeze the others into a line."""
    gaps = np.abs(scores - best)
    return gaps <= (6 * np.quantile(gaps, 0.75, method="lower") or np.inf)


def _tip(trial: Trial) -> str:
    return f"{shorten(trial.name)}\n{number(trial.score, 5)}"


def _spelt(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
