"""What is to be predicted, and the shapes that labels and predictions take everywhere."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

TaskKind = Literal["regression", "binary", "multiclass", "ordinal"]


@dataclass(frozen=True)
class Task:
    """Labels are always a float array of rows x targets, and predictions a float array of rows x `width`.

    | kind       | a label                | a row of predictions                     |
    | regression | the value              | one value per target, in its own units   |
    | binary     | 0 or 1                 | the probability of 1, per target         |
    | multiclass | a position in classes  | one probability per class                |
    | ordinal    | a position in classes  | one real number on that 0..k-1 scale     |

    Only regression and binary tasks have several targets.
    """

    kind: TaskKind
    targets: tuple[str, ...]
    classes: tuple[str, ...] = ()
    """The labels as the training file spells them; with several binary targets, those of the first."""

    @property
    def width(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else len(self.targets)

    @property
    def predicts_probabilities(self) -> bool:
        return self.kind in ("binary", "multiclass")

    @property
    def prediction_names(self) -> tuple[str, ...]:
        return self.classes if self.kind == "multiclass" else self.targets

    def ideal(self, labels: np.ndarray) -> np.ndarray:
        """The predictions of a perfect model: one-hot rows for multiclass, otherwise the labels themselves."""
        if self.kind == "multiclass":
            return (labels == np.arange(self.width)).astype(np.float64)
        return labels
