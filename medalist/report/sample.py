"""The rows and columns that an exploration looks at, so that its cost is bounded on any data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.report.measures import bin_count, explained, pick, to_bins

MOST_OUTCOMES = 12


@dataclass(frozen=True)
class Effort:
    rows: int
    columns: int
    cells: int
    cards: int
    """How many columns are drawn."""
    duplicate_cells: int


QUICK = Effort(rows=8_000, columns=250, cells=400_000, cards=48, duplicate_cells=600_000)
THOROUGH = Effort(rows=100_000, columns=10_000, cells=8_000_000, cards=150, duplicate_cells=50_000_000)


class Sample:
    """Training rows, then test rows."""

    def __init__(self, competition: Competition, effort: Effort) -> None:
        self.competition = competition
        names = list(competition.kinds)
        self.names = [names[position] for position in pick(len(names), effort.columns)]
        self.train, self.test = spread_rows(competition, min(effort.rows, effort.cells // max(len(self.names), 1)))
        self.rows = np.concatenate([self.train, self.test])
        self.is_test = self.rows >= competition.n_train
        self.is_held = np.random.default_rng(1).random(len(self.rows)) < 0.5
        self.bin_count = bin_count(len(self.train))

    @cached_property
    def outcomes(self) -> dict[str, np.ndarray]:
        """What can be averaged over the training rows, by name: each target, or each of the commonest classes."""
        task, labels = self.competition.task, self.competition.labels[self.train]
        if task.kind == "multiclass":
            common = np.argsort(-np.bincount(labels[:, 0].astype(int)), kind="stable")[:MOST_OUTCOMES]
            return {f"share of {task.classes[c]}": (labels[:, 0] == c).astype(float) for c in common}
        if task.kind == "binary" and len(task.targets) == 1:
            return {f"share of {task.classes[1]}": labels[:, 0]}
        if task.kind == "ordinal":
            return {f"mean rank of {task.targets[0]}": labels[:, 0] + 1}
        return {f"mean {name}": labels[:, position] for position, name in enumerate(task.targets[:MOST_OUTCOMES])}

    @cached_property
    def _ranked_outcomes(self) -> np.ndarray:
        """Ranks, so that a few extreme targets do not decide what matters."""
        ranks = np.array([to_bins(values, 1024) for values in self.outcomes.values()], dtype=float)
        return ranks - ranks.mean(axis=1, keepdims=True)

    def strength(self, bins: np.ndarray) -> tuple[float, str]:
        """The share of variance that bins of the training rows explain in the outcome they explain best."""
        shares = explained(bins, self._ranked_outcomes)
        return float(shares.max()), list(self.outcomes)[shares.argmax()]

    @property
    def coverage(self) -> str:
        """A sentence on what was left out, if anything was."""
        rows, columns = self.competition.n_train + self.competition.n_test, len(self.competition.kinds)
        parts = [f"{len(self.rows):,} of {rows:,} rows"] if len(self.rows) < rows else []
        parts += [f"{len(self.names):,} of {columns:,} columns"] if len(self.names) < columns else []
        return f"Measured on a random {' and '.join(parts)}." if parts else ""


def spread_rows(competition: Competition, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows, at most `most` in all and as even in number as they can be."""
    train = pick(competition.n_train, max(most // 2, most - competition.n_test))
    return train, competition.n_train + pick(competition.n_test, most - len(train))


def as_numbers(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    """Numbers as they are, dates in milliseconds, categories as codes and texts as lengths; blanks are NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes[rows]
        return np.where(codes < 0, np.nan, codes)
    if column.dtype.kind == "M":
        dates = column.to_numpy()[rows].astype("datetime64[ms]")
        return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
    if column.dtype.kind in "fiub":
        return column.to_numpy()[rows].astype(np.float64)
    lengths = column.iloc[rows].str.len().to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(lengths == 0, np.nan, lengths)
