"""Fitting perceptrons on one split, and setting up any network's training."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from medalist.competition.losses import Loss
from medalist.model.learners.networks.modules import PackedMLP, PeriodicEmbedding, RampEmbedding
from medalist.model.learners.networks.training import Network, Trainer, device
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper


def fit_perceptrons(problem: Problem, params: Mapping[str, Any]) -> Fitted:
    """Train packed perceptrons, with early stopping.

    Args:
        problem: One split.
        params: Those of `NeuralNet`, with the epochs and the batch size settled.
    """
    matrices, members, epochs = problem.matrices("scaled"), params["members"], params["epochs"]
    train, valid, test = matrices.values
    torch.manual_seed(problem.seed)
    embedding = (
        PeriodicEmbedding(train, members, params["frequency"])
        if params["frequency"]
        else RampEmbedding(train, params["bins"])
    )
    start = problem.loss.to_raw(problem.task.ideal(problem.train.labels).mean(axis=0, keepdims=True))[0]
    shape = {name: params[name] for name in ("hidden", "members", "shared", "activation", "dropout", "input_dropout")}
    trainer = trainer_for(PackedMLP(embedding, problem.loss.name, start, **shape), problem, train, params)
    stopper = Stopper(
        problem, epochs, patience=lambda best: 3 + 0.05 * epochs + 0.7 * best, usual_round=epochs // 2 + 1
    )
    for epoch in _checks(stopper.max_rounds):
        trainer.train(epoch)
        goes_on = stopper.report(epoch, partial(_Perceptrons(trainer.average, problem.loss), valid))
        if stopper.is_best:
            best = copy.deepcopy(trainer.average)
        if not goes_on:
            break
    answers = _Perceptrons(best, problem.loss)(test)
    return stopper.fitted(answers, None, OnMatrix(matrices.encoder, _Perceptrons(best.cpu(), problem.loss)))


def _checks(last: int) -> list[int]:
    """The epochs at which to score the validation rows: often at first, when a noisy table soon peaks."""
    return sorted({min(last, round(1.2**step)) for step in range(2 + int(math.log(last, 1.2)))})


def trainer_for(network: Network, problem: Problem, values: np.ndarray, params: Mapping[str, Any]) -> Trainer:
    """Return a trainer for a network on a split's training rows, on the device that the task was given.

    Args:
        network: As first made.
        problem: One split.
        values: Its standardised training rows.
        params: The learner's, with the epochs and the batch size settled.
    """
    rows = problem.train
    weights = None if rows.weights is None else _tensor(rows.relative_weights)
    schedule = {name: params[name] for name in ("epochs", "batch_size", "learning_rate", "weight_decay")}
    schedule["patch_rows"] = params.get("patch_rows", 0)
    targets = _tensor(problem.task.ideal(rows.labels))
    return Trainer(network.to(device()), _tensor(values), targets, weights, seed=problem.seed, **schedule)


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device())


@dataclass(frozen=True, eq=False)
class _Perceptrons:
    network: Network
    loss: Loss

    def __call__(self, values: np.ndarray) -> np.ndarray:
        raw = self.network.outputs(values, axis=1).cpu().numpy()
        return np.array([self.loss.from_raw(member) for member in raw], dtype=np.float64).mean(axis=0)
