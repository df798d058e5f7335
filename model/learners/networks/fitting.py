"""Fitting a network on one split, and the fitted models that come of it."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from medalist.competition.losses import Loss
from medalist.model.learners.networks.modules import NeighbourNet, PackedMLP, PeriodicEmbedding, RampEmbedding
from medalist.model.learners.networks.training import Network, Trainer, device
from medalist.model.training.predictors import OnMatrix
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper

ROWS_AT_ONCE = 512
SHARPNESSES = [0.4, 0.65, 1.0, 1.6, 2.5]
"""Of the neighbours' weights, where 1 is as in training. A network that has learnt noise needs a softer one."""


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
    trainer = _trainer(PackedMLP(embedding, problem.loss.name, start, **shape), problem, train, params)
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


def fit_neighbours(problem: Problem, params: Mapping[str, Any]) -> Fitted:
    """Learn a space for the rows, and then how sharply to weigh neighbours in it.

    Args:
        problem: One split.
        params: Those of `ModernNCA`, with the epochs and the batch size settled.
    """
    matrices = problem.matrices("scaled")
    train, valid, test = matrices.values
    torch.manual_seed(problem.seed)
    embedding = PeriodicEmbedding(train, 1, params["frequency"])
    network = NeighbourNet(embedding, params["hidden"], params["dropout"], problem.loss.name)
    trainer = _trainer(network, problem, train, params)
    # Scoring the validation rows costs as much as many epochs, so only the deadline stops training.
    unwatched = replace(problem, valid=problem.valid.take(np.arange(0)))
    epochs = Stopper(unwatched, params["epochs"], patience=lambda best: np.inf, usual_round=params["epochs"])
    for epoch in epochs.stages():
        trainer.train(epoch)
        if not epochs.report(epoch, partial(np.empty, 0)):
            break

    kept = np.random.default_rng(problem.seed).permutation(len(train))[: params["neighbours"]]
    rows, ideal = problem.train, problem.task.ideal
    model = _Neighbours.of(trainer.average, train[kept], ideal(rows.labels[kept]), rows.relative_weights[kept])
    untimed = replace(problem, deadline=np.inf)
    sharpness = Stopper(untimed, len(SHARPNESSES), patience=lambda best: 1, usual_round=3, least_gain=1e-3)
    factors = SHARPNESSES[: sharpness.max_rounds]
    by_sharpness: Any = model.predict(valid, factors) if len(valid) else []
    for step in sharpness.stages():
        if not sharpness.report(step, partial(by_sharpness.__getitem__, step - 1)):
            break
    if problem.test_may_use_valid and len(train) <= params["neighbours"]:
        labels, weights = (
            np.vstack([rows.labels, problem.valid.labels]),
            [rows.relative_weights, problem.valid.relative_weights],
        )
        model = _Neighbours.of(trainer.average, np.vstack([train, valid]), ideal(labels), np.concatenate(weights))
    model = replace(model, sharpness=SHARPNESSES[sharpness.best_rounds[-1] - 1])
    fit = sharpness.fitted(model(test), None, OnMatrix(matrices.encoder, model.on_cpu()))
    trained = [epochs.round]
    return replace(fit, rounds=trained + fit.rounds, last_rounds=trained + fit.last_rounds, was_cut=epochs.was_cut)


def _checks(last: int) -> list[int]:
    """The epochs at which to score the validation rows: often at first, when a noisy table soon peaks."""
    return sorted({min(last, round(1.2**step)) for step in range(2 + int(math.log(last, 1.2)))})


def _trainer(network: Network, problem: Problem, values: np.ndarray, params: Mapping[str, Any]) -> Trainer:
    rows = problem.train
    weights = None if rows.weights is None else _tensor(rows.relative_weights)
    schedule = {name: params[name] for name in ("epochs", "batch_size", "learning_rate", "weight_decay")}
    schedule["patch_rows"] = params.get("patch_rows", 0)
    targets = _tensor(problem.task.ideal(rows.labels))
    return Trainer(network.to(device()), _tensor(values), targets, weights, seed=problem.seed, **schedule)


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32, device=device())


def _outputs(network: Network, values: np.ndarray, axis: int) -> Tensor:
    rows = torch.as_tensor(values, device=next(network.parameters()).device)
    return torch.cat([network(slab) for slab in rows.split(ROWS_AT_ONCE)], dim=axis)


@dataclass(frozen=True, eq=False)
class _Perceptrons:
    network: Network
    loss: Loss

    def __call__(self, values: np.ndarray) -> np.ndarray:
        raw = _outputs(self.network, values, axis=1).cpu().numpy()
        return np.array([self.loss.from_raw(member) for member in raw], dtype=np.float64).mean(axis=0)


@dataclass(frozen=True, eq=False)
class _Neighbours:
    network: Network
    places: Tensor
    answers: Tensor
    """Each row's weight times its ideal prediction, and then the weight alone."""
    sharpness: float = 1.0

    @classmethod
    def of(cls, network: Network, values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> "_Neighbours":
        # A little of the mean in every row keeps any class from being ruled out.
        softened = targets + 1e-3 * (targets.mean(axis=0) - targets)
        answers = np.column_stack([softened, np.ones(len(targets))]) * weights.clip(1e-6)[:, None]
        return cls(network, _outputs(network, values, axis=0), _tensor(answers))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.predict(values, [self.sharpness])[0]

    def predict(self, values: np.ndarray, sharpnesses: list[float]) -> np.ndarray:
        """Return sharpnesses x rows x the task's width."""
        lengths, step = self.places.square().sum(1), max(16, 2**18 // len(self.places))
        # Small results kept between the large temporaries would fragment the heap, by gigabytes on a large table.
        totals = self.answers.new_empty(len(sharpnesses), len(values), self.answers.shape[1])
        for slab, own in zip(_outputs(self.network, values, axis=0).split(step), totals.split(step, 1), strict=True):
            distances = torch.addmm(lengths, slab, self.places.T, alpha=-2).add_(slab.square().sum(1, keepdim=True))
            distances.clamp_(min=1e-4).sqrt_().sub_(distances.amin(1, keepdim=True))
            # The floor spares the processor subnormal numbers, which are very slow.
            own[:] = torch.stack([(distances * -s).clamp_(min=-40).exp_() @ self.answers for s in sharpnesses])
        sums = totals.cpu().numpy().astype(np.float64)
        return sums[..., :-1] / sums[..., -1:]

    def on_cpu(self) -> "_Neighbours":
        return replace(self, network=self.network.cpu(), places=self.places.cpu(), answers=self.answers.cpu())
