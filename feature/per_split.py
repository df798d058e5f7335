"""Features that were chosen with labels, and so must differ from split to split."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar

from medalist.feature.base import Feature
from medalist.feature.tabular.arithmetic import Arithmetic
from medalist.runtime.errors import InputError
from medalist.runtime.spec import revive
from medalist.splitter.folds import FULL, Folds

_NO_COLUMNS = Arithmetic([])


class PerSplit(Feature):
    """Stands for a different feature on each split: the one that was chosen from that split's training rows.

    A split that no choice was made for, such as one of other folds, gets no columns. Any of the choices might have
    seen its validation labels.

    Args:
        choices: The features, by `training_rows_key`.
        final: The feature for a fit on all training rows, which validates none.
    """

    default: ClassVar[bool] = False
    choices: Mapping[str, Feature]
    final: Feature | None = None

    def on_split(self, folds: Folds, split: int) -> Feature:
        """Return a split's own choice.

        Args:
            folds: The splits.
            split: The split's number.
        """
        return (self.final if split == FULL else self.choices.get(training_rows_key(folds, split))) or _NO_COLUMNS

    def uses_labels(self) -> bool:
        """Return True, since labels chose it."""
        return True


@lru_cache(maxsize=64)
def training_rows_key(folds: Folds, split: int) -> str:
    """Return a key of the ids that a split trains on, whatever their order and the split's number.

    Args:
        folds: The splits.
        split: The split's number.
    """
    return f"{folds.tickets[folds.train(split)].sum():016x}"


def searched_features(used: Iterable[Mapping[str, Any]]) -> list[Feature]:
    """Return the searched features that some trials use, as most of their splits chose them.

    Args:
        used: The features of those trials, as their recipes describe them.
    """
    finals = (each.get("final") for each in used if each.get("$spec") == "Feature.PerSplit")
    features = []
    for described in {repr(final): final for final in finals if final}.values():
        with suppress(InputError):  # It builds on a teammate's class, or on a function of the user's.
            features.append(revive(described))
    return features
