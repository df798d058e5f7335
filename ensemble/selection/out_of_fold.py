"""Choosing weights so that no row's label touches its own blend, also among trials that lack some splits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from medalist.competition.losses import Pinball
from medalist.ensemble.base import Weighing
from medalist.ensemble.coverage import held_back, validated_splits
from medalist.ensemble.selection.judging import is_better
from medalist.ensemble.selection.library import BLEND, Library
from medalist.ensemble.space import Space
from medalist.model.trials.trial import Trial

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

Method: TypeAlias = Callable[[Library], np.ndarray]
Stages: TypeAlias = list[np.ndarray]
"""Weights over all the members: of those with the most splits, then as each set with fewer joins them."""


class OutOfFold:
    """The members' out-of-fold predictions.

    Members that were validated on the same splits form a tier. The widest tier is weighted first. Each further tier
    is then weighted against that blend, on the rows that it has.

    Args:
        runner: Has the competition and the folds.
        members: The trials.
        space: Where they are added up; by default the metric's working space.
    """

    def __init__(self, runner: "TrialRunner", members: Sequence[Trial], space: Space | None = None) -> None:
        self.space = space or Space(runner.competition.task, runner.competition.metric)
        self.members, self.folds = members, runner.folds
        self.units = self.folds.units()
        self.scored = replace(runner.trials.scored_rows, units=self.units)
        self.covers = np.array([validated_splits(member, self.folds) for member in members])
        self.tiers: list[tuple[np.ndarray, Library]] = []
        """For each tier: a mask of its members, and a library of all the members that have its splits."""
        for splits in sorted(np.unique(self.covers, axis=0), key=lambda splits: -splits.sum()):
            present = np.flatnonzero(self.covers[:, splits].all(axis=1))
            rows = np.flatnonzero(splits[self.folds.scored_splits])
            predictions = (members[member].predictions.valid for member in present.tolist())
            library = Library.gather(predictions, present, self.scored, runner.seed, rows, self.space)
            self.tiers.append(((self.covers == splits).all(axis=1), library))

    def weigh(self, method: Method, admit: Callable[[np.ndarray], np.ndarray] | None = None) -> Weighing:
        """Choose weights on all rows for the test rows, and for each part of the rows on the other parts.

        Args:
            method: Gives a library's weights. Its last call is on all the rows.
            admit: Given the positions of the rows to choose on, gives a mask of the members that may take part.
        """

        def choose(known: np.ndarray) -> Stages:
            return self.choose(method, known, None if admit is None else admit(known))

        parts = held_back(self.folds, self.covers)
        chosen = [choose(known) for known, _ in parts]
        final = choose(np.arange(len(self.scored))) or [np.full(len(self.members), 1 / len(self.members))]
        task = self.scored.task
        valid = np.empty((len(self.scored), task.width))
        for (_, held), stages in zip(parts, chosen, strict=True):
            valid[held] = self.blend(stages, held)
            if task.predicts_order or isinstance(self.space.loss, Pinball):
                # Other weights give another offset, and the parts must share the one that the decoder is fitted to.
                gaps = self.blend(final, held) - valid[held]
                valid[held] += np.nansum(gaps, axis=0) / np.maximum(np.isfinite(gaps).sum(axis=0), 1)
        valid = self.space.backward(valid)
        weights = self._as_validated(final[-1], [stages[-1] for stages in chosen if stages], valid)
        return Weighing(weights / weights.sum(), valid, self.space.params(float(weights.sum())))

    def choose(self, method: Method, known: np.ndarray, admitted: np.ndarray | None = None) -> Stages:
        """Choose weights tier by tier. The last stage has them all; there is none if no row has any weight.

        Args:
            method: Gives a library's weights.
            known: The positions of the rows to choose on.
            admitted: A mask of the members that may take part, if not all.
        """
        stages: Stages = []
        for tier, whole in self.tiers:
            joining = np.flatnonzero((tier if admitted is None else tier & admitted)[whole.members])
            if not len(joining) or not (library := whole.within(known)).row_weights.any():
                continue
            so_far = _restricted(stages, np.isin(np.arange(len(tier)), whole.members))
            library = library.only(joining, None if so_far is None else so_far[whole.members])
            found, is_own = library.choose(method), library.members != BLEND
            weights = np.zeros(len(tier))
            weights[library.members[is_own]] = found[is_own]
            if stages:
                # Tiers with no split in common cannot be compared, and count alike.
                weights = (weights + stages[-1]) / 2 if so_far is None else weights + found[-1] * stages[-1]
            stages.append(weights)
        return stages

    def blend(self, stages: Stages, rows: np.ndarray) -> np.ndarray:
        """Return the blend, in `space`, of the members that predict each row. It is NaN where none does.

        Args:
            stages: From `choose`.
            rows: Positions among the scored rows.
        """
        splits = self.folds.scored_splits[rows]
        blend = np.full((len(rows), self.scored.task.width), np.nan)
        for present in np.unique(self.covers[:, np.unique(splits)], axis=1).T:
            here = (present == self.covers.T).all(axis=1)[splits]

            def answer(member: int, wanted: np.ndarray = rows[here]) -> np.ndarray:
                return self.space.forward(self.members[member].predictions.valid[wanted].astype(np.float64))

            if (weights := _restricted(stages, present)) is not None:
                blend[here] = sum(weights[member] * answer(member) for member in np.flatnonzero(weights).tolist())
            elif present.any():
                # The earliest rows of time folds have nothing to choose on, and a median is safe from the worst trials.
                some = np.flatnonzero(present)[:: present.sum() // 50 + 1]
                blend[here] = np.median([answer(member) for member in some.tolist()], axis=0)
        return blend

    def _as_validated(self, final: np.ndarray, by_part: list[np.ndarray], valid: np.ndarray) -> np.ndarray:
        """The final weights, or a part's if those do better by the metric than the final ones do on their own rows.

        A close decision can go one way in the parts and the other on all rows. The estimate would then be of a blend
        that was not submitted.
        """
        if len(self.tiers) > 1 or len(self.members) == 1:
            return final
        judge = self.tiers[0][1].judge
        if not is_better(judge.rows, judge.rows.decode(valid[judge.positions]), judge.decode(final), margin=1.0):
            return final
        return min([final, *by_part], key=lambda weights: judge.rows.loss(judge.decode(weights)))


def _restricted(stages: Stages, present: np.ndarray) -> np.ndarray | None:
    """The last weights that give anything to the members present, with the others' shared out among those."""
    kept = next((weights for weights in reversed(stages) if weights[present].any()), None)
    return None if kept is None else kept * present * (kept.sum() / kept[present].sum())
