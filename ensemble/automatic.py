"""The default ensemble: whichever way of combining the trials does best on rows that it was not chosen on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from medalist.ensemble.base import Weighing
from medalist.ensemble.selection.bagged import Selection
from medalist.ensemble.selection.greedy import WILD, best_alone, select
from medalist.ensemble.selection.library import BLEND, Library
from medalist.ensemble.selection.out_of_fold import OutOfFold
from medalist.model.trials.trial import Trial

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

HANDICAPS = {"average": 0.0, "selection": 0.0, "stacking": 0.25, "best trial": 1.0}
"""The standard errors by which each must beat selection. The contest's fewer rows already hand near ties to the
average. The best trial only looks simple: it stakes everything on one noisy choice, and is rarely truly better."""

CLEARLY_WORSE = 3.0
"""The standard errors behind the best trial at which another is left out of the average."""

INNER_PARTS = 3
INNER_ROWS = 30_000
"""The most rows that a contender learns its weights from while it is only being compared."""


class Automatic(Selection):
    """Compares the plain average, selection, selection with the stackers, and the best trial. It fits no learner.

    Args:
        of: The members; see `Ensemble`. The other arguments are those of `Selection`.

    Example:
        >>> Settings(ensemble=Automatic(10))  # of the ten best trials
    """

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        stacked = np.array([member.kind == "stack" for member in members])
        families = np.unique([member.learner for member in members], return_inverse=True)[1]
        contest = _Contest(self, stacked, families, runner.folds.units(), runner.folds.kind.name == "time", runner.seed)
        # The contest is held again without each part's rows, so that its outcome flatters nothing either.
        pool = OutOfFold(runner, members)
        weighing = pool.weigh(contest.decide, partial(self.admit, runner, pool))
        return replace(weighing, params={"method": contest.winners[-1]})

    def admit(self, runner: "TrialRunner", pool: OutOfFold, known: np.ndarray) -> np.ndarray:
        """Return a mask of the members that may take part: here, all.

        Args:
            runner: Has the trial store.
            pool: The members' predictions.
            known: The positions of the rows whose labels may decide it.
        """
        return np.ones(len(pool.members), bool)


@dataclass(frozen=True, eq=False)
class _Contest:
    selection: Selection
    stacked: np.ndarray
    """Which members are stackers."""
    families: np.ndarray
    """A number for each member's learner."""
    units: np.ndarray
    by_time: bool
    seed: int
    winners: list[str] = field(default_factory=lambda: ["selection"])

    def decide(self, library: Library) -> np.ndarray:
        """The winner's weights on all of the library's rows."""
        if BLEND in library.members:
            return self.selection.choose(library, self.seed)
        self.winners.append(self._winner(library))
        return self.selection.refine(library, self._contenders(library, self.selection.bags)[self.winners[-1]](library))

    def _contenders(self, library: Library, bags: int) -> dict[str, Callable[[Library], np.ndarray]]:
        steps, share = self.selection.steps, self.selection.bag_share
        stacked, families = self.stacked[library.members], self.families[library.members]
        plain = ~stacked | stacked.all()
        contenders: dict[str, Callable[[Library], np.ndarray]] = {
            "selection": lambda library: select(library, steps, bags, share, self.seed, plain),
            "average": lambda library: _average(library, plain, families),
            "best trial": best_alone,
        }
        if not plain.all():
            contenders["stacking"] = lambda library: select(library, steps, bags, share, self.seed)
        return contenders

    @np.errstate(over="ignore", invalid="ignore")
    def _winner(self, library: Library) -> str:
        contenders = self._contenders(library, bags=1)
        losses = {name: np.zeros(len(library.shares)) for name in contenders}
        cell_units = library.by_cell(self.units[library.rows])
        tested = np.zeros(len(cell_units), bool)
        for known, held in self._inner_pairs(library):
            cells = library.by_cell(held)
            tested |= cells
            for name, choose in contenders.items():
                np.copyto(losses[name], library.cell_losses(choose(known)), where=cells)
        present = np.bincount(cell_units, tested) > 0
        if present.sum() < 2:
            return "selection"

        def handicapped(name: str) -> float:
            excess = np.bincount(cell_units, (losses[name] - losses["selection"]) * library.shares)[present]
            return float(excess.sum() + HANDICAPS[name] * excess.std(ddof=1) * np.sqrt(len(excess)))

        return min(contenders, key=handicapped)

    def _inner_pairs(self, library: Library) -> Iterator[tuple[Library, np.ndarray]]:
        """Rows to choose on, and a mask of rows to test on: whole units apart, and later ones for time."""
        units = self.units[library.rows]
        if self.by_time:
            parts = np.searchsorted(np.quantile(units, np.arange(1, INNER_PARTS) / INNER_PARTS), units)
        else:
            parts = np.random.default_rng(self.seed).integers(INNER_PARTS, size=self.units.max() + 1)[units]
        for part in range(INNER_PARTS):
            rows = library.rows[parts < part if self.by_time else parts != part]
            known = library.within(rows[:: len(rows) // INNER_ROWS + 1])
            if known.row_weights.any():
                yield known, parts == part


def _average(library: Library, allowed: np.ndarray, families: np.ndarray) -> np.ndarray:
    """The allowed trials that the rows cannot tell from the best of them, with an even weight for each learner.

    Weighing trials evenly would favour whichever learner was cheapest to search.
    """
    own = np.where(allowed, library.own_losses, np.inf)
    best, kept = library.loss.of_terms(library.columns[int(own.argmin())]()), own <= WILD * own.min()
    for trial in np.flatnonzero(kept).tolist():
        kept[trial] = library.excess(library.loss.of_terms(library.columns[trial]()), best) <= CLEARLY_WORSE
    weights = kept / np.maximum(np.bincount(families, kept), 1)[families]
    return weights / weights.sum()
