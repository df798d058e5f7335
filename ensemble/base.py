"""What every ensemble shares: choosing its members, being cached, and becoming a trial."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from medalist.competition.competition import Competition
from medalist.competition.metrics.base import Metric
from medalist.competition.task import Task
from medalist.ensemble.coverage import best_first as best_first
from medalist.ensemble.coverage import validated_splits
from medalist.ensemble.estimate import telling_splits
from medalist.ensemble.space import Space
from medalist.model.trials.trial import Predictions, Trial
from medalist.runtime.errors import InputError, unknown
from medalist.runtime.keys import content_key
from medalist.runtime.spec import Spec, describe, revive

if TYPE_CHECKING:
    from medalist.model.training.runner import TrialRunner

_METHODS_VERSION = 4
"""Part of each combination's key, so that one whose weights an earlier release chose is made again."""


class Ensemble(Spec):
    """Makes one trial out of others.

    Args:
        of: The members. By default they are all finished trials that are neither outdated nor ensembles. A number
            takes the best so many; a learner's name takes its trials; a trial's name or key takes that trial; a
            learner, `Model`, tuner or ensemble is run if it is not stored; and a list takes all of these, in order.
    """

    of: Any = None

    takes_unasked: ClassVar[tuple[str, ...]] = ("model", "imported", "stack")
    """The kinds of trial meant by "all" and "the best n". Earlier ensembles are not, or reruns would pile up."""

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        """Return the ensemble as a stored trial, making it if need be.

        Args:
            runner: Has the competition, the folds and the trial store.
            trials: The finished trials that `of` chooses from.
        """
        raise NotImplementedError(f"{type(self).__name__} must define build")

    def members(self, runner: "TrialRunner", trials: Sequence[Trial]) -> list[Trial]:
        """Return the trials that `of` names: in its order, and otherwise by key, whichever finished first.

        Args:
            runner: Runs the members that are not stored.
            trials: The finished trials to choose from.
        """
        trials = sorted(trials, key=lambda trial: trial.key)
        choices = self.of if isinstance(self.of, list | tuple) else [self.of]
        chosen = {trial.key: trial for choice in choices for trial in self._resolve(choice, runner, trials)}
        if not chosen:
            raise InputError(f"{self!r} has no finished trial to build on. Run `medalist model` first.")
        return list(chosen.values())

    def _resolve(self, choice: Any, runner: "TrialRunner", trials: list[Trial]) -> list[Trial]:
        unasked = [trial for trial in trials if trial.kind in self.takes_unasked]
        if choice is None:
            return unasked
        if isinstance(choice, Trial):
            return [choice]
        if isinstance(choice, Ensemble):
            return [choice.build(runner, trials)]
        if isinstance(choice, int):
            if choice < 1:
                raise InputError(f"`of={choice}` leaves an ensemble empty. Ask for at least one trial.")
            return best_first(unasked, runner.competition)[:choice]
        if isinstance(choice, str):
            named = [trial for trial in trials if choice == trial.learner]
            if named := named or [trial for trial in runner.trials.usable() if choice in (trial.name, trial.key)]:
                return named
            names = [*sorted({trial.learner for trial in trials}), *(trial.name for trial in trials)]
            raise unknown("finished trial or learner", choice, names)
        return run_finished(runner, choice)


@dataclass(frozen=True, eq=False)
class Weighing:
    """What a combination has chosen.

    Args:
        weights: One for each member, for the test rows.
        valid: Out-of-fold predictions that no choice made on their own labels has touched.
        params: What `Setting` needs to make the blend again. The leaderboard shows it.
    """

    weights: np.ndarray
    valid: np.ndarray
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Setting:
    """All that combining predictions needs to know of a competition.

    Args:
        task: What is predicted.
        metric: Sets the space in which to average.
        lowest: The least training label.
        params: An ensemble's own: the arguments of its `Space`, and the `stretch` that multiplies its weights there.
    """

    task: Task
    metric: Metric
    lowest: float = 0.0
    params: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, competition: Competition, params: Mapping[str, Any] | None = None) -> Self:
        """Take it from a competition.

        Args:
            competition: With its labels.
            params: The ensemble's.
        """
        return cls(competition.task, competition.metric, float(competition.labels.min()), params or {})


