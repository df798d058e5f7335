"""The scale of the submission's numbers and the spelling of its labels, both following the sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.files.table import listed
from medalist.competition.inference.classes import NO_AND_YES, is_no_and_yes
from medalist.competition.inference.durations import DurationFormat
from medalist.competition.inference.numbers import NumberFormat, magnitude
from medalist.competition.inference.values import Format
from medalist.competition.strings import as_floats, contains, extract
from medalist.runtime.errors import InputError

_AFFIXED = r"^(?P<prefix>[$€£¥₹₩]?)(?P<number>-?\d+(?:\.\d+)?)(?:,\d+)?(?P<suffix> ?[%$€£\pL°]*)$"


@dataclass(frozen=True)
class NumberStyle:
    """How the submission spells a number.

    Args:
        scale: The factor by which it is multiplied.
        prefix: What comes before it, such as a currency sign.
        suffix: What comes after it, such as a per cent sign or a unit.
        is_clock: Whether it is seconds, written as hours, minutes and seconds.
    """

    scale: float = 1.0
    prefix: str = ""
    suffix: str = ""
    is_clock: bool = False

    def spell(self, values: np.ndarray) -> np.ndarray:
        """The cells for `values`: numbers, unless they need more than digits."""
        values = values if self.scale == 1 else values * self.scale
        if self.is_clock:
            seconds = np.round(np.maximum(values, 0)).astype(int).tolist()
            return np.array([f"{at // 3600:02}:{at // 60 % 60:02}:{at % 60:02}" for at in seconds], object)
        if self.prefix or self.suffix:
            return np.array([f"{self.prefix}{value:.10g}{self.suffix}" for value in values], object)
        return values


def find_style(target: Format, labels: np.ndarray, shown: pd.Series | None, scale: float | None) -> NumberStyle:
    """Spell numbers as the sample does, or with no sample as the training file does.

    Args:
        target: The format of the training file's target.
        labels: Its values.
        shown: The cells of one of the sample's prediction columns.
        scale: The user's `submission_scale`.
    """
    is_percent = isinstance(target, NumberFormat) and target.percent
    if shown is None or (shown := shown.dropna().str.strip()).empty:
        is_clock = isinstance(target, DurationFormat)
        return NumberStyle(scale or (100 if is_percent else 1), "", "%" if is_percent and not scale else "", is_clock)
    if isinstance(target, DurationFormat) and contains(shown, r"\d:\d\d").all():
        return NumberStyle(scale or 1, is_clock=True)
    parts = extract(shown, _AFFIXED).fillna("")
    prefix, suffix = (str(parts[name].mode()[0]) for name in ("prefix", "suffix"))
    if scale is None and (is_percent or "%" in suffix):
        numbers = as_floats(parts["number"])
        is_telling = not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all()
        if "%" in suffix and (is_percent or np.nanmax(np.abs(labels)) <= 1):
            scale = 100
        elif is_telling:
            scale = 100 if magnitude(numbers) > 10 * magnitude(labels.ravel()) else 1
        elif is_percent:
            raise InputError(
                f"The target is in per cent, but the sample submission shows only {shown.iloc[0]!r}. Should 60% be "
                "written as 60 or as 0.6? Set `submission_scale=100` or `submission_scale=1`."
            )
    return NumberStyle(scale or 1, prefix, suffix)


def spell_classes(
    target: str, classes: Sequence[str], shown: Sequence[str], is_order_given: bool, doubts: list[str]
) -> tuple[str, ...]:
    """Spell the classes as the sample does: in its letter case, or as numbers where it has numbers.

    Args:
        target: The target's name.
        classes: Its classes as the training file spells them.
        shown: The different cells of the sample's column for it.
        is_order_given: Whether the user set `classes`.
        doubts: Gets a line if the sample is not followed.
    """
    for restyle in (str, str.lower, str.upper, str.title, str.capitalize):
        if set(shown) <= set(spelt := tuple(map(restyle, classes))) and len(set(spelt)) == len(classes):
            return spelt
    if len(classes) == 2 and is_no_and_yes(classes):
        for pair in NO_AND_YES:
            if {cell.lower().removesuffix(".0") for cell in shown} <= set(pair):
                return spell_classes(target, pair, [cell.removesuffix(".0") for cell in shown], True, doubts)
    numbers = {int(float(cell)) if re.fullmatch(r"\d+(\.0)?", cell) else -1 for cell in shown}
    start = 0 if 0 in numbers or (numbers == {1} and len(classes) == 2) else 1
    if not numbers <= set(range(start, start + len(classes))) or any(re.fullmatch(r"[-\d.]+", c) for c in classes):
        return tuple(classes)
    if is_order_given:
        return tuple(str(start + at) for at in range(len(classes)))
    found = f"The sample submission has {listed(shown, 3)}, but the target {target!r} has {listed(classes, 5)}"
    advice = f"List them in the order of the numbers from {start} up, as in `classes={list(classes[:20])}`"
    if len(classes) == 2 or len(numbers) > 1:
        raise InputError(f"{found}. Which class is which number? {advice}.")
    doubts.append(f"{found}, and the submission has those words. Does the host want numbers? {advice}")
    return tuple(classes)


def check_positive_class(target: str, classes: Sequence[str], is_scored_as_number: bool, doubts: list[str]) -> None:
    """Say which of two words a single column of numbers stands for, where only the alphabet decided it.

    Args:
        target: The target's name.
        classes: Its two classes.
        is_scored_as_number: Whether the metric compares numbers, so that the host must have numbered the words.
        doubts: Gets the line.
    """
    if is_no_and_yes(classes) or all(re.search(r"\d", label) for label in classes):
        return
    if is_scored_as_number:
        raise InputError(
            f"The submission needs numbers, but the target {target!r} has {listed(classes)}. Which of them is 1? "
            f"Put it last, as in `classes={list(classes)}`."
        )
    doubts.append(
        f"The submission holds the probability that {target} is {classes[1]}. "
        f"If the host wants that of {classes[0]}, set `classes={list(classes[::-1])}`"
    )
