"""What a page is made of. These hold plain text and numbers; only the templates know HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

Colour = Literal["blue", "amber", "green", "grey", "red"]


@dataclass(frozen=True)
class Finding:
    """Something that the data shows.

    Args:
        kind: Its name, such as "leak" or "drift".
        text: What was found.
        response: What medalist does about it.
        setting: The line of `config.py` that `response` leads up to.
        serious: Whether it puts the estimate in doubt.
    """

    kind: str
    text: str
    response: str = ""
    setting: str = ""
    serious: bool = False

    @property
    def action(self) -> str:
        """The response and its setting as one line."""
        return f"{self.response} {self.setting}".strip()

    def __str__(self) -> str:
        return f"{self.text} {self.action}".strip()


@dataclass(frozen=True)
class Step:
    """Something to try next.

    Args:
        text: What to do, and why.
        command: The command that `text` leads up to.
    """

    text: str
    command: str = ""

    def __str__(self) -> str:
        return f"{self.text} `{self.command}`" if self.command else self.text


@dataclass(frozen=True)
class Code:
    """Python to paste at the end of `config.py`.

    Args:
        paragraphs: A page stores each distinct one once, since trials share long lists of features.
        note: What to know before running it, or why there is no code.
    """

    paragraphs: tuple[str, ...] = ()
    note: str = ""

    def __str__(self) -> str:
        return "\n\n".join(self.paragraphs)


@dataclass
class Layer:
    """One kind of mark in a chart.

    Args:
        mark: How it is drawn.
        x: Positions; for bars and steps, the edges of the bins.
        y: Heights.
        colour: Of the marks.
        name: Its entry in the legend, if it has one.
        tips: The tooltip of each mark.
    """

    mark: Literal["bars", "steps", "line", "rule", "dots", "cells"]
    x: ArrayLike
    y: ArrayLike
    colour: Colour = "blue"
    name: str = ""
    tips: Sequence[str] = ()

    def data(self) -> dict[str, Any]:
        """Return it as plain JSON."""
        return vars(self) | {"x": _rounded(self.x), "y": _rounded(self.y)}


@dataclass
class Chart:
    """Layers on shared axes.

    Args:
        layers: From the back to the front.
        x_title: Shown below.
        y_title: Shown above.
        x_scale: Dates are in milliseconds since 1970.
        y_names: Names for the positions 0, 1, 2 and so on, in place of numbers.
        x_range: By default that of the data.
        height: In pixels.
    """

    layers: list[Layer]
    x_title: str = ""
    y_title: str = ""
    x_scale: Literal["linear", "log", "datetime"] = "linear"
    y_names: Sequence[str] = ()
    x_range: Sequence[float] = ()
    height: int = 240

    def data(self) -> dict[str, Any]:
        """Return it as plain JSON."""
        return vars(self) | {"layers": [layer.data() for layer in self.layers]}


@dataclass
class Matrix:
    """A square of shaded cells, whose columns repeat its rows.

    Args:
        names: Of the rows.
        shades: From -1, red, to 1, blue.
        texts: Printed in the cells that have room.
        labels: What a cell's tooltip calls its row, its column and its text.
    """

    names: Sequence[str]
    shades: np.ndarray
    texts: Sequence[Sequence[str]]
    labels: tuple[str, str, str]

    @property
    def is_numbered(self) -> bool:
        """Whether the columns are headed by the rows' numbers, since the names would not fit."""
        return max(map(len, self.names)) > max(2, 24 // len(self.names))


@dataclass
class Cell:
    """A table cell that is more than its text.

    Args:
        text: What it shows.
        order: What it sorts by.
        bars: Lengths from 0 to 1.
        tag: A label beside the text.
        lines: Shown below the text, one under the other.
        more: Lines that are shown once the cell is opened.
        code: What the cell's button shows.
    """

    text: str
    order: float | None = None
    bars: Sequence[float] = ()
    tag: str = ""
    lines: Sequence[str] = ()
    more: Sequence[str] = ()
    code: Code | None = None


@dataclass
class Table:
    """Rows under a header.

    Args:
        header: The columns' names.
        rows: Of strings, numbers and cells. None is a blank number.
        sortable: Whether a click on a name sorts by it.
        wide: Whether a phone should show each row as a block, with the names beside the values.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    sortable: bool = False
    wide: bool = False


@dataclass
class Card:
    """A box in a section.

    Args:
        title: May be empty.
        items: A string is shown as a quotation.
        note: Shown under the title.
        tags: Labels beside the title.
        size: Its share of a wide page's width.
    """

    title: str
    items: Sequence[Chart | Table | Matrix | Code | str]
    note: str = ""
    tags: Sequence[str] = ()
    size: Literal["third", "half", "full"] = "half"


@dataclass
class Section:
    """Cards under a heading.

    Args:
        title: One word, which the menu shows too.
        cards: With none, the section is left out.
        note: Shown under the title.
    """

    title: str
    cards: list[Card]
    note: str = ""


@dataclass
class Headline:
    """A figure at the top of the page.

    Args:
        label: Shown above.
        value: Shown large.
        note: Shown below.
    """

    label: str
    value: str
    note: str = ""


@dataclass
class Page:
    """All that a document shows.

    Args:
        title: The heading.
        subtitle: The target and the metric.
        headlines: The figures at the top.
        findings: The serious ones lead the page.
        sections: In order.
        steps: What to try next.
        remark: A few sentences under the figures.
        opens_findings: Whether routine findings start unfolded.
    """

    title: str
    subtitle: str
    headlines: list[Headline]
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    remark: str = ""
    opens_findings: bool = False


def number(value: float | None, digits: int = 4) -> str:
    """Spell a number with some significant digits, or a dash for a blank."""
    if value is None or value != value:
        return "–"
    if abs(value) < 1e12 and (abs(value) >= 10 ** (digits - 1) - 0.5 or value == int(value)):
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}"


def percent(share: float) -> str:
    """Spell a share with one decimal at most."""
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    """Spell a count with its noun, such as "2 trials"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(value: object, length: int = 60) -> str:
    """Cut a value's text to a length."""
    text = str(value)
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names with commas and "and", and count the rest."""
    shown = [shorten(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def tip(*facts: tuple[str, str]) -> str:
    """Make a tooltip with one labelled value a line."""
    return "\n".join(f"{shorten(label)}: {value}" for label, value in facts)


def share_cell(share: float, full: float = 1.0) -> Cell:
    """Make a percentage with a bar, which is full at the share `full`."""
    return Cell(percent(share), share, [share / (full or 1)])


def ranking(header: Sequence[str], shares: Mapping[str, float], most: int = 15) -> Table:
    """List the largest shares, as bars."""
    top = sorted(shares.items(), key=lambda item: -item[1])[:most]
    return Table(header, [[shorten(name), share_cell(share, top[0][1])] for name, share in top])


def _rounded(values: ArrayLike) -> list[float | None]:
    """Exact to a small part of their range, which is all that a screen shows. JSON has no NaN."""
    array = np.asarray(values, dtype=np.float64)
    finite = np.isfinite(array)
    if finite.any() and (spread := np.ptp(array[finite])) > 0:
        smallest = np.abs(array[finite & (array != 0)]).min()  # which a log axis tells from zero
        array = array.round(min(5 - int(np.log10(min(spread, 100 * smallest))), 15))
    return [value if keep else None for value, keep in zip(array.tolist(), finite, strict=True)]
