"""Charts that several sections share."""

import numpy as np

from medalist.report.measures import fences, to_bins
from medalist.report.parts import Chart, Layer, number, percent


def histogram(values: np.ndarray, test: np.ndarray | None = None, dates: bool = False, title: str = "") -> Chart:
    """Shares of rows. Outliers are gathered in a red bin at either end, so that they do not flatten the rest."""
    groups = [group[~np.isnan(group)] for group in ([values] if test is None else [values, test])]
    edges, outlying = _edges(np.concatenate(groups))
    shares = [
        np.bincount(np.searchsorted(edges[1:-1], group, side="right"), minlength=len(edges) - 1) / max(len(group), 1)
        for group in groups
    ]
    layers = [Layer("bars", edges, 100 * shares[0], name="" if test is None else "train")]
    if test is not None:
        layers.append(Layer("steps", edges, 100 * shares[1], "amber", "test"))
    if outlying:
        middles, heights = (edges[:-1] + edges[1:])[outlying] / 2, np.max(shares, axis=0)[outlying]
        tips = [f"{percent(height)} of rows lie further out" for height in heights]
        layers.append(Layer("dots", middles, 100 * heights, "red", "outliers", tips))
    return Chart(layers, title, "% of rows", "datetime" if dates else "linear", height=150 if test is not None else 240)


def trend(x: np.ndarray, y: np.ndarray, count: int, name: str = "") -> Layer:
    """The mean of `y` in each of `count` bins of `x`."""
    known = np.isfinite(x)
    bins = to_bins(x[known], count) - 1
    sizes = np.bincount(bins)
    middles = np.sort(x[known])[np.cumsum(sizes) - sizes // 2 - 1]
    means = np.bincount(bins, y[known]) / sizes
    tips = [f"{number(mean)} over {size:,} rows" for mean, size in zip(means, sizes, strict=True)]
    return Layer("line", middles, means, "green", name, tips)


def diagonal(values: np.ndarray) -> Layer:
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
