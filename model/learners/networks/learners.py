"""A plain perceptron, RealMLP, TabM and ModernNCA as learners."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from medalist.model.learners.base import Size
from medalist.model.learners.hardware import requested
from medalist.model.learners.parameters import LibraryLearner
from medalist.model.training.problem import Fitted, Problem
from medalist.model.tuning.space import Choice, Dimension, Uniform
from medalist.runtime.resources import Resources

EPOCH_ROWS = 60_000
"""The most rows in an epoch, so that a large table is checked, and can stop, more often than once a pass."""
MOST_EPOCHS = 300
GPU_SPEEDUP = 200
"""An assumption, over one core, for the arithmetic alone. Each step also takes a fixed time to launch."""


class NeuralNet(LibraryLearner):
    """Multilayer perceptrons on PyTorch, trained side by side and averaged. It uses a GPU if there is one.

    Training follows one cosine cycle with AdamW, and predicts from a moving average of the weights.

    Args:
        **params: Any of these.
            hidden: The width of each hidden layer.
            members: How many perceptrons.
            shared: Whether they share their hidden layers, and differ only in their input scales and last layer.
            activation: "relu" or "silu".
            bins: Add this many piecewise-linear ramps for each number, which lets it turn as sharply as a tree.
            frequency: Or add learnt cosine features of each number, with first frequencies of this spread.
            dropout: After each hidden layer.
            input_dropout: Before the first.
            learning_rate: At the cycle's peak.
            weight_decay: Decoupled, as in AdamW.
            epochs: The length of the cycle, which early stopping may cut. By default it depends on the rows.
            batch_size: By default it depends on the rows.
            device: "cpu" keeps it off the GPU.

    Example:
        >>> NeuralNet(hidden=(512, 256), dropout=0.3, bins=8)
    """

    form: ClassVar = "scaled"
    defaults: ClassVar[Mapping[str, Any]] = {
        "hidden": (256, 128),
        "members": 1,
        "shared": False,
        "activation": "relu",
        "bins": 0,
        "frequency": 0.0,
        "dropout": 0.2,
        "input_dropout": 0.05,
        "learning_rate": 3e-3,
        "weight_decay": 0.2,
        "epochs": None,
        "batch_size": None,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "dropout": Uniform(0.0, 0.5),
        "input_dropout": Uniform(0.0, 0.25),
        "learning_rate": Uniform(7e-4, 6e-3, log=True),
        "weight_decay": Uniform(0.01, 1.0, log=True),
        "bins": Choice([0, 4, 12]),
    }
    usual: ClassVar = ("device",)
    imports: ClassVar = ("torch",)
    takes_several_targets: ClassVar[bool] = True
    needs_standard_target: ClassVar[bool] = True
    varies_by_seed: ClassVar[bool] = True

    def epochs_for(self, rows: int) -> int:
        """Return the length of the training cycle.

        Args:
            rows: The training rows.
        """
        return self.params["epochs"] or int(np.clip(2400 / min(rows, EPOCH_ROWS) ** 0.5, 5, 80))

    def batch_size_for(self, rows: int) -> int:
        """Return the rows in one step.

        Args:
            rows: The training rows.
        """
        return self.params["batch_size"] or int(np.clip(rows // 12, 64, 256))

    def cost(self, size: Size) -> float:
        p, epochs = self.params, self.epochs_for(size.rows)
        inputs = 1.3 * size.columns + min(size.columns, 120) * (2 * bool(p["frequency"]) + p["bins"] / 2)
        widths = [inputs, *p["hidden"], size.outputs]
        weights = p["members"] * sum(a * b for a, b in pairwise(widths))
        per_row = 2.5e-11 * weights + 2.5e-9 * p["members"] * (sum(widths) + inputs)
        per_step = 4e-4 + 2.5e-9 * weights / (p["members"] if p["shared"] else 1)
        seen = epochs * min(size.rows, EPOCH_ROWS)
        predicted = size.predicted_rows + min(epochs, 12) * size.rows / 4
        return 0.05 + seen * (per_row + per_step / self.batch_size_for(size.rows)) + predicted * per_row / 2

    def gpu_cost(self, size: Size) -> float:
        steps = self.epochs_for(size.rows) * min(size.rows, EPOCH_ROWS) / self.batch_size_for(size.rows)
        return 0.1 + 1e-3 * steps + self.cost(size) / GPU_SPEEDUP

    def resources(self, size: Size, gpus: int) -> Resources:
        usual = Resources(1, min(gpus, 1), self.memory(size))
        return requested(type(self).__name__, self.params, gpus, usual)

    def efforts(self, size: Size) -> list[Self]:
        epochs, members = self.epochs_for(size.rows), self.params["members"]
        fewer = self.replace(members=max(1, members // 2))
        small = fewer.replace(hidden=tuple(min(width, 128) for width in self.params["hidden"]))
        return [self, fewer, *(small.replace(epochs=max(3, round(epochs * share))) for share in (0.7, 0.45, 0.3))]

    def stronger(self, size: Size, rounds: int) -> list[tuple[Self, float]]:
        """A network that was still improving at the end gets a longer cycle, and in time wider layers."""
        epochs, hidden = self.epochs_for(size.rows), self.params["hidden"]
        if rounds < 0.6 * epochs or epochs >= MOST_EPOCHS:
            return []
        longer, gain = self.replace(epochs=round(2.5 * epochs)), 0.15 / epochs**0.5
        if max(hidden) >= 512 or epochs < 20:
            return [(longer, gain), (self.replace(epochs=round(1.7 * epochs)), gain / 2)]
        return [(longer.replace(hidden=tuple(2 * width for width in hidden)), 1.5 * gain), (longer, gain)]

    def fit_predict(self, problem: Problem) -> Fitted:
        from medalist.model.learners.networks.fitting import fit_perceptrons

        return fit_perceptrons(problem, self._settled(problem))

    def _settled(self, problem: Problem) -> dict[str, Any]:
        rows = len(problem.train)
        return self.params | {"epochs": self.epochs_for(rows), "batch_size": self.batch_size_for(rows)}


class RealMLP(NeuralNet):
    """A perceptron after RealMLP (Holzmüller and others, 2024), sized for a CPU.

    Inputs are smoothly clipped, each number gets a learnt periodic embedding, and each column a learnt scale.

    Args:
        **params: Those of `NeuralNet`.

    Example:
        >>> RealMLP(hidden=(256, 256, 256), members=4, epochs=100)
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        **NeuralNet.defaults,
        "hidden": (128, 128, 128),
        "members": 2,
        "activation": "silu",
        "frequency": 0.3,
        "dropout": 0.1,
        "input_dropout": 0.0,
        "learning_rate": 4e-3,
        "weight_decay": 0.05,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        "frequency": Uniform(0.05, 3.0, log=True),
        "dropout": Uniform(0.0, 0.4),
        "learning_rate": Uniform(1.5e-3, 1.2e-2, log=True),
        "weight_decay": Uniform(0.01, 1.0, log=True),
    }


