"""The fitted models of trials, kept on disk within a budget.

These files are pickles, and so are code. Only this folder's own runs write them; merging never copies or reads one.
"""

import pickle
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from medalist.model.training.predictors import Predictor
from medalist.runtime.files import atomic
from medalist.splitter.folds import FULL

PROTECTED = "protected.txt"
LARGEST_SHARE = 0.05
"""Of the budget, for one trial. Saving a larger model would take a noticeable part of its fit's time."""


def fit_shares(splits: Sequence[int]) -> list[float]:
    """Return the relative weight of each split's model in a trial's test predictions. A refit equals all the others.

    Args:
        splits: Their numbers, or `FULL`.
    """
    return [max(1, len(splits) - 1) if split == FULL else 1 for split in splits]


class ModelStore:
    """One file for each trial, with the predictor of each split that its test predictions came from.

    A trial that is refitted under other code or data has its models under `KEY.SUFFIX`, which counts as that trial's.

    Args:
        folder: Where the files are.
        budget: The most bytes to keep. Protected models stay even beyond it.
        loss: Gives a trial's loss from its key. The worst trials' models are deleted first.
    """

    def __init__(self, folder: Path, budget: float, loss: Callable[[str], float]) -> None:
        self.folder, self.budget, self.loss = folder, budget, loss
        self._sizes = {path.stem: path.stat().st_size for path in folder.glob("[!.]*.pickle")}
        self._lock = threading.Lock()

    def __contains__(self, key: object) -> bool:
        return key in self._sizes

    @property
    def largest(self) -> float:
        """The most bytes that a trial may keep unasked."""
        return LARGEST_SHARE * self.budget

    def save(self, key: str, models: Mapping[int, bytes]) -> None:
        """Keep a trial's models, and make room for them.

        Args:
            key: The trial's key.
            models: A pickled predictor for each split.
        """
        with atomic(self._path(key), durable=False) as temporary, temporary.open("wb") as file:
            pickle.dump(dict(models), file, protocol=5)
        with self._lock:
            self._sizes[key] = self._path(key).stat().st_size
            if sum(self._sizes.values()) > self.budget:
                protected, owners = self._protected(), {name: name.partition(".")[0] for name in self._sizes}
                losses = {name: self.loss(owner) for name, owner in owners.items() if owner not in protected}
                for worst in sorted(losses, key=losses.__getitem__, reverse=True):
                    if sum(self._sizes.values()) > self.budget:
                        self.discard(worst)

    def load(self, key: str) -> dict[int, Predictor] | None:
        """Return a trial's predictor for each split, or None if they are gone, damaged or of another release.

        Args:
            key: The trial's key.
        """
        try:
            return {split: pickle.loads(model) for split, model in self.pickled(key).items()}
        except Exception:  # Unpickling runs other libraries' code, which can raise anything.
            return None

    def pickled(self, key: str) -> dict[int, bytes]:
        """Return a trial's models as `save` takes them.

        Args:
            key: The key of a trial that has some.
        """
        return pickle.loads(self._path(key).read_bytes())

    def discard(self, key: str) -> None:
        """Delete a trial's models.

        Args:
            key: The trial's key.
        """
        self._path(key).unlink(missing_ok=True)
        self._sizes.pop(key, None)

    def protect(self, keys: Iterable[str]) -> None:
        """Name the trials whose models are never deleted to make room, in place of those named before.

        Args:
            keys: Those of the submission's members.
        """
        with atomic(self.folder / PROTECTED, durable=False) as temporary:
            temporary.write_text("\n".join(sorted(keys)))

    def _protected(self) -> set[str]:
        path = self.folder / PROTECTED
        return set(path.read_text().split()) if path.exists() else set()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.pickle"
