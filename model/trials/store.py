"""The trial store: for each trial a JSON record and a NumPy archive, whose rows are in the order of their ids."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property, partial
from pathlib import Path
from typing import get_args

import numpy as np

from medalist.competition.competition import Competition
from medalist.competition.scoring import ScoredRows, group_codes
from medalist.model.trials.alignment import Alignment
from medalist.model.trials.fitted_models import ModelStore
from medalist.model.trials.trial import FORMAT_VERSION, Predictions, Trial
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.files import atomic, read_json, write_json
from medalist.runtime.keys import content_key
from medalist.runtime.memo import remember
from medalist.splitter.folds import Folds

STORED_FIELDS = [field.name for field in fields(Trial) if field.metadata.get("stored", True)]


def read_record(path: Path) -> Trial | None:
    """The trial without its predictions, or None if either of its files is damaged.

    Args:
        path: Its JSON record.
    """
    try:
        record = read_json(path)
        json.dumps(record, ensure_ascii=False).encode()  # JSON can spell text that cannot be written again.
        version = int(record["version"])
        trial = Trial(**{name: record[name] for name in STORED_FIELDS if name in record})
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is of format version {version}, from a newer medalist. Upgrade to read it.")
    archive = path.with_suffix(".npz")
    has_predictions = trial.status in ("failed", "skipped") or (archive.is_file() and zipfile.is_zipfile(archive))
    return trial if has_predictions and trial.key == path.stem and _is_well_formed(trial) else None


def _is_well_formed(trial: Trial) -> bool:
    blank = Trial("", "", score=0.0)
    for name in STORED_FIELDS:
        value, kind = getattr(trial, name), type(getattr(blank, name))
        if not isinstance(value, (int, float) if kind is float else kind) and (name, value) != ("score", None):
            return False
    shares = [*trial.members.values(), *trial.importances.values()]
    is_named = re.fullmatch("[0-9a-f]+", trial.key) and trial.learner.isprintable()
    is_known = all(getattr(trial, name) in get_args(Trial.__annotations__[name]) for name in ("kind", "status"))
    return bool(is_named) and is_known and all(isinstance(s, int | float) and abs(s) < 1e300 for s in shares)


class TrialStore:
    """The trials in a folder that belong to this data and these folds. Any others stay on disk, untouched.

    Args:
        folder: Where the trials are.
        competition: The data.
        folds: Its splits. A trial that was made on the first few of them belongs too.
        models: Where to keep fitted models; by default inside `folder`.
        model_disk: The gigabytes of fitted models to keep.
    """

    def __init__(
        self, folder: Path, competition: Competition, folds: Folds, models: Path | None = None, model_disk: float = 2.0
    ) -> None:
        self.folder, self.competition, self.folds = folder, competition, folds
        self.alignment = Alignment(competition, folds)
        self.models = ModelStore(models or folder / "models", model_disk * 1e9, self._loss_by_key)
        self.on_add: Callable[[Trial], None] = lambda trial: None
        self.foreign: list[Trial] = []
        self.damaged: list[Path] = []
        self._trials: dict[str, Trial] = {}
        for path in sorted(folder.glob("[!.]*.json")):
            if (trial := read_record(path)) is None:
                self.damaged.append(path)
            elif not self.alignment.splits_shared(trial.fingerprint):
                self.foreign.append(trial)
            else:
                self._admit(trial)
                if trial.load and (trial.scoring != self.scoring or len(trial.split_scores) != folds.n_splits):
                    self._score(trial, trial.predictions.valid)

    @property
    def precision(self) -> type:
        """The float type in which predictions are stored."""
        return np.float32 if self.competition.task.predicts_probabilities else np.float64

    def all(self) -> list[Trial]:
        """List the trials in the order of their keys, which does not depend on who finished first."""
        return [trial for _, trial in sorted(self._trials.copy().items())]

    def usable(self) -> list[Trial]:
        """List the trials that an ensemble may take."""
        current = [t for t in self.all() if t.status == "finished" and not t.outdated and t.score is not None]
        extended = {trial.extends for trial in current if trial.extends != trial.key}
        return [trial for trial in current if trial.key not in extended]

    def is_complete(self, trial: Trial) -> bool:
        """Return whether a trial was validated on every split.

        Args:
            trial: One with predictions.
        """
        return None not in trial.split_scores or not np.isnan(trial.predictions.valid).any()

    def get(self, key: str) -> Trial | None:
        """Return a trial, or None if there is none.

        Args:
            key: Its key.
        """
        return self._trials.get(key)

    def named(self, name: str) -> Trial:
        """Return a trial, or raise `InputError` with the nearest names.

        Args:
            name: Its name or key.
        """
        found = self.get(name) or next((trial for trial in self.all() if trial.name == name), None)
        if found is None:
            raise unknown("trial", name, [trial.name for trial in self.all()])
        return found

    def loss(self, trial: Trial) -> float:
        """Return a trial's score, turned so that lower is better.

        Args:
            trial: One with no score comes last.
        """
        return math.inf if trial.score is None else self.competition.metric.loss(trial.score)

    def add(
        self, trial: Trial, predictions: Predictions | None = None, models: Mapping[int, bytes] | None = None
    ) -> Trial:
        """Score and save a trial. The record is written last, so one that exists has its predictions.

        Args:
            trial: Its record.
            predictions: None if it failed.
            models: Its pickled predictors by split, to keep.
        """
        trial.fingerprint = self.alignment.fingerprint
        if predictions is not None:
            arrays = {name: v.astype(self.precision) for name, v in vars(predictions).items() if v is not None}
            self._score(trial, arrays["valid"])
            with atomic(self.folder / f"{trial.key}.npz") as temporary, temporary.open("wb") as file:
                np.savez(file, **self.alignment.to_stored(arrays))  # type: ignore[arg-type]
        self.save_record(trial)
        self._admit(trial)
        if models:
            self.models.save(trial.key, models)
        self.on_add(trial)
        return trial

    def mark(self, trial: Trial, cause: str) -> None:
        """Record whether a trial is outdated, so that a teammate who merges this folder learns of it too.

        Args:
            trial: The trial.
            cause: What changed, or "" if it is current.
        """
        if (trial.outdated, trial.outdated_because) != (bool(cause), cause):
            trial.outdated, trial.outdated_because = bool(cause), cause
            self.save_record(trial)

    def save_record(self, trial: Trial) -> None:
        """Write a trial's record.

        Args:
            trial: One whose predictions are saved already.
        """
        write_json(self.folder / f"{trial.key}.json", {name: getattr(trial, name) for name in STORED_FIELDS})

    def read_predictions(self, path: Path, n_splits: int | None = None) -> Predictions:
        """Read an archive of this store or a teammate's, in this competition's row order.

        Args:
            path: The archive.
            n_splits: How many splits its trial was made on; by default all.
        """
        try:
            with np.load(path, allow_pickle=False) as archive:
                return Predictions(**self.alignment.from_stored(archive, n_splits or self.folds.n_splits))
        except (ValueError, KeyError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it, and its trial is run again.") from None

    def split_scores(self, valid: np.ndarray) -> tuple[float | None, list[float | None]]:
        """Return the score over all predicted rows and on each split; None where it is undefined or not predicted.

        Args:
            valid: A prediction, or NaN, for each of the folds' scored rows.
        """
        predicted = np.isfinite(valid).all(axis=1)
        rows, splits = self.scored_rows.take(predicted), self.folds.scored_splits[predicted]
        decoded = rows.decode(valid[predicted])

        def score(chosen: np.ndarray) -> float | None:
            value = rows.take(chosen).score(decoded[chosen])
            return float(value) if np.isfinite(value) else None

        return score(splits >= 0), [score(splits == split) for split in range(self.folds.n_splits)]

    @cached_property
    def scored_rows(self) -> ScoredRows:
        """The rows that out-of-fold predictions are for."""
        return ScoredRows.of(self.competition, self.folds.scored_rows, self.folds.scored_splits)

    @cached_property
    def scoring(self) -> str:
        """The key of all that a score depends on, beside the labels and the predictions."""
        c, groups = self.competition, group_codes(self.competition)
        columns = [c.column(name, "score")[: c.n_train] for name in c.metric.columns or ()]
        return content_key(c.metric, c.weights, *([] if groups is None else [groups[: c.n_train]]), *columns)

    def _score(self, trial: Trial, valid: np.ndarray) -> None:
        trial.metric, trial.scoring = self.competition.metric.name, self.scoring
        trial.score, trial.split_scores = self.split_scores(valid)

    def _loss_by_key(self, key: str) -> float:
        return math.inf if (trial := self.get(key)) is None or trial.outdated else self.loss(trial)

    def _admit(self, trial: Trial) -> None:
        if trial.status in ("finished", "partial"):
            path = self.folder / f"{trial.key}.npz"
            read = partial(self.read_predictions, path, self.alignment.splits_shared(trial.fingerprint))
            trial.load = partial(remember, (path.absolute(), trial.finished_at, self.alignment.key), read, _bytes)
        self._trials[trial.key] = trial


def _bytes(predictions: Predictions) -> int:
    return sum(values.nbytes for values in vars(predictions).values() if values is not None)
