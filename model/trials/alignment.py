"""Stored predictions are sorted by id, so that they fit any copy of the same data, whatever its row order."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.keys import lasting_key
from medalist.splitter.folds import Folds


class Alignment:
    def __init__(self, competition: Competition, folds: Folds) -> None:
        self.competition, self.folds = competition, folds
        self.train_order = competition.id_order
        self.test_order = competition.test_ids.astype("str").argsort(kind="stable").to_numpy()
        rank = np.empty_like(self.train_order)
        rank[self.train_order] = np.arange(len(rank))
        self.valid_order = np.argsort(folds.scored_splits.astype(np.int64) * len(rank) + rank[folds.scored_rows])

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        """What two stores must agree on for their predictions to be interchangeable."""
        c, sides = self.competition, np.zeros((self.folds.n_splits, self.competition.n_train), np.int8)
        for split, side in enumerate(sides):
            side[self.folds.train(split)], side[self.folds.valid(split)] = 1, 2
        return {
            "training ids": lasting_key("\n".join(c.train_ids.take(self.train_order).tolist())),
            "test ids": lasting_key("\n".join(c.test_ids.take(self.test_order).tolist())),
            "labels": lasting_key(c.labels[self.train_order].astype("<f8") + 0.0),
            "task": f"{c.task.kind} x {c.task.width}",
            "folds": lasting_key(sides[:, self.train_order]),
        }

    @cached_property
    def key(self) -> str:
        """Tells apart copies of the data whose rows are in another order."""
        return lasting_key(np.concatenate([self.valid_order, self.test_order]))

    def to_stored(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: values.take(self._rows(name), axis=-2) for name, values in arrays.items()}

    def from_stored(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        arrays = {}
        for name in ["valid", "test", *(["test_by_split"] if "test_by_split" in stored else [])]:
            values, rows = np.asarray(stored[name]), self._rows(name)
            shape = (
                *([self.folds.n_splits] if name == "test_by_split" else []),
                len(rows),
                self.competition.task.width,
            )
            if values.shape != shape or values.dtype.kind != "f":
                raise ValueError(f"{name} holds {values.dtype} of shape {values.shape}, not floats of shape {shape}")
            arrays[name] = np.empty_like(values)
            arrays[name][..., rows, :] = values
        return arrays

    def _rows(self, name: str) -> np.ndarray:
        return self.valid_order if name == "valid" else self.test_order
