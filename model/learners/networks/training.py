"""Training a network with AdamW, a one-cycle schedule and a moving average of its weights."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.model.learners.networks.learners import EPOCH_ROWS
from medalist.runtime.precision import quickest_precision
from medalist.runtime.resources import granted

SCALES_RATE = 6.0
"""The multiple of the learning rate for the scale of each input, which must be quick to mute a useless column."""
ROWS_AT_ONCE = {"cpu": 512, "cuda": 2048}
FEW_BATCHES = 4
"""In an epoch. With no more, a random batch already holds enough of each row's neighbours."""


def device() -> torch.device:
    """Return the GPU if the running task was given one, and otherwise the CPU."""
    return torch.device("cuda" if granted().gpus and torch.cuda.is_available() else "cpu")


def torch_loss(name: str, raw: Tensor, targets: Tensor) -> Tensor:
    """Return each row's loss, in a form that PyTorch can differentiate.

    Args:
        name: The `Loss.name`.
        raw: Raw scores, ... x rows x width.
        targets: The ideal predictions, rows x width.
    """
    if name == "multiclass":
        return -(raw.log_softmax(-1) * targets).sum(-1)
    if name == "binary":
        return functional.binary_cross_entropy_with_logits(raw, targets.expand_as(raw), reduction="none").mean(-1)
    return ((raw - targets).square() if name == "squared" else (raw - targets).abs()).mean(-1)


class Network(nn.Module):
    """What the trainer needs of a network."""

    def batch_loss(self, values: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of each row of a batch.

        Args:
            values: The batch's inputs.
            targets: Its ideal predictions.
        """
        raise NotImplementedError

    def outputs(self, values: Tensor | np.ndarray, axis: int) -> Tensor:
        """Return the outputs for any number of rows.

        Args:
            values: The rows, on any device.
            axis: That of the rows in the outputs.
        """
        rows = torch.as_tensor(values, device=next(self.parameters()).device)
        return torch.cat([self(slab) for slab in rows.split(ROWS_AT_ONCE[rows.device.type])], dim=axis)

    def lowered(self, signal: Tensor) -> Tensor:
        """Return a hidden signal in bfloat16 if the network is training and that is quicker. Predictions stay exact.

        Args:
            signal: In single precision.
        """
        return signal.bfloat16() if self.training and quickest_precision(signal.device) is torch.bfloat16 else signal


@dataclass(eq=False)
class Trainer:
    """Trains `network`. `average` is a copy of it that follows its weights smoothly, and is the one to predict with.

    All parameters are views of one buffer, so that a step is a few operations however many layers there are. This also
    avoids `torch.optim`, whose first use takes over a second to import the compiler.

    Args:
        network: On the same device as the rows.
        values: The training rows.
        targets: Their ideal predictions.
        weights: Their weights, near one on average.
        epochs: The length of the schedule.
        batch_size: Rows in a step.
        learning_rate: At the schedule's peak.
        weight_decay: Decoupled, as in AdamW.
        seed: For the order of the rows.
        patch_rows: If not 0, a batch is made of patches of so many rows whose outputs are near each other.
    """

    network: Network
    values: Tensor
    targets: Tensor
    weights: Tensor | None
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    seed: int
    patch_rows: int = 0

    def __post_init__(self) -> None:
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self._flat, self._averaged = _flatten(self.network), _flatten(self.average)
        named = list(self.network.named_parameters())
        self._rates = torch.cat(
            [torch.full_like(p, SCALES_RATE if name.endswith("scales") else 1).ravel() for name, p in named]
        )
        self._decays = torch.cat([torch.full_like(p, name.endswith("weight")).ravel() for name, p in named])
        self._mean, self._square = torch.zeros_like(self._flat), torch.zeros_like(self._flat)
        self._random, self._steps = np.random.default_rng(self.seed), 0
        self._per_epoch = max(1, round(min(len(self.values), EPOCH_ROWS) / self.batch_size))

    def train(self, until_epoch: int) -> None:
        """Train on to the end of an epoch.

        Args:
            until_epoch: Counted from 1.
        """
        parameters = list(self.network.parameters())
        with _without_subnormals():
            for _ in range(self._steps // self._per_epoch, until_epoch):
                for rows in self._batches():
                    losses = self.network.batch_loss(self.values[rows], self.targets[rows])
                    loss = (losses if self.weights is None else losses * self.weights[rows]).mean()
                    self._step(torch.cat([gradient.ravel() for gradient in torch.autograd.grad(loss, parameters)]))

    def _batches(self) -> Iterator[Tensor]:
        order = self._random.choice(len(self.values), min(len(self.values), EPOCH_ROWS), replace=False)
        if self.patch_rows and self._steps and self._per_epoch > FEW_BATCHES:
            places = self.average.outputs(self.values[order], axis=0)
            order = order[_in_patches(places.cpu().numpy(), self.patch_rows, self._random)]
        return iter(torch.from_numpy(order).to(self.values.device).tensor_split(self._per_epoch))

    def _step(self, gradient: Tensor) -> None:
        self._steps += 1
        total = self.epochs * self._per_epoch
        progress = min(1.0, self._steps / total)
        rate = self.learning_rate * min(progress / 0.05, 0.51 + 0.49 * math.cos(math.pi * progress))
        self._mean.lerp_(gradient, 0.1)
        self._square.mul_(0.95).addcmul_(gradient, gradient, value=0.05)
        scale = torch.sqrt(self._square, out=gradient).add_(1e-9).div_(self._rates)
        self._flat.addcmul_(self._flat, self._decays, value=-rate * self.weight_decay)
        self._flat.addcdiv_(self._mean, scale, value=-rate * (1 - 0.95**self._steps) ** 0.5 / (1 - 0.9**self._steps))
        self._averaged.lerp_(self._flat, 1 / min(1 + total / 20, 1 + self._steps / 4))


def _in_patches(places: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """An order of the rows in which near rows come in runs of about `size`, which differ from call to call."""
    patches = [np.arange(len(places))]
    while len(patches[0]) > 1.5 * size:
        halves = []
        for rows in patches:
            centred = places[rows] - places[rows].mean(axis=0)
            # One power iteration from a random row finds a direction in which the rows are well spread.
            direction = centred.T @ (centred @ centred[random.integers(len(rows))])
            halves += np.array_split(rows[np.argsort(centred @ direction)], 2)
        patches = halves
    return np.concatenate([patches[place] for place in random.permutation(len(patches))])


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Subnormal numbers slow a processor many times over. The worker's later tasks must not be affected."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _flatten(network: nn.Module) -> Tensor:
    flat = nn.utils.parameters_to_vector(network.parameters()).detach()
    nn.utils.vector_to_parameters(flat, network.parameters())
    return flat