class Combination(Ensemble):
    """An ensemble that fits no learner: its answer for some rows is a function of its members' answers.

    Args:
        of: The members; see `Ensemble`.
    """

    needs_rows: ClassVar[bool] = False
    """Whether `combine` reads the rows' input columns."""

    def combine(
        self, answers: Iterable[np.ndarray], weights: np.ndarray, setting: Setting, rows: pd.DataFrame | None
    ) -> np.ndarray:
        """Return the prediction for some rows; by default the weighted mean in the ensemble's `Space`.

        Args:
            answers: Each member's predictions. They come one at a time, to bound memory.
            weights: One for each member, summing to one.
            setting: The task and the metric.
            rows: The rows' input columns, if `needs_rows`.
        """
        params = setting.params
        space = Space(setting.task, setting.metric, params.get("log_odds", False), params.get("centre"))
        return space.backward(weighted_sum(map(space.forward, answers), weights * params.get("stretch", 1.0)))

    def fixed_weights(self, members: Sequence[Trial]) -> np.ndarray:
        """Return the weights, for a combination that does not choose them from the labels.

        Args:
            members: The trials.
        """
        return np.full(len(members), 1 / len(members))

    def weigh(self, runner: "TrialRunner", members: Sequence[Trial]) -> Weighing:
        """Return the weights and the out-of-fold predictions. A split is predicted by the members that validated it.

        Args:
            runner: Has the competition and the folds.
            members: The trials.
        """
        weights, folds = self.fixed_weights(members), runner.folds
        covers = np.array([validated_splits(member, folds) for member in members]) & (weights > 0)[:, None]
        valid = np.full((len(folds.scored_rows), runner.competition.task.width), np.nan)
        for present in np.unique(covers[:, covers.any(axis=0)], axis=1).T:
            here = np.flatnonzero((present == covers.T).all(axis=1)[folds.scored_splits])
            valid[here] = self._blend_of_some(runner, members, weights, None, present, here)
        return Weighing(weights, valid)

    def _blend_of_some(
        self,
        runner: "TrialRunner",
        members: Sequence[Trial],
        weights: np.ndarray,
        params: Mapping[str, Any] | None,
        present: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """The out-of-fold blend of the members in the mask `present`, at some positions among the scored rows."""
        answers = (member.predictions.valid[rows] for member in compress(members, present))
        shares = weights[present] / weights[present].sum()
        return self._combine_own(answers, shares, runner.competition, runner.folds.scored_rows[rows], params)

    def _combine_own(
        self,
        answers: Iterable[np.ndarray],
        weights: np.ndarray,
        competition: Competition,
        rows: np.ndarray,
        params: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        columns = competition.rows.iloc[rows] if self.needs_rows else None
        return self.combine(answers, weights, Setting.of(competition, params), columns)

    def build(self, runner: "TrialRunner", trials: Sequence[Trial]) -> Trial:
        members, competition = self.members(runner, trials), runner.competition
        setting = runner.trials.scoring, runner.folds.key, runner.seed, _METHODS_VERSION
        key = content_key(self.replace(of=None), [member.key for member in members], setting)
        if (cached := runner.trials.get(key)) is not None:
            return cached
        started = time.perf_counter()
        weighing = self.weigh(runner, members)
        used = {member: float(weight) for member, weight in zip(members, weighing.weights, strict=True) if weight}
        answers = (member.predictions.test for member in used)
        weights = np.array(list(used.values()))
        test = self._combine_own(answers, weights, competition, competition.test_rows, weighing.params)
        trial = Trial(
            key,
            type(self).__name__.lower(),
            kind="ensemble",
            recipe=describe(self.replace(of=[member.key for member in members])),
            params=weighing.params,
            members={member.key: weight for member, weight in used.items()},
            level=1 + max(member.level for member in used),
            seconds=time.perf_counter() - started,
        )
        blend = partial(self._blend_of_some, runner, list(used), weights, weighing.params)
        tells = telling_splits(list(used), blend, runner.trials.scored_rows, runner.folds)[runner.folds.scored_splits]
        return runner.trials.add(trial, Predictions(np.where(tells[:, None], weighing.valid, np.nan), test))


@dataclass(frozen=True, eq=False)
class FittedCombination:
    """A combination with its weights, which predicts new rows without the training data. It can be pickled.

    Args:
        combination: How the members' predictions are combined.
        weights: By each member's key.
        setting: The task and the metric.

    Example:
        >>> fitted = FittedCombination.of(trial, competition)
        >>> fitted({key: predict(key, new_rows) for key in fitted.weights}, new_rows)
    """

    combination: Combination
    weights: Mapping[str, float]
    setting: Setting

    @classmethod
    def of(cls, trial: Trial, competition: Competition, find: Callable[[str], Any] = lambda key: None) -> Self:
        """Make it from an ensemble's record.

        Args:
            trial: Of the kind "ensemble".
            competition: That it was made for.
            find: Gives a user's object, such as a post-processing function, by its content key.
        """
        combination = revive(trial.recipe | {"of": None}, find)
        return cls(combination, dict(trial.members), Setting.of(competition, trial.params))

    def __call__(self, answers: Mapping[str, np.ndarray], rows: pd.DataFrame | None = None) -> np.ndarray:
        """Return the predictions, not yet decoded.

        Args:
            answers: Each member's predictions in the target's units, by its key.
            rows: The same rows' input columns, which `PostProcess` needs.
        """
        weights = np.array(list(self.weights.values()))
        return self.combination.combine((answers[key] for key in self.weights), weights, self.setting, rows)


def weighted_sum(arrays: Iterable[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Add up arrays times their weights, in double precision."""
    return np.asarray(
        sum(weight * np.asarray(array, np.float64) for array, weight in zip(arrays, weights, strict=True))
    )


def recombine(
    trial: Trial,
    answers: Mapping[str, np.ndarray],
    competition: Competition,
    find: Callable[[str], Any] = lambda key: None,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Return an ensemble's prediction for some of a competition's rows.

    Args:
        trial: Of the kind "ensemble".
        answers: Each member's predictions for those rows, by its key.
        competition: Has the rows.
        find: Gives a user's object by its content key.
        rows: Their positions; by default the test rows.
    """
    fitted, rows = FittedCombination.of(trial, competition, find), competition.test_rows if rows is None else rows
    return fitted(answers, competition.rows.iloc[rows] if fitted.combination.needs_rows else None)


def run_finished(runner: "TrialRunner", work: Any) -> list[Trial]:
    """The finished trials of a model or a tuner, of which an ensemble needs at least one."""
    results = runner.run([work])
    if finished := [trial for trial in results if trial.status == "finished"]:
        return finished
    raise InputError(f"{work!r} did not finish: {results[0].reason if results else 'there was no time for it'}")
