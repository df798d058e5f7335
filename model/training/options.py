"""A model's options around its learner: holdout stopping, screening, rebalancing, target transforms and seeds."""

from dataclasses import replace
from functools import partial

import numpy as np

from medalist.competition.task import Ordinal, Regression
from medalist.model.model import Model
from medalist.model.training.predictors import mean_of
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.rebalancing import rebalance, restore_shares
from medalist.model.training.screening import screened
from medalist.model.training.transforms import PowerTransform, fit_transform
from medalist.runtime.errors import InputError


def solve(problem: Problem, model: Model) -> Fitted:
    """Fit a model's learner on one split, applying each of the model's options in turn.

    Args:
        problem: The split.
        model: The learner and its options.
    """
    if model.stop_on_holdout and len(problem.valid):
        return _solve_on_holdout(problem, model)
    if model.screen:
        return solve(screened(problem, model.screen), model.replace(screen=None))
    if model.class_weight or model.resample:
        evened, factors = rebalance(problem, model)
        return solve(evened, model.replace(class_weight=None, resample=None)).mapped(partial(restore_shares, factors))
    if model.target_transform:
        return _solve_transformed(problem, model)
    if model.as_classes and (not isinstance(problem.task, Regression | Ordinal) or len(problem.task.targets) > 1):
        raise InputError("as_classes needs one ordinal or regression target.")
    fit_once = model.learner.solve_as_classes if model.as_classes else model.learner.solve
    fits = [
        fit_once(replace(problem, seed=problem.seed + 1000 * repeat).sharing_time(model.seeds - repeat))
        for repeat in range(model.seeds)
    ]
    return fits[0] if len(fits) == 1 else Fitted.joined(fits, mean_of)


def _solve_on_holdout(problem: Problem, model: Model) -> Fitted:
    assert model.stop_on_holdout
    known, held = map(problem.train.take, problem.holdout(model.stop_on_holdout))
    unlabelled = np.concatenate([problem.valid.positions, problem.test])
    one_part = np.zeros(len(held), int), np.ones((1, 1), bool)
    inner = replace(problem, train=known, valid=held, test=unlabelled, stopping=one_part)
    fit = solve(inner, model.replace(stop_on_holdout=None))
    return replace(fit, valid=fit.test[: len(problem.valid)], test=fit.test[len(problem.valid) :])


def _solve_transformed(problem: Problem, model: Model) -> Fitted:
    if not isinstance(problem.task, Regression) or problem.start is not None:
        raise InputError("target_transform needs a regression task, and does not combine with boost_from.")
    assert model.target_transform
    labels = problem.train.labels
    transform = fit_transform(model.target_transform, labels)
    # The transform is defined over the training range, and its inverse can explode beyond it.
    moved = problem.relabelled(lambda values: transform.forward(values.clip(labels.min(axis=0), None)))
    low, high = moved.train.labels.min(axis=0), moved.train.labels.max(axis=0)
    return solve(moved, model.replace(target_transform=None)).mapped(partial(_inverted, transform, low, high))


def _inverted(transform: PowerTransform, low: np.ndarray, high: np.ndarray, values: np.ndarray) -> np.ndarray:
    return transform.inverse(values.clip(low, high))
