"""Stored predictions are sorted by id, so that they fit any copy of the same data, whatever its row order."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from medalist.competition.competition import Competition
from medalist.runtime.keys import lasting_key
from medalist.splitter.folds import Folds


class Alignment:
    """Converts predictions between a competition's row order and the stored one.

    Args:
        competition: The data.
        folds: Its splits.
    """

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
        c = self.competition
        return {
            "training ids": lasting_key("\n".join(c.train_ids.take(self.train_order).tolist())),
            "test ids": lasting_key("\n".join(c.test_ids.take(self.test_order).tolist())),
            "labels": lasting_key(c.labels[self.train_order].astype("<f8") + 0.0),
            "task": f"{c.task.kind} x {c.task.width}",
            "folds": list(self._leading_splits)[-1],
        }

    @cached_property
    def key(self) -> str:
        """Tells apart copies of the data whose rows are in another order."""
        return lasting_key(np.concatenate([self.valid_order, self.test_order]))

    def splits_shared(self, fingerprint: Mapping[str, str]) -> int:
        """Return how many splits a trial was made on, if they are the first of these folds, and otherwise 0.

        Args:
            fingerprint: The trial's.
        """
        has_same_data = {**fingerprint, "folds": ""} == {**self.fingerprint, "folds": ""}
        return self._leading_splits.get(str(fingerprint.get("folds")), 0) if has_same_data else 0

    def to_stored(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Put predictions into the stored order.

        Args:
            arrays: The fields of `Predictions`.
        """
        return {name: values.take(self._rows(name), axis=-2) for name, values in arrays.items()}

    def from_stored(self, stored: Mapping[str, np.ndarray], n_splits: int) -> dict[str, np.ndarray]:
        """Put predictions into the competition's order, blank for the splits that were added since.

        Args:
            stored: A trial's archive.
            n_splits: How many splits the trial was made on.
        """
        arrays, width = {}, self.competition.task.width
        for name in ["valid", "test", *(["test_by_split"] if "test_by_split" in stored else [])]:
            values, every = np.asarray(stored[name]), self._rows(name)
            rows = every[: np.searchsorted(self.folds.scored_splits, n_splits)] if name == "valid" else every
            by_split = name == "test_by_split"
            shape = (*[n_splits] * by_split, len(rows), width)
            if values.shape != shape or values.dtype.kind != "f":
                raise ValueError(f"{name} holds {values.dtype} of shape {values.shape}, not floats of shape {shape}")
            arrays[name] = np.full((*[self.folds.n_splits] * by_split, len(every), width), np.nan, values.dtype)
            (arrays[name][:n_splits] if by_split else arrays[name])[..., rows, :] = values
        return arrays

    @cached_property
    def _leading_splits(self) -> dict[str, int]:
        """The key of the first split, of the first two and so on, with their number."""
        sides = np.ascontiguousarray(self.folds.roles[:, self.train_order])
        return {lasting_key(sides[:count]): count for count in range(1, len(sides) + 1)}

    def _rows(self, name: str) -> np.ndarray:
        return self.valid_order if name == "valid" else self.test_order
