"""Search spaces: write one of these in place of any argument of a learner, a model or a feature."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from medalist.runtime.errors import InputError
from medalist.runtime.spec import Spec, describe, leaves


class Dimension(Spec):
    """A set of values laid out along 0..1, which is all that a tuner needs to know."""

    def at(self, unit: float) -> Any:
        raise NotImplementedError

    def locate(self, described: Any) -> float:
        """Where a value from a trial's record lies."""
        raise NotImplementedError

    def grid(self, points: int) -> list[float]:
        return list(np.linspace(0, 1, points))


class Uniform(Dimension):
    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError(f"{self!r} is empty: low must be below high, and above zero on a log scale.")

    def at(self, unit: float) -> float:
        low, high = self.low, self.high
        return float(f"{low * (high / low) ** unit if self.log else low + unit * (high - low):.4g}")

    def locate(self, described: Any) -> float:
        scale = math.log if self.log else float
        return min(1.0, max(0.0, (scale(described) - scale(self.low)) / (scale(self.high) - scale(self.low))))


class Integer(Uniform):
    """Both ends are included."""

    def at(self, unit: float) -> int:
        return round(super().at(unit))


class Choice(Dimension):
    options: Sequence[Any]

    def at(self, unit: float) -> Any:
        return self.options[min(int(unit * len(self.options)), len(self.options) - 1)]

    def locate(self, described: Any) -> float:
        return (describe(list(self.options)).index(described) + 0.5) / len(self.options)

    def grid(self, points: int) -> list[float]:
        return [(place + 0.5) / len(self.options) for place in range(len(self.options))]


def dimensions(spec: Spec) -> dict[str, Dimension]:
    """The dimensions anywhere inside a spec, by dotted path."""
    return {path: value for path, value in leaves(spec, Dimension) if isinstance(value, Dimension)}
