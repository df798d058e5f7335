"""What a page is made of. These hold plain text and numbers; only the templates know HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

Colour = Literal["blue", "amber", "green", "grey", "red"]


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    response: str
    """What medalist does about it."""
    setting: str = ""
    """The line of `config.py` that `response` leads up to."""
    serious: bool = False

    @property
    def action(self) -> str:
        return f"{self.response} {self.setting}".strip()


@dataclass
class Layer:
    """Bars and steps take bin edges as `x`. Cells are unit squares, shaded from -1 to 1 by `shades`."""

    mark: Literal["bars", "steps", "line", "rule", "dots", "cells"]
    x: ArrayLike
    y: ArrayLike
    colour: Colour = "blue"
    name: str = ""
    tips: Sequence[str] = ()
    shades: ArrayLike = ()
    texts: Sequence[str] = ()

    def data(self) -> dict[str, Any]:
        return vars(self) | {name: _rounded(getattr(self, name)) for name in ("x", "y", "shades")}


@dataclass
class Chart:
    layers: list[Layer]
    x_title: str = ""
    y_title: str = ""
    x_scale: Literal["linear", "log", "datetime"] = "linear"
    x_names: Sequence[str] = ()
    """Names for the positions 0, 1, 2 and so on, in place of numbers."""
    y_names: Sequence[str] = ()
    x_range: Sequence[float] = ()
    """By default that of the data."""
    height: int = 240

    def data(self) -> dict[str, Any]:
        return vars(self) | {"layers": [layer.data() for layer in self.layers]}


@dataclass
class Cell:
    """A table cell that is more than its text."""

    text: str
    order: float | None = None
    """What it sorts by."""
    bars: Sequence[float] = ()
    """Lengths from 0 to 1."""
    tag: str = ""
    more: str = ""
    """Shown when the cell is opened."""


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | float | Cell | None]]
    sortable: bool = False


@dataclass
class Card:
    title: str
    items: Sequence[Chart | Table | str]
    note: str = ""
    tags: Sequence[str] = ()
    size: Literal["third", "half", "full"] = "half"


@dataclass
class Section:
    title: str
    cards: list[Card]
    note: str = ""


@dataclass
class Headline:
    label: str
    value: str
    note: str = ""


@dataclass
class Page:
    title: str
    subtitle: str
    headlines: list[Headline]
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    opens_findings: bool = False
    """Whether routine findings start unfolded."""


def number(value: float | None, digits: int = 4) -> str:
    if value is None or np.isnan(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12 or (abs(value) < 1e12 and value == int(value)):
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(value: object, length: int = 60) -> str:
    text = str(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 4) -> str:
    shown = [shorten(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def ranking(header: Sequence[str], values: dict[str, float], most: int = 15) -> Table:
    """The largest shares, as bars."""
    top = sorted(values.items(), key=lambda item: -item[1])[:most]
    largest = max(values.values(), default=0) or 1
    return Table(header, [[shorten(name), Cell(percent(share), bars=[share / largest])] for name, share in top])


def heatmap(shades: np.ndarray, texts: list[str], names: Sequence[str], x_title: str = "", y_title: str = "") -> Chart:
    """A square matrix. `texts` runs row by row, and is printed in the cells where it fits."""
    y, x = np.indices(shades.shape).reshape(2, -1)
    tips = [f"{shorten(names[i])}\n{shorten(names[j])}\n{text}" for i, j, text in zip(y, x, texts, strict=True)]
    layer = Layer("cells", x, y, tips=tips, shades=shades.ravel(), texts=texts if len(names) <= 12 else ())
    short = [shorten(name, 20) for name in names]
    return Chart([layer], x_title, y_title, x_names=short, y_names=short, height=min(200 + 22 * len(names), 520))


def _rounded(values: ArrayLike) -> list[float | None]:
    """Exact to a small part of their range, which is all that a screen shows. JSON has no NaN."""
    array = np.asarray(values, dtype=np.float64)
    finite = np.isfinite(array)
    if finite.any() and (spread := np.ptp(array[finite])) > 0:
        smallest = np.abs(array[finite & (array != 0)]).min()  # which a log axis tells from zero
        array = array.round(min(4 - int(np.log10(min(spread, 100 * smallest))), 15))
    return [value if keep else None for value, keep in zip(array.tolist(), finite, strict=True)]
