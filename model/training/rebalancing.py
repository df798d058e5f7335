"""Class weights and resampling inside a training fold, and the way back to true probabilities."""

from dataclasses import replace

import numpy as np

from medalist.model.model import Model
from medalist.model.training.problem import Problem
from medalist.runtime.errors import InputError, unknown


def rebalance(problem: Problem, model: Model) -> tuple[Problem, np.ndarray]:
    """Return the problem with its classes reweighted or resampled, and the factor by which each class grew.

    Args:
        problem: One split.
        model: Its `class_weight` and `resample` say how.
    """
    task, train = problem.task, problem.train
    if not task.predicts_probabilities or len(task.targets) > 1:
        raise InputError("class_weight and resample need one binary or multiclass target. Use weights instead.")
    classes = train.labels[:, 0].astype(int)
    counts = np.bincount(classes, minlength=len(task.classes))
    grown, weights = np.ones(len(counts)), np.ones(len(counts))
    if model.resample:
        random = np.random.default_rng(problem.seed)
        size = counts.max() if model.resample == "up" else counts[counts > 0].min()
        drawn = [np.resize(random.permutation(np.flatnonzero(classes == c)), size) for c in np.flatnonzero(counts)]
        train = train.take(np.sort(np.concatenate(drawn)))
        grown = np.where(counts > 0, size / np.maximum(counts, 1), 1.0)
    if model.class_weight == "balanced":
        weights = np.where(counts > 0, (counts * grown).mean() / np.maximum(counts * grown, 1), 1.0)
    elif model.class_weight:
        for label, weight in dict(model.class_weight).items():
            if str(label) not in task.classes:
                raise unknown("class", label, task.classes)
            weights[task.classes.index(str(label))] = weight
    if model.class_weight:
        train = train.weighted(weights[train.labels[:, 0].astype(int)])
    factors = grown * weights
    # Early stopping must judge the fit by the class shares that it was trained for.
    valid = problem.valid.weighted(factors[problem.valid.labels[:, 0].astype(int)])
    return replace(problem, train=train, valid=valid), factors


def restore_shares(factors: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Correct probabilities back to the true class shares.

    Args:
        factors: From `rebalance`.
        chances: The predictions of a model that was fitted on the rebalanced rows.
    """
    width = chances.shape[1]
    corrected = (np.hstack([1 - chances, chances]) if width == 1 else chances) / factors
    return (corrected / corrected.sum(axis=1, keepdims=True))[:, -width:]
