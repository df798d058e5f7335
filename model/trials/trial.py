"""A trial: anything that predicts, with its predictions and a small record of how it was made."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Predictions:
    valid: np.ndarray
    """One row for each of `Folds.scored_rows`: the validation rows of split 0, then of split 1, and so on."""
    test: np.ndarray
    """The trial's answer for the test rows: its splits' mean, or a refit's."""
    test_by_split: np.ndarray | None = None
    """Splits x test rows x width, where each split has a model of its own."""


@dataclass(eq=False)
class Trial:
    key: str
    learner: str
    """A short name for what predicted: a learner, an ensemble or an imported file."""
    kind: Literal["model", "stack", "ensemble", "imported"] = "model"
    status: Literal["finished", "partial", "failed", "skipped"] = "finished"
    reason: str = ""
    """Why it did not finish."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """The described spec that makes it again."""
    params: dict[str, Any] = field(default_factory=dict)
    """The resolved parameters."""
    rounds: list[list[int]] = field(default_factory=list)
    """Boosting rounds or epochs, for each split and each fit in it."""
    cut_at: list[list[int]] = field(default_factory=list)
    """Like `rounds`: the last round trained, if the clock cut any fit short. A rerun stops there too."""
    metric: str = ""
    scoring: str = ""
    """The key of the metric and weights behind the scores; under another, the trial is scored again."""
    score: float | None = None
    split_scores: list[float | None] = field(default_factory=list)
    seconds: float = 0.0
    """Worker time over all splits."""
    fit_seconds: float = 0.0
    """The part of `seconds` inside the learner's fit and predict."""
    importances: dict[str, float] = field(default_factory=dict)
    members: dict[str, float] = field(default_factory=dict)
    """The trials that it builds on, with their weights where it has any."""
    level: int = 0
    feature_keys: list[str] = field(default_factory=list)
    feature_set: str = ""
    """The name of the set that its features came from, if any."""
    search: str = ""
    """The key of the search that suggested it."""
    point: dict[str, Any] = field(default_factory=dict)
    """Its place in that search's space."""
    step: int = 0
    """How many suggestions that search had made before."""
    origin: str = ""
    """The teammate's folder or the file that it came from; blank for one made here."""
    fingerprint: dict[str, str] = field(default_factory=dict)
    """Keys of the ids, labels and folds that its predictions belong to."""
    finished_at: float = field(default_factory=time.time)
    outdated: bool = False
    """Whether its features or members have changed since."""
    version: int = FORMAT_VERSION

    load: Callable[[], Predictions] | None = field(default=None, repr=False, metadata={"stored": False})

    @property
    def name(self) -> str:
        return f"{self.learner}-{self.key[:6]}"

    @property
    def predictions(self) -> Predictions:
        """Read on demand, so that thousands of trials need not fit in memory."""
        assert self.load is not None, f"{self.name} has no predictions"
        return self.load()
