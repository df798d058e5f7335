"""The worker's task: one round of feature search on one split, which sees that split's training labels alone.

The ensemble's out-of-fold residuals would be free, but those of the training rows come from models that were fitted
on this split's validation labels. So the task fits a quick booster of its own, on inner folds.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from medalist.feature.search.beam import BeamSearch
from medalist.feature.search.residuals import Residuals
from medalist.feature.search.table import TermTable
from medalist.feature.search.terms import INPUT, Term
from medalist.model.training.fitting import Job, build_problem
from medalist.model.training.problem import Problem, Rows, mean_importances

_INNER_FOLDS = 4
_FEW_ROWS = 3000
"""Below this, each inner fold gets a booster of its own; above it, two share one."""


@dataclass(frozen=True)
class Plan:
    """What one round may do.

    Args:
        sources: The places of the features whose output columns may be combined.
        inputs: The names of the input columns.
        rows: The most rows to score candidates on.
        fit_rows: The most rows to fit the booster on.
        breadth: How many columns to combine.
        most: The most winners.
        without: The names of feature classes that must not be used.
    """

    sources: Sequence[int]
    inputs: Collection[str]
    rows: int
    fit_rows: int
    breadth: int
    most: int
    without: Collection[str] = ()


def screen(inputs: Mapping[str, Any], job: Job, plan: Plan, earlier: Sequence[Term]) -> tuple[dict[Term, float], int]:
    """Return the winners, each with the share of the squared residuals that it explains, and how many were tried.

    Args:
        inputs: The job's loaded inputs.
        job: The quick booster on one split, with the present features.
        plan: What the round may do.
        earlier: The split's winners of earlier rounds.
    """
    problem = build_problem(inputs, job, math.inf)
    task = problem.task  # Scores that only order the rows, and quantiles, have no residuals.
    problem = problem.relabelled(task.plain_labels, task=task.plain, loss=task.plain.loss())
    folds, fits = [], []
    for known, wanted in _inner_folds(problem, job.split, plan):
        held = problem.train.take(np.concatenate(wanted))
        stopping = np.zeros(len(held), int), np.ones((1, 1), bool)
        fits.append(
            job.model.learner.solve(
                replace(problem, train=known, valid=held, test=held.positions[:1], stopping=stopping)
            )
        )
        folds += wanted
    if len(folds) < 2:
        return {}, 0
    rows = problem.train.take(np.concatenate(folds))
    residuals = _residuals(problem, rows, np.vstack([fit.valid for fit in fits]), [len(fold) for fold in folds])

    importances = mean_importances(fits)
    columns = _columns(problem, plan)
    ranked = sorted(columns, key=lambda term: -importances.get(term.name, 0.0))[: 2 * plan.breadth]
    needed = set().union(*(term.columns for term in [*ranked, *earlier]))
    table = TermTable({term: column.take(rows.positions) for term, column in columns.items() if term.name in needed})
    # The booster is rough. What it has left in its own columns would make every near copy of them look useful.
    for term in ranked:
        if term in table.numbers:
            residuals.remove(table.groups(term))
    search = BeamSearch(table, residuals, ranked, earlier, plan.breadth, plan.without)
    return {term: gain / len(rows) for term, gain in search.winners(plan.most).items()}, len(search.gains)


def _inner_folds(problem: Problem, split: int, plan: Plan) -> Iterator[tuple[Rows, list[np.ndarray]]]:
    """For each booster, its rows and the inner folds that it predicts, as places among the training rows."""
    train, pairs = problem.train, problem.folds.cross_fit(split)
    if problem.folds.kind.name == "time":  # The earliest blocks have too little past to learn from.
        pairs = pairs[len(pairs) // 2 - 1 :] if len(pairs) > 2 else pairs
    folds = [_merged(some) for some in _batches(pairs, _INNER_FOLDS)]
    scored = _at_most(train, plan.rows, problem).positions
    for some in _batches(folds, _INNER_FOLDS if len(train) < _FEW_ROWS else 2):
        known = train.take(np.flatnonzero(np.isin(train.positions, _merged(some)[0])))
        wanted = [np.flatnonzero(np.isin(train.positions, np.intersect1d(rows, scored))) for _, rows in some]
        if len(known) and (wanted := [places for places in wanted if len(places)]):
            yield _at_most(known, plan.fit_rows, problem), wanted


def _batches(items: Sequence[Any], most: int) -> list[Sequence[Any]]:
    size = math.ceil(len(items) / most) or 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def _merged(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that all the pairs know, and those that any wants."""
    known, wanted = zip(*pairs, strict=True)
    return reduce(np.intersect1d, known), np.concatenate(wanted)


def _at_most(rows: Rows, count: int, problem: Problem) -> Rows:
    return rows if len(rows) <= count else rows.sample(count, problem.seed, problem.groups)


def _residuals(problem: Problem, rows: Rows, predictions: np.ndarray, sizes: Sequence[int]) -> Residuals:
    even = np.ones(len(rows))
    curvatures = (predictions * (1 - predictions)).mean(axis=1) + 1e-3 if problem.task.predicts_probabilities else even
    weights = even if rows.weights is None else rows.weights
    return Residuals(problem.task.ideal(rows.labels) - predictions, curvatures, weights, sizes)


def _columns(problem: Problem, plan: Plan) -> dict[Term, pd.Series]:
    found: dict[str, tuple[Term, pd.Series]] = {}
    for place in plan.sources:
        block = problem.parts[place].block
        for name, column in block.items() if isinstance(block, pd.DataFrame) else ():
            is_input = name in plan.inputs and problem.parts[place].name in ("Numbers", "LabelEncoding")
            if column.dtype.kind not in "mM":
                found.setdefault(str(name), (Term("column", (), INPUT if is_input else place, str(name)), column))
    return dict(found.values())
