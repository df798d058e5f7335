"""Where the submission goes wrong on the validation rows: pictures and tables for each kind of prediction."""

import numpy as np

from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Chart, Layer, Matrix, Table, percent, share_cell, shorten, tip
from medalist.report.plots import diagonal, histogram, trend
from medalist.report.results.validated import Validated

MOST_CELLS = 100_000
MOST_DRAWN_CLASSES = 11
MOST_LISTED_CLASSES = 30
MOST_TARGETS = 4


def error_cards(validated: Validated) -> list[Card]:
    """Draw whatever suits the task: a confusion matrix, calibration, coverage or residuals."""
    task = validated.rows.task
    some = validated.sample(MOST_CELLS // task.width)
    if task.predicts_order:
        return [_order(some)]
    if task.levels:
        return [_coverage(validated), _quantiles(some)]
    if not task.has_classes:
        return _residuals(some)
    cards = [_confusion(validated), _by_class(validated)]
    if task.predicts_probabilities:
        return [*cards, _calibration(some)]
    errors = some.chosen[:, 0] - some.rows.labels[:, 0]
    return [*cards, Card("Residuals", [histogram(errors, title="predicted − actual, in classes")])]


def _residuals(some: Validated) -> list[Card]:
    scale = ", log scale" if some.rows.metric.log_scale else ""
    dots, cards = pick(len(some), 1500), []
    for name, y, x in zip(some.rows.task.targets[:MOST_TARGETS], some.wanted.T, some.said.T, strict=False):
        line = trend(x, y, 20, (f"predicted{scale}", "mean actual"))
        line.name = "mean actual"
        scatter = Chart(
            [Layer("dots", x[dots], y[dots]), diagonal(x[dots]), line], f"predicted{scale}", f"actual{scale}"
        )
        cards.append(Card("Actual against predicted", [scatter], shorten(name)))
        cards.append(Card("Residuals", [histogram(x - y, title=f"predicted − actual{scale}")], shorten(name)))
    return cards


def _order(some: Validated) -> Card:
    """Each target's mean by the prediction's percentile: relevance should rise, and time to an event fall."""
    x_title = "percentile of the prediction" + " in its group" * (some.rows.groups is not None)
    charts = [
        Chart(
            [trend(100 * some.said[:, 0], values, 10, ("percentile", f"mean {name}"))], x_title, shorten(f"mean {name}")
        )
        for name, values in zip(some.rows.task.targets, some.rows.labels.T, strict=True)
    ]
    return Card("Actual against predicted order", charts, "Only the order of the predictions counts.", size="full")


def _coverage(validated: Validated) -> Card:
    levels, actual, answers = validated.rows.task.levels, validated.rows.labels, validated.answers
    below = (actual <= answers).mean(axis=0)
    rows = [
        (f"Below quantile {level:g}", share_cell(level), share_cell(share))
        for level, share in zip(levels, below, strict=True)
    ]
    if len(levels) > 1:
        inside = ((answers[:, 0] <= actual[:, 0]) & (actual[:, 0] <= answers[:, -1])).mean()
        rows.append(("Between the outer ones", share_cell(levels[-1] - levels[0]), share_cell(inside)))
    return Card("Coverage", [Table(["Labels", "Wanted", "Found"], rows)], "How often the label falls where it should")


def _quantiles(some: Validated) -> Card:
    middle, dots = some.said.mean(axis=1), pick(len(some), 1500)
    layers = [Layer("dots", middle[dots], some.wanted[dots, 0], name="actual")]
    for level, values in zip(some.rows.task.levels, some.said.T, strict=True):
        layers.append(trend(middle, values, 20, ("middle", f"mean quantile {level:g}")))
    layers[-1].name = "predicted quantiles"
    chart = Chart(layers, "middle of the predicted quantiles", shorten(some.rows.task.targets[0]))
    return Card("Actual against predicted", [chart])


def _by_class(validated: Validated) -> Card:
    """One row for each class, or for each of several yes-or-no targets."""
    task, actual, chosen = validated.rows.task, validated.rows.labels.astype(int), validated.chosen
    if len(task.targets) > 1:
        what, names = "Target", task.targets
        sizes, claimed, right = actual.sum(axis=0), chosen.sum(axis=0), (actual * chosen).sum(axis=0)
        loss = task.loss()
        losses = np.array([loss.per_row(actual[:, [t]], validated.answers[:, [t]]).sum() for t in range(len(names))])
    else:
        what, names, actual, chosen = "Class", task.classes, actual[:, 0], chosen[:, 0]
        sizes, claimed, right = (
            np.bincount(c, minlength=len(names)) for c in (actual, chosen, actual[actual == chosen])
        )
        losses = np.bincount(actual, validated.losses, len(names))
    shown = np.argsort(-losses, kind="stable")[:MOST_LISTED_CLASSES]
    rows = [
        (
            shorten(names[c], 40),
            sizes[c],
            *(
                Cell(percent(right[c] / total[c]), right[c] / total[c]) if total[c] else None
                for total in (sizes, claimed)
            ),
            share_cell(losses[c] / (losses.sum() or 1)),
        )
        for c in shown
    ]
    note = f"The {len(shown)} with the most loss, of {len(names):,}" * (len(shown) < len(names))
    table = Table([what, "Rows", "Recall", "Precision", "Share of loss"], rows, sortable=True, wide=True)
    return Card(f"Error by {what.lower()}", [table], note)


def _confusion(validated: Validated) -> Card:
    task, metric = validated.rows.task, validated.rows.metric
    actual, predicted = validated.rows.labels.astype(int).ravel(), validated.chosen.ravel()
    note = f"Actual classes are rows, and predicted ones columns. {percent((actual == predicted).mean())} right"
    note += f", as decoded for {metric.name}" if metric.takes == "labels" else ", taking the likeliest class"
    note += f", over all {len(task.targets)} targets." if len(task.targets) > 1 else "."

    shown = np.sort(np.argsort(-np.bincount(actual, minlength=len(task.classes)), kind="stable")[:MOST_DRAWN_CLASSES])
    names = [shorten(task.classes[position], 40) for position in shown] + ["(others)"] * (
        len(shown) < len(task.classes)
    )
    place = np.full(len(task.classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[actual] * len(names) + place[predicted], minlength=len(names) ** 2).reshape(
        len(names), -1
    )
    shades, texts = counts / counts.sum(axis=1, keepdims=True).clip(1), [[f"{n:,}" for n in row] for row in counts]
    return Card("Confusion matrix", [Matrix(names, shades, texts, ("actual", "predicted", "rows"))], note)


def _calibration(some: Validated) -> Card:
    bins = (some.said.ravel().clip(0, 1) * 10).astype(int).clip(max=9)
    sizes = np.bincount(bins)
    used = np.flatnonzero(sizes)
    x, y = (np.bincount(bins, values.ravel())[used] / sizes[used] for values in (some.said, some.wanted))
    tips = [
        tip(("mean probability", percent(said)), ("came true", percent(found)), ("predictions", f"{size:,}"))
        for said, found, size in zip(x, y, sizes[used], strict=True)
    ]
    layers = [diagonal(np.array([0, 1])), Layer("line", x, y, "green", tips=tips)]
    chart = Chart(layers, "predicted probability", "share that came true")
    return Card("Calibration", [chart], "On the diagonal, probabilities mean what they say.")
