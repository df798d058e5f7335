"""Entity embeddings: a network's vectors for the levels of ids, for any learner to use."""

from typing import ClassVar

import numpy as np
import pandas as pd

from medalist.feature.base import SupervisedFeature
from medalist.feature.data import Data, Labels
from medalist.feature.engine.scaling import standardise
from medalist.feature.tabular.levels import Columns, Keys, key_codes, numbers_of, table_of
from medalist.feature.tabular.network import Loss, Network


class EntityEmbedding(SupervisedFeature):
    """A vector of `size` numbers for each key, learnt by predicting the target from the keys and any `numbers`.

    Every cross-fitting call starts from the same weights, which keeps the axes' meaning alike from call to call.
    """

    default: ClassVar[bool] = False
    keys: Keys
    numbers: Columns = ()
    size: int = 4
    epochs: int = 4
    seed: int = 0

    def compute(self, known: Data, labels: Labels, wanted: Data) -> pd.DataFrame:  # type: ignore[override]
        keys = known.once("keys", lambda data: key_codes(data, self.keys))
        numbers = known.once("numbers", lambda data: standardise(numbers_of(data, self.numbers).to_numpy())[0])
        codes, targets = np.column_stack(list(keys.values())), labels.matrix
        loss: Loss = "multiclass" if labels.task.kind == "multiclass" else "binary"
        if not labels.task.predicts_probabilities:
            loss, targets = "squared", (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-12)
        levels = list(codes.max(axis=0) + 1)
        network = Network(
            numbers.shape[1], targets.shape[1], loss, levels, hidden=(64,), embedding_size=self.size, seed=self.seed
        )
        network.table *= 0.1
        rows = known.positions
        for _ in range(self.epochs):
            network.train_epoch(numbers[rows], targets.astype(np.float32), codes[rows], labels.weights)
        output: dict[str, np.ndarray] = {}
        for place, name in enumerate(keys):
            is_known = np.bincount(codes[rows, place], minlength=levels[place]) > 0
            vectors = (network.embedding(place) * is_known[:, None])[codes[wanted.positions, place]]
            output |= {f"{name} embedding {axis}": values for axis, values in enumerate(vectors.T, 1)}
        return table_of(output, wanted)
