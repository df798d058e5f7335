"""The submission in the host's exact format: its columns, its rows, its spelling of ids and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.competition.files.table import listed
from medalist.competition.inference.labels import Goal
from medalist.competition.inference.targets import match_columns
from medalist.competition.task import Task
from medalist.runtime.errors import InputError
from medalist.runtime.files import atomic


@dataclass(frozen=True, eq=False)
class Layout:
    header: tuple[str, ...]
    ids: dict[int, pd.Series]
    """The id columns, by their place in the header."""
    order: np.ndarray
    """For each row of the submission, its position among the competition's test rows."""
    outputs: tuple[int, ...]
    """For each other column, the target or class that it holds; -1 for a class that no training row has."""
    task: Task
    takes_labels: bool
    spellings: tuple[tuple[str, ...], ...]

    def frame(self, decoded: np.ndarray) -> pd.DataFrame:
        """`decoded` is a decoder's output for the competition's test rows, in their order."""
        decoded = np.asarray(decoded).reshape(len(decoded), -1)[self.order]
        if not np.isfinite(decoded).all():
            raise ValueError("A submission cannot hold blank or infinite predictions.")
        filled = iter(self._per_class(decoded) if self._is_per_class else self._per_target(decoded))
        columns = {at: self.ids[at] if at in self.ids else next(filled) for at in range(len(self.header))}
        return pd.DataFrame(columns).set_axis(list(self.header), axis=1)

    def write(self, decoded: np.ndarray, path: Path) -> None:
        with atomic(Path(path)) as temporary:
            self.frame(decoded).to_csv(temporary, index=False, lineterminator="\n")

    @property
    def _is_per_class(self) -> bool:
        return len(self.outputs) > len(self.task.targets)

    def _per_class(self, decoded: np.ndarray) -> list[np.ndarray]:
        if self.takes_labels:
            return [(decoded[:, 0] == at).astype(int) for at in self.outputs]
        chances = np.hstack([1 - decoded, decoded]) if self.task.kind == "binary" else decoded
        return [chances[:, at] if at >= 0 else np.zeros(len(chances)) for at in self.outputs]

    def _per_target(self, decoded: np.ndarray) -> list[np.ndarray]:
        if not self.takes_labels:
            return [decoded[:, at] for at in self.outputs]
        positions = decoded.astype(int)
        if positions.shape[1] > len(self.task.targets):  # The k best classes, for MAP@k.
            return [np.array([" ".join(row) for row in np.array(self.spellings[0], object)[positions]])]
        return [np.array(self.spellings[at], object)[positions[:, at]] for at in self.outputs]


def takes_labels(goal: Goal) -> bool:
    return goal.metric.takes == "labels" and goal.task.kind != "regression"


def own_outputs(goal: Goal) -> list[str]:
    """The prediction columns where there is no sample to follow."""
    return list(goal.task.targets if takes_labels(goal) else goal.task.prediction_names)


def match_outputs(names: Sequence[str], goal: Goal) -> tuple[int, ...]:
    """What each of the submission's prediction columns holds."""
    task, found = goal.task, None
    if len(names) == len(task.targets) == len(own_outputs(goal)):
        found = [0] if len(names) == 1 else match_columns(names, task.targets)
    elif len(task.targets) == 1 and len(names) > 1 and (task.predicts_probabilities or takes_labels(goal)):
        found = match_columns(names, task.classes)
    if found is None:
        raise InputError(
            f"The sample submission has the columns {listed(names)}, but {goal.metric.name} on a {task.kind} task "
            f"gives {listed(own_outputs(goal))}. Check --metric and --target, or rename the sample's columns."
        )
    return tuple(found)
