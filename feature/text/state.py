"""The fitted state of text features, filled in by the same code that later applies it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from medalist.feature.data import Data

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TextState:
    """Vocabularies, document frequencies and projections, by name.

    Args:
        values: What has been learnt.
        fitting: Whether the rows at hand are the ones to learn from.
        carries: In words, any rows that it holds as they are.
    """

    values: dict[str, Any] = field(default_factory=dict)
    fitting: bool = True
    carries: str | None = None

    def learn(self, name: str, how: Callable[[], T]) -> T:
        """Compute and store a value while fitting, and afterwards return the stored one.

        Args:
            name: What it is stored under.
            how: Computes it from the rows at hand.
        """
        if self.fitting:
            self.values[name] = how()
        return self.values[name]

    def number(self, name: str, keys: np.ndarray) -> tuple[np.ndarray, int]:
        """Return a number for each key, and how many numbers there are. Unseen keys come after the fitted ones.

        Args:
            name: What the fitted keys are stored under.
            keys: Integers, with repeats.
        """
        if self.fitting:
            codes, self.values[name] = pd.factorize(keys)
            return codes, len(self.values[name])
        codes, distinct = pd.factorize(np.concatenate([self.values[name], keys]))
        return codes[len(self.values[name]) :], len(distinct)

    def fitted(self) -> "TextState":
        """Return the state that applies what this one has learnt."""
        return TextState(self.values, fitting=False)

    def part(self, name: str) -> "TextState":
        """Return a state within this one, for a step that a feature takes more than once.

        Args:
            name: What it is stored under.
        """
        return TextState(self.learn(name, dict), self.fitting)


class OnePass:
    """A mixin for features that fit and transform by one method, `_apply`, so that a run tokenises its rows once."""

    def fit_transform(self, data: Data) -> tuple[Any, Any]:
        """Learn from the rows of `data`, and return the state and their output."""
        output = self._apply(state := TextState(), data)
        return state.fitted(), output

    def transform(self, state: Any, data: Data) -> Any:
        """Return the output for the rows of `data`, from the fitted `state`."""
        return self._apply(state, data)

    def _apply(self, state: TextState, data: Data) -> Any:
        raise NotImplementedError
