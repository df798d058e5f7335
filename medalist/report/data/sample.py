"""The rows and columns that an exploration looks at, so that its cost is bounded on any data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.report.data.joined import JoinedTable, join_tables
from medalist.report.measures import bin_count, explained, pick, to_bins
from medalist.report.parts import shorten
from medalist.splitter.folds import Folds

MOST_OUTCOMES = 12


@dataclass(frozen=True)
class Effort:
    """The most that an exploration looks at.

    Args:
        rows: Training and test rows together.
        columns: Input columns.
        cells: Rows x columns, which lowers the rows of wide data.
        cards: Columns that are drawn.
        duplicate_cells: Cells that are searched for duplicate rows.
        side_rows: Rows of the side tables that are joined, and whose distinct values are counted.
    """

    rows: int
    columns: int
    cells: int
    cards: int
    duplicate_cells: int
    side_rows: int


QUICK = Effort(rows=8_000, columns=250, cells=400_000, cards=48, duplicate_cells=600_000, side_rows=300_000)
THOROUGH = Effort(100_000, 10_000, cells=8_000_000, cards=150, duplicate_cells=50_000_000, side_rows=20_000_000)


class Sample:
    """Some training rows and then some test rows, with the columns that side tables add to them.

    Args:
        competition: Whose rows to take.
        folds: Its splits.
        effort: How many rows and columns to take.
    """

    def __init__(self, competition: Competition, folds: Folds, effort: Effort) -> None:
        self.competition, self.folds = competition, folds
        names = list(competition.kinds)
        self.names = [names[position] for position in pick(len(names), effort.columns)]
        self.train, self.test = spread_rows(competition, min(effort.rows, effort.cells // max(len(self.names), 1)))
        self.rows = np.concatenate([self.train, self.test])
        self.is_test = self.rows >= competition.n_train
        self.is_held = np.random.default_rng(1).random(len(self.rows)) < 0.5
        self.bin_count = bin_count(len(self.train))
        self.columns: dict[str, pd.Series] = {name: competition.rows[name].take(self.rows) for name in self.names}
        self.kinds = {name: competition.kinds[name] for name in self.names}
        self.tables: dict[str, JoinedTable] = join_tables(competition, self.train, self.test, effort.side_rows)
        self.side_names: dict[str, str] = {}
        """What each joined column is called in its own table; empty for a count of rows."""
        for table in self.tables.values():
            for name, own, kind, values in table.columns[: effort.columns // len(self.tables)]:
                if name not in competition.kinds:
                    self.columns[name], self.kinds[name], self.side_names[name] = values, kind, own

    @property
    def split_by(self) -> tuple[str, ...]:
        """The columns that the folds split by, in which test rows are expected to differ."""
        kind = self.folds.kind
        return (*kind.time_columns, *(() if kind.near else kind.group))

    def drop_setting(self, names: list[str]) -> str:
        """Return the line that leaves some columns out, or nothing if they are all counts of side rows.

        Args:
            names: Input columns, or joined ones.
        """
        dropped = [own for name in names if (own := self.side_names.get(name, name))]
        return f"Settings(drop={dropped!r})" if dropped else ""

    def outcome(self, name: str, labels: np.ndarray) -> np.ndarray:
        """Return one of the `outcomes` for any training rows.

        Args:
            name: The outcome's name.
            labels: Of those rows.
        """
        task, place = self.competition.task, self._places[name]
        if task.has_class_columns:
            return (labels[:, 0] == place).astype(float)
        return task.as_values(task.plain_labels(labels))[:, place]

    @cached_property
    def outcomes(self) -> dict[str, np.ndarray]:
        """What can be averaged over the training rows, by name: each target, or each of the commonest classes."""
        return {name: self.outcome(name, self.competition.labels[self.train]) for name in self._places}

    @cached_property
    def _places(self) -> dict[str, int]:
        task = self.competition.task
        if not task.predicts_probabilities:
            return {f"mean {name}": place for place, name in enumerate(task.plain.targets[:MOST_OUTCOMES])}
        names = task.prediction_names if task.width > 1 else task.classes[1:]
        counts = task.ideal(self.competition.labels[self.train]).sum(axis=0)
        prefix = f"{shorten(task.targets[0], 30)} = " * (len(task.targets) == 1)
        common = np.argsort(-counts, kind="stable")[:MOST_OUTCOMES].tolist()
        return {f"share of {prefix}{names[place]}": place for place in common}

    @cached_property
    def _ranked_outcomes(self) -> np.ndarray:
        """Ranks, so that a few extreme targets do not decide what matters."""
        ranks = np.array([to_bins(values, 1024) for values in self.outcomes.values()], dtype=float)
        return ranks - ranks.mean(axis=1, keepdims=True)

    def strength(self, bins: np.ndarray) -> tuple[float, str]:
        """Return the share of variance that bins explain in the outcome that they explain best, and its name.

        Args:
            bins: One for each of the sample's training rows.
        """
        shares = explained(bins, self._ranked_outcomes)
        return float(shares.max()), list(self.outcomes)[shares.argmax()]

    @property
    def has_all_rows(self) -> bool:
        """Whether no training or test row was left out."""
        return len(self.rows) == self.competition.n_train + self.competition.n_test

    @property
    def coverage(self) -> str:
        """A sentence on what was left out, if anything was."""
        rows, columns = self.competition.n_train + self.competition.n_test, len(self.competition.kinds)
        parts = [] if self.has_all_rows else [f"{len(self.rows):,} of {rows:,} rows"]
        parts += [f"{len(self.names):,} of {columns:,} columns"] if len(self.names) < columns else []
        return f"Measured on a random {' and '.join(parts)}." if parts else ""


def spread_rows(competition: Competition, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows, at most `most` in all and as even in number as they can be."""
    train = pick(competition.n_train, max(most // 2, most - competition.n_test))
    return train, competition.n_train + pick(competition.n_test, most - len(train))
