"""Fitted models: small picklable objects that predict from the outputs of a model's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from medalist.feature.data import Block
from medalist.feature.engine.matrix import MatrixEncoder

Transform = Callable[[np.ndarray], np.ndarray]
"""To be saved it must pickle: a module's function, a `functools.partial` of one, or a bound method."""


class Predictor(Protocol):
    """A fitted model."""

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        """Return rows x the task's width.

        Args:
            blocks: The output of each of the model's features for the new rows, then a stacker's inputs.
            start: The new rows' raw scores, for a model that boosts from them.
        """


@dataclass(frozen=True, eq=False)
class OnMatrix:
    """Builds a matrix and predicts from it.

    Args:
        encoder: From the `Matrices` that the model was fitted on.
        predict: Takes the matrix.
    """

    encoder: MatrixEncoder
    predict: Callable[[Any], np.ndarray]

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        matrix = self.encoder.transform(blocks)
        return np.asarray(self.predict(matrix)).reshape(matrix.shape[0], -1)


@dataclass(frozen=True, eq=False)
class Boosted:
    """Adds a booster's raw scores to those that it started from.

    Args:
        trees: Gives the raw scores of the trees alone.
        from_raw: The link from raw scores to predictions.
        level: The starting score where the rows have none of their own.
    """

    trees: Predictor
    from_raw: Transform
    level: float | np.ndarray = 0.0

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        return self.from_raw(self.trees(blocks) + (self.level if start is None else start))


@dataclass(frozen=True, eq=False)
class Constant:
    """Predicts the same for every row.

    Args:
        row: One row of predictions, as a matrix.
    """

    row: np.ndarray

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        return self.row.repeat(blocks[0].shape[0], axis=0)


@dataclass(frozen=True, eq=False)
class Mapped:
    """Transforms another model's predictions.

    Args:
        inner: The model.
        transform: Takes its predictions.
    """

    inner: Predictor
    transform: Transform

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        return self.transform(self.inner(blocks, start))


@dataclass(frozen=True, eq=False)
class MappedStart:
    """Transforms the starting scores before another model gets them.

    Args:
        inner: The model.
        transform: Takes the starting scores.
    """

    inner: Predictor
    transform: Transform

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        return self.inner(blocks, None if start is None else self.transform(start))


@dataclass(frozen=True, eq=False)
class Joined:
    """Joins several models' predictions.

    Args:
        members: The models.
        join: Takes a list of their predictions.
    """

    members: Sequence[Predictor]
    join: Callable[[list[np.ndarray]], np.ndarray]

    def __call__(self, blocks: Sequence[Block], start: np.ndarray | None = None) -> np.ndarray:
        return self.join([member(blocks, start) for member in self.members])


def mean_of(predictions: list[np.ndarray]) -> np.ndarray:
    """Return the mean of several models' predictions.

    Args:
        predictions: One array for each model.
    """
    return np.mean(predictions, axis=0)
