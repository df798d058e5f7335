"""A small multilayer perceptron with entity embeddings, in NumPy, so that the default install needs no torch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

Loss = Literal["squared", "absolute", "binary", "multiclass"]


def activate(raw: np.ndarray, loss: Loss) -> np.ndarray:
    """Predictions from raw outputs: a sigmoid, a softmax or nothing."""
    if loss == "binary":
        return 0.5 + 0.5 * np.tanh(0.5 * raw)
    if loss == "multiclass":
        chances = np.exp(raw - raw.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)
    return raw


class Network:
    """Trained by AdamW. It predicts with a moving average of its weights, which does the work of a rate schedule.

    `numbers` are standardised float32 columns; `codes` has a column of 0..n-1 for each n in `levels`.
    `targets` are shaped like predictions, so one-hot for multiclass, and standardised for regression.
    """

    def __init__(
        self,
        n_numbers: int,
        n_outputs: int,
        loss: Loss,
        levels: Sequence[int] = (),
        *,
        hidden: Sequence[int] = (256, 128),
        embedding_size: int = 8,
        dropout: float = 0.15,
        input_dropout: float = 0.0,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.05,
        batch_size: int = 256,
        seed: int = 0,
    ) -> None:
        self.loss, self.n_numbers, self.batch_size = loss, n_numbers, batch_size
        self.dropout, self.input_dropout = dropout, input_dropout
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.random = np.random.default_rng(seed)
        self.starts = np.cumsum([0, *levels])
        self.table = 0.05 * self.random.standard_normal((self.starts[-1], embedding_size), dtype=np.float32)
        self.table_squares = np.full(len(self.table), 1e-6, np.float32)
        self.shapes = list(pairwise([n_numbers + len(levels) * embedding_size, *hidden, n_outputs]))
        # One flat buffer for all layers makes an optimiser step a handful of array operations.
        self.weights, self.gradient, self.momentum, self.squares = np.zeros(
            (4, sum((inputs + 1) * outputs for inputs, outputs in self.shapes)), np.float32
        )
        for matrix, _ in self._layers(self.weights):
            matrix[:] = self.random.uniform(-1, 1, matrix.shape) / np.sqrt(max(1, len(matrix)))
        self.average = self.weights.copy()
        self.steps = 0

    def train_epoch(
        self,
        numbers: np.ndarray,
        targets: np.ndarray,
        codes: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        max_rows: int | None = None,
    ) -> None:
        """One pass over the rows, or over a random `max_rows` of them."""
        order = self.random.permutation(len(numbers))[:max_rows]
        batches = np.array_split(order, max(1, len(order) // self.batch_size))
        scale = None if weights is None else (weights / weights.mean()).astype(np.float32)[:, None]
        for rows in batches:
            slots = None if codes is None else codes[rows] + self.starts[:-1]
            self._backpropagate(numbers[rows], slots, targets[rows], 1.0 if scale is None else scale[rows])
            self._step(memory=max(50, 2 * len(batches)))

    def predict(self, numbers: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
        *inner, (last, last_bias) = self._layers(self.average)
        raw = np.empty((len(numbers), len(last_bias)), np.float32)
        for start in range(0, len(numbers), 2048):
            rows = slice(start, start + 2048)
            signal = self._inputs(numbers[rows], None if codes is None else codes[rows] + self.starts[:-1])
            for matrix, bias in inner:
                signal = np.maximum(signal @ matrix + bias, 0)
            raw[rows] = signal @ last + last_bias
        return activate(raw, self.loss)

    def embedding(self, column: int) -> np.ndarray:
        """Levels x `embedding_size` for one column of the codes."""
        return self.table[self.starts[column] : self.starts[column + 1]]

    def _layers(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        layers, start = [], 0
        for inputs, outputs in self.shapes:
            layer = flat[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            layers.append((layer[:-1], layer[-1]))
            start += layer.size
        return layers

    def _inputs(self, numbers: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
        return numbers if slots is None else np.hstack([numbers, self.table[slots].reshape(len(slots), -1)])

    def _kept(self, shape: tuple[int, ...], dropout: float) -> np.ndarray:
        size = shape[0] * shape[1]
        random_bytes = self.random.bit_generator.random_raw(size // 8 + 1).view(np.uint8)  # Far cheaper than floats.
        return random_bytes[:size].reshape(shape) >= round(dropout * 256)

    def _backpropagate(
        self, numbers: np.ndarray, slots: np.ndarray | None, targets: np.ndarray, scale: np.ndarray | float
    ) -> None:
        layers = self._layers(self.weights)
        signals, gates = [self._inputs(numbers, slots)], []
        if self.input_dropout:
            signals[0] = signals[0] * self._kept(signals[0].shape, self.input_dropout) / (1 - self.input_dropout)
        for matrix, bias in layers[:-1]:
            signal = signals[-1] @ matrix
            signal += bias
            gates.append(((signal > 0) & self._kept(signal.shape, self.dropout)) * np.float32(1 / (1 - self.dropout)))
            signal *= gates[-1]
            signals.append(signal)
        error = activate(signals[-1] @ layers[-1][0] + layers[-1][1], self.loss) - targets
        error = np.clip(20 * error, -1, 1) if self.loss == "absolute" else error
        error = (error * scale / len(error)).astype(np.float32)
        for depth, (matrix_gradient, bias_gradient) in reversed(list(enumerate(self._layers(self.gradient)))):
            np.matmul(signals[depth].T, error, out=matrix_gradient)
            error.sum(axis=0, out=bias_gradient)
            if depth:
                error = error @ layers[depth][0].T
                error *= gates[depth - 1]
        if slots is not None:
            self._step_embeddings(slots.ravel(), (error @ layers[0][0][self.n_numbers :].T).reshape(slots.size, -1))

    def _step_embeddings(self, slots: np.ndarray, gradients: np.ndarray) -> None:
        """Adagrad on the levels in the batch alone, so that a step's cost does not grow with the table."""
        used, places = np.unique(slots, return_inverse=True)
        summed = np.column_stack([np.bincount(places, column) for column in gradients.T])
        self.table_squares[used] += (summed**2).mean(axis=1)
        self.table[used] -= 0.1 * summed / np.sqrt(self.table_squares[used])[:, None]

    def _step(self, memory: int) -> None:
        self.steps += 1
        self.momentum += 0.1 * (self.gradient - self.momentum)
        self.squares += 0.01 * (self.gradient * self.gradient - self.squares)
        rate = self.learning_rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.weights *= 1 - self.learning_rate * self.weight_decay
        self.weights -= rate * self.momentum / (np.sqrt(self.squares) + 1e-8)
        self.average += (self.weights - self.average) / min(memory, 1 + self.steps / 5)
