"""What fine-tuning leaves. It unpickles without PyTorch, which is imported when it predicts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from medalist.competition.losses import Loss
from medalist.feature.text.checkpoint import Checkpoint


@dataclass(frozen=True, eq=False)
class Head:
    """The linear layer on top of the encoder.

    Args:
        weights: Outputs x the encoder's width.
        bias: One for each output.
        loss: Gives the link from its raw scores to predictions.
    """

    weights: np.ndarray
    bias: np.ndarray
    loss: Loss

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return self.loss.from_raw(vectors.astype(np.float64) @ self.weights.T + self.bias)


@dataclass(frozen=True, eq=False)
class FineTuned:
    """A fitted model. It holds the layers that were trained, and names the pretrained model for the rest.

    Args:
        checkpoint: The pretrained model.
        frozen: The number of lower layers that were not trained.
        weights: Those of the other layers, by name, in half precision.
        head: The linear layer.
        columns: The text, or the two texts.
        max_tokens: Longer texts are cut here.
    """

    checkpoint: Checkpoint
    frozen: int
    weights: dict[str, np.ndarray]
    head: Head
    columns: list[str]
    max_tokens: int

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        from medalist.feature.text._encoder import Encoder
        from medalist.model.learners.transformer.inputs import Inputs

        encoder = Encoder(self.checkpoint)
        inputs = Inputs(encoder, rows[self.columns], self.max_tokens, self.frozen)
        inputs.set_weights(self.weights)
        return self.head(inputs.embed(np.arange(len(rows))))
