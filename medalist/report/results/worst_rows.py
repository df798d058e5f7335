"""The rows with the most loss, and what drove each prediction."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from medalist.report.measures import as_numbers, pick, to_bins
from medalist.report.parts import Card, Cell, Table, number, percent, shorten
from medalist.report.results.importance import Importance
from medalist.report.results.validated import Validated

WORST_ROWS = 20
ROWS_FITTED = 4000
FEATURES_FITTED = 16
CAUSES_SHOWN = 3
INPUTS_SHOWN = 3
INPUTS_KEPT = 12


def worst_rows_card(validated: Validated, importance: Importance) -> Card:
    """List the worst rows with their inputs, and the features that pulled each prediction away from its label."""
    c, positions = importance.columns.competition, validated.rows.positions
    assert positions is not None
    worst = pd.Series(validated.losses).nlargest(10 * WORST_ROWS).index.to_numpy()
    worst = worst[~pd.Index(positions[worst]).duplicated()][:WORST_ROWS]  # Repeated folds score a row several times.
    causes, note = _causes(validated, worst, importance)
    # Texts explain an error best.
    names = sorted(importance.input_columns(), key=lambda name: c.kinds[name] != "text")
    names = list(dict.fromkeys([c.group, *names] if c.group else names))[:INPUTS_KEPT]
    inputs = {name: c.column(name, "show").take(positions[worst]).tolist() for name in names}
    in_order = np.sort(worst)
    for name in importance.side_columns()[: INPUTS_KEPT // 2]:
        if (joined := importance.columns.values(name, validated.places[in_order])) is not None:
            inputs[name] = joined.take(np.searchsorted(in_order, worst)).tolist()
    rows = []
    for place, row in enumerate(worst):
        facts = [f"{shorten(name, 50)} = {_spelt(values[place], 300)}" for name, values in inputs.items()]
        lines = [shorten(fact, 110) for fact in facts[:INPUTS_SHOWN]]
        shown = Cell("", lines=lines, more=[fact for fact in facts if fact not in lines])
        rows.append(
            [shorten(c.ids.iloc[positions[row]]), *_verdict(validated, row), Cell("", lines=causes[place]), shown]
        )
    header = [shorten(c.ids.name or "id"), "Actual", "Predicted", "Pulled wrong by", "Inputs"]
    return Card("The worst rows", [Table(header, rows, wide=True)], note, size="full")


def _verdict(validated: Validated, row: int) -> tuple[str, str]:
    """The label and the prediction in words; with several targets, those of the one that is furthest off."""
    task, labels, answers = validated.rows.task, validated.rows.labels[row], validated.answers[row]
    if task.predicts_order:
        actual = ", ".join(
            f"{shorten(name, 24)} {number(value)}" for name, value in zip(task.targets, labels, strict=True)
        )
        return actual, f"percentile {100 * validated.said[row, 0]:.0f}"
    if task.levels:
        return number(labels[0]), " to ".join(map(number, answers))
    target = int(np.abs(validated.said[row] - validated.wanted[row]).argmax()) if len(labels) > 1 else 0
    prefix = f"{shorten(task.targets[target], 30)}: " * (len(labels) > 1)
    if not task.has_classes:
        return prefix + number(labels[target]), number(answers[target])
    actual = prefix + shorten(task.classes[int(labels[target])])
    if not task.predicts_probabilities:
        return actual, shorten(task.classes[validated.chosen[row, 0]])
    chances = answers if task.has_class_columns else np.array([1 - answers[target], answers[target]])
    return actual, f"{shorten(task.classes[chances.argmax()])} ({percent(chances.max())})"


def _causes(validated: Validated, worst: np.ndarray, importance: Importance) -> tuple[list[list[str]], str]:
    """An additive model of the submission's predictions stands in for it, which costs little for any learners."""
    rows = np.union1d(pick(len(validated), ROWS_FITTED), worst)
    columns: dict[str, pd.Series] = {}
    for name in list(importance.by_feature or importance.input_columns())[: 4 * FEATURES_FITTED]:
        if (
            len(columns) < FEATURES_FITTED
            and (values := importance.columns.values(name, validated.places[rows])) is not None
        ):
            columns[name] = values
    said, errors = validated.said[rows], validated.said[worst] - validated.wanted[worst]
    outputs = np.unique([errors.argmax(axis=1), errors.argmin(axis=1)])
    said, errors = said[:, outputs], errors[:, outputs]
    if not columns or not (variance := said.var(axis=0).sum()):
        return [[] for _ in worst], ""
    effects = additive_effects(columns, said)
    fit = 1 - (said - sum(effects.values())).var(axis=0).sum() / variance
    directions, at = errors / np.linalg.norm(errors, axis=1, keepdims=True).clip(1e-12), np.searchsorted(rows, worst)
    pulls = pd.DataFrame({name: (effect[at] * directions).sum(axis=1) for name, effect in effects.items()})
    causes = []
    for row, pull in zip(at, pulls.to_numpy(), strict=True):
        names = [pulls.columns[k] for k in np.argsort(-pull)[:CAUSES_SHOWN] if pull[k] > 0.1 * np.sqrt(variance)]
        lines = [f"{importance.label(name)} = {_spelt(columns[name].iloc[row], 40)}" for name in names]
        causes.append(lines or ["no single feature"])
    note = (
        "The features named are an approximation: they come from an additive model of the submission's predictions, "
        f"on {len(columns)} features, which explains {max(fit, 0):.0%} of their variance."
    )
    return causes, note


def additive_effects(columns: Mapping[str, pd.Series], values: np.ndarray) -> dict[str, np.ndarray]:
    """Fit a step function of each column by backfitting, and return what each adds to the mean, rows x outputs.

    Args:
        columns: The strongest first, since the earlier of two alike columns takes most of their effect.
        values: Rows x outputs.
    """
    bins = {
        name: to_bins(as_numbers(column), len(column) if isinstance(column.dtype, pd.CategoricalDtype) else 16)
        for name, column in columns.items()
    }
    effects, left = {name: np.zeros(values.shape) for name in bins}, values - values.mean(axis=0)
    for _ in range(4):
        for name, codes in bins.items():
            left += effects[name]
            # The added rows shrink a rare level, which would otherwise take the credit for its own rows.
            means = (
                np.column_stack([np.bincount(codes, output) for output in left.T]) / (np.bincount(codes) + 5)[:, None]
            )
            effects[name] = means[codes]
            left -= effects[name]
    return effects


def _spelt(value: object, length: int) -> str:
    if pd.isna(value):
        return "blank"
    if isinstance(value, float | np.floating):
        return number(float(value)) if abs(float(value)) >= 1000 else f"{value:.4g}"
    return shorten(str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else value, length)
