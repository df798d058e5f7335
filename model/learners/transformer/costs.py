"""What an encoder costs to run. Work is counted in passes of one token through one layer."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from medalist.feature.text.hub import local_model

STARTUP_SECONDS = 4.0
"""For a worker to import PyTorch and transformers."""
BACKWARD = 2.3
"""A trained layer's backward pass and update, in forward passes."""
MOST_CACHED_BYTES = 800_000_000
"""Of the frozen layers' output. Beyond it they are computed again in every step."""
_SLOW_SECONDS = 4e-5
"""For a token through a layer of width 384, on one core in single precision."""


@dataclass(frozen=True)
class Speed:
    """How fast one model reads some texts.

    Args:
        depth: The model's layers.
        width: The length of its vectors.
        tokens: In a row, on average.
        seconds: For one token to pass forward through one layer.
    """

    depth: int
    width: int
    tokens: float
    seconds: float

    @classmethod
    def guess(cls, model: str | Path, tokens: float) -> Self:
        """Return a cautious estimate for one core. A model that is not on this machine is taken for a small one.

        Args:
            model: A folder, or a name on the Hugging Face hub.
            tokens: In a row, on average.
        """
        folder = local_model(model)
        config = json.loads((folder / "config.json").read_bytes()) if folder else {}
        width = config.get("hidden_size") or config.get("dim") or 384
        depth = config.get("num_hidden_layers") or config.get("n_layers") or 6
        return cls(depth, width, tokens, _SLOW_SECONDS * (width / 384) ** 2)

    def forward(self, rows: float, layers: float | None = None) -> float:
        """Estimate the seconds for some rows to pass through some layers.

        Args:
            rows: How many.
            layers: By default all.
        """
        return rows * self.tokens * self.seconds * (self.depth if layers is None else layers)

    def fine_tuning(self, rows: int, predicted: int, layers: int | None, epochs: float) -> tuple[float, float]:
        """Estimate the seconds that each worker spends once, and those that each split takes besides.

        Args:
            rows: A split's training rows.
            predicted: Its validation and test rows.
            layers: How many of the top layers are trained, or None for all.
            epochs: Passes over the training rows.
        """
        trained = min(layers or math.inf, self.depth)
        is_cached = 2 * self.width * self.tokens * (rows + predicted) <= MOST_CACHED_BYTES
        cached = self.depth - trained if is_cached else 0
        passes = self.forward(epochs * rows + predicted, self.depth - cached)
        return self.forward(rows + predicted, cached), 1 + passes + self.forward(epochs * rows, BACKWARD * trained)
