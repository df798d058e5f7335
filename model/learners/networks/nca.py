"""Fitting ModernNCA on one split."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from medalist.model.learners.networks.fitting import trainer_for
from medalist.model.learners.networks.modules import NeighbourNet, PeriodicEmbedding
from medalist.model.learners.networks.neighbours import Neighbours
from medalist.model.learners.networks.training import Network
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper

CHECKS = (0.2, 0.5)
"""The shares of its epochs after which ModernNCA scores the validation rows, besides the end."""
LONG_CYCLE = 12
"""Epochs. A shorter cycle seldom learns noise, and each check costs about as much as an epoch."""
SHARPNESSES = [0.4, 0.65, 1.0, 1.4, 1.9]
"""Of the neighbours' weights, where 1 is as in training. A network that has learnt noise needs a softer one."""


def fit_neighbours(problem: Problem, params: Mapping[str, Any]) -> Fitted:
    """Learn a space for the rows, with early stopping, and how sharply to weigh neighbours in it.

    Args:
        problem: One split.
        params: Those of `ModernNCA`, with the epochs and the batch size settled.
    """
    matrices = problem.matrices("scaled")
    train, valid, test = matrices.values
    torch.manual_seed(problem.seed)
    embedding = PeriodicEmbedding(train, 1, params["frequency"])
    network = NeighbourNet(embedding, params["hidden"], params["dropout"], problem.loss.name)
    trainer = trainer_for(network, problem, train, params)
    kept = np.sort(np.random.default_rng(problem.seed).permutation(len(train))[: params["neighbours"]])
    rows, ideal = problem.train.take(kept), problem.task.ideal

    # One stopper minds the deadline after every epoch. The other picks among the checks, each at every sharpness.
    unwatched = replace(problem, valid=problem.valid.take(np.arange(0)))
    epochs = Stopper(unwatched, params["epochs"], patience=lambda best: np.inf, usual_round=params["epochs"])
    factors = SHARPNESSES[: problem.round_limits.pop(0) if problem.round_limits else None]
    is_long = params["epochs"] >= LONG_CYCLE
    checks = {round(share * params["epochs"]) for share in CHECKS if is_long and len(valid)}
    choice = Stopper(
        replace(problem, deadline=np.inf, round_limits=[]),
        (len(checks) + 1) * len(factors),
        patience=lambda best: -best % len(factors) + len(factors),  # To the end of the next check.
        usual_round=len(checks) * len(factors) + 1 + SHARPNESSES.index(1.0),
        least_gain=1e-3,
    )
    for epoch in epochs.stages():
        trainer.train(epoch)
        goes_on = epochs.report(epoch, partial(np.empty, 0))
        if epoch in checks or not goes_on:
            model = _LearntNeighbours.of(trainer.average, train[kept], ideal(rows.labels), rows.relative_weights)
            by_sharpness: Any = model.predict(valid, factors) if len(valid) else []
            for place, factor in enumerate(factors):
                goes_on &= choice.report(choice.round + 1, partial(by_sharpness.__getitem__, place))
                if choice.is_best:
                    best, best_rounds = replace(model, sharpness=factor), [epoch, place + 1]
        if not goes_on:
            break
    if problem.test_may_use_valid and len(kept) == len(train):
        labels = np.vstack([rows.labels, problem.valid.labels])
        weights = np.concatenate([rows.relative_weights, problem.valid.relative_weights])
        wider = _LearntNeighbours.of(best.network, np.vstack([train, valid]), ideal(labels), weights)
        best = replace(wider, sharpness=best.sharpness)
    fit = choice.fitted(best(test), None, OnMatrix(matrices.encoder, best.cpu()))
    return replace(fit, rounds=best_rounds, last_rounds=[epochs.round, len(factors)], was_cut=epochs.was_cut)


@dataclass(frozen=True, eq=False)
class _LearntNeighbours:
    network: Network
    neighbours: Neighbours
    sharpness: float = 1.0

    @classmethod
    def of(cls, network: Network, values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Self:
        return cls(copy.deepcopy(network), Neighbours.of(network.outputs(values, axis=0), targets, weights))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.predict(values, [self.sharpness])[0]

    def predict(self, values: np.ndarray, sharpnesses: list[float]) -> np.ndarray:
        return self.neighbours.predict(self.network.outputs(values, axis=0), sharpnesses)

    def cpu(self) -> Self:
        return replace(self, network=self.network.cpu(), neighbours=self.neighbours.cpu())
