"""The leaderboard, and progress over time."""

from collections.abc import Mapping, Sequence

import numpy as np

from medalist.competition.metrics.base import Metric
from medalist.model.trials.trial import Trial
from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Chart, Colour, Layer, Section, Table, counted, number, shorten, tip
from medalist.report.results.recipes import Recipes

MOST_LISTED = 2000
MOST_FACTS = 3


def is_current(trial: Trial) -> bool:
    """Whether it finished with a score, and the code and data behind it still stand."""
    return trial.status == "finished" and not trial.outdated and trial.score is not None


def leaderboard_section(
    ranked: list[Trial], final: Trial, metric: Metric, recipes: Recipes, fewer_splits: Mapping[Trial, str], note: str
) -> Section:
    """List the trials, each with its code.

    Args:
        ranked: The best first.
        final: The submitted trial.
        metric: What scored them.
        recipes: Writes their code.
        fewer_splits: A tag for each trial that was not validated on every split.
        note: Why the submission ranks where it does.
    """
    header = ["#", "Trial", metric.name, "Fold spread", "Seconds", "Code"]
    listed = [trial for position, trial in enumerate(ranked) if position < MOST_LISTED or trial.key == final.key]
    rows = []
    for rank, trial in enumerate(listed, start=1):
        tags = ["submitted" * (trial.key == final.key), trial.status * (trial.status != "finished")]
        tags += ["outdated" * trial.outdated, "imported" * (trial.kind == "imported"), fewer_splits.get(trial, "")]
        scores = [score for score in trial.split_scores if score is not None]
        rows.append(
            (
                rank if is_current(trial) else None,
                Cell(shorten(trial.name), tag=", ".join(filter(None, tags))),
                Cell(number(trial.score, 5), trial.score) if trial.score is not None else None,
                Cell(f"± {number(spread := float(np.std(scores)), 2)}", spread) if len(scores) > 1 else None,
                Cell(f"{trial.seconds:,.1f}", trial.seconds),
                Cell(_about(trial), code=recipes.code(trial)),
            )
        )
    if fewer_splits:
        note += " A trial that lacks some splits is ranked by its lead on those it has."
    if len(listed) < len(ranked):
        note += f" The first {MOST_LISTED:,} of {len(ranked):,} are listed; leaderboard.csv has all."
    return Section("Leaderboard", [Card("", [Table(header, rows, sortable=True, wide=True)], size="full")], note)


def _about(trial: Trial) -> str:
    """What sets it apart, in words, so that nobody takes it for code. Its own arguments say more than defaults."""
    if trial.reason or trial.kind == "imported":
        return shorten(trial.reason or f"predictions from {trial.origin or 'a file'}", 120)
    given = {*trial.recipe, *(learner if isinstance(learner := trial.recipe.get("learner"), dict) else ())}
    facts = [f"from {trial.origin}"] * bool(trial.origin) + [f"on {counted(len(trial.members), 'trial')}"] * bool(
        trial.members
    )
    # A model's options come last among its parameters, and tell more than its learner's.
    for name, value in sorted(trial.params.items(), key=lambda item: item[0] not in trial.recipe):
        if name in given or not trial.recipe:
            value = (
                value.get("$object") or value.get("$spec", "…").rpartition(".")[2] if isinstance(value, dict) else value
            )
            facts.append(f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}")
    shown = [shorten(fact, 40) for fact in facts[:MOST_FACTS]] + ["…"] * (len(facts) > MOST_FACTS)
    return " · ".join(shown) or "defaults"


def progress_card(trials: Sequence[Trial], metric: Metric) -> Card:
    """Draw the scores against worker time, since the clock also runs between one run and the next."""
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
        layers += (
            [Layer("dots", x[group], y[group], colour, name, [trial_tip(scored[i], metric) for i in group])]
            if group
            else []
        )
    note = "" if shown.all() else f"{counted(int((~shown).sum()), 'trial')} far behind not drawn"
    return Card("Best score over time", [Chart(layers, "worker seconds", metric.name, height=280)], note)


def trial_tip(trial: Trial, metric: Metric, *facts: tuple[str, str]) -> str:
    """Make a tooltip with a trial's name, its score and any further facts."""
    return tip(("trial", shorten(trial.name)), (metric.name, number(trial.score, 5)), *facts)


def _near_the_best(scores: np.ndarray, best: float) -> np.ndarray:
    """One hopeless trial would squeeze the others into a line."""
    gaps = np.abs(scores - best)
    return gaps <= (6 * np.quantile(gaps, 0.75, method="lower") or np.inf)