class TabM(NeuralNet):
    """An ensemble packed into one network, after TabM (Gorishniy and others, 2024), on piecewise-linear inputs.

    Args:
        **params: Those of `NeuralNet`. `shared=True` is the paper's TabM-mini, and False its TabM-packed.

    Example:
        >>> TabM(members=32, hidden=(512, 512), shared=True)
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        **NeuralNet.defaults,
        "hidden": (128, 128),
        "members": 4,
        "bins": 12,
        "dropout": 0.1,
        "input_dropout": 0.0,
        "weight_decay": 0.05,
    }
    space: ClassVar[Mapping[str, Dimension]] = {
        **NeuralNet.space,
        "bins": Choice([4, 12, 32]),
        "shared": Choice([False, True]),
    }


class ModernNCA(NeuralNet):
    """Learnt neighbours, after ModernNCA (Ye and others, 2024).

    A network places the rows so that the labels of near rows, softly weighed, predict a row's own. The test rows
    have the validation rows as neighbours too. In training a row sees only its batch, so batches are made of
    patches of near rows: a random batch of a large table would hold none of a row's true neighbours.

    Args:
        **params: `hidden`, whose last width is that of the space, and `frequency`, `dropout`, `learning_rate`,
            `weight_decay`, `epochs` and `batch_size` as for `NeuralNet`. `neighbours` is the most rows to keep.
            `patch_rows` is how many near rows go into a batch together, or 0 for batches of random rows.

    Example:
        >>> ModernNCA(hidden=(256, 64), epochs=40)
    """

    defaults: ClassVar[Mapping[str, Any]] = {
        "hidden": (128, 32),
        "frequency": 0.3,
        "dropout": 0.03,
        "learning_rate": 1.2e-2,
        "weight_decay": 0.05,
        "epochs": None,
        "batch_size": None,
        "neighbours": 200_000,
        "patch_rows": 32,
    }
    space: ClassVar[Mapping[str, Dimension]] = RealMLP.space
    learns_from_valid: ClassVar[bool] = True

    def batch_size_for(self, rows: int) -> int:
        return self.params["batch_size"] or int(np.clip(rows // 4, 128, 512))

    def cost(self, size: Size) -> float:
        p, batch = self.params, self.batch_size_for(size.rows)
        inputs = 1.3 * size.columns + 2 * min(size.columns, 120)
        per_row = 8e-11 * (inputs + p["hidden"][-1]) * sum(p["hidden"]) + 1e-8 * inputs + 1.2e-8 * batch + 8e-4 / batch
        kept = min(size.rows, p["neighbours"])
        checking = kept * per_row / 2 + 3e-8 * kept**0.5 * (kept + size.predicted_rows)
        return 0.1 + self.epochs_for(size.rows) * min(size.rows, EPOCH_ROWS) * per_row + checking

    def epochs_for(self, rows: int) -> int:
        return self.params["epochs"] or max(5, super().epochs_for(rows) // 2)

    def efforts(self, size: Size) -> list[Self]:
        return [self, self.replace(epochs=max(3, self.epochs_for(size.rows) // 2))]

    def fit_predict(self, problem: Problem) -> Fitted:
        from medalist.model.learners.networks.nca import fit_neighbours

        return fit_neighbours(problem, self._settled(problem))
