"""The networks' layers. A packed network holds several independent members, trained as one batched model."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.model.learners.networks.training import Network, torch_loss
from medalist.model.learners.ramps import Ramps


class PackedLinear(nn.Module):
    """A linear layer for each member, or one for all, from members x rows x inputs to members x rows x outputs.

    Args:
        members: How many.
        inputs: The width that goes in.
        outputs: The width that comes out.
        gain: Scales the first weights.
    """

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) * gain / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.randn(members, 1, outputs) * gain * 0.2)

    def forward(self, rows: Tensor, scales: Tensor | None = None) -> Tensor:
        """Scaling the weights is the same as scaling the inputs, and needs no gradient of the rows."""
        weight = (self.weight if scales is None else self.weight * scales).to(rows.dtype)
        bias = self.bias.to(rows.dtype)
        if len(weight) < len(rows):
            return rows @ weight[0] + bias
        return torch.baddbmm(bias, rows.expand(len(weight), -1, -1), weight)


class PeriodicEmbedding(nn.Module):
    """Adds learnt cosine features of each many-valued number, as RealMLP does.

    Args:
        values: Standardised training rows.
        members: Each has its own embedding.
        frequency: The spread of the first frequencies.
    """

    WAVES, SIZE, MOST_COLUMNS = 8, 3, 120

    def __init__(self, values: np.ndarray, members: int, frequency: float) -> None:
        super().__init__()
        levels = 1 + (np.diff(np.sort(values[:: 1 + len(values) // 2000], axis=0), axis=0) > 0).sum(axis=0)
        numbers = np.flatnonzero(levels > 2)[: self.MOST_COLUMNS] if frequency else np.arange(0)
        self.numbers: Tensor
        self.register_buffer("numbers", torch.from_numpy(numbers))
        shape = members, len(numbers)
        self.frequencies = nn.Parameter(2 * math.pi * frequency * torch.randn(*shape, self.WAVES, 1))
        self.phases = nn.Parameter(2 * math.pi * torch.rand(*shape, self.WAVES, 1))
        self.mix = nn.Parameter(torch.randn(*shape, self.SIZE, self.WAVES) * 0.6 / math.sqrt(self.WAVES))
        self.width = values.shape[1] + len(numbers) * self.SIZE

    def forward(self, rows: Tensor) -> Tensor:
        # Rows run along the last axis, where the processor's vector instructions are of use.
        columns = (rows / torch.sqrt(1 + rows.square() / 9)).T.contiguous()
        waves = torch.addcmul(self.phases, self.frequencies, columns[self.numbers, None]).cos()
        embedded = (self.mix @ waves).flatten(1, 2)
        return torch.cat([columns.expand(len(embedded), -1, -1), embedded], dim=1).mT


class RampEmbedding(nn.Module):
    """Piecewise-linear encoding beside the numbers themselves. It is the same for all members.

    Args:
        values: Standardised training rows.
        bins: The most ramps for one number.
    """

    def __init__(self, values: np.ndarray, bins: int) -> None:
        super().__init__()
        ramps = Ramps.fit(values, max(bins, 1))
        kept = np.bincount(ramps.columns)[ramps.columns] > 1
        self.columns: Tensor
        self.low: Tensor
        self.slope: Tensor
        self.centre: Tensor
        centres = ramps.transform(values[:: 1 + len(values) // 5000]).mean(axis=0)
        for name, held in {
            "columns": ramps.columns,
            "low": ramps.low,
            "slope": 1 / ramps.width,
            "centre": centres,
        }.items():
            self.register_buffer(name, torch.from_numpy(held[kept]))
        self.width = values.shape[1] + int(kept.sum())

    def forward(self, rows: Tensor) -> Tensor:
        heights = (rows.index_select(1, self.columns) - self.low).mul_(self.slope).clamp_(0, 1).sub_(self.centre)
        return torch.cat([rows, heights], dim=1)[None]


class Dropout(nn.Module):
    """Dropout that cuts each mask from one long random strip. On a CPU, a new mask costs more than the layer.

    Args:
        share: Of the units to drop.
    """

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self.strip = share, torch.empty(0)

    def forward(self, signal: Tensor) -> Tensor:
        if not (self.training and self.share):
            return signal
        size = signal.numel()
        if len(self.strip) < size + 2**16:
            kept = torch.rand(size + 2**17, device=signal.device) >= self.share
            self.strip = (kept / (1 - self.share)).to(signal.dtype)
        start = int(torch.randint(2**16, ()))
        mask = self.strip[start : start + size]
        return signal * (mask.view(signal.shape) if signal.is_contiguous() else mask.view(signal.mT.shape).mT)


class PackedMLP(Network):
    """Perceptrons that learn side by side, each from its own loss and with its own scale for every input.

    Args:
        embedding: Turns the rows into members x rows x its `width`, where one member can stand for all.
        loss: The `Loss.name`.
        start: The raw scores of the best constant prediction.
        hidden: The width of each hidden layer.
        members: How many perceptrons.
        shared: Whether they share the hidden layers.
        activation: "silu" or "relu".
        dropout: After each hidden layer.
        input_dropout: Before the first.
    """

    def __init__(
        self,
        embedding: PeriodicEmbedding | RampEmbedding,
        loss: str,
        start: np.ndarray,
        hidden: Sequence[int],
        members: int,
        shared: bool,
        activation: str,
        dropout: float,
        input_dropout: float,
    ) -> None:
        super().__init__()
        self.embedding, self.activation, self.loss = embedding, activation, loss
        self.dropout, self.input_dropout = Dropout(dropout), Dropout(input_dropout)
        widths = [embedding.width, *hidden]
        self.layers = nn.ModuleList(PackedLinear(1 if shared else members, *shape) for shape in pairwise(widths))
        self.head = PackedLinear(members, widths[-1], len(start), gain=0.1)
        self.head.bias.data += torch.from_numpy(start)
        self.scales = nn.Parameter(torch.ones(members, embedding.width, 1))
        if shared:  # Random signs are what sets the members apart at first.
            self.scales.data *= torch.randn_like(self.scales).sign()

    def forward(self, rows: Tensor) -> Tensor:
        signal = self.input_dropout(self.lowered(self.embedding(rows)))
        scales: Tensor | None = self.scales
        for layer in self.layers:
            signal, scales = self.dropout(getattr(functional, self.activation)(layer(signal, scales))), None
        return self.head(signal.float(), scales)

    def batch_loss(self, values: Tensor, targets: Tensor) -> Tensor:
        return torch_loss(self.loss, self(values), targets).sum(0)


class NeighbourNet(Network):
    """ModernNCA: it learns a space in which the labels of near rows, softly weighed, predict a row's own.

    Args:
        embedding: For one member.
        hidden: The widths of the layers that run beside a linear map; the last is that of the space.
        dropout: After each but the last.
        loss: The `Loss.name`.
    """

    def __init__(self, embedding: PeriodicEmbedding, hidden: Sequence[int], dropout: float, loss: str) -> None:
        super().__init__()
        self.embedding, self.loss, self.dropout = embedding, loss, Dropout(dropout)
        *widths, size = embedding.width, *hidden
        self.layers = nn.ModuleList(PackedLinear(1, *shape) for shape in pairwise(widths))
        self.direct, self.head = PackedLinear(1, embedding.width, size), PackedLinear(1, widths[-1], size, gain=0.3)
        self.scales = nn.Parameter(torch.ones(embedding.width))

    def forward(self, rows: Tensor) -> Tensor:
        embedded = self.embedding(rows) * self.scales
        signal = self.lowered(embedded)
        for layer in self.layers:
            signal = self.dropout(layer(signal).relu())
        return (self.direct(embedded) + self.head(signal.float()))[0]

    def batch_loss(self, values: Tensor, targets: Tensor) -> Tensor:
        """Each row is predicted from the other rows of its batch."""
        places = self(values)
        lengths = places.square().sum(1)
        squared = torch.addmm(torch.diag(torch.full_like(lengths, 1e6)) + lengths + 1e-3, places, places.T, alpha=-2)
        mean = (-(squared + lengths[:, None]).clamp(min=1e-4).sqrt()).softmax(dim=1) @ targets
        if self.loss in ("binary", "multiclass"):
            mean = mean.clamp(1e-4, 1 - 1e-4)
            mean = mean.logit() if self.loss == "binary" else mean.log()
        return torch_loss(self.loss, mean, targets)
