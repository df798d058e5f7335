"""Charts that several sections share."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from medalist.report.measures import fences, to_bins
from medalist.report.parts import Chart, Layer, number, percent, tip


def histogram(values: np.ndarray, test: np.ndarray | None = None, dates: bool = False, title: str = "") -> Chart:
    """Draw shares of rows. Outliers are gathered in a red bin at either end, so that they do not flatten the rest.

    Args:
        values: Of the training rows.
        test: Of the test rows, to draw as an outline.
        dates: Whether the values are milliseconds since 1970.
        title: Of the x axis.
    """
    groups = [group[~np.isnan(group)] for group in ([values] if test is None else [values, test])]
    edges, outlying = _edges(np.concatenate(groups))
    shares = [
        np.bincount(np.searchsorted(edges[1:-1], group, side="right"), minlength=len(edges) - 1) / max(len(group), 1)
        for group in groups
    ]
    ends = [spelt(edge, dates) for edge in edges.tolist()]
    spans = [f"{low} to {high}" for low, high in pairwise(ends)]
    for end in outlying:
        spans[end] = f"above {ends[-2]}" if end else f"below {ends[1]}"
    sides = ["rows"] if test is None else ["train rows", "test rows"]
    tips = [
        tip((title or "range", span), *zip(sides, map(percent, heights), strict=True))
        for span, heights in zip(spans, np.transpose(shares).tolist(), strict=True)
    ]
    layers = [Layer("bars", edges, 100 * shares[0], name="" if test is None else "train", tips=tips)]
    if test is not None:
        layers.append(Layer("steps", edges, 100 * shares[1], "amber", "test"))
    if outlying:
        middles, heights = (edges[:-1] + edges[1:])[outlying] / 2, np.max(shares, axis=0)[outlying]
        layers.append(Layer("dots", middles, 100 * heights, "red", "outliers"))
    return Chart(layers, title, "% of rows", "datetime" if dates else "linear", height=150 if test is not None else 240)


def trend(x: np.ndarray, y: np.ndarray, count: int, names: tuple[str, str], dates: bool = False) -> Layer:
    """Draw the mean of `y` in bins of `x` that hold about equally many rows.

    Args:
        x: Rows in which it is blank are left out.
        y: What to average.
        count: The most bins.
        names: What the tooltips call `x` and the mean.
        dates: Whether `x` is in milliseconds since 1970.
    """
    known = np.isfinite(x)
    bins = to_bins(x[known], count) - 1
    sizes = np.bincount(bins)
    ordered, stops = np.sort(x[known]), np.cumsum(sizes)
    means = np.bincount(bins, y[known]) / sizes
    spans = [span_of(low, high, dates) for low, high in zip(ordered[stops - sizes], ordered[stops - 1], strict=True)]
    return mean_line(ordered[stops - sizes // 2 - 1], means, sizes, spans, names)


def mean_line(
    x: np.ndarray, means: np.ndarray, sizes: np.ndarray, spans: Sequence[str], names: tuple[str, str]
) -> Layer:
    """Draw the means of some bins.

    Args:
        x: Where each bin is.
        means: Its mean.
        sizes: Its number of rows.
        spans: What it covers, in words.
        names: What the tooltips call a bin and its mean.
    """
    tips = [
        tip((names[0], span), (names[1], number(mean)), ("rows", f"{size:,}"))
        for span, mean, size in zip(spans, means.tolist(), sizes.tolist(), strict=True)
    ]
    return Layer("line", x, means, "green", tips=tips)


def spelt(value: float, dates: bool = False) -> str:
    """Spell a number, or a date that is given in milliseconds since 1970."""
    return str(np.datetime64(int(value), "ms").astype("M8[D]")) if dates else number(value)


def span_of(low: float, high: float, dates: bool = False) -> str:
    """Spell a range, or its one value."""
    return " to ".join(dict.fromkeys([spelt(low, dates), spelt(high, dates)]))


def diagonal(values: np.ndarray) -> Layer:
    """Draw the line y = x over the range of some values."""
    ends = [values.min(), values.max()]
    return Layer("rule", ends, ends, "grey")


def _edges(values: np.ndarray, count: int = 30) -> tuple[np.ndarray, list[int]]:
    """Bin edges, and which bins hold outliers."""
    low, high = fences(values)
    inside = values[(values >= low) & (values <= high)]
    first, last = inside.min(), inside.max()
    if first == last or (inside == inside.round()).all():
        step = np.ceil((last - first + 1) / count)  # whole numbers, or some bins would hold one more than others
        edges = first - 0.5 + step * np.arange((last - first) // step + 2)
    else:
        step = (last - first) / count
        edges = np.linspace(first, np.nextafter(last, np.inf), count + 1)
    below, above = values.min() < first, values.max() > last
    edges = np.concatenate([[edges[0] - step] * int(below), edges, [edges[-1] + step] * int(above)])
    return edges, [0] * int(below) + [-1] * int(above)
