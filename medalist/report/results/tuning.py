"""What the tuners' searches found."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from medalist.competition.metrics.base import Metric
from medalist.model.trials.trial import Trial
from medalist.report.measures import explained, pick, to_bins
from medalist.report.parts import Card, Cell, Chart, Layer, Section, Table, counted, number, shorten
from medalist.report.results.leaderboard import is_current, trial_tip

FEWEST_DRAWN = 10
"""Fewer trials than this say nothing about a parameter."""
SEARCHES_DRAWN = 4
PARAMETERS_DRAWN = 3
MOST_POINTS = 200


def tuning_section(ranked: list[Trial], metric: Metric) -> Section:
    """List the searches, and draw the parameters that mattered most in the longer ones.

    Args:
        ranked: All trials, the best first.
        metric: What scored them.
    """
    searches = defaultdict(list)
    for trial in ranked:
        if trial.search and trial.point and is_current(trial):
            searches[trial.search].append(trial)
    long = [trials for trials in searches.values() if len(trials) >= FEWEST_DRAWN]
    if not long:
        return Section("Tuning", [])
    rows = [
        (
            shorten(trials[0].name),
            len(trials),
            *(number(trial.score, 5) for trial in (trials[0], trials[len(trials) // 2])),
        )
        for trials in searches.values()
    ]
    cards = [Card("", [Table(["Best trial of a search", "Trials", "Best", "Median"], rows)], size="full")]
    for trials in long[:SEARCHES_DRAWN]:
        note = f"{trials[0].learner}, {counted(len(trials), 'trial')}"
        drawn = [trials[0], *(trials[1 + i] for i in pick(len(trials) - 1, MOST_POINTS))]
        names = sorted(drawn[0].point, key=lambda name: -_influence(drawn, name))
        for name in names[:PARAMETERS_DRAWN]:
            picture = _picture([trial for trial in drawn if name in trial.point], name, metric)
            cards.append(Card(shorten(name.removeprefix("learner.")), [picture], note, size="third"))
    note = f"The parameters that mattered most, in searches of {FEWEST_DRAWN} trials or more. The best trial is amber."
    return Section("Tuning", cards, note)


def _influence(trials: list[Trial], name: str) -> float:
    """How much of the trials' order a parameter explains."""
    values = [trial.point.get(name) for trial in trials]
    bins = to_bins(np.array(values, float), 4) if _are_numbers(values) else pd.factorize(pd.Series(map(str, values)))[0]
    return float(explained(bins, np.arange(len(trials))[None] - (len(trials) - 1) / 2)[0])


def _picture(trials: list[Trial], name: str, metric: Metric) -> Chart | Table:
    values, scores = [trial.point[name] for trial in trials], [trial.score or 0.0 for trial in trials]
    if not _are_numbers(values):
        by_choice = pd.Series(scores).groupby([shorten(value, 30) for value in values], sort=False)
        rows = [(choice, len(own), Cell(number(own.iloc[0], 5), own.iloc[0])) for choice, own in by_choice]
        return Table(["Choice", "Trials", "Best"], rows)
    label = name.removeprefix("learner.")
    tips = [trial_tip(trial, metric, (label, number(value))) for trial, value in zip(trials, values, strict=True)]
    layers = [
        Layer("dots", values[1:], scores[1:], tips=tips[1:]),
        Layer("dots", values[:1], scores[:1], "amber", tips=tips[:1]),
    ]
    is_spread = min(values) > 0 and max(values) > 100 * min(values)
    return Chart(layers, y_title=metric.name, x_scale="log" if is_spread else "linear", height=170)


def _are_numbers(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
