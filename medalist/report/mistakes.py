"""Where the submission goes wrong on the validation rows."""

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.report.measures import pick
from medalist.report.parts import Card, Cell, Chart, Layer, Section, Table, heatmap, percent, shorten
from medalist.report.plots import diagonal, histogram, trend

MOST_ROWS = 100_000
MOST_CLASSES = 20
MOST_TARGETS = 4
WORST_ROWS = 20


def mistake_section(
    competition: Competition, rows: np.ndarray, predictions: np.ndarray, decoded: np.ndarray, columns: list[str]
) -> Section:
    """`predictions` and `decoded` are for the training rows `rows`; `columns` are shown beside the worst."""
    task, takes = competition.task, competition.metric.takes
    if task.kind == "regression" or takes == "probabilities":
        predictions = decoded
    labels = competition.labels[rows]
    some = pick(len(rows), MOST_ROWS // task.width)
    if task.kind == "regression":
        cards = _residuals(competition, labels[some], predictions[some])
    else:
        chosen = decoded if takes == "labels" else _likeliest(competition, predictions)
        cards = [_confusion(competition, labels, chosen[:, : len(task.targets)])]
        if task.predicts_probabilities:
            cards.append(_calibration(task.ideal(labels[some]), predictions[some]))
        else:
            errors = chosen[some, 0] - labels[some, 0]
            cards.append(Card("Residuals", [histogram(errors, title="predicted − actual, in classes")]))
    cards.append(_worst_rows(competition, rows, predictions, columns))
    return Section("Errors", cards, "The submission's out-of-fold predictions against the labels.")


def _likeliest(competition: Competition, predictions: np.ndarray) -> np.ndarray:
    if competition.task.kind == "multiclass":
        return predictions.argmax(axis=1)[:, None]
    return predictions.round().clip(0, len(competition.task.classes) - 1)


def _residuals(competition: Competition, labels: np.ndarray, predictions: np.ndarray) -> list[Card]:
    metric, targets = competition.metric, competition.task.targets
    actual, predicted = metric.to_working(labels), metric.to_working(predictions)
    scale = ", log scale" if metric.log_scale else ""
    dots = pick(len(labels), 1500)
    cards = []
    for name, y, x in zip(targets[:MOST_TARGETS], actual.T, predicted.T, strict=False):
        layers = [Layer("dots", x[dots], y[dots]), diagonal(x[dots]), trend(x, y, 20, "mean actual")]
        scatter = Chart(layers, f"predicted{scale}", f"actual{scale}")
        cards.append(Card("Actual against predicted", [scatter], shorten(name)))
        cards.append(Card("Residuals", [histogram(x - y, title=f"predicted − actual{scale}")], shorten(name)))
    return cards


def _confusion(competition: Competition, labels: np.ndarray, chosen: np.ndarray) -> Card:
    task, metric = competition.task, competition.metric
    actual, predicted = labels.astype(int).ravel(), chosen.astype(int).ravel()
    note = f"{percent((actual == predicted).mean())} right"
    note += f", as decoded for {metric.name}" if metric.takes == "labels" else ", taking the likeliest class"
    note += f", over all {len(task.targets)} targets" if len(task.targets) > 1 else ""

    shown = np.sort(np.argsort(-np.bincount(actual, minlength=len(task.classes)), kind="stable")[:MOST_CLASSES])
    names = [task.classes[position] for position in shown] + ["(others)"] * (len(shown) < len(task.classes))
    place = np.full(len(task.classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[actual] * len(names) + place[predicted], minlength=len(names) ** 2)
    matrix = counts.reshape(len(names), -1)
    shades = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    return Card("Confusion matrix", [heatmap(shades, [f"{n:,}" for n in counts], names, "predicted", "actual")], note)


def _calibration(outcomes: np.ndarray, probabilities: np.ndarray) -> Card:
    bins = (probabilities.ravel().clip(0, 1) * 10).astype(int).clip(max=9)
    sizes = np.bincount(bins)
    used = np.flatnonzero(sizes)
    x, y = (np.bincount(bins, values.ravel())[used] / sizes[used] for values in (probabilities, outcomes))
    tips = [
        f"said {percent(a)}, was {percent(b)}\n{n:,} predictions" for a, b, n in zip(x, y, sizes[used], strict=True)
    ]
    layers = [diagonal(np.array([0, 1])), Layer("line", x, y, "green", tips=tips)]
    chart = Chart(layers, "predicted probability", "share that came true", height=280)
    return Card("Calibration", [chart], "On the diagonal, probabilities mean what they say")


def _worst_rows(competition: Competition, rows: np.ndarray, predictions: np.ndarray, columns: list[str]) -> Card:
    task, metric, labels = competition.task, competition.metric, competition.labels[rows]
    if task.kind == "multiclass":
        errors = 1 - np.take_along_axis(predictions, labels.astype(int), axis=1)
    elif task.kind == "regression":
        errors = np.abs(metric.to_working(predictions) - metric.to_working(labels))
    else:
        errors = np.abs(predictions - labels)
    worst = pd.Series(errors.max(axis=1)).nlargest(10 * WORST_ROWS).index.to_numpy()
    worst = worst[~pd.Index(rows[worst]).duplicated()][:WORST_ROWS]  # repeated folds score a row several times

    several = len(task.targets) > 1
    inputs = competition.rows[columns].iloc[rows[worst]]
    table = []
    for position, values in zip(worst, inputs.itertuples(index=False, name=None), strict=True):
        target = errors[position].argmax()
        verdict = _verdict(competition, labels[position, target], predictions[position], target)
        identity = [shorten(competition.ids.iloc[rows[position]]), *[shorten(task.targets[target])] * several]
        table.append([*identity, *verdict, *map(_cell, values)])
    header = [shorten(competition.ids.name or "id"), *["Target"] * several, "Actual", "Predicted"]
    return Card("The worst rows", [Table([*header, *(shorten(name, 24) for name in columns)], table)], size="full")


def _verdict(competition: Competition, label: float, predicted: np.ndarray, target: int) -> list[str | float]:
    task = competition.task
    if task.kind == "regression":
        return [label, float(predicted[target])]
    actual = shorten(task.classes[int(label)])
    if task.kind == "ordinal":
        return [actual, shorten(task.classes[int(_likeliest(competition, predicted)[0])])]
    chances = predicted if task.kind == "multiclass" else np.array([1 - predicted[target], predicted[target]])
    return [actual, f"{shorten(task.classes[chances.argmax()])} ({percent(chances.max())})"]


def _cell(value: object) -> Cell | float | None:
    if pd.isna(value):
        return None
    if isinstance(value, float):
        return value
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
    return Cell(shorten(text, 48), more=shorten(text, 600) if len(text) > 48 else "")
