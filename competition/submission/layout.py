"""The submission in the host's exact format: its columns, its rows, its spelling of ids and labels."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from medalist.competition.inference.tags import Tags
from medalist.competition.submission.shaping import Shaper
from medalist.competition.submission.spelling import NumberStyle
from medalist.competition.task import Task
from medalist.runtime.files import atomic


@dataclass(frozen=True, eq=False)
class Layout:
    """Turns predictions for a competition's test rows into its submission.

    Args:
        header: The submission's column names.
        ids: The cells of the id columns, by their place in the header.
        order: For each row of the submission, its position among the test rows, or -1 for a row in `known`. If the
            submission has a column for each period, rows x periods.
        outputs: For each other column, the target, class, quantile or rank that it holds; -1 for a class that no
            training row has.
        task: What is predicted.
        takes_labels: Whether the predictions are classes and not numbers.
        spellings: Each target's classes as the submission spells them.
        style: How it spells numbers.
        tags: How several labels are joined, if the targets are labels that share one cell.
        has_index: Whether the first column only counts the rows.
        repeats: How many rows each id has, for the k best classes as k rows.
        known: The cells of the training rows that the sample lists too, indexed by id.
        shaper: The user's function that reshapes the result.
    """

    header: tuple[str, ...]
    ids: dict[int, pd.Series]
    order: np.ndarray
    outputs: tuple[int, ...]
    task: Task
    takes_labels: bool
    spellings: tuple[tuple[str, ...], ...]
    style: NumberStyle = field(default_factory=NumberStyle)
    tags: Tags | None = None
    has_index: bool = False
    repeats: int = 1
    known: pd.DataFrame | None = None
    shaper: Shaper | None = None

    def frame(self, decoded: np.ndarray) -> pd.DataFrame:
        """Return the submission.

        Args:
            decoded: A decoder's output for the competition's test rows, in their order.
        """
        decoded = np.asarray(decoded).reshape(len(decoded), -1)
        if not np.isfinite(decoded[self.order]).all():
            raise ValueError("A submission cannot hold blank or infinite predictions.")
        if self.order.ndim == 2:
            cells = [self._cells(decoded[rows])[0] for rows in self.order.T]
        else:
            cells = self._cells(self._by_rank(decoded[self.order]))
        if self.known is not None:
            known = (column.to_numpy() for _, column in self.known.items())
            cells = [_with_known(own, self.order < 0, given) for own, given in zip(cells, known, strict=True)]
        filled = iter(cells)
        columns = {at: self.ids[at] if at in self.ids else next(filled) for at in range(len(self.header))}
        frame = pd.DataFrame(columns).set_axis(list(self.header), axis=1)
        return frame if self.shaper is None else self.shaper(frame)

    def write(self, decoded: np.ndarray, path: Path) -> None:
        """Write the submission as CSV, whole or not at all.

        Args:
            decoded: A decoder's output for the competition's test rows, in their order.
            path: The file to write.
        """
        frame = self.frame(decoded)
        with atomic(Path(path)) as temporary:
            frame.to_csv(temporary, index=False, lineterminator="\n")

    def prediction_columns(self, decoded: np.ndarray) -> dict[str, np.ndarray]:
        """Return the submission's columns other than the id, named and spelt as in the file.

        Args:
            decoded: A decoder's output for any rows.
        """
        names = [name for at, name in enumerate(self.header) if at not in self.ids]
        cells = self._cells(np.asarray(decoded).reshape(len(decoded), -1))
        return dict(zip(self.task.targets if self.order.ndim == 2 else names, cells, strict=True))

    def for_sorted_rows(self, sorting: np.ndarray, test: pd.DataFrame) -> "Layout":
        """Return the layout for the test file's rows once they have been sorted.

        Args:
            sorting: The positions in the file of the sorted rows.
            test: The sorted rows' inputs, for the user's function.
        """
        order = np.where(self.order < 0, -1, np.argsort(sorting)[self.order])
        shaper = self.shaper and replace(self.shaper, test=test.take(order).reset_index(drop=True))
        return replace(self, order=order, shaper=shaper)

    def without_rows(self) -> "Layout":
        """Return the columns and spellings alone, from which layouts for other test rows are made."""
        ids = {at: pd.Series(cells.iloc[:1].tolist(), dtype=cells.dtype) for at, cells in self.ids.items()}
        return replace(self, ids=ids, order=self.order[:0].copy(), shaper=self.shaper and Shaper(self.shaper.function))

    def _by_rank(self, decoded: np.ndarray) -> np.ndarray:
        if self.repeats == 1:
            return decoded
        ranks = pd.Series(self.order).groupby(self.order).cumcount().to_numpy()
        return np.take_along_axis(decoded, np.minimum(ranks, decoded.shape[1] - 1)[:, None], axis=1)

    def _cells(self, decoded: np.ndarray) -> list[np.ndarray]:
        task = self.task
        if self.tags is not None:
            names = np.array(task.targets, object)
            return [np.array([self.tags.join(names[row > 0].tolist()) for row in decoded], object)]
        if not self.takes_labels:
            if task.is_binary and len(self.outputs) > len(task.targets):
                decoded = np.hstack([1 - decoded, decoded])
            return [self.style.spell(decoded[:, at] if at >= 0 else np.zeros(len(decoded))) for at in self.outputs]
        positions = decoded.astype(int)
        if positions.shape[1] > len(task.targets):  # The k best classes.
            best = np.array(self.spellings[0], object)[positions]
            return [np.array(list(map(" ".join, best)), object)] if len(self.outputs) == 1 else list(best.T)
        if len(self.outputs) > len(task.targets):
            return [(positions[:, 0] == at).astype(int) for at in self.outputs]
        return [np.array(self.spellings[at], object)[positions[:, at]] for at in self.outputs]


def _with_known(cells: np.ndarray, is_known: np.ndarray, known: np.ndarray) -> np.ndarray:
    cells = cells.astype(np.result_type(cells, known))
    cells[is_known] = known
    return cells
