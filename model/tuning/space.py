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
        """Return the value at a place.

        Args:
            unit: From 0 to 1.
        """
        raise NotImplementedError

    def locate(self, described: Any) -> float:
        """Return the place of a value.

        Args:
            described: The value as a trial's record has it.
        """
        raise NotImplementedError

    def grid(self, points: int) -> list[float]:
        """List the places that a grid search tries.

        Args:
            points: How many, along a range.
        """
        return list(np.linspace(0, 1, points))


class Uniform(Dimension):
    """Real numbers in a range.

    Args:
        low: The least.
        high: The greatest.
        log: Spread the values evenly over their logarithms.

    Example:
        >>> Uniform(0.01, 100, log=True).at(0.5)
        1.0
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError(f"{self!r} is empty: low must be below high, and above zero on a log scale.")

    def at(self, unit: float) -> float:
        # Four digits read well. A range that is narrow beside its values needs more.
        digits = 4 + int(math.log10(max(abs(self.low), abs(self.high), self.high - self.low) / (self.high - self.low)))
        return float(min(self.high, max(self.low, float(f"{self._exactly_at(unit):.{digits}g}"))))

    def locate(self, described: Any) -> float:
        scale = math.log if self.log else float
        return min(1.0, max(0.0, (scale(described) - scale(self.low)) / (scale(self.high) - scale(self.low))))

    def _exactly_at(self, unit: float) -> float:
        low, high = self.low, self.high
        return low * (high / low) ** unit if self.log else low + unit * (high - low)


class Integer(Uniform):
    """Whole numbers in a range.

    Args:
        low: The least.
        high: The greatest, which is included.
        log: Spread the values evenly over their logarithms.

    Example:
        >>> Integer(4, 256, log=True).at(0.5)
        32
    """

    def at(self, unit: float) -> int:
        return round(self._exactly_at(unit))


class Choice(Dimension):
    """One of a few values of any kind.

    Args:
        options: The values.

    Example:
        >>> Choice(["uniform", "distance"]).at(0.9)
        'distance'
    """

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise InputError(f"{self!r} has nothing to choose from. Give it a list of values.")

    def at(self, unit: float) -> Any:
        return self.options[min(int(unit * len(self.options)), len(self.options) - 1)]

    def locate(self, described: Any) -> float:
        return (describe(list(self.options)).index(described) + 0.5) / len(self.options)

    def grid(self, points: int) -> list[float]:
        return [(place + 0.5) / len(self.options) for place in range(len(self.options))]


def dimensions(spec: Spec) -> dict[str, Dimension]:
    """Return the dimensions anywhere inside a spec, by dotted path.

    Args:
        spec: Such as a model.
    """
    return {path: value for path, value in leaves(spec, Dimension) if isinstance(value, Dimension)}
