"""Entity embeddings: a network's vectors for the levels of ids, for any learner to use."""

from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.scaling import standardise
from medalist.feature.tabular.encoders import KeyEncoder, look_up
from medalist.feature.tabular.levels import Columns, Keys, numbers_of, table_of
from medalist.runtime.errors import InputError

_HIDDEN = 64
_BATCH_ROWS = 256


class EntityEmbedding(SupervisedFeature):
    """A vector for each level of each key, learnt by a small PyTorch network that predicts the target.

    A level without labelled rows gets zeros. Every cross-fitting call starts from the same weights, which keeps the
    axes' meaning alike from call to call.

    Args:
        keys: Columns and features. A tuple among them is one key: the cross of its members.
        numbers: Number columns that the network sees beside the keys.
        size: The length of each vector.
        epochs: The number of passes over the rows.
        seed: Seeds the first weights and the order of the rows.
    """

    default: ClassVar[bool] = False
    keys: Keys
    numbers: Columns = ()
    size: int = 4
    epochs: int = 4
    seed: int = 0

    def fit(self, known: Data, labels: Labels) -> tuple[KeyEncoder, list[np.ndarray]]:  # type: ignore[override]
        encoder = KeyEncoder.fit(known, self.keys)
        numbers = known.once("numbers", lambda data: standardise(numbers_of(data, self.numbers).to_numpy())[0])
        starts = np.cumsum([0, *encoder.sizes.values()])
        slots = np.column_stack(list(encoder.codes(known, self.keys).values())) + starts[:-1]
        table = self._train(slots, starts[-1], numbers[known.positions], labels)
        table[np.bincount(slots.ravel(), minlength=len(table)) == 0] = 0
        return encoder, np.split(table, starts[1:-1])

    def transform(self, state: tuple[KeyEncoder, list[np.ndarray]], data: Data) -> pd.DataFrame:
        encoder, tables = state
        output: dict[str, np.ndarray] = {}
        for (name, codes), table in zip(encoder.codes(data, self.keys).items(), tables, strict=True):
            output |= {f"{name} embedding {axis}": values for axis, values in enumerate(look_up(table, codes, 0).T, 1)}
        return table_of(output, data)

    def _train(self, slots: np.ndarray, n_levels: int, numbers: np.ndarray, labels: Labels) -> np.ndarray:
        """The vectors of all keys' levels in one table, of which `slots` names each row's."""
        try:
            import torch
        except ImportError:
            raise InputError("it needs PyTorch. Install it with `pip install torch`.") from None

        matrix = labels.matrix
        weights = np.ones(len(matrix)) if labels.weights is None else labels.weights / labels.weights.mean()
        targets = (matrix - matrix.mean(axis=0)) / np.maximum(matrix.std(axis=0), 1e-12)
        x, y, w = (torch.tensor(values, dtype=torch.float32) for values in (numbers, targets, weights[:, None]))
        levels = torch.tensor(slots)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            table = torch.nn.Embedding(n_levels, self.size, sparse=True)
            torch.nn.init.normal_(table.weight, std=0.005)
            width = slots.shape[1] * self.size + x.shape[1]
            head = torch.nn.Sequential(
                torch.nn.Linear(width, _HIDDEN), torch.nn.ReLU(), torch.nn.Linear(_HIDDEN, y.shape[1])
            )
            batches = [rows for _ in range(self.epochs) for rows in torch.randperm(len(y)).split(_BATCH_ROWS)]
        # A sparse step touches the batch's levels alone, so its cost does not grow with the table.
        optimisers = [torch.optim.SparseAdam(table.parameters(), 0.02), torch.optim.AdamW(head.parameters(), 2e-3)]
        for rows in batches:
            predictions = head(torch.cat([table(levels[rows]).flatten(1), x[rows]], dim=1))
            (w[rows] * (predictions - y[rows]).square()).mean().backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
        return table.weight.detach().numpy()
