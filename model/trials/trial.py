"""A trial: anything that predicts, with its predictions and a small record of how it was made."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Predictions:
    """A trial's predictions. Those of a split that it was not validated on are NaN.

    Args:
        valid: One row for each of `Folds.scored_rows`: the validation rows of split 0, then of split 1, and so on.
        test: The trial's answer for the test rows: its splits' mean, or a refit's.
        test_by_split: Splits x test rows x width, where each split has a model of its own.
    """

    valid: np.ndarray
    test: np.ndarray
    test_by_split: np.ndarray | None = None


@dataclass(eq=False)
class Trial:
    """The record of anything that predicts: a model, a stacker, an ensemble or an imported file.

    Args:
        key: Its identity, and its files' name.
        learner: A short name for what predicted.
        kind: "model", "stack", "ensemble" or "imported".
        status: "finished", "partial" (pruned), "failed" or "skipped".
        reason: Why it did not finish.
        traceback: Where the user's own code raised, if it did.
        model_key: Equal for trials of one model on the same data, whatever their splits.
        recipe: The described spec that makes it again.
        params: The resolved parameters.
        rounds: Boosting rounds or epochs, for each split and each fit in it.
        cut_at: Like `rounds`: the last round trained, if the clock cut any fit short. A rerun stops there too.
        metric: The name of the metric behind the scores.
        scoring: The key of that metric and the weights; under another, the trial is scored again.
        score: Over all the rows that it validated.
        split_scores: For each split; None where it is undefined or was not validated.
        seconds: Core seconds over all splits.
        fit_seconds: The part of `seconds` inside the learner's fit and predict.
        importances: Shares by column name.
        members: The trials that it builds on, with their weights where it has any.
        level: Its depth in a stack.
        feature_keys: The keys of its features.
        feature_set: The name of the set that its features came from, if any.
        provenance: The user's code and data that it was fitted on.
        search: The key of the search that suggested it.
        point: Its place in that search's space.
        step: How many suggestions that search had made before.
        extends: The key of the trial on fewer splits whose predictions it took over.
        origin: The teammate's folder or the file that it came from; blank for one made here.
        fingerprint: Keys of the ids, labels and folds that its predictions belong to.
        finished_at: Unix time.
        outdated: Whether code or data that it used has changed since.
        outdated_because: What changed.
        version: Of the file format.
        load: Reads its predictions.
    """

    key: str
    learner: str
    kind: Literal["model", "stack", "ensemble", "imported"] = "model"
    status: Literal["finished", "partial", "failed", "skipped"] = "finished"
    reason: str = ""
    traceback: str = ""
    model_key: str = ""
    recipe: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    rounds: list[list[int]] = field(default_factory=list)
    cut_at: list[list[int]] = field(default_factory=list)
    metric: str = ""
    scoring: str = ""
    score: float | None = None
    split_scores: list[float | None] = field(default_factory=list)
    seconds: float = 0.0
    fit_seconds: float = 0.0
    importances: dict[str, float] = field(default_factory=dict)
    members: dict[str, float] = field(default_factory=dict)
    level: int = 0
    feature_keys: list[str] = field(default_factory=list)
    feature_set: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)
    search: str = ""
    point: dict[str, Any] = field(default_factory=dict)
    step: int = 0
    extends: str = ""
    origin: str = ""
    fingerprint: dict[str, str] = field(default_factory=dict)
    finished_at: float = field(default_factory=time.time)
    outdated: bool = False
    outdated_because: str = ""
    version: int = FORMAT_VERSION

    load: Callable[[], Predictions] | None = field(default=None, repr=False, metadata={"stored": False})

    @property
    def name(self) -> str:
        """The learner and the start of the key."""
        return f"{self.learner}-{self.key[:6]}"

    @property
    def best_round(self) -> int:
        """The latest of its splits' best rounds, or 0 if it does not work in rounds."""
        return max((fit[0] for fit in self.rounds if fit), default=0)

    @property
    def described_features(self) -> list[dict[str, Any]]:
        """The recipe's features. A teammate's recipe may hold anything there, and a malformed list counts as none."""
        features = self.recipe.get("features")
        return features if isinstance(features, list) and all(isinstance(each, dict) for each in features) else []

    @property
    def predictions(self) -> Predictions:
        """Read on demand, so that thousands of trials need not fit in memory."""
        assert self.load is not None, f"{self.name} has no predictions"
        return self.load()
