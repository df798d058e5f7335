from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from medalist.feature.tabular.network import Network
from medalist.model.learners.base import Learner, Size
from medalist.model.training.problem import Fitted, Problem
from medalist.model.training.stopping import Stopper
from medalist.model.tuning.space import Choice, Dimension, Uniform

EPOCH_ROWS = 60_000
"""Large tables are checked, and can stop, more often than once a pass."""


class NeuralNet(Learner):
    """A multilayer perceptron. `bins` adds that many ramps for each number, which lets it turn as sharply as a tree."""

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {
        "hidden": (256, 128),
        "dropout": 0.2,
        "input_dropout": 0.05,
        "learning_rate": 3e-3,
        "weight_decay": 0.2,
        "bins": 0,
        "epochs": 300,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "hidden": Choice([(128, 64), (256, 128), (256, 256, 128), (512, 256)]),
        "dropout": Uniform(0.0, 0.5),
        "input_dropout": Uniform(0.0, 0.25),
        "learning_rate": Uniform(7e-4, 6e-3, log=True),
        "weight_decay": Uniform(0.01, 1.0, log=True),
        "bins": Choice([0, 4, 12]),
    }
    takes_several_targets: ClassVar[bool] = True
    needs_standard_target: ClassVar[bool] = True

    def cost(self, size: Size) -> float:
        widths = [size.columns * (1 + self.params["bins"] / 2), *self.params["hidden"], size.outputs]
        per_row = 8e-11 * sum(a * b for a, b in pairwise(widths)) + 3e-9 * sum(widths)
        return 0.05 + per_row * min(self.params["epochs"] * min(size.rows, EPOCH_ROWS), 20 * size.rows + 30_000, 3e6)

    def memory(self, size: Size) -> float:
        return super().memory(size) * (1 + self.params["bins"] / 4)

    def efforts(self, size: Size) -> list[Self]:
        smaller = [hidden for hidden in [(256, 128), (128, 64)] if sum(hidden) < sum(self.params["hidden"])]
        versions = [self, *(self.replace(hidden=hidden) for hidden in smaller)]
        return [*versions, versions[-1].replace(epochs=10), versions[-1].replace(epochs=10, bins=0)]

    def fit_predict(self, problem: Problem) -> Fitted:
        params, rows = self.params, problem.train
        train, valid, test = _with_ramps(problem.matrices(self.form).values, params.pop("bins"))
        params.setdefault("batch_size", int(np.clip(len(train) // 32, 32, 512)))
        stopper = Stopper(
            problem, params.pop("epochs"), patience=lambda best: 3 + 0.25 * best, usual_round=20, least_gain=5e-4
        )
        network = Network(train.shape[1], problem.task.width, problem.loss.name, seed=problem.seed, **params)
        targets = problem.task.ideal(rows.labels).astype(np.float32)
        for epoch in stopper.stages():
            network.train_epoch(train, targets, weights=rows.weights, max_rows=EPOCH_ROWS)
            goes_on = stopper.report(epoch, lambda: network.predict(valid))
            if stopper.is_best:
                best = network.average.copy()
            if not goes_on:
                break
        network.average = best
        return stopper.fitted(network.predict(test))


def _with_ramps(values: list[np.ndarray], bins: int) -> list[np.ndarray]:
    """Adds, for each many-valued column, ramps that rise from one of its quantiles to the next."""
    if not bins:
        return values
    edges = np.quantile(values[0][:: 1 + len(values[0]) // 20_000], np.linspace(0, 1, bins + 1), axis=0)
    rises = np.diff(edges, axis=0) > 1e-3
    places, columns = np.nonzero(rises & (rises.sum(axis=0) > 2))
    low, high = edges[places, columns].astype(np.float32), edges[places + 1, columns].astype(np.float32)
    return [np.hstack([rows, np.clip((rows[:, columns] - low) / (high - low), 0, 1) - 0.5]) for rows in values]
