"""Narrowing a wide table to the columns that say most about the target, judged on a fit's training rows alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from medalist.model.training.problem import Problem
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember

CUTS = 7
MOST_CELLS = 60_000_000


def screened(problem: Problem, count: int) -> Problem:
    """The problem with its `count` best dense columns, and its sparse features as they are."""
    key = content_key("screening", problem.matrices_key(), problem.train.labels, problem.loss.name)
    ranked = remember(key, lambda: _ranked_columns(problem), lambda names: 100 * len(names))
    whole = [part.name for part in problem.parts if sparse.issparse(part.block)]
    whole = [name for name in whole if problem.columns is None or name in problem.columns]
    return replace(problem, columns=[*ranked[:count], *whole])


def _ranked_columns(problem: Problem) -> list[str]:
    """By the squared error that the column's best single cut removes."""
    cells = len(problem.train) * sum(part.block.shape[1] for part in problem.parts if not sparse.issparse(part.block))
    train = problem.train.take(np.arange(0, len(problem.train), 1 + cells // MOST_CELLS))
    matrices = replace(problem, train=train, valid=train.take(np.arange(0)), test=problem.test[:0]).matrices("trees")
    ideal = problem.task.ideal(train.labels)
    centred = ((ideal - ideal.mean(axis=0)) / (ideal.std(axis=0) + 1e-12)).astype(np.float32)
    gains = np.zeros(len(matrices.names))
    for side in _sides(matrices.values[0]):
        sizes = side.sum(axis=0)
        explained = np.square(centred.T @ side.astype(np.float32)).sum(axis=0)
        gains = np.maximum(gains, explained / np.maximum(sizes * (len(train) - sizes), 1))
    return [matrices.names[place] for place in np.argsort(-gains, kind="stable")]


def _sides(values: np.ndarray) -> Iterator[np.ndarray]:
    """For each cut, which cells fall on one side of it."""
    blank = np.isnan(values)
    yield blank
    ordered, known, columns = np.sort(values, axis=0), len(values) - blank.sum(axis=0), np.arange(values.shape[1])
    edges = [ordered[known * cut // (CUTS + 1), columns] for cut in range(1, CUTS + 1)]
    yield values < edges[0]  # Where most cells hold the largest value, no other cut parts anything.
    for edge in edges:
        yield values > edge
